package policytest

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/fairmatch/fairmatch/internal/trace"
	"github.com/fairmatch/fairmatch/match"
)

// story tells a failed run: its steps with their answers, and then the fault.
func (r *run) story(policy match.Policy, seed uint64) string {
	var b strings.Builder
	fmt.Fprintf(&b, "policy %s %s (seed %d):\n", policyName(policy), r.fault.charge, seed)
	twoComms := len(r.program.values(commOf)) > 1
	n := 0
	for i, l := range r.program {
		indent := ""
		if r.haste > 0 && i == len(r.program)-1 {
			b.WriteString("      repeat for ever:\n")
			indent = "    "
		} else if l.laps > 1 {
			fmt.Fprintf(&b, "      repeat %s:\n", times(l.laps))
			indent = "    "
		}
		for _, s := range l.steps {
			where := ""
			if twoComms {
				where = fmt.Sprintf("on communicator %d, ", s.comm)
			}
			fmt.Fprintf(&b, "%4d. %s%s%v%s\n", n+1, indent, where, r.describe(s), r.answers(n, s))
			n++
		}
	}
	return b.String() + r.fault.detail + r.hint()
}

// hint is for a fault that takes only the arrival of one rank's message, as one
// in a table by rank does.
func (r *run) hint() string {
	if e := r.events; len(e) == 1 && e[0].Kind == trace.Arrive && e[0].Source >= 2 {
		return fmt.Sprintf("\nIf the job has only ranks 0 to %d, give the option WithRanks(%d).", e[0].Source-1, e[0].Source)
	}
	return ""
}

func (r *run) describe(s step) string {
	if s.action == reweigh {
		return fmt.Sprintf("the weight of %s is set to %d", r.groupName(r.group(s.source)), s.weight)
	}
	if s.action == send {
		return describeSend(s)
	}
	source := "any source"
	if s.source != match.AnySource {
		source = fmt.Sprint("source ", s.source)
	}
	format := [...]string{
		probe:            "probe %s, %s",
		receive:          "receive from %s, %s",
		probeThenReceive: "probe %s, %s, then receive what it reports",
	}[s.action]
	if s.refill {
		format += "; the sender sends another"
	}
	return fmt.Sprintf(format, source, tagName(s.tag))
}

// answers lists the sources that answered step n, if the policy had a say.
func (r *run) answers(n int, s step) string {
	if s.source != match.AnySource {
		return ""
	}
	var sources []string
	for i, e := range r.events {
		last := i == len(r.events)-1 && !r.cutShort
		switch {
		case e.step != n || e.Source != match.AnySource:
		case last && r.fault.charge == hangs:
			sources = append(sources, "no return")
		case last && r.fault.charge == panics:
			sources = append(sources, "panic")
		case last && r.fault.charge == choosesWrongly:
			sources = append(sources, fmt.Sprint(e.from, " (illegal)"))
		case e.Match == trace.None:
			sources = append(sources, "none")
		default:
			sources = append(sources, strconv.Itoa(e.from))
		}
	}
	const shown = 8
	switch {
	case len(sources) == 0:
		return ""
	case len(sources) > 1 && len(slices.Compact(slices.Clone(sources))) == 1:
		return "  -> " + sources[0] + " each time"
	case len(sources) > shown:
		sources = slices.Replace(sources, shown-2, len(sources)-2, "...")
	}
	return "  -> " + strings.Join(sources, ", ")
}

// probesCounted explains a count of choices that is higher than the receives.
func probesCounted(n int) string {
	if n == 0 {
		return ""
	}
	return fmt.Sprintf("\nA probe made the choice %s. A probe counts as a choice whenever its answer differs from the last answer.", times(n))
}

func describeSend(s step) string {
	text := fmt.Sprintf("source %d sends with tag %d", s.source, s.tag)
	if s.followers > 0 && s.byTag {
		text = fmt.Sprintf("source %d sends with each of tags %d to %d", s.source, s.tag, s.tag+s.followers)
	} else if s.followers > 0 {
		text = fmt.Sprintf("sources %d to %d each send with tag %d", s.source, s.source+s.followers, s.tag)
	}
	if s.size > 0 {
		text += fmt.Sprint(", size ", s.size)
	}
	if s.window == 1 {
		text += ", if it has none waiting"
	} else if s.window > 1 {
		text += fmt.Sprintf(", if it has fewer than %d waiting", s.window)
	}
	return text
}

func tagName(tag int) string {
	if tag == match.AnyTag {
		return "any tag"
	}
	return fmt.Sprint("tag ", tag)
}

func times(n int) string {
	if n == 1 {
		return "once"
	}
	return fmt.Sprint(n, " times")
}

func policyName(p match.Policy) string {
	if named, ok := p.(fmt.Stringer); ok {
		return named.String()
	}
	return fmt.Sprintf("%T", p)
}
