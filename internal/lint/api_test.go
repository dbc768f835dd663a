package lint

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var update = flag.Bool("update", false, "add what is new to api.txt")

// Whatever is in api.txt stays for good, so -update only ever adds to it.
func TestTheAPIIsAsRecorded(t *testing.T) {
	record := filepath.Join(root, "api.txt")
	recorded := strings.FieldsFunc(files(t, "api.txt")["api.txt"], func(r rune) bool { return r == '\n' })
	current := slices.Concat(libraryAPI(t), commandAPI(t), outputAPI(t), wordsAPI(t), literalsAPI(t))

	gone := slices.DeleteFunc(slices.Clone(recorded), func(line string) bool { return slices.Contains(current, line) })
	assert.Empty(t, gone, "programs may depend on these, so they cannot change or go")

	added := slices.DeleteFunc(current, func(line string) bool { return slices.Contains(recorded, line) })
	if !*update {
		assert.Empty(t, added, "if these are to stay for good, run: go test ./internal/lint -update")
		return
	}
	all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(recorded, added))))
	require.NoError(t, os.WriteFile(record, []byte(strings.Join(all, "\n")+"\n"), 0o644))
}

func goTool(t *testing.T, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "go", args...)
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	require.NoError(t, err)
	return string(out)
}
