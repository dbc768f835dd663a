package policytest_test

import (
	"math/rand/v2"
	"slices"

	"github.com/fairmatch/fairmatch/match"
)

// A variant is round-robin with at most one thing wrong.
type variant string

const (
	faithful          variant = "faithful"
	oneCursor         variant = "one cursor for all tags"
	movesOnEvery      variant = "cursor moved by every receive"
	movesOnAnyMessage variant = "cursor moved by any message of its source"
	movesOnChoice     variant = "cursor moved by each choice"
	staysOffChoice    variant = "cursor not left on the choice"
	neverForgets      variant = "sources never removed"
	panicsOnWrap      variant = "panics when the cursor wraps"
	sixtyFourRanks    variant = "ranks kept modulo 64"
	offByOne          variant = "names the rank after its choice"
	atRandom          variant = "chooses at random"
	shortSighted      variant = "sees only the lowest 256 sources"
	putsOffLarge      variant = "puts off messages over 1 MiB"
)

func (v variant) String() string { return string(v) }

func (v variant) NewScheduler() match.Scheduler {
	return &variantScheduler{variant: v, open: map[int]*variantChooser{}}
}

type variantScheduler struct {
	variant
	open   map[int]*variantChooser // by tag
	cursor int
}

func (s *variantScheduler) Open(tag int) match.Chooser {
	c := &variantChooser{scheduler: s, tag: tag, cursor: new(int)}
	if s.variant == oneCursor {
		c.cursor = &s.cursor
	}
	if s.variant == putsOffLarge {
		c.large = map[int]bool{}
	}
	s.open[tag] = c
	return c
}

type variantChooser struct {
	scheduler *variantScheduler
	tag       int
	waiting   []int        // rising
	large     map[int]bool // only if they are put off
	cursor    *int
}

func (c *variantChooser) is(v variant) bool { return c.scheduler.variant == v }

func (c *variantChooser) Add(m match.Candidate) {
	if c.is(sixtyFourRanks) {
		m.Source %= 64
	}
	if i, found := slices.BinarySearch(c.waiting, m.Source); !found {
		c.waiting = slices.Insert(c.waiting, i, m.Source)
	}
	c.putOff(m)
}

// putOff hides a large candidate for as long as there is another.
func (c *variantChooser) putOff(m match.Candidate) {
	if c.is(putsOffLarge) {
		c.large[m.Source] = m.Size > 1<<20
	}
}

func (c *variantChooser) Replace(taken, next match.Candidate) {
	c.putOff(next)
	if *c.cursor == taken.Source || c.is(movesOnEvery) {
		*c.cursor = taken.Source + 1
	}
	if c.is(movesOnAnyMessage) {
		for _, other := range c.scheduler.open {
			if *other.cursor == taken.Source {
				*other.cursor++
			}
		}
	}
}

func (c *variantChooser) Remove(taken match.Candidate) {
	c.Replace(taken, taken)
	if i, found := slices.BinarySearch(c.waiting, taken.Source); found && !c.is(neverForgets) {
		c.waiting = slices.Delete(c.waiting, i, i+1)
	}
}

func (c *variantChooser) Choose() int {
	sources := c.waiting
	if c.is(shortSighted) {
		sources = sources[:min(len(sources), 256)]
	}
	if c.is(putsOffLarge) && slices.ContainsFunc(sources, func(s int) bool { return !c.large[s] }) {
		sources = slices.DeleteFunc(slices.Clone(sources), func(s int) bool { return c.large[s] })
	}
	if c.is(atRandom) {
		return sources[rand.IntN(len(sources))]
	}
	i, _ := slices.BinarySearch(sources, *c.cursor)
	if !c.is(panicsOnWrap) {
		i %= len(sources)
	}
	switch source := sources[i]; {
	case c.is(movesOnChoice):
		*c.cursor = source + 1
	case !c.is(staysOffChoice):
		*c.cursor = source
	}
	if c.is(offByOne) {
		return sources[i] + 1
	}
	return sources[i]
}

// sharing gives all its engines one scheduler, which a policy must not do.
type sharing struct{ match.Scheduler }

func (s sharing) NewScheduler() match.Scheduler { return s.Scheduler }

// building calls a function for its scheduler.
type building func() match.Scheduler

func (b building) NewScheduler() match.Scheduler { return b() }
