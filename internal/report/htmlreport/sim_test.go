package htmlreport

import (
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/fairmatch/fairmatch/internal/report/simreport"
	"github.com/fairmatch/fairmatch/internal/workloadfile"
	"github.com/fairmatch/fairmatch/sim"
)

// runOf has two senders and two steps of a millisecond. Under lowest-rank, the second sender starves.
func runOf(policy string) simreport.Run {
	run := simreport.Run{
		Settings: simreport.Settings{Ranks: 3, Receive: sim.Iprobe, Seed: 1, Duration: 4 * time.Millisecond, Interval: time.Millisecond},
		Result: sim.Result{
			Policy: policy, Elapsed: 2 * time.Millisecond, Throughput: 4000, Senders: 2, Jain: 1, MaxBypass: 1, MaxWait: 2, MaxDepth: 3,
			Served: []int{0, 4, 4}, Asked: []bool{false, true, true}, Intervals: []sim.Interval{{Replies: 3, OwnRequests: 1}, {Replies: 2}},
			Timeline: sim.Timeline{RanksPerRow: 1, Step: time.Millisecond, Served: [][]int{{0, 0}, {1, 3}, {2, 2}}},
			Waits:    sim.Waits{Median: 2000, P99: 3000, Worst: 4000}, Tail: []sim.TailPoint{{Wait: 2000, Share: 0.5}},
		},
	}
	if policy == "lowest-rank" {
		run.Served, run.Starved, run.Jain, run.Timeline.Served = []int{0, 8, 0}, []int{2}, 0.5, [][]int{{0, 0}, {7, 1}, {0, 0}}
		run.Waits.Worst, run.Waits.WorstAtLeast = run.Elapsed, true
	}
	return run
}

// withStreams makes it the run of a workload file.
func withStreams(run simreport.Run, names ...string) simreport.Run {
	run.File = new(workloadfile.File)
	for i, name := range names {
		run.File.Streams = append(run.File.Streams, &workloadfile.Stream{From: &workloadfile.Class{Ranks: 1}})
		run.Streams = append(run.Streams, sim.Stream{
			Name: name, Served: 4, Bytes: int64(1 + 2*i), Jain: 1, Waits: sim.Waits{Median: 20, P99: 30, Worst: time.Duration(40 + 400*i)},
			Tail: []sim.TailPoint{{Wait: 20, Share: 0.5}},
		})
	}
	return run
}

func simPage(r simreport.Report) func(io.Writer) error {
	return func(w io.Writer) error { return WriteSim(w, r, "fairmatch sim") }
}

func TestThePageOfASimulation(t *testing.T) {
	r := simreport.Report{Name: "Trial", Workload: "keep-up", About: "All ask.", Interrupted: true, Runs: []simreport.Run{runOf("lowest-rank"), runOf("round-robin")}}
	r.Runs[0].Places, r.Runs[1].Places, r.Runs[1].Interrupted = []float64{0, 1, 0}, []float64{0, 1.4, 1.6}, true
	assertPage(t, "sim.txt", simPage(r))
}

func TestRaysLogComesBesideEachPolicyThatHasOne(t *testing.T) {
	runs := []simreport.Run{runOf("mine"), runOf("lowest-rank")}
	runs[0].Intervals = nil
	assertPage(t, "ray.txt", page{Sections: simSections(simreport.Report{Workload: "ray", Runs: runs})[1:2]}.write)
	assert.Equal(t, "in each interval from 0 to 1.05: 0 1", scaleOf(raySection(runs[:1]).Panels[0].Chart.plot.Y))
	assert.Equal(t, "intervals of 1ms from 0 to 1: 0 1", scaleOf(raySection(runs[:1]).Panels[0].Chart.plot.X))
	assert.Equal(t, 1.0, series([]int{1})[0].Y)
}

func TestWaysToCollectAreDrawnSideBySide(t *testing.T) {
	r := simreport.Report{Sweep: "collect", Runs: []simreport.Run{runOf("p")}}
	r.Runs[0].Value = "set"
	body := bodyOf(t, simPage(r))
	assert.Contains(t, body, "<b>p with set</b> <span>nobody starves</span>")
	assert.NotContains(t, body, "varies")
}

func TestOnlySeveralStreamsGetAChartOfWaitsEach(t *testing.T) {
	for want, names := range map[string][]string{" 381": {"a"}, "a 381b 381": {"a", "b"}, "a 248b 248c 248": {"a", "b", "c"}} {
		got := ""
		for _, p := range waitSection([]simreport.Run{withStreams(runOf("p"), names...)}, looksOf([]string{"p"})).Panels {
			got += fmt.Sprint(p.Caption, " ", p.Chart.width)
		}
		assert.Equal(t, want, got)
	}
}

func TestTheKeyOfAFileSpeaksOfEqualShares(t *testing.T) {
	key := []keyEntry{{Text: "a fair share"}}
	assert.Equal(t, []keyEntry{{Text: "an equal share"}}, equalShares(key, []simreport.Run{withStreams(runOf("p"))}))
	assert.Equal(t, []keyEntry{{Text: "a fair share"}}, equalShares(key, []simreport.Run{runOf("p")}))
}
