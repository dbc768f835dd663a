package simreport

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/fairmatch/fairmatch/internal/text/prose"
	"github.com/fairmatch/fairmatch/internal/trace"
)

// A Verdict is how a run treated its senders. Worse ones are greater.
type Verdict int

// The verdicts.
const (
	Fair Verdict = iota
	Unfair
	Starves
)

func (v Verdict) String() string { return [...]string{"fair", "unfair", "starves"}[v] }

// fairEnough is Jain's index if a tenth of the senders got nothing.
const fairEnough = 0.9

// Verdict judges the run.
func (run Run) Verdict() Verdict {
	switch _, uneven := run.unevenStream(); {
	case len(run.Starved) > 0:
		return Starves
	case uneven || run.Streams == nil && run.Jain < fairEnough || run.favoursRanks() || run.neverAnswers():
		return Unfair
	}
	return Fair
}

// neverAnswers reports whether a sender got no answer, in a run that passed a message over as
// often as an audit calls starvation. Result.Starved leaves that sender out if its messages
// of another tag are taken.
func (run Run) neverAnswers() bool {
	if run.Streams != nil || run.Senders == 0 || run.MaxBypass <= trace.BypassesPerSender*run.Senders {
		return false
	}
	worst, _ := run.extremes()
	return run.Served[worst] == 0
}

// favoursRanks reports whether a sender's mean place in the bursts is further off the
// fair one than chance explains.
func (run Run) favoursRanks() bool { return run.placeIsOff(4) }

// placeIsOff reports whether a sender's mean place is off the fair one by a tenth, and
// by so many standard errors more.
func (run Run) placeIsOff(deviations float64) bool {
	const tolerance = 0.1
	for rank, place := range run.Places {
		if bursts := float64(run.Served[rank]); bursts > 0 {
			chance := deviations * float64(run.Senders) / math.Sqrt(12*bursts) // places are uniform
			if math.Abs(place-run.FairPlace()) > tolerance*run.FairPlace()+chance {
				return true
			}
		}
	}
	return false
}

// placeOutcome names the senders with the best and the worst mean place.
func placeOutcome(run Run) string {
	places := run.Places[1:]
	best, worst := slices.Min(places), slices.Max(places)
	switch {
	case !run.placeIsOff(0):
		return fmt.Sprintf("favours no sender: their mean places in a burst are %.2f to %.2f.", best, worst)
	case !run.favoursRanks():
		return fmt.Sprintf("gives mean places in a burst of %.2f to %.2f, but with %s that may be chance. Give a longer --duration.",
			best, worst, prose.Count(slices.Min(run.Served[1:]), "burst"))
	}
	return fmt.Sprintf("answers all equally often, but rank %d's mean place in a burst is %.2f, and rank %d's is %.2f.",
		1+slices.Index(places, best), best, 1+slices.Index(places, worst), worst)
}

// A Finding is what the runs of one policy show.
type Finding struct {
	Policy  string
	Verdict Verdict
	Text    string // a sentence without its subject, which is the policy, and then more
}

// Headline is the whole report in a sentence.
func (r Report) Headline() string {
	var by [Starves + 1][]string
	who := "senders"
	for _, points := range r.ByPolicy() {
		run := worstOf(points)
		v := run.Verdict()
		by[v] = append(by[v], run.Policy)
		if v == Starves && r.Sweep == "" {
			who = fmt.Sprintf("%s of %s", prose.Int(len(run.Starved)), prose.Count(run.Senders, "sender"))
		} else if onset := onset(points); onset != "" {
			who = "senders, beginning " + onset
		}
	}
	if r.Runs[0].Settings.Workload.byIndex() && len(by[Starves]) == len(r.ByPolicy()) {
		return "Taking the first completed request in the list starves " + who + ", whatever the policy."
	}
	if len(by[Starves]) > 1 {
		who = "senders"
	}
	if len(by[Fair]) == len(r.ByPolicy()) && r.streamContrast() != "" {
		return r.streamContrast()
	}
	if len(by[Fair]) == len(r.Runs) {
		const strikingRatio = 10
		byWait := func(a, b Run) int { return a.MaxWait - b.MaxWait }
		if long, short := slices.MaxFunc(r.Runs, byWait), slices.MinFunc(r.Runs, byWait); long.MaxWait > strikingRatio*(short.MaxWait+1) {
			return fmt.Sprintf("Nobody starves, but a sender waits for up to %s under %s, and %s under %s.",
				prose.Count(long.MaxWait, "message"), long.Policy, prose.Int(short.MaxWait), short.Policy)
		}
	}
	var clauses []string
	add := func(policies []string, one, several string) {
		if len(policies) == 1 {
			clauses = append(clauses, policies[0]+" "+one)
		} else if len(policies) > 1 {
			clauses = append(clauses, prose.List(policies)+" "+several)
		}
	}
	add(by[Starves], "starves "+who, "starve "+who)
	add(by[Unfair], "is unfair", "are unfair")
	if by[Starves] == nil && by[Unfair] != nil && r.Runs[0].Streams == nil {
		add(by[Fair], "is fair", "are fair")
	} else {
		add(by[Fair], "starves nobody", "starve nobody")
	}
	return strings.Join(clauses, "; ") + "."
}

func worst(runs []Run) Run {
	return slices.MaxFunc(runs, func(a, b Run) int {
		return cmp.Or(int(a.Verdict()-b.Verdict()), a.MaxCollectWait-b.MaxCollectWait)
	})
}

func worstOf(points []Point) Run {
	var runs []Run
	for _, p := range points {
		runs = append(runs, p.Runs...)
	}
	return worst(runs)
}

// Findings has one for each policy.
func (r Report) Findings() []Finding {
	var findings []Finding
	for _, points := range r.ByPolicy() {
		run := worstOf(points)
		text := outcome(run) + busyRankNote(run)
		if r.Sweep != "" {
			text = r.sweepOutcome(points, run.Verdict())
		}
		for _, more := range []string{r.cause(run), r.growth(points)} {
			text = strings.TrimSpace(text + " " + more)
		}
		findings = append(findings, Finding{run.Policy, run.Verdict(), text})
	}
	return findings
}

func outcome(run Run) string {
	const shownRanges = 6
	switch {
	case run.Senders == 0:
		return "had no request to answer before the run ended."
	case run.Places != nil && len(run.Starved) == 0 && slices.Min(run.Places[1:]) > 0:
		return placeOutcome(run)
	case run.Streams != nil && len(run.Starved) == 0:
		return fileOutcome(run)
	}
	worst, best := run.extremes()
	least, most := run.Served[worst], run.Served[best]
	switch run.Verdict() {
	case Starves:
		who, last := "rank ", run.Starved[len(run.Starved)-1]
		if len(run.Starved) > 1 {
			who = "ranks "
		}
		return fmt.Sprintf("starves %s%s. Of %s, rank %d got %s.", who,
			prose.Ranges(run.Starved, shownRanges), prose.Count(run.Total(), "answer"), last, prose.Int(run.Served[last]))
	case Unfair:
		if run.neverAnswers() {
			return fmt.Sprintf("gives rank %d none of %s, and passes one message over %s. Only a rank of which no message "+
				"is taken, with any tag, counts as starved.", worst, prose.Count(run.Total(), "answer"), prose.Count(run.MaxBypass, "time"))
		}
		return fmt.Sprintf("starves nobody, but rank %d got %.0f%% of all the answers, %s times its share. Rank %d got %s.",
			best, 100*float64(most)/float64(run.Total()), prose.Ratio(float64(most)/run.FairShare()), worst, prose.Count(least, "answer"))
	}
	times := prose.Count(most, "time")
	if least < most {
		times = prose.Int(least) + " to " + times
	}
	text := fmt.Sprintf("serves every sender %s.", times)
	if run.MaxWait > 0 {
		text += fmt.Sprintf(" Longest wait: %s.", prose.Count(run.MaxWait, "message"))
	}
	if run.MaxCollectWait > 0 {
		text += fmt.Sprintf(" Longest wait in a completed receive: %s.", prose.Count(run.MaxCollectWait, "message"))
	}
	return text
}

// extremes returns the senders that got the least and the most.
func (run Run) extremes() (worst, best int) {
	worst, best = run.FirstSender(), run.FirstSender()
	for rank, asked := range run.Asked {
		if asked && run.Served[rank] < run.Served[worst] {
			worst = rank
		} else if asked && run.Served[rank] > run.Served[best] {
			best = rank
		}
	}
	return worst, best
}

// busyRankNote explains the one low count that a fair policy leaves in ray.
func busyRankNote(run Run) string {
	busy := run.Settings.Workload.Busy
	if busy == 0 { // another workload
		return ""
	}
	worst, _ := run.extremes()
	if run.Verdict() == Starves || worst >= busy || float64(run.Served[worst]) >= run.FairShare()/2 {
		return ""
	}
	return fmt.Sprintf(" Rank %d gets the least because it is busy: the replies to it wait in its own queue.", worst)
}

// cause explains a bad verdict.
func (r Report) cause(run Run) string {
	switch {
	case run.Verdict() == Fair:
		return ""
	case r.Workload == "burst":
		return "The run ended before the burst was worked off."
	case run.Total() < 2*run.Senders:
		return "The run is too short to judge by: it had no time to go round the senders twice."
	case r.Workload == "waitany":
		return "The policy has no say here: rank 0 takes the first completed request in its list."
	case run.favoursRanks():
		return "It starts each burst at the same rank, whoever came first."
	case run.Settings.Workload.Collect == "waitany" && run.MaxCollectWait > run.MaxWait:
		return fmt.Sprintf("Rank 1 fills the pool, and WaitAny takes completed receives in order, so the others wait behind "+
			"up to %s there, where no policy acts.", prose.Count(run.MaxCollectWait, "message"))
	case run.Settings.Workload.Pool > 0 && max(run.MaxWait, run.MaxCollectWait) < run.Senders:
		return "The others never wait long for a turn. With one request each, they cannot ask faster than their round trips allow."
	case run.Policy == "lowest-rank":
		return "It always takes the lowest waiting rank, and the low ranks are back before the rest get a turn."
	case run.Policy == "age-ordered" && r.Workload == "flood":
		return "It serves messages equally, so a sender's share grows with the number that it keeps waiting."
	case run.Policy == "shared-cursor" && r.Workload == "two-tags":
		return "All tags share its one cursor, so each receive of one tag undoes its progress on the other."
	}
	return ""
}
