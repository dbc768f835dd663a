package simreport

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/fairmatch/fairmatch/sim"
)

func TestEachKindOfFigureHasItsDigits(t *testing.T) {
	for want, got := range map[string]string{
		"1.23µs": Wait.Text(1234, false), "≥0s": Wait.Text(0, true), "0.123": Fraction.Text(0.12345, false), "1.000": Fraction.Text(1, false),
		"0.0123": Load.Text(0.012345, false), "99.4": Count.Text(99.44, false), "101": Count.Text(100.5, false), "≥1,234": Count.Text(1234.49, true),
	} {
		assert.Equal(t, want, got)
	}
}

func TestAWaitInMessagesIsOpenOnlyWhileARankGoesUnanswered(t *testing.T) {
	for i, tc := range []struct {
		run           Run
		unfinished    bool
		bypass, count bool // whether max bypass and max wait are open
	}{
		{judged("p", "starves").waiting(1, 0, 0), true, true, false},
		{judged("p", "starves").waiting(1, 1, 0), false, false, false},
		{judged("p", "unfair").waiting(1, 1, 0), true, false, false},
	} {
		tc.run.Waits.WorstAtLeast = tc.unfinished
		_, bypass := maxBypass.Of(tc.run)
		_, count := maxWait.Of(tc.run)
		assert.Equal(t, []bool{tc.bypass, tc.count}, []bool{bypass, count}, i)
	}
}

func TestATableHasAColumnOnlyWhereItSaysSomething(t *testing.T) {
	const usual = "Jain's index, max bypass, max wait, median wait, 99% wait, worst wait, peak queue, answers /s"
	same := func(*Run) {}
	costs := func(run *Run) { run.Settings.MatchCost, run.Settings.ScanCost = 1, 1 }
	for _, tc := range []struct {
		workload, axes string
		second         func(*Run)
		want           string
	}{
		{"ray", "", same, usual},
		{"ray", "n", same, "starved, " + usual + ", own requests, replies"},
		{"", "", func(run *Run) { run.OfferedLoad = 1 }, "offered load, " + usual},
		{"", "", costs, "match cost, scan cost, " + usual},
		{"", "match-cost", costs, "scan cost, starved, " + usual},
		{"", "scan-cost", costs, "match cost, starved, " + usual},
		{"", "seed", func(run *Run) { run.MaxCollectWait = 1 }, "starved, Jain's index, collect wait, median wait, 99% wait, worst wait, answers /s"},
	} {
		r := sweepOf(tc.axes, "p", "1 fair; 2 fair")
		r.Workload = tc.workload
		tc.second(&r.Runs[1])
		var headings []string
		for _, f := range r.Tables()[0].Figures {
			headings = append(headings, f.Heading)
		}
		assert.Equal(t, tc.want, strings.Join(headings, ", "))
	}
}

func TestSeveralStreamsGetTablesOfTheirShares(t *testing.T) {
	run := judged("p", "fair").sending(sim.Stream{Name: "a", Served: 1})
	assert.Len(t, Report{Runs: []Run{run}}.Tables(), 1)

	run = run.sending(sim.Stream{Name: "a"}, sim.Stream{Name: "b", Served: 1, Waits: sim.Waits{Median: 2, P99: 3, Worst: 4, P99AtLeast: true}})
	r := Report{Runs: []Run{run}}
	got := map[string]string{}
	for _, f := range r.Tables()[2].Figures {
		got[f.Column+" "+f.Path] = f.Kind.Text(f.Of(run))
	}
	assert.Equal(t, map[string]string{
		"b.share_of_answers ": "1.000", "b.share_of_bytes ": "0.000", "b.wait_median_ns streams.1.waits.median_ns": "2ns",
		"b.wait_p99_ns streams.1.waits.p99_ns": "≥3ns", "b.wait_worst_ns streams.1.waits.worst_ns": "4ns",
	}, got)
	assert.Contains(t, r.Glossary(), AtLeastMeans)
}
