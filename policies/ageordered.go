package policies

import (
	"github.com/fairmatch/fairmatch/internal/container/freelist"
	"github.com/fairmatch/fairmatch/match"
)

// AgeOrdered takes the earliest arrival, as MPICH does. A message is passed
// over only for older ones, so none waits for ever; but a source's share grows
// with the number of messages that it keeps outstanding.
func AgeOrdered() match.Policy {
	return builtin{"age-ordered", func() match.Scheduler { return new(ageOrdered) }}
}

type ageOrdered struct {
	free  freelist.List[byAge]
	trees freelist.List[ordered[int]]
	nodes nodePool[int]
}

func (*ageOrdered) Memoryless() {}

func (s *ageOrdered) Open(int) match.Chooser {
	c := s.free.GetOrNew()
	c.scheduler = s
	return c
}

// byAge keeps the oldest candidate out of the tree, so that a pattern with one
// source never builds one.
type byAge struct {
	scheduler *ageOrdered
	oldest    keyed[int]    // its key, the arrival number, is 0 if there is none
	others    *ordered[int] // nil if there are none
}

func (c *byAge) Add(m match.Candidate) {
	newcomer := keyed[int]{m.Arrival, m.Source}
	if c.oldest.key == 0 {
		c.oldest = newcomer
		return
	}
	if newcomer.key < c.oldest.key {
		c.oldest, newcomer = newcomer, c.oldest
	}
	if c.others == nil {
		if c.others = c.scheduler.trees.GetOrNew(); c.others.tree == nil {
			*c.others = c.scheduler.nodes.newOrdered()
		}
	}
	c.others.insert(newcomer.key, newcomer.value)
}

func (c *byAge) Replace(taken, next match.Candidate) {
	c.forget(taken)
	c.Add(next)
}

func (c *byAge) Remove(taken match.Candidate) {
	if c.forget(taken); c.oldest.key == 0 {
		c.scheduler.free.Put(c, freeLimit)
	}
}

func (c *byAge) Choose() int { return c.oldest.value }

func (c *byAge) forget(m match.Candidate) {
	switch {
	case c.others == nil:
		c.oldest = keyed[int]{}
		return
	case m.Arrival == c.oldest.key:
		c.oldest = c.others.popFirst()
	default:
		c.others.delete(m.Arrival)
	}
	if c.others.len() == 0 {
		c.scheduler.trees.Put(c.others, freeLimit)
		c.others = nil
	}
}
