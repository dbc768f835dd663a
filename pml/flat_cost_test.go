package pml_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/testkit/jobtest"
)

// Cost is counted in statements executed, by the coverage counters of a build of
// testdata/receives. Unlike a time, that is the same on a busy machine.
func TestCase09_CostIsFlatInStatementsExecuted(t *testing.T) {
	if jobtest.Race() {
		t.Skip("it runs another binary, which the race detector does not see")
	}
	const (
		depth, rounds = 10_000, 100
		counted       = ".,../match,../policies,../internal/container/table,../internal/container/fifo,github.com/google/btree"
	)
	run := func(name string, args ...string) {
		out, err := exec.CommandContext(t.Context(), name, args...).CombinedOutput()
		require.NoError(t, err, "%s", out)
	}
	dir := t.TempDir()
	program, profile := filepath.Join(dir, "receives.exe"), filepath.Join(dir, "profile")
	run("go", "test", "-c", "-vet=off", "-covermode=count", "-coverpkg="+counted, "-o", program, "./testdata/receives")

	statements := func(depth, rounds int) (total int) {
		run(program, fmt.Sprint("-depth=", depth), fmt.Sprint("-rounds=", rounds), "-test.coverprofile="+profile)
		_, blocks, _ := strings.Cut(string(must(os.ReadFile(profile))), "\n")
		for block := range strings.Lines(blocks) {
			var place string
			var length, times int
			must(fmt.Sscan(block, &place, &length, &times))
			total += length * times
		}
		return total
	}
	cost := func(depth int) int { return (statements(depth, 2*rounds) - statements(depth, rounds)) / rounds }
	shallow, deep := cost(0), cost(depth)
	t.Logf("statements in a round: %d at depth 0, and %d at depth %d", shallow, deep, depth)
	require.Positive(t, shallow)
	require.LessOrEqual(t, deep, shallow*3/2)
}
