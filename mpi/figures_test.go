//go:build linux && !race

package mpi_test

import (
	"bufio"
	"fmt"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/mpijob/rankfile"
	"github.com/fairmatch/fairmatch/internal/testkit/mpitest"
)

// starved returns those who waited for longer than audit allows by default.
func (o order) starved() (ranks []int) {
	for sender := 1; sender <= senders; sender++ {
		if o.longestWait(sender) > 10*senders {
			ranks = append(ranks, sender)
		}
	}
	return ranks
}

// Neither communicator has the world's ranks, which the audit must give.
func TestAuditNamesTheSendersThatTheLibraryStarves(t *testing.T) {
	onEachLibrary(t, func(t *testing.T, l library) {
		for _, name := range []string{"two-tags/split", "waitany/inter", "probe-directed/split", "persistent/inter"} {
			if !l.starvesAlone(name) {
				continue
			}
			out := t.TempDir()
			o := orders(t, l.run(t, backlogRanks, l.under(t, "--policy", "native", "--out", out), l.backlog(t), name), 1)[name]
			audit := l.judge(t, "audit", out)
			require.Len(t, o.starved(), senders-1, name)
			assert.ElementsMatch(t, o.starved(), audit.Starved, name)
			assert.LessOrEqual(t, audit.MaxBypass, len(o), "%s: it is a lower bound", name)
			assert.GreaterOrEqual(t, audit.MaxBypass, len(o)-senders, name)
		}
	})
}

func TestAuditFindsNobodyStarvedInACuredJob(t *testing.T) {
	onEachLibrary(t, func(t *testing.T, l library) {
		out := filepath.Join(t.TempDir(), "a new", "folder")
		assertEqualShares(t, orders(t, l.run(t, backlogRanks, l.under(t, "--out", out, "--trace"), l.backlog(t)), backlogCases))
		audit := l.judge(t, "audit", out)
		assert.Empty(t, audit.Starved)
		assert.Equal(t, senders-1, audit.MaxBypass)

		// In each case the server sends one message to each sender, and gets a backlog and one more.
		const each, secondTag = backlogCases * (121 + 1), 4 * 120
		assert.Equal(t, []int{backlogCases * senders, each, each, each + secondTag, each, each, each}, audit.Served)
		l.assertTraces(t, out, backlogRanks, "round-robin")

		for rank := range backlogRanks {
			file := readRank(t, out, rank)
			assert.Equal(t, []any{rank, backlogRanks, "round-robin", rankfile.Finalized, true},
				[]any{file.Rank, file.Size, file.Policy, file.State, file.Traced})
		}
	})
}

func TestAJobThatHangsAndIsKilledLeavesUsableFiles(t *testing.T) {
	onEachLibrary(t, func(t *testing.T, l library) {
		for _, flags := range [][]string{{"--policy", "native"}, {"--policy", "lowest-rank", "--trace"}} {
			out := t.TempDir()
			under := l.under(t, append(flags, "--out", out)...)
			job := mpitest.Command(t.Context(), l.job(t, t.TempDir(), backlogRanks, under, l.backlog(t), "two-tags/split", "hang")...)
			stdout, err := job.StdoutPipe()
			require.NoError(t, err)
			require.NoError(t, job.Start())
			t.Cleanup(func() { _ = job.Wait() })

			var o order
			var server int
			_, err = fmt.Fscanf(bufio.NewReader(stdout), "two-tags/split %s\npid %d\n", &o, &server)
			require.NoError(t, err)
			// The rank makes no further call, yet its file must catch up.
			hung := time.Now()
			require.EventuallyWithT(t, func(t *assert.CollectT) {
				file := readRank(t, out, 0)
				assert.Greater(t, file.Seconds, hung.Sub(file.Started).Seconds())
			}, time.Minute, 50*time.Millisecond)
			require.NoError(t, syscall.Kill(server, syscall.SIGKILL))
			require.Error(t, job.Wait())

			file := readRank(t, out, 0)
			assert.Equal(t, rankfile.Running, file.State)
			assert.ElementsMatch(t, o.starved(), l.judge(t, "audit", out).Starved, flags)
			if file.Traced {
				l.assertTraces(t, out, 1, file.Policy)
				assert.Len(t, l.judge(t, "audit", filepath.Join(out, rankfile.TraceName(0))).Starved, senders-1)
			}
		}
	})
}

func TestFilesDoNotGrowWithTheRun(t *testing.T) {
	onEachLibrary(t, func(t *testing.T, l library) {
		for _, policy := range []string{"native", "round-robin"} {
			var sizes []int
			for _, count := range []int{400, 4000} { // communicators, and 8 times as many tags
				out := t.TempDir()
				l.run(t, 1, l.under(t, "--policy", policy, "--out", out), l.host(t), "churn", fmt.Sprint(count))
				assert.Equal(t, []int{16 + 16*count}, l.judge(t, "audit", out).Served, policy)
				files, err := filepath.Glob(filepath.Join(out, "*"))
				require.NoError(t, err)
				require.Len(t, files, 1)
				sizes = append(sizes, len(readText(t, files[0])))
			}
			assert.InEpsilon(t, sizes[0], sizes[1], 0.1, policy)
		}
	})
}
