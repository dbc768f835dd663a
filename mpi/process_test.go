//go:build linux && !race

package mpi_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/mpijob/rankfile"
	"github.com/fairmatch/fairmatch/internal/testkit/mpitest"
)

func (l library) host(t *testing.T) string { return l.compile(t, "mpicc", "host.c") }

func TestSignalsChildrenAndTrapsActAsTheyDoAlone(t *testing.T) {
	onEachLibrary(t, func(t *testing.T, l library) {
		alone := l.run(t, 1, nil, l.host(t), "habits")
		require.Contains(t, alone, "caught FPE 1")
		assert.Equal(t, alone, l.run(t, 1, l.under(t), l.host(t), "habits"))

		out := t.TempDir()
		assert.Equal(t, alone, l.run(t, 1, l.under(t, "--out", out, "--trace"), l.host(t), "habits"))
		assert.Equal(t, rankfile.Finalized, readRank(t, out, 0).State)
		l.assertTraces(t, out, 1, "round-robin") // the child that exits must write nothing
	})
}

func TestAUsersPolicySendsTheProgramNoSignal(t *testing.T) {
	t.Parallel()
	l := find(t, mpitest.OpenMPI)
	assert.Contains(t, l.run(t, 1, l.under(t, "--policy", buildPolicy(t, "./testdata/slowpolicy")), l.host(t), "habits"), " URG 1,")
}

func TestAPolicysFaultAbortsTheJobWithTheCause(t *testing.T) {
	t.Parallel()
	l := find(t, mpitest.OpenMPI)
	for fault, cause := range map[string]string{"panic": "the policy panicked: no idea\ngoroutine ", "stray": "chose source 99, which has no message"} {
		out := t.TempDir()
		r := l.try(t, 1, l.under(t, "--policy", buildPolicy(t, "./testdata/slowpolicy"), "--out", out, "env", "FAULT="+fault), l.host(t), "nothing")
		assert.Equal(t, 1, r.Status, r.Stderr)
		assert.NotContains(t, r.Stdout, "worked")
		assert.Regexp(t, "^fairmatch: .*"+cause, r.Stderr)
		assert.Equal(t, rankfile.Aborted, readRank(t, out, 0).State)
	}
}

func TestThreadsThatHaveEndedKeepNoProcessors(t *testing.T) {
	t.Parallel()
	l := find(t, mpitest.OpenMPI)
	r := l.try(t, 1, l.under(t, "--out", t.TempDir(), "env", "GODEBUG=gctrace=1"), l.host(t), "relay")
	require.Zero(t, r.Status, r.Stderr)
	assert.Regexp(t, `, 4 P\n$`, r.Stderr, "the last collection, with two threads alive")
	assert.Regexp(t, `(?m)^gc 1 .* 1 MB goal`, r.Stderr, "where Go would allow itself 4")
}

func TestAProgramEndsAsItDoesAlone(t *testing.T) {
	onEachLibrary(t, func(t *testing.T, l library) {
		for ending, state := range map[string]rankfile.State{
			"return": rankfile.Finalized, "abort": rankfile.Aborted, "exit": rankfile.Exited,
			"fault": rankfile.Running, "trap": rankfile.Running, "pipe": rankfile.Running, "term": rankfile.Running,
		} {
			parallel(t, ending, func(t *testing.T) {
				out := t.TempDir()
				alone, ours := l.try(t, 1, nil, l.host(t), ending), l.try(t, 1, l.under(t, "--out", out), l.host(t), ending)
				require.Positive(t, alone.Status)
				assert.Equal(t, alone.Status, ours.Status, ours.Stderr)
				assert.NotContains(t, ours.Stderr, "goroutine")
				assert.Equal(t, state, readRank(t, out, 0).State)
				if state != rankfile.Running {
					assert.Equal(t, []int{16}, l.judge(t, "audit", out).Served)
				}
			})
		}
	})
}

func TestAShellWrapperPassesTheCureOn(t *testing.T) {
	onEachLibrary(t, func(t *testing.T, l library) {
		const script = `[ "$(echo a b | tr -d ' ')" = ab ] && (cd /; "$@"); exit $?`
		folder := t.TempDir()
		job := l.job(t, folder, backlogRanks, l.under(t, "--out", "relative"), "bash", "-c", script, "wrapper", l.backlog(t), "two-tags/world")
		assertEqualShares(t, orders(t, succeed(t, job...), 1))
		assert.Equal(t, rankfile.Finalized, readRank(t, folder+"/relative", 0).State)
	})
}

// The library is loaded into every process that a wrapper starts.
func TestAProgramWithoutMPIIsLeftAsItIs(t *testing.T) {
	onEachLibrary(t, func(t *testing.T, l library) {
		const script = `printf '[%s]' "$@"; grep -E '^(Threads|SigBlk|SigIgn|SigCgt)' /proc/self/status; ulimit -n; ls /proc/self/fd; exit 9`
		run := func(prefix ...string) mpitest.Result {
			command := append([]string{"sh", "-c", `ulimit -Sn 500; exec nohup "$@"`, "sh"}, prefix...)
			return mpitest.Run(t, append(command, "sh", "-c", script, "sh", "--policy", "two words", "", "--help")...)
		}
		alone := run()
		require.Equal(t, 9, alone.Status, alone.Stderr)
		assert.Equal(t, alone, run(l.under(t, "--out", t.TempDir())...))
	})
}

// The launcher starts the child, so it inherits nothing from "fairmatch mpi".
func TestACuredJobWorksWithOneThatItSpawns(t *testing.T) {
	t.Parallel()
	l := find(t, mpitest.OpenMPI)
	overTCP := []string{"--mca", "btl", "self,tcp", "--mca", "btl_tcp_if_include", "lo"}
	spawn := l.compile(t, "mpicc", "spawn.c")
	l.run(t, 1, append(overTCP, l.under(t)...), spawn, spawn)

	out := t.TempDir()
	cured := append(l.under(t, "--out", out), spawn)
	l.run(t, 1, append(overTCP, cured...), cured...)
	spawned, err := filepath.Glob(filepath.Join(out, "spawned-*@*")) // a namespace of PMIx
	require.NoError(t, err)
	require.Len(t, spawned, 1)
	for _, folder := range []string{out, spawned[0]} {
		comms := readRank(t, folder, 0).Comms
		require.NotEmpty(t, comms)
		assert.Equal(t, []rankfile.Source{{WorldRank: -1, Served: 1}}, comms[len(comms)-1].Sources)
	}
}
