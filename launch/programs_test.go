//go:build unix

package launch_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/testkit/mpitest"
)

// binVariable hands the built programs to a test that runs itself again.
const binVariable = "LAUNCH_TEST_BIN"

var build = sync.OnceValues(func() (string, error) {
	if dir := os.Getenv(binVariable); dir != "" {
		return dir, nil
	}
	dir, err := os.MkdirTemp("", "fairmatch-launch")
	if err != nil {
		return "", err
	}
	atExit = append(atExit, func() { _ = os.RemoveAll(dir) })
	if out, err := exec.Command("go", "build", "-buildvcs=false", "-o", dir, "../cmd/fairmatch", "../examples/ring").CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w: %s", err, out)
	}
	return dir, nil
})

// program returns the path of fairmatch or ring.
func program(t *testing.T, name string) string {
	dir, err := build()
	require.NoError(t, err)
	return filepath.Join(dir, name)
}

type result = mpitest.Result

var run = mpitest.Run

// assertRing checks the output of examples/ring. The label is a format for the rank.
func assertRing(t *testing.T, r result, size int, label string) {
	t.Helper()
	var want []string
	token := "0"
	for i := 1; i <= size; i++ {
		line := fmt.Sprintf(label+"rank %[1]d of %[2]d got the token: %[3]s\n", i%size, size, token)
		want, token = append(want, line), fmt.Sprint(token, " ", i)
	}
	assert.Zero(t, r.Status, r.Stderr)
	assert.ElementsMatch(t, want, slices.Collect(strings.Lines(r.Stdout)))
}

// isolated reports whether the test is in a network namespace of its own. If not,
// it runs the test again in one, which its servers and launchers then share.
func isolated(t *testing.T) bool {
	if os.Getenv(binVariable) != "" {
		return true
	}
	t.Parallel()
	r := run(t, mpitest.Isolated(t, binVariable+"="+program(t, ""), os.Args[0], "-test.run=^"+t.Name()+"$", "-test.v")...)
	assert.Zero(t, r.Status, "%s%s", r.Stdout, r.Stderr)
	assert.Contains(t, r.Stdout, "--- PASS: "+t.Name())
	return false
}
