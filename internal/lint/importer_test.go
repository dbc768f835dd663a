package lint

import (
	"debug/buildinfo"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The module is the README's program, set up as the README says, and offline.
func TestAnotherModuleBuildsPMLWithoutCgoAndLinksOnlyBTree(t *testing.T) {
	clone, err := filepath.Abs(root)
	require.NoError(t, err)
	dir := t.TempDir()
	for _, name := range []string{"examples/hello/main.go", "go.sum"} {
		text, err := fs.ReadFile(repository, name)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(filepath.Join(dir, filepath.Base(name)), text, 0o644))
	}
	goMod := fmt.Appendf(nil, "module example.com/runtime\ngo 1.26.0\nrequire %[1]s v0.0.0\nreplace %[1]s => %q\n", module, clone)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "go.mod"), goMod, 0o644))

	goTool(t, "mod", "download", "github.com/google/btree")
	t.Setenv("CGO_ENABLED", "0")
	t.Setenv("GOPROXY", "off")
	t.Setenv("GOWORK", "off")
	program := filepath.Join(dir, "hello.exe")
	goTool(t, "build", "-C", dir, "-mod=mod", "-buildvcs=false", "-o", program)

	info, err := buildinfo.ReadFile(program)
	require.NoError(t, err)
	var linked []string
	for _, dep := range info.Deps {
		linked = append(linked, dep.Path)
	}
	assert.ElementsMatch(t, []string{module, "github.com/google/btree"}, linked)

	out, err := exec.CommandContext(t.Context(), program).Output()
	require.NoError(t, err)
	assert.Contains(t, string(out), "hello from rank 2")
}
