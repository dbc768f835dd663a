package match_test

import (
	"cmp"
	"maps"
	"slices"

	"github.com/fairmatch/fairmatch/match"
)

var (
	groups     = [][]int{{1, 2, 255, 511}, {0, 300, match.MaxTag}}
	priorities = map[int]int{0: 3, 2: 1, 5: 3, 100: 2}
)

// An arrivalWatcher is a naivePolicy that hears of each message that is queued, for
// both its patterns.
type arrivalWatcher interface {
	arrived(tag int, m *waiting, candidates []match.Candidate)
}

// cursors has the source whose turn it is, for each class that has a candidate.
type cursors map[int]int

// moveOn reports whether m's source had its class's turn.
func (c cursors) moveOn(m match.Candidate, after []match.Candidate, classOf func(match.Candidate) int) bool {
	class := classOf(m)
	if c[class] != m.Source {
		return false
	}
	delete(c, class)
	if rest := slices.DeleteFunc(slices.Clone(after), func(o match.Candidate) bool { return classOf(o) != class }); len(rest) > 0 {
		c[class] = firstFrom(m.Source+1, rest).Source
	}
	return true
}

// admit gives the turn to a candidate whose class had none.
func (c cursors) admit(all []match.Candidate, classOf func(match.Candidate) int) {
	for _, m := range all {
		if _, known := c[classOf(m)]; !known {
			c[classOf(m)] = m.Source
		}
	}
}

type grouped struct {
	between naivePolicy
	cursors map[int]cursors // by pattern
}

func groupOf(m match.Candidate) int {
	if i := slices.IndexFunc(groups, func(g []int) bool { return slices.Contains(g, m.Source) }); i >= 0 {
		return i
	}
	return len(groups)
}

// ofGroups returns the candidates whose turn it is, with their groups as sources.
func (p grouped) ofGroups(tag int, all ...match.Candidate) (first []match.Candidate) {
	for _, m := range all {
		if group := groupOf(m); p.cursors[tag][group] == m.Source {
			first = append(first, match.Candidate{Source: group, Arrival: m.Arrival, Size: m.Size})
		}
	}
	return first
}

func (p grouped) opened(tag, source int) {
	p.cursors[tag] = cursors{}
	p.between.opened(tag, groupOf(match.Candidate{Source: source}))
}

func (p grouped) arrived(tag int, _ *waiting, all []match.Candidate) {
	p.cursors[tag].admit(all, groupOf)
}

func (p grouped) choose(tag int, all []match.Candidate) int {
	return p.cursors[tag][p.between.choose(tag, p.ofGroups(tag, all...))]
}

func (p grouped) taken(tag int, m match.Candidate, before, after []match.Candidate) {
	taken, before := p.ofGroups(tag, m), p.ofGroups(tag, before...)
	if p.cursors[tag].moveOn(m, after, groupOf) {
		p.between.taken(tag, taken[0], before, p.ofGroups(tag, after...))
	}
}

// tagPriority really ages each priority, one receive at a time.
type tagPriority struct {
	roundRobin
	priority map[uint64]int // by arrival
	cursors  cursors
	age      map[int]int // by priority
	chosen   int         // a priority, or -1
}

func (p *tagPriority) of(m match.Candidate) int { return p.priority[m.Arrival] }

func (p *tagPriority) arrived(tag int, m *waiting, all []match.Candidate) {
	if p.priority[m.arrival] = priorities[m.Tag]; tag == match.AnyTag {
		p.cursors.admit(all, p.of)
	}
}

func (p *tagPriority) choose(tag int, all []match.Candidate) int {
	if tag != match.AnyTag {
		return p.roundRobin.choose(tag, all)
	}
	if p.chosen < 0 {
		p.chosen = slices.MaxFunc(slices.Collect(maps.Keys(p.cursors)), func(a, b int) int {
			return cmp.Or(cmp.Compare(a+p.age[a], b+p.age[b]), cmp.Compare(p.age[a], p.age[b]))
		})
	}
	return p.cursors[p.chosen]
}

func (p *tagPriority) taken(tag int, m match.Candidate, before, after []match.Candidate) {
	if tag != match.AnyTag {
		p.roundRobin.taken(tag, m, before, after)
		return
	}
	for priority := range p.cursors {
		p.age[priority]++
	}
	if p.cursors.moveOn(m, after, p.of) {
		if p.age[p.of(m)] = 0; p.chosen == p.of(m) {
			p.chosen = -1
		}
	}
	p.cursors.admit(after, p.of)
}
