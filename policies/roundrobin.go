package policies

import (
	"github.com/fairmatch/fairmatch/internal/container/freelist"
	"github.com/fairmatch/fairmatch/match"
)

// RoundRobin gives the sources turns, in order of rank. No message is passed
// over twice for the same source, so with n senders none is passed over more
// than n-1 times, in any mix of tags, probes and receives.
//
// The rule has three parts:
//
//  1. Each pattern has its own cursor. When a message arrives for a pattern that
//     has none waiting, the cursor starts on that message's source. So a server
//     that drains each burst favours no rank.
//  2. A choice takes the first waiting source at or after the cursor, wrapping
//     round, and leaves the cursor on that source. So probes repeat their
//     answer, and the receive that follows agrees, whatever has arrived since.
//  3. The cursor moves on only when that source's oldest message for the
//     pattern is taken, by whatever receive.
func RoundRobin() match.Policy {
	return builtin{"round-robin", func() match.Scheduler { return new(roundRobin) }}
}

// RoundRobinFromZero is [RoundRobin] with a cursor that starts at rank 0. It keeps
// the same bound, but serves the low ranks first in every burst. It was
// RoundRobin's rule in the first release, and is here to replay that release's
// traces.
func RoundRobinFromZero() match.Policy {
	return builtin{"round-robin-from-zero", func() match.Scheduler { return &roundRobin{fromZero: true} }}
}

type roundRobin struct {
	free     freelist.List[turns]
	bitmaps  bitmapPool
	fromZero bool
}

func (*roundRobin) Memoryless() {}

func (s *roundRobin) Open(int) match.Chooser {
	c := s.free.GetOrNew()
	c.scheduler, c.cursor = s, 0
	return c
}

type turns struct {
	scheduler *roundRobin
	waiting   rankSet
	cursor    uint32
}

func (c *turns) Add(m match.Candidate) {
	if c.waiting.len == 0 && !c.scheduler.fromZero {
		c.cursor = uint32(m.Source)
	}
	c.waiting.add(m.Source, &c.scheduler.bitmaps)
}

func (c *turns) Replace(taken, _ match.Candidate) { c.moveOn(taken.Source) }

func (c *turns) Remove(taken match.Candidate) {
	c.moveOn(taken.Source)
	if c.waiting.remove(taken.Source); c.waiting.len == 0 {
		c.scheduler.free.Put(c, freeLimit)
	}
}

func (c *turns) Choose() int {
	source := c.waiting.from(uint(c.cursor))
	c.cursor = uint32(source)
	return source
}

func (c *turns) moveOn(served int) {
	if c.cursor == uint32(served) {
		c.cursor++
	}
}
