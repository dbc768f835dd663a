// Package searchtest holds the tests that both graph examples must pass.
package searchtest

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/examples/internal/search"
)

const equal = "equal to the sequential search"

// Test tests the command in the current directory, whose algorithm is a, and
// whose output for roads.txt is known.
func Test(t *testing.T, a search.Algorithm, roads string) {
	run := func(t *testing.T, args ...string) string {
		var stdout, stderr strings.Builder
		require.Zero(t, a.Main(args, &stdout, &stderr), stderr.String())
		return stdout.String()
	}
	t.Run("known distances", func(t *testing.T) {
		for _, ranks := range []string{"0", "1", "3", "16"} {
			require.Equal(t, roads, run(t, "../internal/search/searchtest/roads.txt", "-ranks", ranks, "-check", "-o", "-"))
		}
	})
	t.Run("small graphs", func(t *testing.T) {
		for _, edges := range []string{"1", "30", "5000"} {
			require.Contains(t, run(t, "-edges", edges, "-ranks", "5", "-check"), equal)
			require.Contains(t, run(t, "-edges", edges, "-ranks", "5", "-check", "-undirected", "-seed", "2"), equal)
		}
	})
	t.Run("a million edges on 16 ranks", func(t *testing.T) {
		if testing.Short() {
			t.Skip("it starts 16 processes")
		}
		dir := t.TempDir()
		command := func(name string, args ...string) string {
			ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
			defer cancel()
			output, err := exec.CommandContext(ctx, name, args...).CombinedOutput()
			require.NoError(t, err, "%s", output)
			return string(output)
		}
		command("go", "build", "-o", dir+string(os.PathSeparator), ".", "../../cmd/fairmatch")
		program, launcher := filepath.Join(dir, a.Name), filepath.Join(dir, "fairmatch")
		for _, output := range []string{
			command(program, "-edges", "1000000", "-check", "-ranks", "16"),
			command(launcher, "run", "-n", "16", program, "-edges", "1000000", "-check"),
		} {
			require.Contains(t, output, "ranks: 16")
			require.Equal(t, 1, strings.Count(output, equal), output)
		}
	})
}
