package sim_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/match"
	"github.com/fairmatch/fairmatch/policies"
	"github.com/fairmatch/fairmatch/sim"
)

// oneRound is a few more service times than the busy rank needs to go round the
// senders. A request waits two rounds if its sender's reply is ahead of it.
const oneRound = 260

// shortRay has 50 intervals of so many service times, instead of 60 of 2,000.
func shortRay(interval time.Duration, p match.Policy) sim.Config {
	c := configOf(sim.Ray(0.15, 1), p)
	c.Service = 10 * time.Microsecond
	c.Interval = interval * c.Service
	c.Duration = 50 * c.Interval
	return c
}

func countIntervals(r sim.Result) (asking, answering int) {
	for _, i := range r.Intervals {
		asking, answering = asking+min(1, i.OwnRequests), answering+min(1, i.Replies)
	}
	return asking, answering
}

func TestRayStarvesRank255AndRoundRobinCuresIt(t *testing.T) {
	long(t)
	for mode, seeds := range map[sim.ReceiveMode]uint64{sim.Iprobe: 10, sim.Persistent: 1} {
		for seed := uint64(1); seed <= seeds; seed++ {
			t.Run(fmt.Sprint(mode, "/seed-", seed), func(t *testing.T) {
				t.Parallel()
				c := shortRay(oneRound, policies.LowestRank())
				c.Seed, c.Receive = seed, mode
				r := run(t, c)
				require.Len(t, r.Intervals, 50)
				asking, answering := countIntervals(r)
				assert.LessOrEqual(t, asking, 5)
				assert.Greater(t, answering, 45)
				assert.Contains(t, r.Starved, 255)

				c = shortRay(2*oneRound, policies.RoundRobin())
				c.Seed, c.Receive = seed, mode
				r = run(t, c)
				asking, _ = countIntervals(r)
				assert.Equal(t, 50, asking)
				assert.Empty(t, r.Starved)
			})
		}
	}
}

func TestRayUnderALightLoadDoesNotDependOnThePolicy(t *testing.T) {
	long(t)
	var results []sim.Result
	for _, p := range []match.Policy{policies.RoundRobin(), policies.LowestRank(), policies.AgeOrdered()} {
		c := shortRay(2*oneRound, p)
		c.Latency = 500 * time.Microsecond // the busy rank is then idle more often than not
		r := run(t, c)
		results = append(results, r)
		asking, _ := countIntervals(r)
		assert.Equal(t, 50, asking, p)
		assert.Empty(t, r.Starved, p)
		assert.Greater(t, r.Jain, 0.999, p)
		assert.InEpsilon(t, results[0].Throughput, r.Throughput, 0.01, p)
		assert.InEpsilon(t, results[0].Served[255], r.Served[255], 0.03, p)
	}
}

func TestRayKeepsRank255StarvedThroughARunOfFullLength(t *testing.T) {
	long(t)
	c, err := configOf(sim.Ray(0.15, 1), policies.LowestRank()).Resolve()
	require.NoError(t, err)
	c.Receive = sim.Persistent
	assert.Equal(t, 2000*c.Service, c.Interval)
	r := run(t, c)
	require.Len(t, r.Intervals, 60)
	asking, answering := countIntervals(r)
	assert.LessOrEqual(t, asking, 6)
	assert.Equal(t, 60, answering)
}
