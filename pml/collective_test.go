package pml_test

import (
	"context"
	"fmt"
	"math"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/fairmatch/fairmatch/coll"
	"github.com/fairmatch/fairmatch/internal/testkit/jobtest"
	"github.com/fairmatch/fairmatch/internal/testkit/ruletest"
	"github.com/fairmatch/fairmatch/pml"
	"github.com/fairmatch/fairmatch/policies"
)

// eachRank runs f for every rank at once.
func eachRank(t *testing.T, comms []*pml.Comm, f func(c *pml.Comm) error) {
	t.Helper()
	var ranks errgroup.Group
	for _, c := range comms {
		ranks.Go(func() error { return f(c) })
	}
	require.NoError(t, ranks.Wait())
}

func TestABarrierHoldsEveryoneUntilTheLastHasEntered(t *testing.T) {
	onBothJobs(t, func(t *testing.T, job newJob) {
		for _, n := range []int{1, 2, 6, 22} {
			c := job(t, n)
			for last := range c {
				var requests []*pml.Request
				for _, c := range slices.Delete(slices.Clone(c), last, last+1) {
					requests = append(requests, must(c.Ibarrier()))
				}
				quiesce()
				require.False(t, slices.ContainsFunc(requests, isDone), "without rank %d of %d", last, n)
				require.False(t, slices.ContainsFunc(requests, (*pml.Request).Cancel))
				require.NoError(t, c[last].Barrier(t.Context()))
				require.NoError(t, pml.WaitAll(t.Context(), requests...))
			}
		}
	})
}

func TestBarriersInARowDoNotMix(t *testing.T) {
	onBothJobs(t, func(t *testing.T, job newJob) {
		const n = 9
		var entered atomic.Int64
		eachRank(t, job(t, n), func(c *pml.Comm) error {
			for round := range int64(30) {
				entered.Add(1)
				if err := c.Barrier(t.Context()); err != nil {
					return err
				}
				assert.GreaterOrEqual(t, entered.Load(), n*(round+1))
			}
			// Nobody's leaving may fail the last barrier of those still in it.
			return c.Endpoint().Close()
		})
	})
}

func TestABarrierThatTimedOutHasBeenEntered(t *testing.T) {
	onBothJobs(t, func(t *testing.T, job newJob) {
		c := job(t, 2)
		require.ErrorIs(t, c[1].Barrier(briefly(t)), context.DeadlineExceeded)
		second := must(c[1].Ibarrier())
		require.NoError(t, c[0].Barrier(t.Context()))
		quiesce()
		require.False(t, isDone(second))
		require.NoError(t, c[0].Barrier(t.Context()))
		must(second.Wait(t.Context()))
	})
}

func TestACollectiveNamesTheRankThatDied(t *testing.T) {
	const n = 22
	for _, victim := range []int{0, 1, 5, 21} {
		for _, diesFirst := range []bool{true, false} {
			synctest.Test(t, func(t *testing.T) {
				transports, kill := ruletest.Delayed(n, 1)
				c := jobOn(t, transports)
				if diesFirst {
					kill(victim)
				} else {
					go func() { quiesce(); kill(victim) }()
				}
				eachRank(t, slices.Delete(c, victim, victim+1), func(c *pml.Comm) error {
					want := fmt.Sprintf("rank %d has failed", victim)
					assert.ErrorContains(t, c.Barrier(t.Context()), want)
					assert.ErrorContains(t, errOf(c.Split(t.Context(), 0, 0, nil)), want)
					return nil
				})
			})
		}
	}
}

// Only rank 4, its parent in the tree, sees rank 5 leave. The rest are told.
func TestACollectiveSaysThatARankClosedRatherThanFailed(t *testing.T) {
	const n, leaver = 7, 5
	net := newSteppedNetwork(t, n)
	var barriers []*pml.Request
	for rank, c := range net.comms {
		if rank != leaver {
			barriers = append(barriers, must(c.Ibarrier()))
		}
	}
	net.ranks[4].Left(leaver, nil)
	net.run(net.step)
	for _, r := range barriers {
		_, _, err := r.Test()
		var gone *pml.PeerError
		require.ErrorAs(t, err, &gone)
		require.Equal(t, pml.PeerError{Rank: leaver}, *gone)
	}
}

// The rank enters and then leaves, so that only the long message itself can miss it.
func TestALongBroadcastFailsIfItsOtherEndLeaves(t *testing.T) {
	for root := range 2 {
		for _, entersFirst := range []bool{true, false} {
			net := newSteppedNetwork(t, 2)
			start := func(rank int) *pml.Request { return must(coll.Ibcast(net.comms[rank], root, make([]byte, mebibyte))) }
			start(1)
			net.flush(1, 0)
			var r *pml.Request
			if entersFirst {
				r = start(0)
				if net.flush(0, 1); root == 1 {
					net.flush(1, 0) // the RTS
				}
			}
			if net.ranks[0].Left(1, nil); !entersFirst {
				r = start(0)
			}
			_, done, err := r.Test()
			require.True(t, done, "root %d, entered first: %t", root, entersFirst)
			jobtest.RequireLeft(t, err, 1)
		}
	}
}

func TestDifferentCollectivesAreAnErrorAtEveryRank(t *testing.T) {
	onBothJobs(t, func(t *testing.T, job newJob) {
		c := job(t, 7)
		for odd := range c {
			eachRank(t, c, func(c *pml.Comm) (err error) {
				if c.Rank() == odd {
					err = c.Barrier(t.Context())
				} else {
					_, err = c.Dup(t.Context(), nil)
				}
				assert.ErrorContains(t, err, "the ranks made different collective calls")
				return c.Barrier(t.Context())
			})
		}
	})
}

// worldRanks asks each member of c for its rank in the world.
func worldRanks(ctx context.Context, c *pml.Comm) ([]int, error) {
	ranks := make([]int, c.Size())
	for rank := range ranks {
		must(c.Isend(rank, 0, pml.Bytes([]int{c.Endpoint().Comm().Rank()})))
	}
	for range ranks {
		got, st, err := pml.RecvNew[int](ctx, c, pml.AnySource, 0)
		if err != nil {
			return nil, err
		}
		ranks[st.Source] = got[0]
	}
	return ranks, nil
}

func TestSplitOrdersByKeyAndThenByRank(t *testing.T) {
	onBothJobs(t, func(t *testing.T, job newJob) {
		colors := []int{7, math.MaxInt, 7, -1, 7, math.MaxInt, 7, 0}
		keys := []int{5, math.MaxInt, math.MinInt, 0, 5, -1, 0, 0}
		groups := map[int][]int{7: {2, 6, 0, 4}, math.MaxInt: {5, 1}, 0: {7}}
		eachRank(t, job(t, len(colors)), func(world *pml.Comm) error {
			ctx, me := t.Context(), world.Rank()
			c, err := world.Split(ctx, colors[me], keys[me], nil)
			if err != nil || colors[me] < 0 {
				assert.Nil(t, c)
				return err
			}
			want := slices.Clone(groups[colors[me]])
			assert.Equal(t, slices.Index(want, me), c.Rank())
			assert.Equal(t, want, must(worldRanks(ctx, c)))
			assert.ErrorContains(t, c.Send(ctx, len(want), 0, nil), fmt.Sprintf("want 0 to %d", len(want)-1))

			// Its own children are in its terms, not the world's.
			assert.Equal(t, want, must(worldRanks(ctx, must(c.Dup(ctx, nil)))))
			slices.Reverse(want)
			assert.Equal(t, want, must(worldRanks(ctx, must(c.Split(ctx, 0, -c.Rank(), nil)))))
			return c.Barrier(ctx)
		})
	})
}

func TestErrorsGiveRanksInTheCallersCommunicator(t *testing.T) {
	onBothJobs(t, func(t *testing.T, job newJob) {
		world := job(t, 4)
		c := createAll(t, world, func(c *pml.Comm) (*pml.Comm, *pml.Request, error) { return c.Isplit(c.Rank()/3, -c.Rank(), nil) })
		recv, send := must(c[1].Irecv(2, 0, nil)), must(c[1].Issend(2, 0, nil))
		_, changed := c[3].Departed()
		require.NoError(t, world[0].Endpoint().Close())
		jobtest.RequireLeft(t, errOf(recv.Wait(t.Context())), 2)
		jobtest.RequireLeft(t, errOf(send.Wait(t.Context())), 2)
		gone, _ := c[1].Departed()
		require.Equal(t, []*pml.PeerError{{Rank: 2}}, gone)

		quiesce()
		gone, _ = c[3].Departed()
		require.Empty(t, gone)
		select {
		case <-changed:
			t.Fatal("a stranger's departure was signalled")
		default:
		}
	})
}

func TestEachCommunicatorHasItsOwnPolicy(t *testing.T) {
	world := jobtest.Local(t, 3)
	lowest := createAll(t, world, func(c *pml.Comm) (*pml.Comm, *pml.Request, error) { return c.Idup(policies.LowestRank()) })
	oldest := createAll(t, lowest, func(c *pml.Comm) (*pml.Comm, *pml.Request, error) { return c.Isplit(0, 0, policies.AgeOrdered()) })
	served := func(c []*pml.Comm) (sources []int) {
		for _, source := range []int{2, 2, 1, 1} {
			must(c[source].Isend(0, 0, nil))
		}
		for range 4 {
			sources = append(sources, must(c[0].Recv(t.Context(), pml.AnySource, 0, nil)).Source)
		}
		return sources
	}
	require.Equal(t, []int{2, 1, 2, 1}, served(world))
	require.Equal(t, []int{1, 1, 2, 2}, served(lowest))
	require.Equal(t, []int{2, 2, 1, 1}, served(oldest))
	require.Equal(t, []int{2, 2, 1, 1}, served(dupAll(t, oldest)), "nil inherits")
	require.ErrorContains(t, errOf(world[0].Dup(t.Context(), policies.Weighted(policies.Shares{Quantum: -1}))), "-1")
}

func TestCreationsOnDifferentCommunicatorsMayOverlap(t *testing.T) {
	onBothJobs(t, func(t *testing.T, job newJob) {
		world := job(t, 6)
		eachRank(t, slices.Concat(world, dupAll(t, world), dupAll(t, world)), func(c *pml.Comm) error {
			for range 5 {
				// It is used at once, so some ranks hear of it before they have it.
				c = must(c.Dup(t.Context(), nil))
				assert.Equal(t, []int{0, 1, 2, 3, 4, 5}, must(worldRanks(t.Context(), c)))
			}
			return nil
		})
	})
}

func TestACollectiveMayComeBeforeItsCommunicator(t *testing.T) {
	net := newSteppedNetwork(t, 3)
	c, _ := splitAllButTheEnd(net, []int{0, 0, 0}) // so that the last to hear is the new top
	early := must(c[1].Ibarrier())
	net.flush(1, 2)
	eachCall(t.Context(), c[2], func(name string, err error) { assert.ErrorContains(t, err, "not ready", name) })
	require.Zero(t, c[2].Snapshot())

	net.flush(0, 2)
	requests := []*pml.Request{early, must(c[0].Ibarrier()), must(c[2].Ibarrier())}
	net.run(net.step)
	require.True(t, must(pml.TestAll(requests...)))
}

func TestADupThatTimedOutGathersNoMessages(t *testing.T) {
	onBothJobs(t, func(t *testing.T, job newJob) {
		world := job(t, 2)
		require.ErrorIs(t, errOf(world[0].Dup(briefly(t), nil)), context.DeadlineExceeded)
		c := must(world[1].Dup(t.Context(), nil))
		require.ErrorIs(t, c.Ssend(t.Context(), 0, 0, nil), pml.ErrClosed)
		s := world[0].Endpoint().Snapshot()
		require.Len(t, s.Comms, 1)
		require.Equal(t, 1, s.Discarded)
	})
}

func TestFree(t *testing.T) {
	onBothJobs(t, func(t *testing.T, job newJob) {
		world := job(t, 2)
		c := dupAll(t, world)
		require.ErrorContains(t, errOf(world[0].Free()), "world communicator cannot be freed")
		barrier := must(c[0].Ibarrier())
		require.ErrorContains(t, errOf(c[0].Free()), "collective call is in progress")
		require.NoError(t, pml.WaitAll(t.Context(), barrier, must(c[1].Ibarrier())))

		posted, persistent := must(c[0].Irecv(1, 1, nil)), must(c[0].RecvInit(1, 1, nil))
		outgoing := must(c[0].Isend(1, 2, numbered(2, large)))
		incoming := must(c[1].Isend(0, 3, numbered(3, large)))
		matched := must(c[0].Mprobe(t.Context(), 1, 3))
		var probing errgroup.Group
		probing.Go(func() error { return errOf(c[0].Probe(t.Context(), 1, 1)) })
		_, changed := c[0].Departed()
		quiesce()

		require.Empty(t, must(c[0].Free()))
		require.ErrorIs(t, errOf(posted.Wait(t.Context())), pml.ErrClosed)
		require.ErrorIs(t, probing.Wait(), pml.ErrClosed)
		require.ErrorIs(t, persistent.Start(), pml.ErrClosed)
		require.ErrorIs(t, errOf(c[0].Free()), pml.ErrClosed)
		eachCall(t.Context(), c[0], func(name string, err error) { assert.ErrorIs(t, err, pml.ErrClosed, name) })
		<-changed
		require.Zero(t, c[0].Snapshot())

		// What had left the communicator's queues goes on.
		buf := make([]byte, large)
		must(matched.Recv(t.Context(), buf))
		require.Equal(t, 3, numberOf(buf))
		require.ErrorIs(t, errOf(outgoing.Wait(briefly(t))), context.DeadlineExceeded)
		must(c[1].Recv(t.Context(), 0, 2, buf))
		require.Equal(t, 2, numberOf(buf))
		require.NoError(t, pml.WaitAll(t.Context(), outgoing, incoming))
	})
}

// The sender cannot enter the creation until its send has ended.
func TestAFreedCommunicatorRefusesWhileAnotherIsBeingCreated(t *testing.T) {
	onBothJobs(t, func(t *testing.T, job newJob) {
		world := job(t, 2)
		old := dupAll(t, world)
		must(old[0].Free())
		_, _, err := world[0].Idup(nil)
		require.NoError(t, err)
		require.ErrorIs(t, old[1].Ssend(briefly(t), 0, 0, nil), pml.ErrClosed)
	})
}

func TestAFreedCommunicatorsMessagesAreNotKeptAlive(t *testing.T) {
	const size = 16 << 10
	world := jobtest.Local(t, 2)
	before := memory().HeapAlloc
	c := dupAll(t, world)
	r := must(c[0].Irecv(1, 0, make([]byte, size)))
	startSends(c, 16*mebibyte/size, size)
	must(r.Wait(t.Context()))
	must(c[0].Free())
	require.Less(t, memory().HeapAlloc, before+4*mebibyte)
}
