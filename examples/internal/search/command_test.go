package search_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/examples/internal/graph"
	"github.com/fairmatch/fairmatch/examples/internal/search"
	"github.com/fairmatch/fairmatch/internal/testkit/jobtest"
	"github.com/fairmatch/fairmatch/pml"
)

// wrong finds the source and nothing else, while its reference finds everything.
var wrong = search.Algorithm{
	Name: "wrong",
	Parallel: func(_ context.Context, c *pml.Comm, p *search.Part) error {
		if p.Owner(p.Source) == c.Rank() {
			p.Improve(p.Source, 0)
		}
		return nil
	},
	Sequential: func(g *graph.Graph, _ graph.Vertex) []float64 { return make([]float64, g.Len()) },
}

func TestCommand(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("good", []byte("8 5\n"), 0o600))
	require.NoError(t, os.WriteFile("bad", []byte("8 5\n8\n"), 0o600))
	for _, test := range []struct {
		args   string
		status int
		stderr string
	}{
		{"good -ranks 3 -o out", 0, ""},
		{"-h", 0, "usage: wrong"},
		{"good -check", 1, "wrong: the result differs from the sequential search: vertex 5 is at +Inf, not 0"},
		{"good -o " + filepath.Join("nowhere", "out"), 1, "nowhere"},
		{"bad", 2, "wrong: bad: line 2: want"},
		{"absent", 2, "absent"},
		{"good bad", 2, "want one file"},
		{"good -source 6", 2, "no edge touches the source, vertex 6"},
		{"-source x", 2, "want the number of a vertex"},
		{"-ranks -1", 2, "-ranks must not be negative"},
		{"-edges 0", 2, "-edges must be at least 1"},
	} {
		var stdout, stderr strings.Builder
		require.Equal(t, test.status, wrong.Main(strings.Fields(test.args), &stdout, &stderr), test.args)
		require.Contains(t, stderr.String(), test.stderr)
	}
	out, err := os.ReadFile("out")
	require.NoError(t, err)
	require.Equal(t, "5\tinf\n8\t0\n", string(out))
}

func TestBothExamplesAsJobsOfProcesses(t *testing.T) {
	if testing.Short() || jobtest.Race() {
		t.Skip("it builds programs, which the race detector would not watch")
	}
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	command := func(name string, args ...string) string {
		output, err := exec.CommandContext(ctx, name, args...).CombinedOutput()
		require.NoError(t, err, "%s", output)
		return string(output)
	}
	dir := t.TempDir()
	command("go", "build", "-ldflags=-w", "-o", dir+string(os.PathSeparator), "../../bfs", "../../sssp", "../../../cmd/fairmatch")
	for _, name := range []string{"bfs", "sssp"} {
		output := command(filepath.Join(dir, "fairmatch"), "run", "-n", "16", filepath.Join(dir, name), "-edges", "20000", "-check")
		require.Contains(t, output, "ranks: 16")
		require.Equal(t, 1, strings.Count(output, "equal to the sequential search"), output)
	}
}
