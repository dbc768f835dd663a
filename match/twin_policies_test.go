package match_test

import (
	"cmp"
	"maps"
	"slices"

	"github.com/fairmatch/fairmatch/match"
	"github.com/fairmatch/fairmatch/policies"
)

// A naivePolicy sees all of a pattern's candidates each time, in order of arrival.
type naivePolicy interface {
	opened(tag, source int) // by a message for a pattern that had none
	choose(tag int, candidates []match.Candidate) (source int)
	taken(tag int, m match.Candidate, before, after []match.Candidate)
}

var weights = map[int]int{1: 2, 2: 4, 256: 3, match.MaxTag: 2}

// everyPolicy pairs each built-in policy with its naive version.
var everyPolicy = []struct {
	name   string
	policy match.Policy
	naive  func() naivePolicy
}{
	{"lowest-rank", policies.LowestRank(), func() naivePolicy { return lowestRank{} }},
	{"round-robin", policies.RoundRobin(), func() naivePolicy { return roundRobin{} }},
	{"age-ordered", policies.AgeOrdered(), func() naivePolicy { return ageOrdered{} }},
	{"shared-cursor", policies.SharedCursor(), func() naivePolicy { return new(sharedCursor) }},
	{"weighted", policies.Weighted(policies.Shares{Weights: weights}), func() naivePolicy {
		return weighted{1, func(int) int { return 1 }, map[int]*ring{}}
	}},
	{"weighted-bytes", policies.Weighted(policies.Shares{Weights: weights, ByBytes: true, Quantum: 100}), func() naivePolicy {
		return weighted{100, func(size int) int { return max(size, 64) }, map[int]*ring{}}
	}},
	{"adjustable", unadjusted(), func() naivePolicy { return weighted{1, func(int) int { return 1 }, map[int]*ring{}} }},
	{"grouped", policies.Grouped(groups, policies.Weighted(policies.Shares{Weights: map[int]int{1: 2, 2: 4}, ByBytes: true, Quantum: 100})),
		func() naivePolicy {
			return grouped{weighted{100, func(size int) int { return max(size, 64) }, map[int]*ring{}}, map[int]cursors{}}
		}},
	{"tag-priority", policies.TagPriority(priorities), func() naivePolicy {
		return &tagPriority{roundRobin: roundRobin{}, priority: map[uint64]int{}, cursors: cursors{}, age: map[int]int{}, chosen: -1}
	}},
	{"round-robin-from-zero", policies.RoundRobinFromZero(), func() naivePolicy { return fromZero{roundRobin{}} }},
	{"weighted-from-zero", policies.WeightedFromZero(policies.Shares{Weights: weights}), func() naivePolicy {
		return fromZero{weighted{1, func(int) int { return 1 }, map[int]*ring{}}}
	}},
}

func unadjusted() match.Policy {
	policy, _ := policies.Adjustable(policies.Shares{Weights: weights})
	return policy
}

type fromZero struct{ naivePolicy }

func (p fromZero) opened(tag, _ int) { p.naivePolicy.opened(tag, 0) }

// firstFrom returns the first candidate at or after a rank, wrapping round.
func firstFrom(rank int, candidates []match.Candidate) match.Candidate {
	ahead := slices.DeleteFunc(slices.Clone(candidates), func(c match.Candidate) bool { return c.Source < rank })
	if len(ahead) == 0 {
		ahead = candidates
	}
	return slices.MinFunc(ahead, func(a, b match.Candidate) int { return cmp.Compare(a.Source, b.Source) })
}

type deafToTakes struct{}

func (deafToTakes) opened(_, _ int) {}

func (deafToTakes) taken(int, match.Candidate, []match.Candidate, []match.Candidate) {}

type lowestRank struct{ deafToTakes }

func (lowestRank) choose(_ int, all []match.Candidate) int { return firstFrom(0, all).Source }

type ageOrdered struct{ deafToTakes }

func (ageOrdered) choose(_ int, all []match.Candidate) int { return all[0].Source }

type sharedCursor struct {
	deafToTakes
	last int
}

func (p *sharedCursor) choose(_ int, all []match.Candidate) int {
	p.last = firstFrom(p.last+1, all).Source
	return p.last
}

// roundRobin maps each pattern to its cursor.
type roundRobin map[int]int

func (cursor roundRobin) opened(tag, source int) { cursor[tag] = source }

func (cursor roundRobin) choose(tag int, all []match.Candidate) int {
	cursor[tag] = firstFrom(cursor[tag], all).Source
	return cursor[tag]
}

func (cursor roundRobin) taken(tag int, m match.Candidate, _, _ []match.Candidate) {
	if cursor[tag] == m.Source {
		cursor[tag]++
	}
}

// weighted is deficit round-robin that really goes round.
type weighted struct {
	quantum int
	cost    func(size int) int
	rings   map[int]*ring // by pattern
}

type ring struct {
	cursor int
	credit map[int]int // for each source's current or next turn; one allowance if absent
}

func (p weighted) allowance(source int) int { return p.quantum * cmp.Or(weights[source], 1) }

func (p weighted) opened(tag, source int) { p.rings[tag] = &ring{source, map[int]int{}} }

func (p weighted) ring(tag int, all []match.Candidate) *ring {
	r := p.rings[tag]
	for _, c := range all {
		if _, known := r.credit[c.Source]; !known {
			r.credit[c.Source] = p.allowance(c.Source)
		}
	}
	return r
}

// passes ends the turn of a source that cannot afford its candidate.
func (p weighted) passes(r *ring, c match.Candidate) bool {
	if r.credit[c.Source] >= p.cost(c.Size) {
		return false
	}
	r.credit[c.Source] += p.allowance(c.Source)
	r.cursor++
	return true
}

func (p weighted) goRound(r *ring, all []match.Candidate) int {
	for {
		c := firstFrom(r.cursor, all)
		if r.cursor = c.Source; !p.passes(r, c) {
			return c.Source
		}
	}
}

func (p weighted) choose(tag int, all []match.Candidate) int { return p.goRound(p.ring(tag, all), all) }

func (p weighted) taken(tag int, m match.Candidate, before, after []match.Candidate) {
	r := p.ring(tag, before)
	if ahead := (ring{r.cursor, maps.Clone(r.credit)}); p.goRound(&ahead, before) == m.Source {
		*r = ahead
	}
	r.credit[m.Source] = max(r.credit[m.Source]-p.cost(m.Size), 0)
	next := slices.IndexFunc(after, func(c match.Candidate) bool { return c.Source == m.Source })
	switch {
	case next < 0:
		delete(r.credit, m.Source)
		if r.cursor == m.Source {
			r.cursor++
		}
	case r.cursor == m.Source:
		p.passes(r, after[next])
	}
}
