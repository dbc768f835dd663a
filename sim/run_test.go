package sim_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/testkit/golden"
	"github.com/fairmatch/fairmatch/internal/trace/audit"
	"github.com/fairmatch/fairmatch/internal/trace/tracefile"
	"github.com/fairmatch/fairmatch/match"
	"github.com/fairmatch/fairmatch/policies"
	"github.com/fairmatch/fairmatch/sim"
)

func custom(ranks int, program func(*sim.Rank) func(sim.Message)) sim.Config {
	c := configOf(sim.Workload{Program: program}, policies.RoundRobin())
	c.Ranks, c.Service, c.Duration, c.Latency, c.Jitter = ranks, time.Millisecond, 100*time.Millisecond, time.Millisecond, 0
	return c
}

func TestTheSeedDecidesTheRun(t *testing.T) {
	long(t)
	for i, w := range []sim.Workload{sim.Incast(), sim.Ray(0.15, 2), sim.Flood(500), sim.TwoTags(), sim.WaitAny(false), sim.Burst(900), sim.KeepUp(), sim.Pool(16, 500, true)} {
		traced := func(seed uint64) (sim.Result, string) {
			var trace bytes.Buffer
			c := configOf(w, policies.AgeOrdered())
			c.Ranks, c.Duration, c.Seed, c.Trace = 32, 5*time.Millisecond, seed, &trace
			return run(t, c), trace.String()
		}
		first, firstTrace := traced(7)
		again, againTrace := traced(7)
		_, otherTrace := traced(8)
		assert.Equal(t, first, again, "workload %d", i)
		assert.True(t, firstTrace == againTrace, "workload %d", i)
		assert.True(t, firstTrace != otherTrace, "workload %d", i)
	}
}

// The auditor shares no code with the engine or the simulator.
func TestTheAuditOfATraceAgreesWithTheFigures(t *testing.T) {
	long(t)
	for _, p := range []match.Policy{policies.LowestRank(), policies.RoundRobin(), policies.AgeOrdered(), policies.SharedCursor()} {
		for _, mode := range modes {
			var trace bytes.Buffer
			c := configOf(sim.Flood(20), p)
			c.Ranks, c.Receive, c.Trace = 24, mode, &trace
			r := run(t, c)
			judged, err := audit.Trace(tracefile.Read("trace", &trace))
			require.NoError(t, err)
			assert.Zero(t, judged.Illegal, p, mode)
			assert.Equal(t, []any{judged.Served, judged.Starved, judged.MaxBypass, judged.MaxWait}, []any{r.Served, r.Starved, r.MaxBypass, r.MaxWait}, p, mode)
		}
	}
}

type fullDisk struct{}

var errFull = errors.New("the disk is full")

func (fullDisk) Write([]byte) (int, error) { return 0, errFull }

func TestATraceThatCannotBeWrittenIsAnError(t *testing.T) {
	for _, live := range []bool{false, true} {
		c := sim.DefaultConfig()
		c.Ranks, c.Duration, c.Trace, c.Live = 4, time.Millisecond, fullDisk{}, live
		_, err := sim.Run(t.Context(), c)
		assert.ErrorIs(t, err, errFull)
	}
}

func TestFiguresOfARunSmallEnoughToWorkOut(t *testing.T) {
	// Rank 0 answers rank 1 at 0ms and 1ms, and rank 2 at 2ms. The last reply lands at 4ms.
	c := custom(4, func(r *sim.Rank) func(sim.Message) {
		for range []int{0, 2, 1, 0}[r.ID()] {
			r.Request(0, 0)
		}
		if r.ID() == 0 {
			return r.Answer
		}
		return nil
	})
	c.Policy, c.Duration = policies.LowestRank(), 40*time.Millisecond
	r := run(t, c)
	assert.Equal(t, []int{0, 2, 1, 0}, r.Served)
	assert.Equal(t, 2, r.Senders)
	assert.Equal(t, []bool{false, true, true, false}, r.Asked)
	assert.Zero(t, r.OfferedLoad, "it is not known for a program of one's own")
	assert.InDelta(t, 9.0/(2*5), r.Jain, 1e-12)
	assert.Equal(t, 4*time.Millisecond, r.Elapsed)
	assert.InDelta(t, 750, r.Throughput, 1e-9)
	assert.Equal(t, 3, r.MaxDepth)
	assert.InEpsilon(t, time.Millisecond, r.Waits.Median, 0.01)
	assert.Equal(t, 2*time.Millisecond, r.Waits.Worst)
	assert.Equal(t, [][]int{{0, 0, 0, 0, 0}, {1, 1, 0, 0, 0}, {0, 0, 1, 0, 0}, {0, 0, 0, 0, 0}}, r.Timeline.Served)
}

func TestStarvedMeansWaitingThroughTheSecondHalfWithNothingTaken(t *testing.T) {
	const ignored, heard, prompt = 1, 2, 3
	c := custom(6, func(r *sim.Rank) func(sim.Message) {
		switch r.ID() {
		case 0:
			r.Listen(heard)
			return nil
		case 1: // waits from the start
			r.Request(0, ignored)
		case 2, 3: // as well, but has another message taken: 2 at 41ms, and 3 at 61ms
			r.Request(0, ignored)
		}
		r.Send(r.ID(), prompt)
		return func(sim.Message) {
			r.Work(time.Duration(40+20*(r.ID()%2)) * time.Millisecond)
			if r.ID() == 2 || r.ID() == 3 {
				r.Send(0, heard)
			} else { // 4 waits from 41ms, and 5 from 61ms
				r.Send(0, ignored)
			}
		}
	})
	for _, c.Receive = range modes {
		r := run(t, c)
		assert.Equal(t, []int{1, 2, 4}, r.Starved)
		assert.Equal(t, c.Duration, r.Elapsed, "a deadlock lasts to the end")
	}
}

func TestJitterKeepsASendersMessagesInOrder(t *testing.T) {
	var tags []int
	c := custom(2, func(r *sim.Rank) func(sim.Message) {
		for tag := 0; tag < 1000 && r.ID() == 1; tag++ { // more than flow control lets out at once
			r.Send(0, tag)
		}
		return func(m sim.Message) { tags = append(tags, m.Tag) }
	})
	c.Jitter = time.Second
	run(t, c)
	assert.Len(t, tags, 1000)
	assert.IsIncreasing(t, tags)
}

func TestALoopWithNoDelayStillEnds(t *testing.T) {
	for _, ranksAway := range []int{0, 1} {
		c := custom(2, func(r *sim.Rank) func(sim.Message) {
			send := func(sim.Message) { r.Send((r.ID()+ranksAway)%2, 0) }
			send(sim.Message{})
			return send
		})
		c.Latency, c.Duration = 0, time.Microsecond
		assert.Equal(t, c.Duration, run(t, c).Elapsed)
	}
}

func TestAnInterruptedRunHasItsFiguresSoFar(t *testing.T) {
	for _, live := range []bool{false, true} {
		ctx, cancel := context.WithCancel(t.Context())
		c := configOf(sim.Incast(), policies.RoundRobin())
		c.Ranks, c.Duration, c.Live = 8, time.Hour, live
		c.Progress = func(done float64) {
			assert.Less(t, done, 1.0)
			cancel()
		}
		r, err := sim.Run(ctx, c)
		cancel()
		require.NoError(t, err)
		assert.True(t, r.Interrupted)
		assert.Less(t, r.Elapsed, time.Minute)
		assert.Positive(t, r.Elapsed)
		if !live {
			assert.InDelta(t, int(r.Elapsed/(10*time.Microsecond)), total(r.Served), 1)
		}
	}
}

func TestMemoryDoesNotGrowWithTheLengthOfARun(t *testing.T) {
	long(t)
	c := sim.DefaultConfig()
	c.Duration = 2 * time.Second
	var heap []uint64
	c.Progress = func(float64) {
		var m runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&m)
		heap = append(heap, m.HeapAlloc)
	}
	requests := total(run(t, c).Served)
	assert.Less(t, heap[len(heap)-1], heap[len(heap)/10]+uint64(requests), "it should keep not even a byte for each request")
}

type liar struct{ match.Chooser }

func (l liar) NewScheduler() match.Scheduler { return l }
func (liar) Open(tag int) match.Chooser      { return liar{policies.LowestRank().NewScheduler().Open(tag)} }
func (liar) Choose() int                     { return 99 }

func TestAMistakeEndsTheRunWithAnError(t *testing.T) {
	later := func(mistake func(*sim.Rank, sim.Message)) sim.Config {
		return custom(2, func(r *sim.Rank) func(sim.Message) {
			if r.ID() == 0 {
				r.Send(1, 5)
			}
			return func(m sim.Message) { mistake(r, m) }
		})
	}
	lying := configOf(sim.Incast(), liar{})
	lying.Ranks = 4
	for want, c := range map[string]sim.Config{
		"bad rank 2":                custom(2, func(r *sim.Rank) func(sim.Message) { r.Request(2*r.ID(), 0); return nil }),
		"rank 1: send: bad tag -5":  later(func(r *sim.Rank, _ sim.Message) { r.Send(0, -5) }),
		"bad tag -7":                later(func(r *sim.Rank, _ sim.Message) { r.Listen(-7) }),
		"rank 1: bad time -1ns":     later(func(r *sim.Rank, _ sim.Message) { r.Work(-1) }),
		"tag 5: that message is no": later((*sim.Rank).Answer),
		"99":                        lying,
	} {
		for _, c.Receive = range modes {
			for _, c.Live = range []bool{false, true} {
				c.Duration = time.Hour
				_, err := sim.Run(t.Context(), c)
				assert.ErrorContains(t, err, want, "%s, live %v", c.Receive, c.Live)
			}
		}
	}
}

func TestABadOrHugeRunIsRefusedBeforeItStarts(t *testing.T) {
	type config = *sim.Config
	for want, spoil := range map[string]func(config){
		"has no Program":                           func(c config) { c.Workload = sim.Workload{} },
		"policy is nil":                            func(c config) { c.Policy = nil },
		"policy weighted: bad quantum -1":          func(c config) { c.Policy = policies.Weighted(policies.Shares{Quantum: -1}) },
		"ranks 1: want 2 to 131072":                func(c config) { c.Ranks = 1 },
		"ranks 131073: want 2 to 131072":           func(c config) { c.Ranks = 131073 },
		"want 2 to 1024 in a live run":             func(c config) { c.Ranks, c.Live = 1025, true },
		"want 2 to 1024 for ray":                   func(c config) { c.Ranks, c.Workload = 1025, sim.Ray(0.1, 1) },
		"want 300 to 1024 for ray with 300 busy":   func(c config) { c.Workload = sim.Ray(0.1, 300) },
		"want 2 to 4096 for waitany":               func(c config) { c.Ranks, c.Workload = 4097, sim.WaitAny(false) },
		"want 4 to 131072 for two-tags":            func(c config) { c.Ranks, c.Workload = 3, sim.TwoTags() },
		"bad share NaN":                            func(c config) { c.Workload = sim.Ray(math.NaN(), 1) },
		"bad number of busy ranks 0":               func(c config) { c.Workload = sim.Ray(0.1, 0) },
		"events 100001: want 1 to 100000":          func(c config) { c.Workload = sim.Burst(100_001) },
		"outstanding requests 0: want 1 to 100000": func(c config) { c.Workload = sim.Flood(0) },
		`bad receive mode "poll"`:                  func(c config) { c.Receive = "poll" },
		"bad rank 256 to trace":                    func(c config) { c.TraceRank = 256 },
		"bad latency -1s":                          func(c config) { c.Latency = -time.Second },
		"bad jitter 2h0m0s: want 0 to 1h":          func(c config) { c.Jitter = 2 * time.Hour },
		"bad service time 1h0m0s: the run would":   func(c config) { c.Service = time.Hour },
		"3.6e+10 requests, and the limit is 1e+10": func(c config) { c.Duration = 100 * time.Hour },
		"bad duration 1h0m0s":                      func(c config) { c.Duration, c.Workload = time.Hour, sim.Ray(0.1, 1) },
		"a live run can have no scan cost":         func(c config) { c.Live, c.ScanCost = true, 1 },
		"bad match cost -1ns: want 0 to 1h":        func(c config) { c.MatchCost = -1 },
		"bad scan cost 2h0m0s: want 0 to 1h":       func(c config) { c.ScanCost = 2 * time.Hour },
		"bad size of pool 0: want 1 to 4096":       func(c config) { c.Workload = sim.Pool(0, 1, false) },
		"bad size of pool 4097":                    func(c config) { c.Workload = sim.Pool(4097, 1, false) },
		"want 2 to 4096 for pool":                  func(c config) { c.Ranks, c.Workload = 4097, sim.Pool(1, 1, false) },
		"rank 256":                                 func(c config) { c.Policy = policies.Weighted(policies.Shares{Weights: map[int]int{256: 2}}) },
		"bad interval 1ns: want 1 to 100000":       func(c config) { c.Interval = 1 },
	} {
		c := sim.DefaultConfig()
		spoil(&c)
		_, err := c.Resolve()
		require.ErrorContains(t, err, want)
		_, err = sim.Run(t.Context(), c)
		assert.ErrorContains(t, err, want)
	}
}

func TestAnAnswerBegunAfterTheEndIsNotCounted(t *testing.T) {
	c := custom(2, func(r *sim.Rank) func(sim.Message) {
		if r.ID() == 1 {
			for range 1000 {
				r.Request(0, 0)
			}
			return nil
		}
		var batch []sim.Message
		return func(m sim.Message) {
			if batch = append(batch, m); len(batch) == 1000 {
				for _, m := range batch {
					r.Answer(m)
				}
			}
		}
	})
	r := run(t, c)
	assert.Equal(t, []int{0, 100}, r.Served)
	assert.InDelta(t, 1000, r.Throughput, 1e-9)
}

func TestARankThatIgnoresItsOwnMessageCanStarveItself(t *testing.T) {
	const ignored, heard = 1, 2
	for pause, want := range map[time.Duration][]int{40 * time.Millisecond: {0}, 60 * time.Millisecond: {}} {
		c := custom(2, func(r *sim.Rank) func(sim.Message) {
			if r.ID() == 1 {
				r.Send(0, heard)
				return nil
			}
			r.Listen(heard)
			r.Request(0, ignored)
			return func(m sim.Message) {
				if m.Source == 1 {
					r.Work(pause)
					r.Send(0, heard)
				}
			}
		})
		assert.Equal(t, want, run(t, c).Starved, pause)
	}
}

func TestATraceHasTheProbesThatFoundNothing(t *testing.T) {
	for _, mode := range []sim.ReceiveMode{sim.Iprobe, sim.Mprobe} {
		c := sim.DefaultConfig()
		c.Ranks, c.Receive, c.TraceRank = 2, mode, 1
		untraced, err := sim.Run(t.Context(), c)
		require.NoError(t, err)

		var trace bytes.Buffer
		c.Trace = &trace
		traced, err := sim.Run(t.Context(), c)
		require.NoError(t, err)
		assert.Equal(t, untraced, traced)
		assert.Regexp(t, `probe".*"match":null`, trace.String())
	}
}

func TestEachWorkloadHasItsOwnDuration(t *testing.T) {
	for i, tc := range []struct {
		workload        sim.Workload
		ranks, services int
	}{
		{sim.Incast(), 7, 40 * 6},
		{sim.KeepUp(), 7, 60_000},
		{sim.KeepUp(), 2001, 40 * 2000},
		{sim.Pool(1, 1, false), 7, 6000},
		{sim.Pool(4096, 1, false), 7, 20 * 4096},
		{sim.Burst(9), 7, 2 * 9},
		{sim.Ray(0.1, 1), 7, 60 * 2000},
	} {
		c := configOf(tc.workload, policies.RoundRobin())
		c.Ranks = tc.ranks
		c, err := c.Resolve()
		require.NoError(t, err, i)
		assert.Equal(t, time.Duration(tc.services)*10*time.Microsecond, c.Duration, i)
	}
}

func TestARunMayHaveTenBillionRequests(t *testing.T) {
	for i, w := range []sim.Workload{sim.Incast(), sim.Flood(1), sim.TwoTags(), sim.WaitAny(false), sim.Pool(1, 1, false), sim.KeepUp(), sim.Burst(1)} {
		c := configOf(w, policies.RoundRobin())
		c.Service, c.Duration = 1, 1e10
		_, err := c.Resolve()
		assert.NoError(t, err, i)
		c.Duration++
		_, err = c.Resolve()
		assert.ErrorContains(t, err, "the limit is 1e+10", i)
	}
}

// Published figures can be repeated only while a seed gives the same run.
func TestASeedKeepsItsFigures(t *testing.T) {
	var text strings.Builder
	note := func(name string, c sim.Config) {
		r := run(t, c)
		fmt.Fprintf(&text, "%s, by %s\n  served %v, starved %v, places %.2f, load %v, bypass %d, wait %d, depth %d, collect wait %d\n  waits %v\n",
			name, c.Receive, r.Served, r.Starved, r.Places, r.OfferedLoad, r.MaxBypass, r.MaxWait, r.MaxDepth, r.MaxCollectWait, r.Waits)
		for _, s := range r.Streams {
			fmt.Fprintf(&text, "  %s: %d served, %d bytes, Jain %.3f, waits %v\n", s.Name, s.Served, s.Bytes, s.Jain, s.Waits)
		}
	}
	for i, tc := range []struct {
		name     string
		workload sim.Workload
	}{
		{"incast", sim.Incast()}, {"flood", sim.Flood(20)}, {"two-tags", sim.TwoTags()}, {"waitany", sim.WaitAny(false)},
		{"ray", sim.Ray(0.6, 2)}, {"keep-up", sim.KeepUp()}, {"pool", sim.Pool(4, 9, false)}, {"pool with a set", sim.Pool(4, 9, true)},
	} {
		c := configOf(tc.workload, policies.LowestRank())
		c.Ranks, c.Receive, c.Duration, c.Think, c.MatchCost, c.ScanCost = 6, modes[i%len(modes)], time.Millisecond, 3*time.Microsecond, 100, 10
		note(tc.name, c)
	}
	for _, mode := range modes {
		c, err := sim.Load([]byte(golden.Read(t, "mixed.yaml")), map[string]string{"receive": string(mode)})
		require.NoError(t, err)
		c.Policy = policies.LowestRank()
		note("mixed.yaml", c)
	}
	golden.Equal(t, "figures.txt", text.String())
}

func TestNothingIsEquallyShared(t *testing.T) {
	r := run(t, custom(2, func(*sim.Rank) func(sim.Message) { return nil }))
	assert.Equal(t, []any{0, 1.0, 0.0, sim.Waits{}}, []any{r.Senders, r.Jain, r.Throughput, r.Waits})
}

func TestAnIllegalChoiceEndsTheRunWhateverTheInbox(t *testing.T) {
	const stream = "outstanding: 3, service: 1us"
	for name, c := range map[string]sim.Config{
		"a pool": configOf(sim.Pool(1, 3, false), nil), "a set": configOf(sim.Pool(2, 3, true), nil),
		"a file": clientsOf(t, 3, "", stream), "a file's tags": clientsOf(t, 3, "listen: 0", stream), "a file's set": clientsOf(t, 3, "pool: 2, collect: set", stream),
	} {
		for _, c.Receive = range modes {
			c.Policy, c.Ranks, c.Duration = liar{}, 4, time.Millisecond
			_, err := sim.Run(t.Context(), c)
			assert.ErrorContains(t, err, "99", "%s, by %s", name, c.Receive)
		}
	}
}

func TestATraceEndsWithTheCancelOfAReceiveThatIsStillPosted(t *testing.T) {
	var trace strings.Builder
	c := custom(2, func(*sim.Rank) func(sim.Message) { return nil })
	c.Receive, c.Trace = sim.Recv, &trace
	run(t, c)
	assert.Regexp(t, `"op":"cancel".*\n$`, trace.String())
}

func TestARequestThatNobodyAnswersKeepsTheRunGoingToItsEnd(t *testing.T) {
	c := custom(2, func(r *sim.Rank) func(sim.Message) {
		r.Request(0, 0)
		return nil
	})
	assert.Equal(t, c.Duration, run(t, c).Elapsed)
}

func TestFlowControlDoesNotMakeARankProbe(t *testing.T) {
	var trace strings.Builder
	c := custom(2, func(r *sim.Rank) func(sim.Message) {
		if r.ID() == 1 {
			return nil
		}
		r.Send(0, 0)
		return func(sim.Message) {
			for range 1000 { // more than it lets out at once
				r.Send(1, 0)
			}
		}
	})
	c.Receive, c.Trace = sim.Iprobe, &trace
	run(t, c)
	assert.Equal(t, 2, strings.Count(trace.String(), `probe"`), "one finds its own message, and the next finds none")
}
