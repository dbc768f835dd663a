package policytest

import "slices"

const (
	// shortRun is a number of operations that makes no story harder to follow.
	shortRun = 500
	// shrinkWork ends the shrinking of a program that is slow to run.
	shrinkWork = 2_000_000
)

// A variant yields new programs that are each a little simpler than p, the boldest
// first. No chain of them goes on for ever.
type variant func(p program, yield func(program) bool) bool

var simplifications = []variant{smallerCrowds, shorter, hoisted, fewerLaps, renamed, sorted, plainer, unwindowed, lighter(0), smallerSizes}

// shrinkRun shrinks a run that has a fault of its own. Each attempt has laps to spare
// in its last loop, which may need them now that the program has changed. A run stops
// at its fault, so they are not in its story.
func shrinkRun(r *run) *run {
	t := r.trial
	return shrink(r, simplifications, func(p program, spare []event) *run {
		if last := &p[len(p)-1]; last.laps > 1 || t.farPastBound {
			last.laps = 2*last.laps + 4*starving
		}
		return t.run(p, 0, spare)
	})
}

// shrink simplifies r's program for as long as try fails it on the same charge.
func shrink(r *run, variants []variant, try func(p program, spare []event) *run) *run {
	var spare []event
	work := 0
	passes := func(p program) bool {
		if len(p) == 0 {
			return true
		}
		next := try(p, spare)
		work += next.work
		if next.fault != nil && next.fault.charge == r.fault.charge && len(next.events) <= max(2*len(r.events), shortRun) {
			r, spare = next, r.events
			return false
		}
		spare = next.events
		return work < shrinkWork
	}
	for shrunk := r.fault != nil; shrunk; {
		shrunk = false
		for _, simpler := range variants {
			for work < shrinkWork && !simpler(r.program, passes) {
				shrunk = true
			}
		}
	}
	return r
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
	return p.lowerCaps(followersOf, yield)
}

func smallerSizes(p program, yield func(program) bool) bool { return p.lowerCaps(sizeOf, yield) }

// roughSizes is a quicker smallerSizes, which divides the largest, down to least.
func roughSizes(least int) variant {
	return func(p program, yield func(program) bool) bool {
		most := slices.Max(p.values(sizeOf))
		return most <= least || yield(p.capped(sizeOf, max(least, most/16))) && yield(p.capped(sizeOf, max(least, most/2)))
	}
}

func (p program) lowerCaps(field func(*step) *int, yield func(program) bool) bool {
	most := slices.Max(p.values(field))
	for cut := most; cut > 0; cut /= 2 {
		if !yield(p.capped(field, most-cut)) {
			return false
		}
	}
	return true
}

func (p program) capped(field func(*step) *int, most int) program {
	p = p.clone()
	for _, s := range p.all() {
		*field(s) = min(*field(s), most)
	}
	return p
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

// fewerLaps leaves the last loop, whose laps the fault usually decides.
func fewerLaps(p program, yield func(program) bool) bool {
	for i := range len(p) - 1 {
		if !p.cutLaps(i, yield) {
			return false
		}
	}
	return true
}

func fewerLastLaps(p program, yield func(program) bool) bool { return p.cutLaps(len(p)-1, yield) }

func (p program) cutLaps(i int, yield func(program) bool) bool {
	// Each attempt at a long loop is slow, and its last few laps matter to no reader.
	for cut := p[i].laps - 1; cut > p[i].laps/64; cut /= 2 {
		q := p.clone()
		if q[i].laps -= cut; !yield(q) {
			return false
		}
	}
	return true
}

func sizeOf(s *step) *int      { return &s.size }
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

// sorted exchanges two sources, so that the lower is the first to appear.
func sorted(p program, yield func(program) bool) bool {
	var order []int
	for _, s := range p.all() {
		if s.source >= 0 && !slices.Contains(order, s.source) {
			order = append(order, s.source)
		}
	}
	for i := 1; i < len(order); i++ {
		if a, b := order[i-1], order[i]; a > b {
			q := p.clone()
			for _, s := range q.all() {
				if s.source == a || s.source == b {
					s.source = a + b - s.source
				}
			}
			if !yield(q) {
				return false
			}
		}
	}
	return true
}

// plainer takes one flourish from one step.
func plainer(p program, yield func(program) bool) bool {
	return p.edited(yield, func(s *step) { s.refill = false }) &&
		p.edited(yield, func(s *step) { s.tag = max(s.tag, 0) }) &&
		p.edited(yield, func(s *step) { s.followers /= 2 }) &&
		p.edited(yield, func(s *step) {
			if s.action == probeThenReceive {
				s.action = receive
			}
		})
}

func unwindowed(p program, yield func(program) bool) bool {
	return p.edited(yield, func(s *step) { s.window = 0 })
}

// lighter cuts the size of one step's message to size.
func lighter(size int) variant {
	return func(p program, yield func(program) bool) bool {
		return p.edited(yield, func(s *step) { s.size = min(s.size, size) })
	}
}

// edited yields p with each step in turn changed by edit.
func (p program) edited(yield func(program) bool, edit func(*step)) bool {
	for n, old := range p.all() {
		q := p.clone()
		s := q.all()[n]
		if edit(s); *s != *old && !yield(q) {
			return false
		}
	}
	return true
}
