package inspect

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// explainWaits finds the cycles, the ranks at the ends of the chains, and who waits behind them.
func (j *job) explainWaits() (found []Finding) {
	g, told := j.graph(), make([]bool, len(j.ranks))
	// A knot that also waits for another shows only once that one is taken for mended.
	tell := func(g graph, candidate func(*rank) bool, finding func(knot []int) Finding) {
		for more := true; more; {
			knots := g.knots(g.stuck(func(i int) bool { return !told[i] && candidate(&j.ranks[i]) }))
			for _, knot := range knots {
				found = append(found, finding(knot))
				for _, i := range knot {
					told[i] = true
				}
			}
			more = len(knots) > 0
		}
	}
	tell(j.withHandlers(g), (*rank).frozen, j.deadlock)
	tell(g, (*rank).quiet, j.cycle)
	found = append(found, j.awaited(g)...)

	rest := slices.DeleteFunc(slices.Clone(j.everyone), func(i int) bool { return told[i] || len(g.needs[i]) == 0 })
	for _, line := range j.waitLines(rest) {
		found = append(found, Finding{Kind: Waiting, Ranks: line.ranks, Text: line.text})
	}
	return found
}

func (j *job) knot(kind Kind, knot []int) Finding {
	f := Finding{Kind: kind, Ranks: knot, Text: ranks(knot) + verb(knot, " waits for itself", " wait for each other")}
	for _, line := range j.waitLines(knot) {
		f.Details = append(f.Details, line.text)
	}
	return f
}

// deadlock owns up to what cannot be seen: Go lists neither its timers nor who will hear of a signal.
func (j *job) deadlock(knot []int) Finding {
	f := j.knot(Deadlock, knot)
	f.Text += ", and only a timer or a signal could end that"
	return f
}

func (j *job) cycle(knot []int) Finding {
	f := j.knot(Cycle, knot)
	f.Text += ", but that may not last"
	doubts := groupBy(knot, func(i int) string { return j.ranks[i].doubt() })
	for _, d := range doubts[:min(len(doubts), mostOfAKind)] {
		f.Details = append(f.Details, verb(d.ranks, "", "each of ")+ranks(d.ranks)+" "+d.text)
	}
	if len(doubts) == 0 {
		f.Details = append(f.Details, "another rank may yet start one of their handlers")
	}
	return f
}

// awaited finds the ranks that others wait for, and that wait for nobody.
func (j *job) awaited(g graph) (found []Finding) {
	waiters := g.waiters()
	ends := groupBy(j.everyone, func(i int) string {
		if len(waiters[i]) == 0 || len(g.needs[i]) > 0 && j.ranks[i].quiet() {
			return ""
		}
		return fmt.Sprint(j.ranks[i].state, waiters[i])
	})
	behind := map[int]int{}
	for _, end := range ends {
		first := end.ranks[0]
		held := slices.DeleteFunc(reach(waiters, waiters[first]), func(i int) bool { return !j.ranks[i].quiet() })
		if len(held) == 0 {
			continue
		}
		who := ranks(held) + verb(held, " waits", " wait")
		if len(held) > 1 && len(held)+len(end.ranks) == len(j.ranks) {
			who = "all other ranks wait"
		}
		f := Finding{Kind: Awaited, Ranks: end.ranks}
		f.Text = fmt.Sprintf("%s for %s, which %s %s", who, ranks(end.ranks), verb(end.ranks, "is", "are"), j.ranks[first].state.Words())
		places := groupBy(end.ranks, j.whereabouts)
		for _, p := range places[:min(len(places), mostOfAKind)] {
			f.Details = append(f.Details, ranks(p.ranks)+": "+p.text)
		}
		if r := &j.ranks[first]; len(end.ranks) == 1 && r.View != nil && r.PID != 0 {
			f.Text += fmt.Sprintf(" (pid %d on %s)", r.PID, r.Host)
		}
		found, behind[first] = append(found, f), len(held)
	}
	slices.SortStableFunc(found, func(a, b Finding) int { return behind[b.Ranks[0]] - behind[a.Ranks[0]] })
	return found
}

func (j *job) whereabouts(i int) string {
	if r := &j.ranks[i]; r.View != nil && r.Goroutines != nil && !r.Goroutines.Shared {
		return cmp.Or(strings.Join(r.Goroutines.Doing, "; "), strings.Join(r.Goroutines.Parked, "; "))
	}
	return ""
}

// waitLines says what some ranks wait in, with one line for those that wait alike.
func (j *job) waitLines(which []int) []group {
	lines := groupBy(which, func(i int) string {
		r := &j.ranks[i]
		var calls []string
		for _, call := range r.waits {
			calls = append(calls, j.describeCall(i, call))
		}
		slices.Sort(calls)
		calls = slices.Compact(calls)
		text := "in " + some(calls, "; and in ")
		if r.state == Polling {
			text = "polling " + some(calls, "; and ")
		}
		if g := r.Goroutines; g != nil && len(g.Sites) == 1 {
			text += ", at " + g.Sites[0]
		}
		return text
	})
	for k, line := range lines {
		shortest := j.ranks[line.ranks[0]].waited()
		for _, i := range line.ranks {
			shortest = min(shortest, j.ranks[i].waited())
		}
		lines[k].text = fmt.Sprintf("%s %s (%s or more)", ranks(line.ranks), line.text, age(shortest))
	}
	slices.SortStableFunc(lines, func(a, b group) int { return len(b.ranks) - len(a.ranks) })
	return lines
}

func (j *job) describeCall(self int, call Call) string {
	var ops []string
	sources := map[Op][]int{} // of the receives that differ in nothing else
	for _, o := range call.Ops {
		sources[o.pattern()] = append(sources[o.pattern()], o.Peer)
	}
	for _, o := range call.Ops {
		if peers, untold := sources[o.pattern()]; untold {
			slices.Sort(peers)
			ops = append(ops, j.describeOp(self, o, slices.Compact(peers)))
			delete(sources, o.pattern())
		}
	}
	if call.Partial || len(ops) == 0 {
		ops = append(ops, "requests that cannot be listed")
	}
	return some(ops, " or ")
}

// pattern leaves out a named source.
func (o Op) pattern() Op {
	if o.Stage == Posted && o.Peer != Any {
		o.Peer, o.Size = 0, 0
	}
	return o
}

func (j *job) describeOp(self int, o Op, peers []int) string {
	on := " on " + j.commName(o.Comm)
	send := fmt.Sprintf("%s of %s to rank %d, tag %d,%s", o.Call, count(o.Size, "byte"), o.Peer, o.Tag, on)
	switch o.Stage {
	case Posted:
		return fmt.Sprintf("%s from %s, %s,%s", o.Call, verb(peers, source(o.Peer), "one of "+ranks(peers)), tag(o.Tag), on)
	case Held:
		return send + ", held by flow control"
	case Announced:
		return send + ", which needs its receive"
	case Moving:
		return fmt.Sprintf("%s with rank %d, tag %d,%s, of which %d of %s have moved", o.Call, o.Peer, o.Tag, on, o.Moved, count(o.Size, "byte"))
	}
	text := fmt.Sprintf("%s, collective call %d%s", o.Call, o.Number, on)
	if o.Shrink {
		text = o.Call + on
	}
	switch absent := j.needs(self, o).ranks; {
	case len(absent) == 0:
		return text
	case slices.ContainsFunc(absent, func(i int) bool { return j.ranks[i].View == nil }):
		return text + ", which " + ranks(absent) + " may not have entered"
	default:
		return text + ", which " + ranks(absent) + verb(absent, " has", " have") + " not entered"
	}
}

func (j *job) commName(id string) string {
	switch c := j.comms[id]; {
	case c != nil && c.name != "":
		return fmt.Sprintf("communicator %q", c.name)
	case c != nil && c.maker != "":
		return "the communicator of " + c.maker
	case id == World:
		return "the world communicator"
	default:
		return "communicator " + id
	}
}
