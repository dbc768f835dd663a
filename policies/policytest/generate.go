package policytest

import (
	"maps"
	"slices"

	"pgregory.net/rapid"

	"github.com/fairmatch/fairmatch/match"
)

const (
	maxSources = 8   // outside a crowd
	maxCrowd   = 300 // past what a byte can count
	longLoop   = 24  // laps; several rounds of maxSources

	largeSize = 64 << 10
	// hugeSize is rare, since it is slow under a policy that counts out quanta.
	hugeSize = 4 << 20
)

// A cast is the few sources, tags and sizes that one program uses. Steps must
// meet on the same ones for anything to go wrong.
type cast struct {
	*rapid.T
	sources, tags, sizes, comms []int
	reweighs                    bool
}

// programs generates one or two phases, each of a backlog, a few stray steps and
// a loop. The second phase meets whatever the policy remembers of the first.
func programs(claims trial, ranks int) *rapid.Generator[program] {
	return rapid.Custom(func(t *rapid.T) (p program) {
		c := drawCast(t, claims, ranks)
		for range c.pick(1, 1, 2) {
			p = append(p,
				loop{c.backlog(), c.pick(1, 2, 2, 3, 10)},
				loop{c.steps(c.pick(0, 0, 1, 2, 4, 12)), 1},
				loop{c.steps(c.pick(1, 2, 2, 3, 3, 4, 5, 7)), longLoop})
			if c.oneIn(4) {
				drain := step{action: receive, source: match.AnySource, tag: match.AnyTag}
				p = append(p, loop{[]step{drain}, 2 * longLoop})
			}
		}
		return p
	})
}

// crowds generates a backlog from many sources, and a loop that goes round them
// several times. It meets the faults of a fixed table or a limited scan.
func crowds(claims trial, ranks int) *rapid.Generator[program] {
	return rapid.Custom(func(t *rapid.T) program {
		c := drawCast(t, claims, ranks)
		n := min(c.pick(20, 70, maxCrowd), ranks)
		var backlog []step
		for _, tag := range c.tags {
			backlog = append(backlog, step{action: send, tag: tag, size: c.pick(c.sizes...), followers: n - 1})
		}
		serve := step{action: receive, source: match.AnySource, tag: c.pick(c.tags[0], match.AnyTag), refill: true}
		return program{{backlog, c.pick(1, 2)}, {append(c.steps(c.pick(0, 0, 1, 2)), serve), 5 * n}}
	})
}

func drawCast(t *rapid.T, claims trial, ranks int) cast {
	c := cast{T: t, sizes: []int{0}, comms: []int{0}}
	n := min(c.pick(2, 3, 3, 4, 5, maxSources), ranks)
	if ranks > maxSources && c.oneIn(6) {
		c.sources = rapid.SliceOfNDistinct(rapid.IntRange(0, ranks-1), n, n, rapid.ID).Draw(t, "sources")
	} else {
		first := min(c.pick(0, 1), ranks-n)
		for i := range n {
			c.sources = append(c.sources, first+i)
		}
	}
	c.tags = []int{0, 1, 32767}[:c.pick(1, 2, 2, 3)]
	for range c.pick(0, 1, 2, 3) {
		c.sizes = append(c.sizes, c.pick(1, 8, 100, 1000, 1500, 4096, largeSize))
	}
	if c.oneIn(8) {
		c.comms = []int{0, 1}
	}
	if c.oneIn(64) {
		c.sizes = append(c.sizes, hugeSize)
	}
	if len(claims.groupOf) > 0 && c.oneIn(2) {
		c.sources = c.some(n, append(slices.Collect(maps.Keys(claims.groupOf)), c.sources...))
	}
	if priorities := claims.promises.Priorities; priorities != nil {
		c.tags = c.some(c.pick(2, 2, 3), append(slices.Collect(maps.Keys(priorities)), unlistedTag(priorities)))
	}
	c.reweighs = claims.promises.SetWeight != nil
	return c
}

// some draws up to n different values, whatever order they are given in.
func (c cast) some(n int, values []int) []int {
	values = slices.Compact(slices.Sorted(slices.Values(values)))
	n = min(n, len(values))
	for i := range n {
		j := i + c.intN(len(values)-i)
		values[i], values[j] = values[j], values[i]
	}
	return values[:n]
}

// backlog has most sources send on most tags, in any order.
func (c cast) backlog() (steps []step) {
	for _, comm := range c.comms {
		for _, source := range c.sources {
			for _, tag := range c.tags {
				if !c.oneIn(4) {
					steps = append(steps, step{action: send, comm: comm, source: source, tag: tag, size: c.pick(c.sizes...)})
				}
			}
		}
	}
	return rapid.Permutation(steps).Draw(c.T, "backlog")
}

func (c cast) steps(n int) []step {
	steps := make([]step, n)
	for i := range steps {
		s := step{comm: c.pick(c.comms...), source: c.pick(c.sources...), tag: c.pick(c.tags...)}
		s.action = []action{send, send, probe, receive, receive, receive, probeThenReceive}[c.intN(7)]
		if s.action == send {
			s.size = c.pick(c.sizes...)
		} else {
			if s.action != receive || !c.oneIn(3) {
				s.source = match.AnySource
			}
			if c.oneIn(3) {
				s.tag = match.AnyTag
			}
			s.refill = s.action != probe && !c.oneIn(3)
		}
		if c.reweighs && c.oneIn(4) {
			s = step{action: reweigh, source: c.pick(c.sources...), size: c.pick(1, 1, 2, 5, heaviest)}
		}
		steps[i] = s
	}
	return steps
}

func (c cast) pick(values ...int) int { return values[c.intN(len(values))] }

func (c cast) oneIn(n int) bool { return c.intN(n) == 0 }

// intN draws evenly, from single bits, because rapid's own integers favour the
// ends of their range.
func (c cast) intN(n int) int {
	for {
		value := 0
		for span := 1; span < n; span *= 2 {
			if rapid.Bool().Draw(c.T, "bit") {
				value += span
			}
		}
		if value < n {
			return value
		}
	}
}
