package policytest

import (
	"iter"
	"slices"

	"github.com/fairmatch/fairmatch/match"
)

// shortRun is a number of operations that makes no story harder to follow.
const shortRun = 500

// retry runs p with laps to spare in its last loop, which may need them now that
// p has changed. A run stops at its fault, so they are not in its story.
func (t trial) retry(p program, spare []event) *run {
	p = p.clone()
	if last := len(p) - 1; last >= 0 && (p[last].laps > 1 || t.starvation) {
		p[last].laps = 2*p[last].laps + 4*starving
	}
	return t.run(p, 0, spare)
}

// shrink simplifies r's program for as long as it fails on the same charge.
//
// The kit does this itself because rapid shrinks only inside rapid.Check, whose
// seed is a flag of the whole process, and which knows nothing of loops.
func shrink(r *run) *run {
	var spare []event
	for shrunk := true; shrunk; {
		shrunk = false
		for p := range simpler(r.program) {
			next := r.retry(p, spare)
			if next.fault != nil && next.fault.charge == r.fault.charge && len(next.events) <= max(2*len(r.events), shortRun) {
				r, spare, shrunk = next, r.events, true
				break
			}
			spare = next.events
		}
	}
	return r
}

// simpler yields programs that are each a little simpler than p, the boldest
// first. No chain of them goes on for ever.
func simpler(p program) iter.Seq[program] {
	return func(yield func(program) bool) {
		for _, variants := range []func(program, func(program) bool) bool{smallerCrowds, shorter, hoisted, fewerLaps, renamed, plainer} {
			if !variants(p, yield) {
				return
			}
		}
	}
}

// without returns p less some steps, which drop knows by their number in p.
func (p program) without(drop func(n int, s step) bool) (rest program) {
	n := 0
	for _, l := range p {
		var kept []step
		for _, s := range l.steps {
			if !drop(n, s) {
				kept = append(kept, s)
			}
			n++
		}
		if kept != nil {
			rest = append(rest, loop{kept, l.laps})
		}
	}
	return rest
}

// smallerCrowds caps every crowd at once, which makes each later attempt cheaper.
func smallerCrowds(p program, yield func(program) bool) bool {
	most := slices.Max(append(p.values(followersOf), 0))
	for cut := most; cut > 0; cut /= 2 {
		q := p.clone()
		for _, s := range q.all() {
			s.followers = min(s.followers, most-cut)
		}
		if !yield(q) {
			return false
		}
	}
	return true
}

func shorter(p program, yield func(program) bool) bool {
	total := p.steps()
	for span := total / 2; span > 0; span /= 2 {
		for first := 0; first < total; first += span {
			if !yield(p.without(func(n int, _ step) bool { return first <= n && n < first+span })) {
				return false
			}
		}
	}
	for _, source := range p.values(sourceOf) {
		if !yield(p.without(func(_ int, s step) bool { return s.source == source })) {
			return false
		}
	}
	return true
}

// hoisted moves one step out of the last loop, to happen once or twice before
// it. A story is easiest to read if its loop has only what must repeat.
func hoisted(p program, yield func(program) bool) bool {
	last := len(p) - 1
	if last < 0 || p[last].laps == 1 || len(p[last].steps) == 1 {
		return true
	}
	for i, s := range p[last].steps {
		for laps := 1; laps <= 2; laps++ {
			q := p.clone()
			q[last].steps = slices.Delete(q[last].steps, i, i+1)
			if !yield(slices.Insert(q, last, loop{[]step{s}, laps})) {
				return false
			}
		}
	}
	return true
}

// fewerLaps leaves the last loop, whose laps the fault decides.
func fewerLaps(p program, yield func(program) bool) bool {
	for i := range len(p) - 1 {
		for cut := p[i].laps - 1; cut > 0; cut /= 2 {
			q := p.clone()
			if q[i].laps -= cut; !yield(q) {
				return false
			}
		}
	}
	return true
}

func sourceOf(s *step) *int    { return &s.source }
func followersOf(s *step) *int { return &s.followers }
func tagOf(s *step) *int       { return &s.tag }
func commOf(s *step) *int      { return &s.comm }

// values returns the values that a field has in p, rising, without the wildcard.
func (p program) values(field func(*step) *int) (values []int) {
	for _, s := range p.all() {
		if v := *field(s); v >= 0 {
			values = append(values, v)
		}
	}
	slices.Sort(values)
	return slices.Compact(values)
}

// renamed lowers one source, tag or communicator wherever it appears.
func renamed(p program, yield func(program) bool) bool {
	for _, field := range []func(*step) *int{commOf, sourceOf, tagOf} {
		for _, old := range p.values(field) {
			for cut := old; cut > 0; cut /= 2 {
				q := p.clone()
				for _, s := range q.all() {
					if *field(s) == old {
						*field(s) -= cut
					}
				}
				if !yield(q) {
					return false
				}
			}
		}
	}
	return true
}

// plainer takes one flourish from one step.
func plainer(p program, yield func(program) bool) bool {
	edits := []func(s *step){
		func(s *step) { s.refill = false },
		func(s *step) {
			if s.action != reweigh {
				s.size = 0
			}
		},
		func(s *step) {
			if s.action == probeThenReceive {
				s.action = receive
			}
		},
		func(s *step) {
			if s.tag == match.AnyTag {
				s.tag = 0
			}
		},
	}
	for n, old := range p.all() {
		for _, edit := range edits {
			q := p.clone()
			s := q.all()[n]
			if edit(s); *s != *old && !yield(q) {
				return false
			}
		}
	}
	return true
}
