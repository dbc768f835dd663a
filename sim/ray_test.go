package sim_test

import (
	"fmt"
	"runtime/debug"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/match"
	"github.com/fairmatch/fairmatch/policies"
	"github.com/fairmatch/fairmatch/sim"
)

// shortRay has 50 intervals of 600 service times instead of 2,000. That is
// quicker, and leaves a fair policy less time to give rank 255 a turn in each.
func shortRay(share float64, p match.Policy) sim.Config {
	c := configOf(sim.Ray(share, 1), p)
	c.Service = 10 * time.Microsecond
	c.Interval = 600 * c.Service
	c.Duration = 50 * c.Interval
	return c
}

func countIntervals(r sim.Result) (asking, answering int) {
	for _, i := range r.Intervals {
		asking, answering = asking+min(1, i.OwnRequests), answering+min(1, i.Replies)
	}
	return asking, answering
}

// long marks a test of one goroutine that the race detector would make slow, with
// nothing to find.
func long(t *testing.T) {
	info, ok := debug.ReadBuildInfo()
	if testing.Short() || ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("skipped under -short and -race")
	}
}

func TestRayStarvesRank255AndRoundRobinCuresIt(t *testing.T) {
	long(t)
	for seed := uint64(1); seed <= 10; seed++ {
		for _, mode := range []sim.ReceiveMode{sim.Iprobe, sim.Persistent} {
			t.Run(fmt.Sprint(mode, "/seed-", seed), func(t *testing.T) {
				t.Parallel()
				c := shortRay(0.15, policies.LowestRank())
				c.Seed, c.Receive = seed, mode
				r := run(t, c)
				require.Len(t, r.Intervals, 50)
				asking, answering := countIntervals(r)
				assert.LessOrEqual(t, asking, 5)
				assert.Greater(t, answering, 45)
				assert.Contains(t, r.Starved, 255)

				c.Policy = policies.RoundRobin()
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
		c := shortRay(0.15, p)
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

func TestRayHas60IntervalsOf2000ServiceTimesByDefault(t *testing.T) {
	c, err := configOf(sim.Ray(0.15, 1), policies.RoundRobin()).Resolve()
	require.NoError(t, err)
	assert.Equal(t, 2000*c.Service, c.Interval)
	assert.Equal(t, 60*c.Interval, c.Duration)
}
