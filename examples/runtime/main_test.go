package main

import (
	"fmt"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func Example() {
	main()
	// Output:
	// serving node 1
	// serving node 2
	// serving node 3
	// serving node 1
	// serving node 1
	// [SPAM SPAM SPAM EGGS HAM]
}

func TestEachOfManyGoroutinesGetsItsOwnReply(t *testing.T) {
	nodes := newCluster(3)
	call := func(client int, method, argument string) (string, error) {
		reply, err := nodes[client].call(0, method, argument)
		if err != nil {
			return "", err
		}
		return reply(t.Context())
	}
	var servers, clients sync.WaitGroup
	for range 3 {
		servers.Go(func() {
			assert.NoError(t, nodes[0].serve(t.Context(), map[string]method{"echo": func(_ int, s string) string { return s }}))
		})
	}
	for i := range 300 {
		clients.Go(func() {
			result, err := call(i%3, "echo", fmt.Sprint(i))
			assert.NoError(t, err)
			assert.Equal(t, fmt.Sprint(i), result)
		})
	}
	clients.Wait()
	_, err := call(1, "fly", "")
	require.EqualError(t, err, `node 0 has no method "fly"`)
	nodes[0].box.Close()
	servers.Wait()
}

func TestItLinksNothingAboveProbe(t *testing.T) {
	out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()
	require.NoError(t, err)
	var linked []string
	for path := range strings.FieldsSeq(string(out)) {
		if _, pkg, own := strings.Cut(path, "/fairmatch/"); own && !strings.HasPrefix(pkg, "internal/") {
			linked = append(linked, pkg)
		}
	}
	require.ElementsMatch(t, []string{"match", "policies", "probe", "examples/runtime"}, linked)
}
