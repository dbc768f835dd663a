package simreport

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/fairmatch/fairmatch/internal/trace"
	"github.com/fairmatch/fairmatch/internal/workloadfile"
	"github.com/fairmatch/fairmatch/sim"
)

// runOf has a server, and senders that got so many answers.
func runOf(policy string, jain float64, served ...int) Run {
	return Run{Settings: Settings{Ranks: 1 + len(served), Receive: sim.Iprobe}, Result: sim.Result{
		Policy: policy, Jain: jain, Senders: len(served), Served: append([]int{0}, served...),
		Asked: append([]bool{false}, slices.Repeat([]bool{true}, len(served))...),
	}}
}

func (run Run) starving(ranks ...int) Run { run.Starved = ranks; return run }

func (run Run) waiting(bypass, wait, collect int) Run {
	run.MaxBypass, run.MaxWait, run.MaxCollectWait = bypass, wait, collect
	return run
}

func (run Run) placing(places ...float64) Run {
	run.Places = append([]float64{0}, places...)
	return run
}

func (run Run) under(own WorkloadSettings) Run { run.Settings.Workload = own; return run }

// sending makes it the run of a file, whose streams come from two ranks each.
func (run Run) sending(streams ...sim.Stream) Run {
	run.Streams = streams
	run.File = &workloadfile.File{Streams: slices.Repeat([]*workloadfile.Stream{{From: &workloadfile.Class{Ranks: 2}}}, len(streams))}
	return run
}

func even(name string, median time.Duration) sim.Stream {
	return sim.Stream{Name: name, Served: 2, Jain: 1, Waits: sim.Waits{Median: median}}
}

// judged returns a run that gets this verdict.
func judged(policy, verdict string) Run {
	return map[string]Run{
		"fair": runOf(policy, 1, 5, 5), "unfair": runOf(policy, 0.6, 9, 1), "starves": runOf(policy, 0.5, 10, 0).starving(2),
	}[verdict]
}

func TestAFindingSaysWhatARunShowsAndWhy(t *testing.T) {
	const (
		uneven  = "unfair: starves nobody, but rank 1 got 90% of all the answers, 1.8 times its share. Rank 2 got 1 answer."
		starved = "starves: starves rank 2. Of 10 answers, rank 2 got 0."
		limit   = 2 * trace.BypassesPerSender
	)
	unfair, threeRanks, ray := judged("p", "unfair"), runOf("p", 1, 300, 300, 300), WorkloadSettings{Busy: 2}
	byWaitAny, bySet := WorkloadSettings{Pool: 1, Collect: "waitany"}, WorkloadSettings{Pool: 1, Collect: "set"}
	for i, tc := range []struct {
		workload string
		run      Run
		want     string
	}{
		{"", runOf("p", 1).waiting(1, 0, 0), "fair: had no request to answer before the run ended."},
		{"burst", runOf("lowest-rank", 1, 1, 1), "fair: serves every sender 1 time."},
		{"", runOf("p", 0.9, 5, 4, 6).waiting(0, 1, 0), "fair: serves every sender 4 to 6 times. Longest wait: 1 message."},
		{"", runOf("p", 1, 4, 4).waiting(0, 0, 1), "fair: serves every sender 4 times. Longest wait in a completed receive: 1 message."},
		{"", runOf("p", 0.899, 2, 8, 8, 2), "unfair: starves nobody, but rank 2 got 40% of all the answers, 1.6 times its share. Rank 1 got 2 answers."},
		{"", judged("p", "starves"), starved},
		{"", runOf("p", 0.5, 9, 2, 1).starving(2, 3), "starves: starves ranks 2, 3. Of 12 answers, rank 3 got 1."},
		{"", runOf("p", 1, slices.Repeat([]int{2}, 13)...).starving(1, 3, 5, 7, 9, 11, 13),
			"starves: starves ranks 1, 3, 5, 7, 9, 11 and 1 more. Of 26 answers, rank 13 got 2."},

		{"", runOf("p", 1, 9, 0).waiting(limit, 0, 0), "fair: serves every sender 0 to 9 times."},
		{"", runOf("p", 1, 9, 1).waiting(limit+1, 0, 0), "fair: serves every sender 1 to 9 times."},
		{"", runOf("p", 1, 9, 0).waiting(limit+1, 0, 0), fmt.Sprintf("unfair: gives rank 2 none of 9 answers, and passes one message over %d times. "+
			"Only a rank of which no message is taken, with any tag, counts as starved.", limit+1)},

		// Of 300 bursts of three, a mean place may be off by 0.2, and by 0.2 more through chance.
		{"", threeRanks.placing(2, 1.81, 2.19), "fair: favours no sender: their mean places in a burst are 1.81 to 2.19."},
		{"", threeRanks.placing(2, 2, 2.21), "fair: gives mean places in a burst of 2.00 to 2.21, but with 300 bursts that may be chance. Give a longer --duration."},
		{"", runOf("p", 1, 299, 300, 300).placing(2, 1.61, 2), "fair: gives mean places in a burst of 1.61 to 2.00, but with 299 bursts that may be chance. Give a longer --duration."},
		{"", threeRanks.placing(2.3, 2.11, 1.59), "unfair: answers all equally often, but rank 3's mean place in a burst is 1.59, and rank 1's is 2.30. " +
			"It starts each burst at the same rank, whoever came first."},
		{"", runOf("p", 1, 1, 1).placing(1, 2), "fair: gives mean places in a burst of 1.00 to 2.00, but with 1 burst that may be chance. Give a longer --duration."},
		{"", runOf("p", 1, slices.Repeat([]int{1}, 9)...).placing(4.5, 5, 5, 5, 5, 5, 5, 5, 5.5), "fair: favours no sender: their mean places in a burst are 4.50 to 5.50."},
		{"", runOf("p", 1, 1, 0).placing(1, 0), "fair: serves every sender 0 to 1 time."},
		{"", judged("p", "starves").placing(1.5, 1.5), starved},

		{"", runOf("p", 1, 4, 13, 13).under(ray), "fair: serves every sender 4 to 13 times. " +
			"Rank 1 gets the least because it is busy: the replies to it wait in its own queue."},
		{"", runOf("p", 1, 5, 12, 13).under(ray), "fair: serves every sender 5 to 13 times."},
		{"", runOf("p", 1, 13, 4, 13).under(ray), "fair: serves every sender 4 to 13 times."},
		{"", runOf("p", 1, 0, 10).starving(1).under(ray), "starves: starves rank 1. Of 10 answers, rank 1 got 0."},

		{"", runOf("p", 0.5, 4, 0).starving(2), "starves: starves rank 2. Of 4 answers, rank 2 got 0."},
		{"", runOf("p", 0.5, 3, 0).starving(2), "starves: starves rank 2. Of 3 answers, rank 2 got 0. " +
			"The run is too short to judge by: it had no time to go round the senders twice."},
		{"burst", unfair, uneven + " The run ended before the burst was worked off."},
		{"waitany", unfair, uneven + " The policy has no say here: rank 0 takes the first completed request in its list."},
		{"pool", unfair.under(byWaitAny).waiting(0, 2, 3), uneven +
			" Rank 1 fills the pool, and WaitAny takes completed receives in order, so the others wait behind up to 3 messages there, where no policy acts."},
		{"pool", unfair.under(byWaitAny).waiting(0, 2, 2), uneven},
		{"pool", unfair.under(bySet).waiting(0, 1, 2), uneven},
		{"pool", unfair.under(bySet).waiting(0, 2, 1), uneven},
		{"pool", unfair.under(bySet).waiting(0, 1, 1), uneven +
			" The others never wait long for a turn. With one request each, they cannot ask faster than their round trips allow."},
		{"", judged("lowest-rank", "starves"), starved + " It always takes the lowest waiting rank, and the low ranks are back before the rest get a turn."},
		{"flood", judged("age-ordered", "unfair"), uneven + " It serves messages equally, so a sender's share grows with the number that it keeps waiting."},
		{"flood", judged("shared-cursor", "unfair"), uneven},
		{"two-tags", judged("age-ordered", "unfair"), uneven},
		{"two-tags", judged("shared-cursor", "unfair"), uneven + " All tags share its one cursor, so each receive of one tag undoes its progress on the other."},

		// Classes are meant to differ, so only the ranks of one stream are compared.
		{"", runOf("p", 0.1, 9, 0).waiting(limit+1, 0, 0).sending(even("a", 1)), "fair: starves nobody. Its worst wait is 0s."},
		{"", unfair.sending(even("a", 1), sim.Stream{Name: "b", Served: 18, Jain: 0.8}),
			"unfair: starves nobody, but is unfair among the ranks of b, whose Jain's index is 0.80."},
		{"", unfair.sending(sim.Stream{Name: "a", Served: 18, Jain: 0.82}), "fair: starves nobody. Its worst wait is 0s."},
		{"", unfair.sending(even("a", 1), even("b", 2), sim.Stream{Name: "c", Served: 2, Jain: 0.45, Waits: sim.Waits{Median: 3, MedianAtLeast: true}}),
			"fair: starves nobody: a gets 2 answers, after a median wait of 1ns; b gets 2 answers, after a median wait of 2ns; " +
				"c gets 2 answers, after a median wait of at least 3ns."},
		{"", unfair.sending(slices.Repeat([]sim.Stream{even("a", 1)}, 4)...), "fair: starves nobody. Its worst wait is 0s."},
		{"", judged("p", "starves").sending(even("a", 1)), starved},
	} {
		f := Report{Workload: tc.workload, Runs: []Run{tc.run}}.Findings()[0]
		assert.Equal(t, tc.want, fmt.Sprint(f.Verdict, ": ", f.Text), "row %d", i)
	}
}

func TestAHeadlineSumsUpThePolicies(t *testing.T) {
	fair, unfair, starves := func(p string) Run { return judged(p, "fair") }, func(p string) Run { return judged(p, "unfair") },
		func(p string) Run { return judged(p, "starves") }
	byIndex := WorkloadSettings{ByIndex: new(true)}
	file := func(policy string, a, b time.Duration) Run { return fair(policy).sending(even("x", a), even("y", b)) }
	for i, tc := range []struct {
		runs []Run
		want string
	}{
		{[]Run{fair("a")}, "a starves nobody."},
		{[]Run{fair("a"), unfair("b"), starves("c")}, "c starves 1 of 2 senders; b is unfair; a starves nobody."},
		{[]Run{starves("a"), starves("b"), fair("c"), fair("d")}, "a and b starve senders; c and d starve nobody."},
		{[]Run{unfair("a"), unfair("b"), fair("c"), fair("d")}, "a and b are unfair; c and d are fair."},
		{[]Run{unfair("a").waiting(0, 99, 0), fair("b")}, "a is unfair; b is fair."},

		{[]Run{starves("a").under(byIndex), starves("b")}, "Taking the first completed request in the list starves 1 of 2 senders, whatever the policy."},
		{[]Run{starves("a").under(byIndex), fair("b")}, "a starves 1 of 2 senders; b starves nobody."},
		{[]Run{starves("a").under(WorkloadSettings{ByIndex: new(false)})}, "a starves 1 of 2 senders."},

		{[]Run{fair("a").waiting(0, 2, 0), fair("b").waiting(0, 30, 0)}, "a and b starve nobody."},
		{[]Run{fair("a").waiting(0, 9, 0), fair("b").waiting(0, 31, 0), fair("c").waiting(0, 2, 0)},
			"Nobody starves, but a sender waits for up to 31 messages under b, and 2 under c."},

		{[]Run{file("a", 1, 0), file("b", 18, 0)}, "a and b starve nobody."},
		{[]Run{file("a", 1, 0), file("b", 19, 0)}, "Nobody starves, but the median wait of x is 19ns under b, and 1ns under a."},
		{[]Run{file("a", 1, 0), file("b", 1, 0), file("c", 19, 0)}, "Nobody starves, but the median wait of x is 19ns under c, and 1ns under a."},
		{[]Run{file("a", 1, 99), file("b", 19, 0)}, "Nobody starves, but the median wait of y is 99ns under a, and 0s under b."},
		{[]Run{file("a", 0, 1), file("b", 99, 19)}, "Nobody starves, but the median wait of x is 99ns under b, and 0s under a."},
		{[]Run{file("a", 0, 1), fair("b").sending(even("x", 99), sim.Stream{Served: 9})}, "b is unfair; a starves nobody."},
	} {
		assert.Equal(t, tc.want, Report{Runs: tc.runs}.Headline(), "row %d", i)
	}
}

// sweepOf has a run for each "values verdict [offered load [worst wait]]", with semicolons between them.
func sweepOf(axes, policy, outcomes string) Report {
	r := Report{Sweep: axes}
	for outcome := range strings.SplitSeq(outcomes, ";") {
		var value, verdict string
		var load float64
		var wait time.Duration
		_, _ = fmt.Sscan(outcome, &value, &verdict, &load, &wait)
		run := judged(policy, verdict)
		run.Value, run.OfferedLoad, run.Waits = value, load, sim.Waits{Worst: wait, WorstAtLeast: verdict == "starves" && wait > 0}
		r.Runs = append(r.Runs, run)
	}
	return r
}

func TestASweepSaysWhereAPolicyDidItsWorst(t *testing.T) {
	for _, tc := range []struct{ axes, outcomes, want string }{
		{"n", "1 fair", "is fair with --n 1."},
		{"n", "1 fair; 2 fair", "is fair at every value of --n."},
		{"n", "1 unfair; 2 fair; 3 unfair", "is unfair with --n 1 and 3."},
		{"n", "1 fair; 2 unfair; 3 unfair; 4 unfair; 5 unfair", "is unfair with --n 2, 3, 4 and 5."},
		{"n", "1 fair; 2 unfair; 3 unfair; 4 unfair; 5 unfair; 6 unfair", "is unfair with --n 2 to 6."},
		{"n", "1 unfair; 2 fair; 3 unfair; 4 unfair; 5 unfair; 6 unfair", "is unfair with --n 1, 3, 4, 5 and 6."},
		{"seed", "1 starves; 2 unfair; 3 starves", "starves senders with 2 of 3 seeds."},
		{"seed,n", "1,a fair; 2,a fair; 1,b unfair; 2,b fair", "is unfair with --n b, in 1 of those 2 runs."},
		{"n,m", "1,a fair; 1,b unfair; 2,a unfair", "is unfair with 2 of 3 settings (first with n 1, m b)."},
		{"n,m", "1,a fair 0 5; 2,b fair 0 9", "is fair with 2 of 2 settings."},
		{"n", "1 fair 0.5; 2 unfair 0.9; 3 starves 2; 4 starves 1.25",
			"starves senders with --n 3 and 4. That begins between offered loads of 0.9 and 1.25."},
		{"n", "1 fair 0.5; 2 fair 2; 3 starves 2", "starves senders with --n 3."},
		{"n", "1 starves 2; 2 starves 3", "starves senders at every value of --n."},
		{"n", "5ms fair 0 7; 1s starves 0 9; 2us fair 0 5", "starves senders with --n 1s. Its worst wait is 5ns with --n 2us, and at least 9ns with 1s."},
		{"n", "1 fair 0 1000001; 2 fair 0 1000002", "is fair at every value of --n."},
	} {
		assert.Equal(t, tc.want, sweepOf(tc.axes, "p", tc.outcomes).Findings()[0].Text, tc.outcomes)
	}

	r := sweepOf("n", "p", "1 fair; 2 fair")
	for i := range r.Runs {
		r.Runs[i] = r.Runs[i].sending(even("x", 1))
		r.Runs[i].Settings.Parameters = map[string]string{"n": "1"}
	}
	assert.Equal(t, "starves nobody at any value of n.", r.Findings()[0].Text)
	r.Omitted = 1
	assert.Equal(t, "starves nobody with n 1 and 2.", r.Findings()[0].Text, "nothing is known of the run that was left out")
	r.Runs[1].Starved = []int{2}
	assert.Equal(t, "starves senders with n 2.", r.Findings()[0].Text)

	assert.Equal(t, "p starves senders.", sweepOf("n", "p", "1 fair; 2 starves").Headline())
	assert.Equal(t, "p starves senders, beginning between offered loads of 1 and 2.", sweepOf("n", "p", "1 fair 1; 2 starves 2").Headline())
}

func TestOfASweepsPoolsTheCauseIsThatOfTheLongestWait(t *testing.T) {
	r := sweepOf("pool", "p", "1 unfair; 2 unfair; 3 unfair; 4 fair")
	for i, wait := range []int{5, 9, 7, 20} {
		r.Runs[i] = r.Runs[i].under(WorkloadSettings{Collect: "waitany"}).waiting(0, 0, wait)
	}
	assert.Contains(t, r.Findings()[0].Text, "up to 9 messages")
}

func TestStreamsAreComparedOnlyUnderTheSameSettings(t *testing.T) {
	r := Report{Sweep: "n"}
	for i, wait := range []time.Duration{0, 1, 500, 9999} {
		run := judged([]string{"a", "b"}[i%2], "fair").sending(even("x", 1), even("y", wait))
		run.Value = fmt.Sprint(i / 2)
		r.Runs = append(r.Runs, run)
	}
	assert.Equal(t, "Nobody starves, but the median wait of y is 10µs under b, and 500ns under a, with n 1.", r.Headline())
}
