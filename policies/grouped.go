package policies

import (
	"errors"
	"fmt"

	"github.com/fairmatch/fairmatch/internal/container/freelist"
	"github.com/fairmatch/fairmatch/internal/container/table"
	"github.com/fairmatch/fairmatch/match"
)

// Grouped shares the service out among groups of ranks, such as tenants, so that a
// group gains nothing by having more ranks. groups[i] lists the ranks of group i.
// All the ranks that are not listed are one more group, number len(groups).
//
// The policy between chooses the group. It sees each group as one source, with the
// group's number for its rank, and its promise holds for the groups: [RoundRobin]
// gives them equal shares, and [Weighted] and [Adjustable] their weights'. It
// cannot be [TagPriority].
//
// A group's waiting ranks take turns, so no message is passed over twice for the
// same rank of its own group. The group's candidate is that of the rank whose turn
// it is. A receive that names another of its ranks is not charged to the group. A
// choice holds until its message is taken, and between is not asked meanwhile.
//
// The policy is [match.Ranked], so each process stays in its group through a Split.
// Grouped copies the groups, and treats bad settings as [Weighted] does.
func Grouped(groups [][]int, between match.Policy) match.Policy {
	if err := checkBetween(between, len(groups)); err != nil {
		return misconfigured{"grouped", err}
	}
	p := groupedPolicy{between: between, groupOf: map[int]int{}, rest: len(groups)}
	for group, ranks := range groups {
		for _, rank := range ranks {
			if rank < 0 || rank > match.MaxTag {
				return misconfigured{"grouped", fmt.Errorf("bad rank %d in group %d: want 0 to %d", rank, group, match.MaxTag)}
			}
			if other, listed := p.groupOf[rank]; listed && other != group {
				return misconfigured{"grouped", fmt.Errorf("rank %d is in groups %d and %d: want one at most", rank, other, group)}
			}
			p.groupOf[rank] = group
		}
	}
	return p
}

func checkBetween(between match.Policy, listed int) error {
	switch p := between.(type) {
	case nil:
		return errors.New("the policy between the groups is nil")
	case priorityPolicy:
		return errors.New("tag-priority cannot choose between groups, which have no tags")
	case interface{ Validate() error }:
		if err := p.Validate(); err != nil {
			return err
		}
	}
	if p, ok := between.(match.Ranked); ok {
		if err := p.ValidateSize(listed + 1); err != nil {
			return fmt.Errorf("the ranks of the policy between the groups are the groups' numbers: %w", err)
		}
	}
	return nil
}

type groupedPolicy struct {
	between match.Policy
	groupOf map[int]int
	rest    int // the group of the ranks that are not listed
}

func (groupedPolicy) String() string { return "grouped" }

func (p groupedPolicy) NewScheduler() match.Scheduler {
	s := &grouped{groupedPolicy: p, outer: p.between.NewScheduler()}
	if _, ok := s.outer.(match.Memoryless); ok {
		return memorylessGroups{s}
	}
	return s
}

func (p groupedPolicy) ValidateSize(size int) error {
	return checkRanks("grouped", "a group", p.groupOf, size)
}

func (p groupedPolicy) Renumber(old []int) match.Policy {
	p.groupOf = renumber(p.groupOf, old)
	return p
}

type grouped struct {
	groupedPolicy
	free    freelist.List[byGroup]
	outer   match.Scheduler
	bitmaps bitmapPool
	// These serve every pattern, and hold only what waits.
	classes    table.Table[class]           // by pattern and group
	candidates table.Table[match.Candidate] // by pattern and source, with the group as Source
}

type memorylessGroups struct{ *grouped }

func (memorylessGroups) Memoryless() {}

func (s *grouped) Open(tag int) match.Chooser {
	c := s.free.GetOrNew()
	*c = byGroup{scheduler: s, outer: s.outer.Open(tag), tag: tag}
	return c
}

type byGroup struct {
	scheduler *grouped
	outer     match.Chooser
	tag       int
	groups    int    // that have a candidate
	chosen    *class // until its candidate is taken
}

func (c *byGroup) class(group int) *class { return c.scheduler.classes.Get(patternKey(c.tag, group)) }

func (c *byGroup) candidate(source int) *match.Candidate {
	return c.scheduler.candidates.Get(patternKey(c.tag, source))
}

func (c *byGroup) Add(m match.Candidate) {
	s, source := c.scheduler, m.Source
	group, listed := s.groupOf[source]
	if !listed {
		group = s.rest
	}
	m.Source = group
	*s.candidates.Insert(patternKey(c.tag, source)) = m
	members := c.class(group)
	if members == nil {
		members = s.classes.Insert(patternKey(c.tag, group))
	}
	if members.add(source, &s.bitmaps) {
		c.groups++
		c.outer.Add(m)
	}
}

func (c *byGroup) Replace(taken, next match.Candidate) {
	kept := c.candidate(taken.Source)
	was := *kept
	kept.Arrival, kept.Size = next.Arrival, next.Size
	if members := c.class(was.Source); members.cursor == taken.Source {
		c.moveOn(members, was)
	}
}

func (c *byGroup) Remove(taken match.Candidate) {
	s, was := c.scheduler, *c.candidate(taken.Source)
	s.candidates.Delete(patternKey(c.tag, taken.Source))
	members := c.class(was.Source)
	switch members.waiting.remove(taken.Source); {
	case members.empty():
		c.release(members)
		s.classes.Delete(patternKey(c.tag, was.Source))
		c.outer.Remove(was)
		if c.groups--; c.groups == 0 {
			c.outer = nil
			s.free.Put(c, freeLimit)
		}
	case members.cursor == taken.Source:
		c.moveOn(members, was)
	}
}

func (c *byGroup) moveOn(members *class, taken match.Candidate) {
	c.release(members)
	members.moveOn()
	c.outer.Replace(taken, *c.candidate(members.cursor))
}

// release is for a group whose candidate was taken.
func (c *byGroup) release(members *class) {
	if c.chosen == members {
		c.chosen = nil
	}
}

func (c *byGroup) Choose() int {
	if c.chosen == nil {
		if group := c.outer.Choose(); uint(group) <= uint(c.scheduler.rest) {
			c.chosen = c.class(group)
		}
	}
	if c.chosen == nil {
		return match.AnySource // for the engine to report as a wrong answer
	}
	return c.chosen.cursor
}
