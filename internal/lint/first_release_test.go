package lint

import (
	"archive/zip"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// firstRelease returns the files of
//
//	git archive --format=zip 8e74670 api.txt examples
func firstRelease(t *testing.T) fs.FS {
	archive, err := zip.OpenReader("testdata/8e74670.zip")
	require.NoError(t, err)
	t.Cleanup(func() { _ = archive.Close() })
	return archive
}

func TestTheRecordHasAllOfTheFirstRelease(t *testing.T) {
	first, err := fs.ReadFile(firstRelease(t), "api.txt")
	require.NoError(t, err)
	assert.Subset(t, strings.Split(files(t, "api.txt")["api.txt"], "\n"), strings.Split(string(first), "\n"))
}

// The examples are a user's module here, built offline. Each output is what the first release gave.
func TestTheFirstReleasesExamplesWork(t *testing.T) {
	const user = "example.com/first"
	dir, first := t.TempDir(), firstRelease(t)
	require.NoError(t, os.CopyFS(dir, first))
	require.NoError(t, fs.WalkDir(first, "examples", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := fs.ReadFile(first, name)
		require.NoError(t, err)
		return os.WriteFile(filepath.Join(dir, name), []byte(strings.ReplaceAll(string(text), module+"/examples/", user+"/examples/")), 0o644)
	}))
	for _, name := range []string{"go.mod", "go.sum"} {
		text, err := fs.ReadFile(repository, name)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), text, 0o644))
	}
	clone, err := filepath.Abs(root)
	require.NoError(t, err)
	goTool(t, "mod", "edit", "-C", dir, "-module", user, "-require", module+"@v0.0.0", "-replace", module+"="+clone)

	outputs := map[string]string{
		"hello":                           "^hello from rank 1\nhello from rank 2\nhello from rank 1\nhello from rank 1\n$",
		"master":                          "^78498 primes below 1000000, from 8 workers\n$",
		"policy":                          `served from \[3 1 2 3 1 3 3\]`,
		"ring":                            "^rank 0 of 1 got the token: 0\n$",
		"runtime":                         `\[SPAM SPAM SPAM EGGS HAM\]`,
		"simulate":                        "^newest-first  20 of 62 senders starve, Jain's index 0.56\nround-robin    0 of 62 senders starve",
		"bfs -edges 500 -ranks 3 -check":  "reached 56 of 59 vertices, the farthest at 3 .*\nequal to the sequential search",
		"sssp -edges 500 -ranks 3 -check": "reached 56 of 59 vertices, the farthest at 95 .*\nequal to the sequential search",
	}
	build := []string{"build", "-C", dir, "-buildvcs=false", "-gcflags=-N -l -dwarf=false", "-ldflags=-s -w", "-o", "bin/"}
	for command := range outputs {
		build = append(build, "./examples/"+strings.Fields(command)[0])
	}
	goTool(t, "list", "-deps", module+"/launch") // which downloads what they link, if need be
	t.Setenv("GOPROXY", "off")
	t.Setenv("GOWORK", "off")
	t.Setenv("GOGC", "400") // the tools are then quicker
	goTool(t, build...)
	for command, want := range outputs {
		words := strings.Fields(command)
		out, err := exec.CommandContext(t.Context(), filepath.Join(dir, "bin", words[0]), words[1:]...).CombinedOutput()
		assert.NoError(t, err, command)
		assert.Regexp(t, want, string(out), command)
	}
	goTool(t, "test", "-C", dir, "-vet=off", "-ldflags=-s -w", "./examples/policy") // against today's kit
}
