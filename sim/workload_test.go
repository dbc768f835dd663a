package sim_test

import (
	"fmt"
	"runtime/debug"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/fairmatch/fairmatch/match"
	"github.com/fairmatch/fairmatch/policies"
	"github.com/fairmatch/fairmatch/sim"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var modes = []sim.ReceiveMode{sim.Iprobe, sim.Recv, sim.Mprobe, sim.Persistent}

// hurried reports whether the tests run under -short or -race.
func hurried() bool {
	info, ok := debug.ReadBuildInfo()
	return testing.Short() || ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// long marks a test of one goroutine that the race detector would make slow, with
// nothing to find.
func long(t *testing.T) {
	if hurried() {
		t.Skip("skipped under -short and -race")
	}
}

func configOf(w sim.Workload, p match.Policy) sim.Config {
	c := sim.DefaultConfig()
	c.Workload, c.Policy = w, p
	return c
}

func run(t testing.TB, c sim.Config) sim.Result {
	t.Helper()
	r, err := sim.Run(t.Context(), c)
	require.NoError(t, err)
	return r
}

func inEachMode(t *testing.T, w sim.Workload, test func(t *testing.T, under func(match.Policy) sim.Result)) {
	long(t)
	for _, mode := range modes {
		t.Run(string(mode), func(t *testing.T) {
			test(t, func(p match.Policy) sim.Result {
				c := configOf(w, p)
				c.Receive = mode
				return run(t, c)
			})
		})
	}
}

func total(counts []int) (sum int) {
	for _, n := range counts {
		sum += n
	}
	return sum
}

func TestIncastStarvesRank255UnderLowestRank(t *testing.T) {
	inEachMode(t, sim.Incast(), func(t *testing.T, under func(match.Policy) sim.Result) {
		r := under(policies.LowestRank())
		assert.Zero(t, r.Served[255])
		assert.Less(t, r.Jain, 0.1)
		assert.Contains(t, r.Starved, 255)
		assert.Equal(t, total(r.Served), r.MaxBypass, "every choice passes over rank 255")
		assert.Equal(t, r.Elapsed, r.Waits.Worst, "a request that was never served counts")
	})
}

func TestIncastStarvesNobodyUnderTheFairPolicies(t *testing.T) {
	long(t)
	for _, policy := range []match.Policy{policies.RoundRobin(), policies.AgeOrdered()} {
		for _, mode := range modes {
			t.Run(fmt.Sprint(policy, "/", mode), func(t *testing.T) {
				t.Parallel()
				c := configOf(sim.Incast(), policy)
				for c.Receive, c.Seed = mode, 1; c.Seed <= 5; c.Seed++ {
					r := run(t, c)
					assert.Empty(t, r.Starved)
					assert.GreaterOrEqual(t, r.Jain, 0.999)
					assert.LessOrEqual(t, r.MaxBypass, 254)
					assert.Equal(t, 40, slices.Min(r.Served[1:]))
				}
			})
		}
	}
}

func TestIncastNeedsAnOverloadToStarve(t *testing.T) {
	c := configOf(sim.Incast(), policies.LowestRank())
	c.Think = 4 * time.Millisecond // longer than it takes to serve everyone once
	r := run(t, c)
	assert.Empty(t, r.Starved)
	assert.Greater(t, r.Jain, 0.99)
}

func TestFloodMakesAgeOrderedUnfair(t *testing.T) {
	inEachMode(t, sim.Flood(1000), func(t *testing.T, under func(match.Policy) sim.Result) {
		byAge, inTurn := under(policies.AgeOrdered()), under(policies.RoundRobin())
		assert.Empty(t, byAge.Starved)
		assert.Less(t, byAge.Jain, 0.1)
		assert.InDelta(t, 1000.0/1254, float64(byAge.Served[1])/float64(total(byAge.Served)), 0.03)
		assert.Equal(t, 1254, byAge.MaxDepth)
		assert.Empty(t, inTurn.Starved)
		assert.GreaterOrEqual(t, inTurn.Jain, 0.999)
	})
}

func TestTwoTagsStarveUnderASharedCursor(t *testing.T) {
	inEachMode(t, sim.TwoTags(), func(t *testing.T, under func(match.Policy) sim.Result) {
		shared, inTurn := under(policies.SharedCursor()), under(policies.RoundRobin())
		assert.Subset(t, shared.Starved, []int{2, 255})
		assert.NotContains(t, shared.Starved, 4)
		assert.Empty(t, inTurn.Starved)
		assert.GreaterOrEqual(t, inTurn.Jain, 0.999)
	})
}

func TestWaitAnyIsFairUnlessItGoesByIndex(t *testing.T) {
	for _, mode := range []sim.ReceiveMode{sim.Recv, sim.Persistent} {
		c := configOf(sim.WaitAny(false), policies.LowestRank())
		c.Ranks, c.Receive = 64, mode
		r := run(t, c)
		assert.Empty(t, r.Starved)
		assert.GreaterOrEqual(t, r.Jain, 0.999)

		c.Workload, c.Policy = sim.WaitAny(true), policies.RoundRobin()
		r = run(t, c)
		assert.Contains(t, r.Starved, 63)
		assert.Equal(t, r.Elapsed, r.Waits.Worst, "a request that matched, and was never picked up, counts")
	}
}

func TestBurstRunsUntilAllIsAnswered(t *testing.T) {
	long(t)
	lowest, inTurn := run(t, configOf(sim.Burst(60_000), policies.LowestRank())), run(t, configOf(sim.Burst(60_000), policies.RoundRobin()))
	for _, r := range []sim.Result{lowest, inTurn} {
		assert.Equal(t, 60_000, total(r.Served))
		assert.Equal(t, 60_000, r.MaxDepth)
		assert.InEpsilon(t, 600*time.Millisecond, r.Elapsed, 0.001)
		assert.InEpsilon(t, 300*time.Millisecond, r.Waits.Median, 0.01)
		assert.InEpsilon(t, 594*time.Millisecond, r.Waits.P99, 0.01)
	}
	assert.Equal(t, 60_000-lowest.Served[255], lowest.MaxWait)
	assert.Equal(t, 254, inTurn.MaxWait)
}

func TestAServerThatKeepsUpFavoursNoRank(t *testing.T) {
	long(t)
	for _, mode := range modes {
		c := configOf(sim.KeepUp(), policies.RoundRobin())
		c.Ranks, c.Receive = 7, mode
		assert.InEpsilonSlice(t, slices.Repeat([]float64{3.5}, 6), run(t, c).Places[1:], 0.03, mode)

		c.Policy, c.Duration = policies.RoundRobinFromZero(), 10*time.Millisecond
		assert.Equal(t, []float64{0, 1, 2, 3, 4, 5, 6}, run(t, c).Places, mode)
	}
}

func TestAPoolIsFairOnlyThroughASet(t *testing.T) {
	pool := func(size int, bySet bool) sim.Result {
		c := configOf(sim.Pool(size, 1000, bySet), policies.RoundRobin())
		c.Ranks = 7
		return run(t, c)
	}
	r := pool(256, false)
	assert.Equal(t, []int{0, 5880, 24, 24, 24, 24, 24}, r.Served)
	assert.Equal(t, 255, r.MaxCollectWait)
	assert.LessOrEqual(t, r.MaxWait, 5)
	for _, size := range []int{1, 16, 256} {
		r := pool(size, true)
		assert.InEpsilonSlice(t, slices.Repeat([]int{1000}, 6), r.Served[1:], 0.01, size)
		assert.LessOrEqual(t, r.MaxCollectWait, 5, size)
	}
}

func TestAPlaceCountsOnlyIfItsAnswerBeginsInTime(t *testing.T) {
	c := configOf(sim.KeepUp(), policies.LowestRank())
	c.Ranks, c.Latency, c.Jitter, c.MatchCost = 3, time.Microsecond, 0, time.Microsecond
	// Rank 0 picks up its own prompt, waits 22µs for the burst, and takes 1µs to pick up each request and 10µs to answer it.
	for end, want := range map[time.Duration][]float64{35_000: {0, 1, 0}, 35_001: {0, 1, 2}} {
		c.Duration = end
		assert.Equal(t, want, run(t, c).Places, end)
	}
}

func TestTheMarginOfABurstStopsGrowingAt1024Senders(t *testing.T) {
	c := configOf(sim.KeepUp(), policies.RoundRobin())
	c.Ranks, c.Service, c.Latency, c.Jitter = 1030, time.Microsecond, 1, 0
	c.Duration = 1026*c.Service + 2
	assert.Equal(t, 2, total(run(t, c).Served))
}
