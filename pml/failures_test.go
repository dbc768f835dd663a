package pml_test

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/fairmatch/fairmatch/internal/testkit/jobtest"
	"github.com/fairmatch/fairmatch/pml"
	"github.com/fairmatch/fairmatch/pml/internal/wire"
)

// onCrashingJobs runs a test in a World, and on a network that tells a rank only of its own peers.
func onCrashingJobs(t *testing.T, n int, test func(t *testing.T, c []*pml.Comm, crash func(rank int))) {
	t.Run("local", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			w, c := newWorld(t, n)
			test(t, c, func(rank int) { require.NoError(t, w.Crash(rank)) })
		})
	})
	t.Run("network", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			net := jobtest.NewNetwork(t, n, jobtest.Erratic(1))
			test(t, net.Comms, net.Crash)
		})
	})
}

func TestAWatchingWildcardIsToldOfAStrangersDeathUntilThatIsAcknowledged(t *testing.T) {
	onCrashingJobs(t, 9, func(t *testing.T, c []*pml.Comm, crash func(int)) {
		require.NoError(t, c[0].WatchFailures())
		posted, named, unwatched := must(c[0].RecvInit(pml.AnySource, 0, nil)), must(c[0].Irecv(2, 1, nil)), must(c[1].Irecv(pml.AnySource, 0, nil))
		require.NoError(t, posted.Start())
		var blocked [2]errgroup.Group
		blocked[0].Go(func() error { return errOf(c[0].Probe(briefly(t), pml.AnySource, pml.AnyTag)) })
		blocked[1].Go(func() error { return errOf(c[0].Mprobe(briefly(t), pml.AnySource, pml.AnyTag)) })
		iprobe := func() error { _, _, err := c[0].Iprobe(pml.AnySource, 0); return err }
		require.NoError(t, iprobe())
		synctest.Wait()

		crash(5)
		for i, err := range []error{
			errOf(posted.Wait(briefly(t))), blocked[0].Wait(), blocked[1].Wait(), iprobe(), iprobe(),
			errOf(c[0].Recv(briefly(t), pml.AnySource, 0, nil)),
		} {
			require.True(t, isFailureOf(err, 5), "call %d: %v", i, err)
		}
		require.False(t, isDone(named) || isDone(unwatched))

		require.NoError(t, c[0].AckFailure(5))
		require.NoError(t, iprobe())
		require.NoError(t, posted.Start())
		require.NoError(t, c[7].Endpoint().Close())
		quiesce()
		require.False(t, isDone(posted), "a rank that closes has not failed")
		crash(8)
		require.True(t, isFailureOf(errOf(posted.Wait(briefly(t))), 8))
		require.EqualError(t, c[0].AckFailure(9), "acknowledge a failure: bad rank 9: want 0 to 8")
	})
}

func TestMessagesComeBeforeTheNewsOfADeath(t *testing.T) {
	onCrashingJobs(t, 4, func(t *testing.T, c []*pml.Comm, crash func(int)) {
		flood(c[2], 3, 8)
		quiesce()
		crash(2)
		crash(3)
		quiesce()
		require.NoError(t, c[0].AckFailure(3))
		require.NoError(t, c[0].WatchFailures())
		requireNumbered(t, c[0], pml.AnySource, 3)
		require.True(t, isFailureOf(errOf(c[0].Recv(briefly(t), pml.AnySource, 0, nil)), 2))
		require.NoError(t, c[0].AckFailure(2))
		require.ErrorContains(t, errOf(c[0].Recv(briefly(t), pml.AnySource, 0, nil)), "deadline exceeded")
	})
}

func TestOnlyAMembersDeathIsReported(t *testing.T) {
	onCrashingJobs(t, 12, func(t *testing.T, world []*pml.Comm, crash func(int)) {
		c := createAll(t, world, func(c *pml.Comm) (*pml.Comm, *pml.Request, error) { return c.Isplit(c.Rank()%2, 0, nil) })
		require.NoError(t, c[6].WatchFailures())
		r := must(c[6].Irecv(pml.AnySource, 0, nil))
		crash(11)
		quiesce()
		require.False(t, isDone(r))
		crash(10)
		quiesce()
		requireFailed(t, r, 5)
	})
}

// reportedFailures acknowledges all that a wildcard is told.
func reportedFailures(t *testing.T, c *pml.Comm) (ranks []int) {
	for {
		_, _, err := c.Iprobe(pml.AnySource, 0)
		if err == nil {
			slices.Sort(ranks)
			return ranks
		}
		var gone *pml.PeerError
		require.ErrorAs(t, err, &gone)
		require.NoError(t, c.AckFailure(gone.Rank))
		ranks = append(ranks, gone.Rank)
	}
}

func TestEveryWatcherHearsOfEveryDeathWhoeverElseLeaves(t *testing.T) {
	for seed := range jobtest.Seeds() {
		synctest.Test(t, func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			n := 2 + random.IntN(14)
			net := jobtest.NewNetwork(t, n, jobtest.Erratic(seed))
			var watchers []*pml.Comm
			var dead []int
			for _, rank := range random.Perm(n) {
				switch random.IntN(4) {
				case 0:
					require.NoError(t, net.Comms[rank].WatchFailures())
					watchers = append(watchers, net.Comms[rank])
				case 1:
					net.Crash(rank)
					dead = append(dead, rank)
				case 2:
					require.NoError(t, net.Comms[rank].Endpoint().Close())
				}
				if random.IntN(2) == 0 {
					quiesce()
				}
			}
			quiesce()
			slices.Sort(dead)
			for _, c := range watchers {
				require.Equal(t, dead, reportedFailures(t, c), "seed %d, rank %d", seed, c.Rank())
			}
		})
	}
}

func TestWatchingTakesARingAndSurvivesACutInIt(t *testing.T) {
	const n = 12
	net := newSteppedNetwork(t, n)
	watchers := net.comms[:n/2]
	for _, c := range watchers {
		require.NoError(t, c.WatchFailures())
	}
	net.run(net.step)
	for _, c := range net.comms {
		require.Len(t, c.Endpoint().Snapshot().Peers, 2)
	}

	net.ranks[3].Left(4, jobtest.ErrCrash)
	net.ranks[4].Left(3, jobtest.ErrCrash)
	net.run(net.step)
	for rank, c := range watchers {
		require.Equal(t, map[int][]int{3: {4}, 4: {3}}[rank], reportedFailures(t, c), "rank %d", rank)
	}
	// The ring now goes round rank 4, which must hear all the same.
	net.ranks[8].Left(9, jobtest.ErrCrash)
	net.run(net.step)
	require.True(t, slices.ContainsFunc(net.comms[4].Endpoint().Snapshot().Peers, func(p pml.PeerSnapshot) bool { return p.Rank == 9 }))

	require.ErrorContains(t, net.ranks[0].Deliver(1, pml.Header(wire.Watch{Says: 2, Rank: n}.Header()), nil), "broke the protocol")
}

func TestOnTCPARankThatHasClosedIsPassedOverAndNotTakenForDead(t *testing.T) {
	c := jobtest.TCP(t, 6)
	require.NoError(t, c[0].WatchFailures())
	inContact := func(rank, with int) func() bool {
		return func() bool {
			return slices.ContainsFunc(c[rank].Endpoint().Snapshot().Peers, func(p pml.PeerSnapshot) bool { return p.Rank == with })
		}
	}
	require.Eventually(t, inContact(0, 5), time.Minute, time.Millisecond)
	require.NoError(t, c[4].Endpoint().Close())
	require.Eventually(t, inContact(5, 3), time.Minute, time.Millisecond)
	require.NoError(t, c[3].Endpoint().Close())
	require.Eventually(t, inContact(5, 2), time.Minute, time.Millisecond)
	require.False(t, inContact(2, 4)())
	require.Empty(t, reportedFailures(t, c[0]))
}

func TestFailuresAreReportedOldestFirstAndOnlyOnceWatched(t *testing.T) {
	net := newSteppedNetwork(t, 6)
	c := net.comms[0]
	probe := func() error { return errOf3(c.Iprobe(pml.AnySource, 0)) }
	require.NoError(t, c.AckFailure(5))
	net.ranks[0].Left(3, io.EOF)
	net.ranks[0].Left(1, nil)
	require.NoError(t, probe())
	require.NoError(t, errors.Join(c.WatchFailures(), c.WatchFailures()))
	for _, rank := range []int{5, 4, 2} {
		net.ranks[0].Left(rank, io.EOF)
	}
	for _, rank := range []int{3, 4, 2} {
		require.EqualError(t, probe(), fmt.Sprintf("probe from any source, tag 0: rank %d has failed: EOF", rank))
		require.NoError(t, c.AckFailure(rank))
	}
	require.NoError(t, errors.Join(probe(), c.AckFailure(0)))
	require.EqualError(t, c.AckFailure(-1), "acknowledge a failure: bad rank -1: want 0 to 5")
}

func TestARankTriesASuspectOnlyForACommunicatorThatWatchesIt(t *testing.T) {
	const suspect = 9
	for name, test := range map[string]struct {
		before, after func(world, half *pml.Comm) error
		tries         bool
	}{
		"watching already":     {before: func(c, _ *pml.Comm) error { return c.WatchFailures() }, tries: true},
		"watching later":       {after: func(c, _ *pml.Comm) error { return c.WatchFailures() }, tries: true},
		"only acknowledging":   {before: func(c, _ *pml.Comm) error { return c.AckFailure(0) }},
		"watching other ranks": {after: func(_, c *pml.Comm) error { return c.WatchFailures() }},
	} {
		net := newSteppedNetwork(t, 10)
		world := net.comms[1]
		halves, _ := startSplit(net, []int{0, 0, 0, 0, 0, 1, 1, 1, 1, 1})
		net.run(net.step)
		if test.before != nil {
			require.NoError(t, test.before(world, halves[1]))
		}
		require.NoError(t, net.ranks[1].Deliver(0, pml.Header(wire.Watch{Says: 2, Rank: suspect}.Header()), nil))
		if test.after != nil {
			require.NoError(t, test.after(world, halves[1]))
		}
		_, tried := net.take(1, suspect)
		require.Equal(t, test.tries, tried, name)
	}
}

func TestARingThatStartsLateKnowsOfEarlierDepartures(t *testing.T) {
	net := newSteppedNetwork(t, 5)
	net.ranks[0].Left(1, nil)
	net.ranks[0].Left(3, io.EOF)
	require.NoError(t, net.comms[0].WatchFailures())
	net.ranks[0].Left(2, nil)
	net.take(0, 4) // the greeting
	var got []wire.Watch
	for p, ok := net.take(0, 4); ok; p, ok = net.take(0, 4) {
		got = append(got, wire.Header(p.header).Watch())
	}
	require.Equal(t, []wire.Watch{{}, {Says: 2, Rank: 3}}, got, "it watches rank 4, and names the one that failed")
}
