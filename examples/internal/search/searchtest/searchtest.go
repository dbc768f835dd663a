// Package searchtest holds the tests that both graph examples must pass.
package searchtest

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/examples/internal/graph"
	"github.com/fairmatch/fairmatch/examples/internal/search"
	"github.com/fairmatch/fairmatch/internal/testkit/jobtest"
	"github.com/fairmatch/fairmatch/pml"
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
		if testing.Short() || jobtest.Race() {
			t.Skip("too slow under -short or -race")
		}
		g := graph.New(graph.Generate(1_000_000, 1), false)
		want := a.Sequential(g, 0)
		for name, comms := range map[string][]*pml.Comm{"local": jobtest.Local(t, 16), "tcp": jobtest.TCP(t, 16)} {
			r, err := a.Search(t.Context(), comms, g, 0)
			require.NoError(t, err, name)
			require.True(t, slices.Equal(want, r.Distances), name)
		}
	})
}
