//go:build linux && !race

package mpi_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/testkit/mpitest"
)

// The job of testdata/backlog.c.
const (
	senders      = 6
	backlogRanks = senders + 1
	backlogCases = 7 * 4 // loops and communicators
)

func (l library) backlog(t *testing.T) string { return l.compile(t, "mpicc", "backlog.c") }

// An order has a digit for each message that was served: its sender's world rank.
type order string

func orders(t *testing.T, output string, cases int) map[string]order {
	t.Helper()
	all := map[string]order{}
	for line := range strings.Lines(output) {
		name, digits, _ := strings.Cut(strings.TrimSpace(line), " ")
		require.Regexp(t, `^[1-6]{120,}$`, digits, output)
		all[name] = order(digits)
	}
	require.Len(t, all, cases, output)
	return all
}

func (o order) shares() (shares []int) {
	for sender := range senders {
		shares = append(shares, strings.Count(string(o), string(rune('1'+sender))))
	}
	return shares
}

// spread is the largest share less the smallest.
func (o order) spread() int { return slices.Max(o.shares()) - slices.Min(o.shares()) }

// longestWait is the most messages in a row that were not the sender's.
func (o order) longestWait(sender int) (longest int) {
	for others := range strings.SplitSeq(string(o), string(rune('0'+sender))) {
		longest = max(longest, len(others))
	}
	return longest
}

// starvesAlone reports whether the library leaves some sender with nothing. Open MPI's
// one cursor is enough for a loop with one wildcard call.
func (l library) starvesAlone(name string) bool {
	loop, _, _ := strings.Cut(name, "/")
	return l.is(mpitest.MPICH) || !slices.Contains([]string{"probe-directed", "matched-probe", "persistent", "pool"}, loop)
}

// assertCure runs a program alone, observed and cured, and returns its cured orders.
func (l library) assertCure(t *testing.T, cases int, program ...string) map[string]order {
	alone := orders(t, l.run(t, backlogRanks, nil, program...), cases)
	cured := orders(t, l.run(t, backlogRanks, l.under(t), program...), cases)
	for name, o := range alone {
		t.Log(name, "alone", o.shares(), "cured", cured[name].shares())
		assert.Equal(t, l.starvesAlone(name), slices.Contains(o.shares(), 0), "%s alone: %v", name, o.shares())
	}
	observed := l.run(t, backlogRanks, l.under(t, "--policy", "native", "--out", t.TempDir()), program...)
	assert.Equal(t, alone, orders(t, observed, cases), "native changed an answer")
	return cured
}

func assertEqualShares(t *testing.T, cured map[string]order) {
	t.Helper()
	for name, o := range cured {
		assert.LessOrEqual(t, o.spread(), 1, "%s: %v", name, o.shares())
	}
}

func TestBackloggedSendersGetEqualShares(t *testing.T) {
	onEachLibrary(t, func(t *testing.T, l library) {
		for language, command := range map[string][]string{
			"C":       {"mpicc", "backlog.c"},
			"C++":     {"mpicxx", "backlog.c", "-DOMPI_SKIP_MPICXX"},
			"mpif.h":  {"mpifort", "backlog.F90", "-fallow-argument-mismatch"},
			"mpi":     {"mpifort", "backlog.F90", "-DF90"},
			"mpi_f08": {"mpifort", "backlog.F90", "-DF08"},
		} {
			parallel(t, language, func(t *testing.T) {
				assertEqualShares(t, l.assertCure(t, backlogCases, l.compile(t, command[0], command[1], command[2:]...)))
			})
		}
	})
}

func TestBackloggedSendersGetEqualSharesFromPython(t *testing.T) {
	t.Parallel()
	l := find(t, mpitest.Debian)
	assertEqualShares(t, l.assertCure(t, backlogCases, python(t), filepath.Join(testdata, "backlog.py")))
}

func TestAPoolOfPersistentReceivesDoesNotFavourAFlooder(t *testing.T) {
	onEachLibrary(t, func(t *testing.T, l library) {
		for name, o := range l.assertCure(t, 3, l.backlog(t), "pools") {
			for _, share := range o.shares() {
				assert.InEpsilon(t, len(o)/senders, share, 0.01, "%s: %v", name, o.shares())
			}
		}
	})
}

func TestThePolicyThatIsNamedChooses(t *testing.T) {
	onEachLibrary(t, func(t *testing.T, l library) {
		// On the split communicator, the ranks are in reverse. The example's weight follows world rank 1.
		const name = "matched-probe/split"
		for policy, want := range map[string][]int{
			"lowest-rank": {0, 0, 0, 0, 0, 120},
			ownPolicy(t):  {45, 15, 15, 15, 15, 15},
		} {
			served := l.run(t, backlogRanks, l.under(t, "--policy", policy), l.backlog(t), name)
			assert.Equal(t, want, orders(t, served, 1)[name].shares(), policy)
		}
	})
}
