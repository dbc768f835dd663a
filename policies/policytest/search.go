package policytest

import (
	"math/rand/v2"

	"pgregory.net/rapid"
)

const (
	// Loops that run on draw their operations from an allowance, which keeps
	// the whole search to a time that the number of programs sets.
	firstOvertime, overtimePerProgram = 300_000, 100

	// A crowd takes as long as dozens of other programs.
	programsPerCrowd = 150

	// starving is how far past its bound a message must be for a reader to see
	// that it starves, and is not just late.
	starving = 20

	// Once a policy has failed, this many more programs may go on a better story.
	encores = 500
	// A story of this many steps needs no improving.
	shortStory = 8
)

// A searcher runs one generated program after another.
type searcher struct {
	programs, crowds *rapid.Generator[program]
	seeds            *rand.Rand
	tried, overtime  int
}

// search returns the run of a shrunk program that fails, or nil.
func search(t trial, c config) *run {
	s := searcher{
		programs: programs(t, c.ranks), crowds: crowds(t, c.ranks),
		seeds: rand.New(rand.NewPCG(c.seed, 0)), overtime: firstOvertime,
	}
	first := s.next(t, &c.programs)
	if first == nil {
		return nil
	}
	left := encores
	if first.fault.charge == breaksBound {
		// A message that is one turn late breaks the promise, but one that
		// starves makes the better story.
		harsher := t
		harsher.starvation = true
		s.overtime = firstOvertime
		if worse := s.next(harsher, &left); worse != nil {
			first, t = worse, harsher
		}
	}
	best := shrink(first)
	for left = encores; best.program.steps() > shortStory; left /= 2 {
		r := s.next(t, &left)
		if r == nil {
			break
		}
		if r = shrink(r); r.program.steps() < best.program.steps() {
			best = r
		}
	}
	return best
}

// next returns the first run to fail, or nil once left has counted down.
func (s *searcher) next(t trial, left *int) *run {
	var spare []event
	for *left > 0 {
		*left--
		generator, overtime := s.programs, s.overtime
		if s.tried++; s.tried%programsPerCrowd == 0 {
			generator, overtime = s.crowds, 0
		}
		r := t.run(generator.Example(s.seeds.Int()), overtime, spare)
		if s.overtime += r.overtime - overtime + overtimePerProgram; r.fault != nil {
			return r
		}
		spare = r.events
	}
	return nil
}
