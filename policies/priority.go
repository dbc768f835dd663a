package policies

import (
	"fmt"
	"maps"
	"slices"

	"github.com/fairmatch/fairmatch/internal/container/freelist"
	"github.com/fairmatch/fairmatch/internal/container/table"
	"github.com/fairmatch/fairmatch/match"
)

// maxPriority fits in priorityBits, which leaves the clock 54 bits of a key.
const maxPriority, priorityBits = 1000, 10

// TagPriority serves urgent tags first, and ages the others so that nothing starves.
// priorities has the priority of each tag, from 0 to 1,000. A tag that is not
// listed has priority 0.
//
// It acts on probes and receives of any tag; those of one tag get [RoundRobin]. It
// sees only each source's oldest message, because MPI lets no later one overtake
// that.
//
// The sources whose messages have the same priority take turns. The message whose
// turn it is gains 1 each time that another source's oldest is taken. A choice goes
// to the highest, and a tie to the one that has gained more. So a priority that is d
// below a waiting one is chosen at most once in d+1 receives, however many sources
// it has. And with n senders, k priorities counting 0, and p the highest, no message
// is passed over as often as n × (p+k) times. A choice holds until its message is
// taken, even if a more urgent one arrives.
//
// TagPriority copies the priorities, and treats bad settings as [Weighted] does.
func TagPriority(priorities map[int]int) match.Policy {
	p := priorityPolicy{levels: []int{0}, levelOf: map[int]int{}}
	for _, tag := range slices.Sorted(maps.Keys(priorities)) {
		switch priority := priorities[tag]; {
		case tag < 0 || tag > match.MaxTag:
			return misconfigured{p.String(), fmt.Errorf("bad tag %d among the priorities: want 0 to %d", tag, match.MaxTag)}
		case priority < 0 || priority > maxPriority:
			return misconfigured{p.String(), fmt.Errorf("bad priority %d for tag %d: want 0 to %d", priority, tag, maxPriority)}
		default:
			p.levels = append(p.levels, priority)
		}
	}
	slices.Sort(p.levels)
	p.levels = slices.Compact(p.levels)
	for tag, priority := range priorities {
		p.levelOf[tag], _ = slices.BinarySearch(p.levels, priority)
	}
	return p
}

type priorityPolicy struct {
	levels  []int       // the priorities in use, rising from 0
	levelOf map[int]int // by tag, an index of levels
}

func (priorityPolicy) String() string { return "tag-priority" }

func (p priorityPolicy) NewScheduler() match.Scheduler {
	s := &prioritized{levelOf: p.levelOf}
	s.anyTag = byPriority{scheduler: s, levels: make([]level, len(p.levels)), due: new(nodePool[*level]).newOrdered()}
	for i, priority := range p.levels {
		s.anyTag.levels[i].priority = uint64(priority)
	}
	return s
}

// A candidate does not say its tag. But one for any tag is a candidate for its own
// tag too, whose chooser hears of it first, and notes its level for the other. So
// this scheduler is not memoryless.
type prioritized struct {
	free    freelist.List[levelNoter]
	levelOf map[int]int
	oneTag  roundRobin
	anyTag  byPriority
	noted   table.Table[int] // the level of each candidate above level 0, by arrival
}

func (s *prioritized) Open(tag int) match.Chooser {
	if tag == match.AnyTag {
		s.anyTag.clock = 0
		return &s.anyTag
	}
	if s.levelOf[tag] == 0 {
		return s.oneTag.Open(tag)
	}
	c := s.free.GetOrNew()
	*c = levelNoter{Chooser: s.oneTag.Open(tag), scheduler: s, level: s.levelOf[tag]}
	return c
}

// A levelNoter is the chooser of a tag that has a priority.
type levelNoter struct {
	match.Chooser
	scheduler         *prioritized
	level, candidates int
}

func (c *levelNoter) Add(m match.Candidate) {
	*c.scheduler.noted.Insert(m.Arrival) = c.level
	c.candidates++
	c.Chooser.Add(m)
}

func (c *levelNoter) Replace(taken, next match.Candidate) {
	c.scheduler.noted.Delete(taken.Arrival)
	*c.scheduler.noted.Insert(next.Arrival) = c.level
	c.Chooser.Replace(taken, next)
}

func (c *levelNoter) Remove(taken match.Candidate) {
	c.scheduler.noted.Delete(taken.Arrival)
	c.Chooser.Remove(taken)
	if c.candidates--; c.candidates == 0 {
		c.scheduler.free.Put(c, freeLimit)
	}
}

// byPriority is the chooser of any tag. Every level ages at the same rate, so their
// order is fixed when each one's candidate is.
type byPriority struct {
	scheduler *prioritized
	levels    []level
	due       ordered[*level]     // those that are not empty, the next first
	bySource  table.Table[*level] // where each candidate is
	chosen    *level              // until its candidate is taken
	clock     uint64              // counts the candidates taken
}

type level struct {
	class
	priority uint64
	key      uint64 // in due
}

func (c *byPriority) Add(m match.Candidate) {
	l := &c.levels[0]
	if noted := c.scheduler.noted.Get(m.Arrival); noted != nil {
		l = &c.levels[*noted]
	}
	*c.bySource.Insert(uint64(m.Source)) = l
	if l.add(m.Source, &c.scheduler.oneTag.bitmaps) {
		c.schedule(l)
	}
}

// schedule orders l by when its new candidate will have aged to maxPriority.
func (c *byPriority) schedule(l *level) {
	l.key = (c.clock+maxPriority-l.priority)<<priorityBits | l.priority
	c.due.insert(l.key, l)
}

func (c *byPriority) Replace(taken, next match.Candidate) {
	c.Remove(taken)
	c.Add(next)
}

func (c *byPriority) Remove(taken match.Candidate) {
	c.clock++
	l := *c.bySource.Get(uint64(taken.Source))
	c.bySource.Delete(uint64(taken.Source))
	if l.waiting.remove(taken.Source); l.cursor != taken.Source {
		return
	}
	if c.due.delete(l.key); c.chosen == l {
		c.chosen = nil
	}
	if !l.empty() {
		l.moveOn()
		c.schedule(l)
	}
}

func (c *byPriority) Choose() int {
	if c.chosen == nil {
		c.chosen = c.due.first()
	}
	return c.chosen.cursor
}
