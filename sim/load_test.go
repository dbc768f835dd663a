package sim_test

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/match"
	"github.com/fairmatch/fairmatch/policies"
	"github.com/fairmatch/fairmatch/sim"
)

// clientsOf returns a server, with any more keys of its own, and clients that send it a stream.
func clientsOf(t *testing.T, clients int, server, stream string) sim.Config {
	t.Helper()
	text := fmt.Sprintf("classes:\n  server: {ranks: 1, %s}\n  clients: {ranks: %d, sends: {to: server, %s}}", server, clients, stream)
	c, err := sim.Load([]byte(text), nil)
	require.NoError(t, err)
	return c
}

func TestAFileOfIncastGivesIncastsFigures(t *testing.T) {
	for _, mode := range []sim.ReceiveMode{sim.Iprobe, sim.Recv, sim.Mprobe, sim.Persistent} {
		for _, policy := range []match.Policy{policies.LowestRank(), policies.RoundRobin()} {
			file, builtIn := clientsOf(t, 15, "", "service: 10us"), configOf(sim.Incast(), policy)
			file.Policy, builtIn.Ranks = policy, 16
			for _, c := range []*sim.Config{&file, &builtIn} {
				c.Receive, c.Duration = mode, 3*time.Millisecond
			}
			got := run(t, file)
			assert.Equal(t, got.Waits, got.Streams[0].Waits)
			got.Streams = nil
			assert.Equal(t, run(t, builtIn), got, "%s, %s", mode, policy)
		}
	}
}

// In the M/M/1 queue, the share of waits over t is ρ exp(-(1-ρ)t/service).
func TestAnOpenLoopAgreesWithQueueingTheory(t *testing.T) {
	const load, service = 0.6, 10e3
	c := clientsOf(t, 8, "", "load: 0.6, service: {exponential: 10us}")
	c.Policy, c.Duration = policies.AgeOrdered(), 700*time.Millisecond
	r := run(t, c)
	assert.Equal(t, load, r.OfferedLoad)
	assert.InEpsilon(t, load/service*1e9, r.Throughput, 0.02)
	assert.InEpsilon(t, service/(1-load)*math.Log(load/0.01), float64(r.Waits.P99), 0.1)
	require.Greater(t, len(r.Tail), 30)
	for _, p := range r.Tail {
		assert.InDelta(t, load*math.Exp(-(1-load)*float64(p.Wait)/service), p.Share, 0.02, p.Wait)
	}
	assert.False(t, r.Waits.MedianAtLeast || r.Waits.P99AtLeast || r.Waits.WorstAtLeast)
}

func TestAnOpenLoopAsksTheSameOfEveryPolicy(t *testing.T) {
	var asked []int
	for _, policy := range []match.Policy{policies.LowestRank(), policies.RoundRobin(), policies.AgeOrdered()} {
		c := clientsOf(t, 8, "", "load: 2, service: {exponential: 10us}")
		c.Policy, c.Duration, c.Jitter = policy, 20*time.Millisecond, 0
		r := run(t, c)
		asked = append(asked, total(r.Served)+r.Waits.Unfinished)
		assert.True(t, r.Waits.P99AtLeast && r.Waits.WorstAtLeast, "the backlog grows under %s", policy)
	}
	assert.Equal(t, []int{asked[0], asked[0], asked[0]}, asked)
	assert.InEpsilon(t, 4000, asked[0], 0.05)
}

func TestARequestThatFlowControlHoldsIsWaitingToo(t *testing.T) {
	long(t)
	c := clientsOf(t, 1, "", "every: 1us, service: 1s")
	c.Duration, c.Latency = 141*time.Millisecond, time.Millisecond // those of the last millisecond would still be on their way
	r := run(t, c)
	assert.Less(t, r.MaxDepth, 135_000)
	assert.InDelta(t, 140_000, r.Waits.Unfinished, 10)
	assert.InEpsilon(t, 70*time.Millisecond, r.Waits.Median, 0.01)
}

func TestALargeMessageTakesTheRealRendezvous(t *testing.T) {
	for _, server := range []string{"", "pool: 4", "pool: 4, collect: set"} {
		for size, trips := range map[string]float64{"0": 2, "16KiB": 2, "17KiB": 4} {
			c := clientsOf(t, 1, server, "service: 10us, size: "+size)
			c.Duration, c.Jitter = 6*time.Millisecond, 0
			assert.InEpsilon(t, 1e6/(10+5*trips), run(t, c).Throughput, 0.01, "%s bytes, %s", size, server)
		}
	}
}

func TestAPoolKeepsEachMessagesOwnFigures(t *testing.T) {
	c := clientsOf(t, 2, "pool: 8", "outstanding: 4, per-kib: 1us, size: {choice: [1KiB, 63KiB]}")
	c.Duration = 20 * time.Millisecond
	r := run(t, c)
	assert.InEpsilon(t, 20_000<<10, r.Streams[0].Bytes, 0.01, "the server is never idle")
	assert.InEpsilon(t, 20_000/32, r.Streams[0].Served, 0.1)
}

func TestPollingTagsInTurnSharesOutByTag(t *testing.T) {
	c, err := sim.Load([]byte(`
duration: 10ms
classes:
  server: {ranks: 1, listen: [1, 2, 3]}
  many: {ranks: 9, sends: {to: server, tag: 1, service: 10us}}
  one: {ranks: 1, sends: {to: server, tag: 2, service: 10us, outstanding: 3}}`), nil)
	require.NoError(t, err)
	r := run(t, c)
	assert.Equal(t, []int{500, 500}, []int{r.Streams[0].Served, r.Streams[1].Served})
}

func TestDestinationsGetTheirShares(t *testing.T) {
	c, err := sim.Load([]byte(`
duration: 40ms
classes:
  cold: {ranks: 3}
  clients: {ranks: 4, sends: {to: {hot: 1, cold: 3, clients: 1}, think: 78us, service: 10us}}
  hot: {ranks: 1}`), nil)
	require.NoError(t, err)
	c.Interval = c.Duration // which follows the highest rank
	r := run(t, c)
	assert.InDelta(t, 0.2, float64(r.Intervals[0].Replies)/float64(total(r.Served)), 0.03)
	assert.InEpsilon(t, 40_000, r.Throughput, 0.03)
	assert.Equal(t, 0.08, r.OfferedLoad)
}

func TestMatchingTakesItsTime(t *testing.T) {
	c := sim.DefaultConfig()
	c.Ranks, c.Duration, c.MatchCost = 32, 20*time.Millisecond, 2500*time.Nanosecond
	assert.InEpsilon(t, 1e6/12.5, run(t, c).Throughput, 0.001)
	c.MatchCost, c.ScanCost = 0, time.Microsecond
	assert.InEpsilon(t, 1e6/(10+29), run(t, c).Throughput, 0.005, "of 31 requests, one is picked up and one on its way")
}

func TestOnlyAWaitThatTheRunCutShortIsMarked(t *testing.T) {
	starving, fair := run(t, configOf(sim.Incast(), policies.LowestRank())).Waits, run(t, sim.DefaultConfig()).Waits
	assert.Equal(t, []bool{false, true, true}, []bool{starving.MedianAtLeast, starving.P99AtLeast, starving.WorstAtLeast})
	assert.Equal(t, []bool{false, false, false}, []bool{fair.MedianAtLeast, fair.P99AtLeast, fair.WorstAtLeast})
	assert.InDelta(t, 254, fair.Unfinished, 1)
}

func TestTheOfferedLoadIsTheBusiestRanksWhereNothingWaitsLong(t *testing.T) {
	for name, w := range map[string]sim.Workload{"incast": sim.Incast(), "flood": sim.Flood(3), "ray": sim.Ray(0.5, 8)} {
		c := configOf(w, policies.RoundRobin())
		c.Ranks, c.Latency, c.Duration = 8, time.Millisecond, 400*time.Millisecond
		r, servers := run(t, c), map[string]float64{"incast": 1, "flood": 1, "ray": 8}[name]
		assert.InEpsilon(t, r.Throughput*10e-6/servers, r.OfferedLoad, 0.02, name)
	}
}

func TestAFileRunsOnlyInVirtualTimeAndWithinTheLimits(t *testing.T) {
	for want, change := range map[string]func(*sim.Config){
		"only in virtual time": func(c *sim.Config) { c.Live = true },
		"want 3 to 3":          func(c *sim.Config) { c.Ranks = 4 },
		"the file asks for":    func(c *sim.Config) { c.Duration = 100 * time.Hour },
	} {
		c := clientsOf(t, 2, "", "every: 1us, service: 1us")
		change(&c)
		_, err := c.Resolve()
		assert.ErrorContains(t, err, want)
	}
}

func TestAFilesSettingsTakeThePlaceOfTheDefaults(t *testing.T) {
	const classes = "classes: {a: {ranks: 3, sends: {to: a, service: 1us}}}\n"
	for settings, want := range map[string]sim.Config{
		"": {Receive: sim.Iprobe, Latency: 5000, Jitter: 2000},
		"receive: recv\nduration: 1us\nlatency: 2ns\njitter: 0s\nmatch-cost: {mine: 9ns, others: 3ns}\nscan-cost: 4ns": {
			Receive: sim.Recv, Duration: 1000, Latency: 2, MatchCost: 3, ScanCost: 4,
		},
	} {
		c, err := sim.Load([]byte(classes+settings), nil)
		require.NoError(t, err)
		assert.Equal(t, "round-robin", fmt.Sprint(c.Policy))
		want.Ranks, want.Seed, c.Policy, c.Workload = 3, 1, nil, sim.Workload{}
		assert.Equal(t, want, c)
	}
	_, err := sim.Load([]byte(classes+"ranks: many"), nil)
	assert.ErrorContains(t, err, `line 2: bad ranks "many"`)
}

func TestAFileRunsLongEnoughForEachSenderAndForThePercentiles(t *testing.T) {
	for _, tc := range []struct {
		clients int
		stream  string
		want    time.Duration
	}{
		{2, "every: 100us, service: 1us", 2500 * time.Millisecond},          // 50,000 requests
		{2, "every: 10us, service: 20us", time.Second},                      // 50,000 answers
		{1999, "every: 1999ms, service: 1us", 80 * time.Second},             // 40 for each rank
		{3, "every: 1us, service: 1ns", 16_667 * time.Microsecond},          // in whole microseconds
		{1, "every: 1h, service: 1us", 1000 * time.Hour},                    // at the most
		{1, "outstanding: 1, service: 8us", 50_000 * 20 * time.Microsecond}, // with 12µs on the wires
	} {
		c, err := clientsOf(t, tc.clients, "", tc.stream).Resolve()
		require.NoError(t, err)
		assert.Equal(t, tc.want, c.Duration, tc.stream)
	}
	c, err := sim.Load([]byte("classes: {all: {ranks: 500, sends: {to: all, every: 1ns, service: 1ns}}}"), nil)
	require.NoError(t, err)
	c, err = c.Resolve()
	require.NoError(t, err)
	assert.Equal(t, time.Microsecond, c.Duration, "at the least")
}

func TestAFileIsLimitedByWhatItAsksFor(t *testing.T) {
	c := clientsOf(t, 1, "", "every: 1024ns, service: 1ns")
	c.Service, c.Duration = 1, 1024*1e10 // a file has no use for the service time
	_, err := c.Resolve()
	assert.NoError(t, err)
	c.Duration += 1024
	_, err = c.Resolve()
	assert.EqualError(t, err, "bad duration 2h50m40.000001024s: the file asks for 1e+10 requests in that time, and the limit is 1e+10")
}

func TestRanksWithAConstantPaceAreOutOfStep(t *testing.T) {
	c := clientsOf(t, 8, "", "every: 1ms, service: 1us")
	c.Duration, c.Interval, c.Jitter = 5*time.Millisecond, time.Millisecond, 0
	r := run(t, c)
	assert.Equal(t, slices.Repeat([]sim.Interval{{OwnRequests: 1}}, 5), r.Intervals)
	assert.Equal(t, []int{0, 5, 5, 5, 5, 5, 5, 5, 5}, r.Served)
	assert.Zero(t, r.Waits.Worst)
}

func TestAStreamHasOnlyWhatHappenedBeforeTheEnd(t *testing.T) {
	// The server picks up a request at 0 and at 11µs, and begins to answer 1µs later. The
	// first reply is picked up from 16µs on, so the next request arrives at 22µs.
	for end, want := range map[time.Duration][]int{12_000: {1, 2}, 12_001: {2, 2}, 22_000: {2, 2}, 22_001: {2, 2}} {
		c := clientsOf(t, 1, "", "outstanding: 4, service: 10us, size: 3")
		c.Duration, c.Jitter, c.MatchCost = end, 0, time.Microsecond
		r := run(t, c)
		s := r.Streams[0]
		assert.Equal(t, want, []int{s.Served, s.Waits.Unfinished}, end)
		assert.Equal(t, []any{total(r.Served), int64(3 * s.Served), r.Waits, r.Tail}, []any{s.Served, s.Bytes, s.Waits, s.Tail}, end)
	}
}

func TestTheOfferedLoadOfALoopIsWorkedOut(t *testing.T) {
	for i, tc := range []struct {
		workload       sim.Workload
		latency, think time.Duration
		want           float64
	}{
		{sim.Incast(), 10, 10, 4 * 0.25},     // a cycle is 40ns, of which the server works 10
		{sim.TwoTags(), 0, 8, 4 * 0.5},       // no packet takes less than 1ns
		{sim.Flood(2), 10, 10, 3*0.25 + 0.5}, // two cycles at once
		{sim.Flood(9), 10, 10, 3*0.25 + 1},   // but it thinks for one at a time
		{sim.WaitAny(false), 5, 10, 1.333333333},
		{sim.Ray(1, 1), 10, 10, 4 * 0.25},
		{sim.Ray(0, 1), 10, 10, 0.25},
		{sim.Ray(1, 2), 10, 10, 0.25 * (4*0.5 + 0.5/4)},
	} {
		c := configOf(tc.workload, policies.RoundRobin())
		c.Ranks, c.Service, c.Latency, c.Jitter, c.Think, c.Duration = 5, 10, tc.latency, 0, tc.think, 10
		assert.Equal(t, tc.want, run(t, c).OfferedLoad, i)
	}
}

func TestAMessageMayHaveAnySizeThatTheFileAllows(t *testing.T) {
	for keys, want := range map[string]int64{"size: 1.9KiB": 1946, "size: 0, reply: 1.9KiB": 0, "size: 0, reply: 0": 0} {
		c := clientsOf(t, 1, "", "service: 1us, "+keys)
		c.Duration = 10 * time.Microsecond
		s := run(t, c).Streams[0]
		assert.Equal(t, []int64{1, want}, []int64{int64(s.Served), s.Bytes}, keys)
	}
}

func TestARankWhoseRepliesAreHeldDoesNotStarveWhileTheOthersAreTaken(t *testing.T) {
	c := clientsOf(t, 1, "", "outstanding: 2000, service: 1ns")
	c.Latency, c.Jitter, c.Duration = time.Millisecond, 0, 3500*time.Microsecond
	r := run(t, c)
	assert.Empty(t, r.Starved)
}
