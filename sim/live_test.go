package sim_test

import (
	"context"
	"fmt"
	"io"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/match"
	"github.com/fairmatch/fairmatch/pml"
	"github.com/fairmatch/fairmatch/policies"
	"github.com/fairmatch/fairmatch/sim"
)

func liveConfig(w sim.Workload, p match.Policy) sim.Config {
	c := configOf(w, p)
	c.Live, c.Ranks, c.Service, c.Duration = true, 16, time.Millisecond, 600*time.Millisecond
	return c
}

// This is the one test on the real clock. It judges by counts that a slow machine
// cannot spoil: a low rank would have to be late for 60 service times in a row.
func TestLiveShowsStarvationAndItsCure(t *testing.T) {
	c := liveConfig(sim.Incast(), policies.LowestRank())
	c.Ranks, c.Service, c.Duration = 64, 200*time.Microsecond, time.Second
	r := run(t, c)
	assert.Zero(t, r.Served[63])
	assert.Contains(t, r.Starved, 63)

	c.Policy = policies.RoundRobin()
	r = run(t, c)
	assert.LessOrEqual(t, r.MaxBypass, 62)
	assert.GreaterOrEqual(t, r.Served[63], total(r.Served)/63/2)
}

func TestLiveAgreesWithVirtualTime(t *testing.T) {
	for i, tc := range []struct {
		workload sim.Workload
		policy   match.Policy
		starves  bool
	}{
		{sim.Incast(), policies.LowestRank(), true},
		{sim.Incast(), policies.RoundRobin(), false},
		{sim.Ray(0.6, 1), policies.LowestRank(), true},
		{sim.Ray(0.6, 1), policies.RoundRobin(), false},
		{sim.Flood(50), policies.AgeOrdered(), false},
		{sim.TwoTags(), policies.SharedCursor(), true},
		{sim.TwoTags(), policies.RoundRobin(), false},
		{sim.WaitAny(true), policies.RoundRobin(), true},
		{sim.WaitAny(false), policies.LowestRank(), false},
		{sim.Burst(300), policies.RoundRobin(), false},
	} {
		for j, mode := range modes {
			if hurried() && j != i%len(modes) {
				continue
			}
			t.Run(fmt.Sprint(i, "/", mode), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					c := liveConfig(tc.workload, tc.policy)
					c.Receive = mode
					live := run(t, c)
					c.Live = false
					virtual := run(t, c)

					assert.Equal(t, tc.starves, len(live.Starved) > 0, tc.policy)
					assert.Equal(t, tc.starves, len(virtual.Starved) > 0, tc.policy)
					assert.False(t, live.Interrupted)
					assert.Equal(t, virtual.Senders, live.Senders)
					assert.Len(t, live.Intervals, len(virtual.Intervals))
					assert.InEpsilon(t, virtual.Elapsed, live.Elapsed, 0.01)
					assert.InEpsilon(t, virtual.Throughput, live.Throughput, 0.1)
					assert.InDelta(t, virtual.Jain, live.Jain, 0.1)
					assert.InEpsilon(t, virtual.Waits.Worst, live.Waits.Worst, 0.5)
				})
			})
		}
	}
}

// asJob calls RunRank on each rank of a world.
func asJob(t *testing.T, world *pml.World, c sim.Config, ctxOf func(rank int) context.Context) []sim.Result {
	results := make([]sim.Result, world.Size())
	var ranks sync.WaitGroup
	for rank := range results {
		ranks.Go(func() {
			var err error
			results[rank], err = sim.RunRank(ctxOf(rank), world.Comm(rank), c)
			assert.NoError(t, err)
		})
	}
	ranks.Wait()
	return results
}

func TestRunRankGivesEachRunItsOwnPolicy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		world, err := pml.NewLocal(16)
		require.NoError(t, err)
		defer world.Close()
		ctxOf := func(int) context.Context { return t.Context() }

		r := asJob(t, world, liveConfig(sim.Incast(), policies.LowestRank()), ctxOf)[0]
		assert.Contains(t, r.Starved, 15)
		assert.Zero(t, r.Served[15])

		r = asJob(t, world, liveConfig(sim.Incast(), policies.RoundRobin()), ctxOf)[0]
		assert.Empty(t, r.Starved)
		assert.Greater(t, r.Jain, 0.999)
		assert.Equal(t, 14, r.MaxBypass, "nothing is left over from the first run")
		assert.Len(t, world.Comm(0).Endpoint().Snapshot().Comms, 1)

		c := liveConfig(sim.Incast(), policies.RoundRobin())
		c.Trace = io.Discard
		_, err = sim.RunRank(t.Context(), world.Comm(0), c)
		assert.ErrorContains(t, err, "cannot be traced")
	})
}

func TestRanksAgreeThatOneWasInterrupted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		world, err := pml.NewLocal(4)
		require.NoError(t, err)
		defer world.Close()
		early, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		results := asJob(t, world, liveConfig(sim.Incast(), policies.RoundRobin()), func(rank int) context.Context {
			if rank == 2 {
				return early
			}
			return t.Context()
		})
		for _, r := range results {
			assert.True(t, r.Interrupted)
		}
		// Rank 0 went on, so the figures cover its whole run.
		assert.InEpsilon(t, 1000, results[0].Throughput, 0.02)
	})
}

func TestRunRankNamesARankThatLeft(t *testing.T) {
	world, err := pml.NewLocal(2)
	require.NoError(t, err)
	defer world.Close()
	require.NoError(t, world.Comm(1).Endpoint().Close())
	_, err = sim.RunRank(t.Context(), world.Comm(0), sim.DefaultConfig())
	var gone *pml.PeerError
	require.ErrorAs(t, err, &gone)
	assert.Equal(t, 1, gone.Rank)
}

func TestALivePoolIsFairOnlyThroughASet(t *testing.T) {
	for bySet, want := range map[bool][]int{true: {0, 20, 20, 20}, false: {0, 48, 6, 6}} {
		synctest.Test(t, func(t *testing.T) {
			c := liveConfig(sim.Pool(16, 8, bySet), policies.RoundRobin())
			c.Ranks, c.Duration = 4, 60*time.Millisecond
			r := run(t, c)
			assert.InDeltaSlice(t, want, r.Served, 2, bySet)
			assert.Positive(t, r.MaxCollectWait)
			assert.InDelta(t, 9, r.Waits.Unfinished, 1, "of 10 requests, all but one lie in completed receives")
			assert.Zero(t, r.OfferedLoad, "no model says how long a live round trip takes")
		})
	}
}

func TestALiveRankTakesTimeToPickUpAMessage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := liveConfig(sim.Burst(5), policies.RoundRobin())
		c.Ranks, c.MatchCost = 2, 2*time.Millisecond
		assert.Equal(t, (5*3+2)*time.Millisecond, run(t, c).Elapsed, "and the run ends once the last reply is picked up")
	})
}
