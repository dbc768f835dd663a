package simcmd

import (
	"context"
	"fmt"
	"io"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/report/simreport"
	"github.com/fairmatch/fairmatch/internal/testkit/jobtest"
	"github.com/fairmatch/fairmatch/pml"
	"github.com/fairmatch/fairmatch/sim"
)

// timed plans runs named a, b, c and so on, each of which first takes so many seconds of a
// bubble's time. One that takes under 0 fails after that long. Starts gets the time of each.
func timed(seconds ...int) (plan []plannedRun, starts []int) {
	begin, starts := time.Now(), make([]int, len(seconds))
	for i, n := range seconds {
		c := sim.DefaultConfig()
		c.Ranks, c.Duration, starts[i] = 2, 1, -1
		c.Workload = sim.Workload{Program: func(r *sim.Rank) func(sim.Message) {
			if r.ID() == 0 {
				starts[i] = int(time.Since(begin).Seconds())
				time.Sleep(time.Duration(n).Abs() * time.Second)
				r.Work(time.Duration(n))
			}
			return sim.Incast().Program(r)
		}}
		plan = append(plan, plannedRun{config: c, run: simreport.Run{Result: sim.Result{Policy: string(rune('a' + i))}}})
	}
	return plan, starts
}

// reported runs the plan, and sums up its report.
func reported(ctx context.Context, job *pml.Comm, plan []plannedRun) string {
	var report simreport.Report
	err := runPlan(ctx, job, plan, &report, newProgress(io.Discard, "", len(plan)))
	var words []string
	for _, run := range report.Runs {
		words = append(words, run.Policy+map[bool]string{true: " in part"}[run.Interrupted])
	}
	if report.Interrupted || report.Omitted != 0 {
		words = append(words, fmt.Sprintf("interrupted: %v, %d left out", report.Interrupted, report.Omitted))
	}
	if err != nil {
		words = append(words, strings.Split(err.Error(), ":")[0]+" failed")
	}
	return strings.Join(words, "; ")
}

func TestRunsShareTheCoresUnlessTheyAreLargeOrLive(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	for name, tc := range map[string]struct {
		seconds, starts []int
		change          func([]plannedRun)
	}{
		"a few start at once": {[]int{3, 1, 1}, []int{0, 0, 0}, func([]plannedRun) {}},
		"more take turns":     {[]int{3, 1, 1, 1}, []int{0, 0, 1, 2}, func([]plannedRun) {}},
		"a large one":         {[]int{3, 1, 1, 1}, []int{0, 3, 4, 4}, func(plan []plannedRun) { plan[1].isLarge = true }},
		"live":                {[]int{3, 1, 1}, []int{0, 3, 4}, func(plan []plannedRun) { plan[0].config.Live = true }},
	} {
		synctest.Test(t, func(t *testing.T) {
			plan, starts := timed(tc.seconds...)
			tc.change(plan)
			assert.Equal(t, "a; b; c; d"[:3*len(plan)-2], reported(t.Context(), nil, plan), name)
			assert.Equal(t, tc.starts, starts, name)
		})
	}
}

func TestTheMemoryOfEarlierRunsIsCollectedBeforeALargeOne(t *testing.T) {
	for isLarge, want := range map[bool]uint32{false: 0, true: 1} {
		plan, _ := timed(0)
		plan[0].isLarge = isLarge
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		reported(t.Context(), nil, plan)
		runtime.ReadMemStats(&after)
		assert.Equal(t, want, after.NumForcedGC-before.NumForcedGC)
	}
}

func TestAReportHasTheRunsThatEndedAndTheFirstThatWasInterrupted(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	for _, tc := range []struct {
		seconds, long []int
		ctrlC         time.Duration
		want          string
	}{
		{[]int{1, 1, 1, 1}, nil, 0, "a; interrupted: true, 3 left out"},
		{[]int{3, 1, 3, 1}, nil, 2 * time.Second, "a; b; c; interrupted: true, 1 left out"},
		{[]int{3}, []int{0}, time.Second, "a in part; interrupted: true, 0 left out"},
		{[]int{3, 3, 3}, []int{0, 2}, time.Second, "a in part; b; interrupted: true, 1 left out"},
		{[]int{3, 1, -1, 1}, []int{0}, time.Hour, "b; interrupted: true, 3 left out; c failed"},
		{[]int{-2, -1}, nil, time.Hour, "interrupted: true, 2 left out; a failed"},
	} {
		synctest.Test(t, func(t *testing.T) {
			plan, _ := timed(tc.seconds...)
			for _, i := range tc.long {
				plan[i].config.Duration = time.Second // of which the first look at the context comes after a tenth
			}
			ctx, cancel := context.WithTimeout(t.Context(), tc.ctrlC)
			defer cancel()
			assert.Equal(t, tc.want, reported(ctx, nil, plan))
		})
	}
}

func TestTheRanksOfAJobStopAfterTheSameRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		jobtest.Succeed(t, jobtest.Local(t, 2), func(job *pml.Comm) error {
			_, plan, err := planOf(t, job, "--live --service 1ms --duration 10ms")
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			if job.Rank() == 1 { // it is told to stop just as the first run ends
				plan[0].config.Workload = sim.Workload{Program: func(r *sim.Rank) func(sim.Message) {
					r.Send(1, 0)
					return func(sim.Message) { time.Sleep(10 * time.Millisecond); cancel() }
				}}
			}
			plan[2].config.Workload = sim.Workload{Program: func(*sim.Rank) func(sim.Message) {
				t.Error("a run began after one was interrupted")
				return nil
			}}
			assert.Equal(t, "lowest-rank; round-robin in part; interrupted: true, 1 left out", reported(ctx, job, plan))
			return err
		})
	})
}

func TestEachRunIsShownAsItStartsAndCountsOnceItEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		plan, _ := timed(5, 5, 5, 5)
		plan[0].config.Live = true // so that they take turns
		var log strings.Builder
		require.NoError(t, runPlan(t.Context(), nil, plan, new(simreport.Report), newProgress(&log, "sim", len(plan))))
		assert.Equal(t, "sim: 25% done, running b\nsim: 50% done, running c\nsim: 75% done, running d\n", log.String())

		shown := newProgress(&log, "sim", 1)
		shown.terminal, shown.next = true, time.Time{}
		plan, _ = timed(0)
		require.NoError(t, runPlan(t.Context(), nil, plan, new(simreport.Report), shown))
		assert.Regexp(t, `\ra +0% .*\r +\r$`, log.String(), "a bar is wiped out before the results")
	})
}

// An endless context is not the standard library's, so a goroutine watches it for each of its children.
type endless struct {
	context.Context
	done chan struct{}
}

func (e endless) Done() <-chan struct{} { return e.done }

func TestAPlanLeavesNothingWatchingItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // which fails if a goroutine is left
		plan, _ := timed(1)
		assert.Equal(t, "a", reported(endless{context.Background(), make(chan struct{})}, nil, plan))
	})
}
