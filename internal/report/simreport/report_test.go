package simreport

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/sim"
)

func TestRayLogHasEveryRow(t *testing.T) {
	starved, cured := RayLog("lowest-rank"), RayLog("round-robin")
	require.Len(t, starved, 55)
	require.Len(t, cured, 55)
	assert.Equal(t, sim.Interval{Replies: 45, OwnRequests: 155}, starved[0])
	assert.Equal(t, sim.Interval{Replies: 126, OwnRequests: 209}, cured[54])
	assert.Nil(t, RayLog("age-ordered"))
}

func TestOnlyZerosHaveNoBar(t *testing.T) {
	assert.Equal(t, "·▁▄█", bars([]int{0, 0, 0, 1, 50, 50, 999, 0}, 4, 100))
	assert.Equal(t, "··██", bars([]int{0, 7}, 4, 7))
	assert.Equal(t, "··", bars([]int{0, 0}, 2, 0))
}

func TestColourChangesNothingElse(t *testing.T) {
	r := Report{Workload: "incast", Interrupted: true, Runs: []Run{
		{Result: sim.Result{Policy: "a", Senders: 2, Served: []int{0, 9, 0}, Starved: []int{2}, Jain: 0.5}},
		{Result: sim.Result{Policy: "b", Senders: 2, Served: []int{0, 8, 1}, Jain: 0.6, Interrupted: true}},
	}}
	var plain, coloured strings.Builder
	require.NoError(t, r.WriteText(&plain, false))
	require.NoError(t, r.WriteText(&coloured, true))
	assert.NotEqual(t, plain.String(), coloured.String())
	assert.Equal(t, plain.String(), regexp.MustCompile("\x1b\\[[0-9;]+m").ReplaceAllString(coloured.String(), ""))
	assert.Contains(t, plain.String(), "Interrupted: the figures of b")
	assert.Equal(t, "a starves 1 of 2 senders; b is unfair.", r.Headline())
}

// In two-tags, a policy can take all of rank 3's messages of one tag and none of the other.
// One such rank among many hardly lowers Jain's index.
func TestARankThatIsNeverAnsweredIsNotServedFairly(t *testing.T) {
	const senders = 20
	run := Run{Result: sim.Result{Policy: "mine", Senders: senders, Jain: 0.95, MaxBypass: 760, Waits: sim.Waits{WorstAtLeast: true},
		Served: slices.Repeat([]int{40}, 1+senders), Asked: slices.Repeat([]bool{true}, 1+senders)}}
	run.Served[0], run.Asked[0], run.Served[3] = 0, false, 0
	r := Report{Workload: "two-tags", Runs: []Run{run}}
	assert.Equal(t, "mine is unfair.", r.Headline())
	assert.Contains(t, r.Findings()[0].Text, "gives rank 3 none of 760 answers")
	var text strings.Builder
	require.NoError(t, r.WriteText(&text, false))
	assert.Contains(t, text.String(), "≥760")

	run.MaxBypass = senders - 1 // its turn was yet to come
	assert.Equal(t, Fair, run.Verdict())
}

func TestRunsAndTheLogEachHaveTheirPeak(t *testing.T) {
	model, log := RayPeaks([]Run{{Result: sim.Result{Intervals: []sim.Interval{{Replies: 2, OwnRequests: 7}}}}, {}})
	assert.Equal(t, []int{7, 380}, []int{model, log})
	model, _ = RayPeaks([]Run{{}})
	assert.Zero(t, model)
}

func TestTheFirstSenderIsTheLowestRankThatAsks(t *testing.T) {
	for i, tc := range []struct {
		result sim.Result
		want   int
	}{
		{sim.Result{Asked: []bool{false, false, true}, Served: []int{0, 0, 0}, Senders: 1}, 2},
		{sim.Result{Asked: []bool{false, false}, Served: []int{0, 0}}, 0},
		// JSON does not say who asked.
		{sim.Result{Served: []int{0, 5}, Senders: 1}, 1},
		{sim.Result{Served: []int{0, 5}, Senders: 2}, 0},
		{sim.Result{Served: []int{1, 0}, Senders: 1}, 0},
	} {
		assert.Equal(t, tc.want, Run{Result: tc.result}.FirstSender(), i)
	}
	assert.Equal(t, []float64{0, 5}, []float64{runOf("p", 1).FairShare(), runOf("p", 1, 5).FairShare()})
}

func TestTheSetupHasWhatAllRunsShare(t *testing.T) {
	c := sim.Config{Ranks: 2, Receive: sim.Recv, Seed: 3, Service: 1, Think: 2, Latency: 3, Jitter: 4, MatchCost: 5, ScanCost: 6, Live: true}
	for want, own := range map[string]WorkloadSettings{
		"":                                     {ByIndex: new(false)},
		"by-index, ":                           {ByIndex: new(true)},
		"busy 1, share 0, ":                    {Busy: 1, Share: new(0.0)},
		"outstanding 1, ":                      {Outstanding: 1},
		"events 1, ":                           {Events: 1},
		"pool 1, collect set, outstanding 2, ": {Pool: 1, Collect: "set", Outstanding: 2},
	} {
		r := Report{Live: true, Runs: []Run{{Settings: SettingsOf(c, own, nil)}, {Settings: SettingsOf(c, own, nil)}}}
		r.Runs[1].Settings.Think++
		assert.Equal(t, "2 ranks, recv, "+want+"service 1ns, match cost 5ns, scan cost 6ns, seed 3, live", strings.Join(r.Setup(), ", "))
	}
}

func TestWaysToCollectAreShownAsPoliciesAndTheReportKeepsItsSweep(t *testing.T) {
	r := sweepOf("collect", "p", "waitany unfair; set fair")
	assert.Equal(t, "p with waitany is unfair; p with set is fair.", r.Unswept().Headline())
	assert.Equal(t, sweepOf("collect", "p", "waitany unfair; set fair"), r)
}

func TestTheCSVKeepsEveryTextFromASpreadsheet(t *testing.T) {
	run := judged("=policy", "fair")
	run.Value, run.Settings.Receive, run.Settings.Parameters = "-1", "+mode", map[string]string{"a": "@x", "b": "2KiB", "c": "-1", "d": "x=\ty"}
	var text strings.Builder
	require.NoError(t, Report{Name: "\rname", Workload: "=file", Sweep: "=n", Runs: []Run{run}}.WriteCSV(&text))
	assert.Regexp(t, "\n\"'\rname\",'=file,'=policy,'=n,'-1,3,'\\+mode,.*,'@x,2048,-1,x=\ty\n$", text.String())
}
