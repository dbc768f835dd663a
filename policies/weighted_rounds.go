package policies

import (
	"container/heap"

	"github.com/fairmatch/fairmatch/match"
)

// rounds is deficit round-robin for one pattern, without going round. It works
// out the round in which each source can afford its candidate, and jumps to the
// earliest, so a message of a million quanta costs no more time than one.
//
// Invariant: no account is due before the turn (round, cursor). Choose moves
// that turn up to the earliest account, so no arrival can get ahead of a choice.
type rounds struct {
	scheduler *weighted
	tag       int
	queue     []*account // a heap, by (due, rank)
	round     uint64     // may wrap round: only differences mean anything
	cursor    uint
}

type account struct {
	rank      uint
	allowance uint64
	due       uint64 // the round in which the source can afford its candidate
	credit    uint64 // what it will have left then, having paid
	index     int    // in the queue
}

// pay spends cost, first waiting for as many rounds as that takes.
func (a *account) pay(cost uint64) {
	if cost > a.credit {
		wait := (cost - a.credit + a.allowance - 1) / a.allowance
		a.due += wait
		a.credit += wait * a.allowance
	}
	a.credit -= cost
}

// adjust gives the turn in hand the length that it would have had with allowance.
func (a *account) adjust(allowance uint64) {
	spent := a.allowance - a.credit
	a.allowance, a.credit = allowance, allowance-min(spent, allowance)
}

// keptQueue is the room that a pattern's queue keeps when its sources go, so that
// as many can come back without allocation.
const keptQueue = 512

func (c *rounds) Add(m match.Candidate) {
	if len(c.queue) == 0 && !c.scheduler.fromZero {
		c.cursor = uint(m.Source)
	}
	a := c.scheduler.accounts.Insert(patternKey(c.tag, m.Source))
	a.rank, a.allowance = uint(m.Source), c.scheduler.allowance(m.Source)
	a.due, a.credit = c.nextTurn(a), a.allowance
	a.pay(c.scheduler.cost(m))
	heap.Push((*byTurn)(c), a)
}

func (c *rounds) Replace(taken, next match.Candidate) {
	a := c.served(taken.Source)
	if c.scheduler.adjustable {
		a.adjust(c.scheduler.allowance(taken.Source))
	}
	if turn := c.nextTurn(a); a.due != turn {
		// The message was taken before the source could afford it. That costs
		// the whole of its next turn, and the rest is forgiven.
		a.due, a.credit = turn, 0
	}
	a.pay(c.scheduler.cost(next))
	if a.due != c.round {
		c.endTurn(a)
	}
	heap.Fix((*byTurn)(c), a.index)
}

func (c *rounds) Remove(taken match.Candidate) {
	a := c.served(taken.Source)
	c.endTurn(a)
	heap.Remove((*byTurn)(c), a.index)
	c.scheduler.accounts.Delete(patternKey(c.tag, taken.Source))
	if cap(c.queue) > keptQueue && len(c.queue) < cap(c.queue)/8 {
		c.queue = append([]*account(nil), c.queue...)
	}
	if len(c.queue) == 0 {
		c.scheduler.free.Put(c, freeLimit)
	}
}

func (c *rounds) Choose() int {
	first := c.queue[0]
	c.round, c.cursor = first.due, first.rank
	return int(first.rank)
}

// served returns the account of a source whose candidate was taken. If that
// source was next anyway, its turn has come, whether or not anyone asked.
func (c *rounds) served(source int) *account {
	if first := c.queue[0]; first.rank == uint(source) {
		c.Choose()
		return first
	}
	return c.scheduler.accounts.Get(patternKey(c.tag, source))
}

// nextTurn returns the round of a's current turn, or else of its next.
func (c *rounds) nextTurn(a *account) uint64 {
	if a.rank < c.cursor {
		return c.round + 1
	}
	return c.round
}

func (c *rounds) endTurn(a *account) {
	if c.cursor == a.rank {
		c.cursor++
	}
}

// byTurn is the queue as a heap.Interface.
type byTurn rounds

func (h *byTurn) Len() int { return len(h.queue) }

func (h *byTurn) Less(i, j int) bool {
	a, b := h.queue[i], h.queue[j]
	if a.due != b.due {
		return a.due-h.round < b.due-h.round
	}
	return a.rank < b.rank
}

func (h *byTurn) Swap(i, j int) {
	q := h.queue
	q[i], q[j] = q[j], q[i]
	q[i].index, q[j].index = i, j
}

func (h *byTurn) Push(x any) {
	a := x.(*account)
	a.index = len(h.queue)
	h.queue = append(h.queue, a)
}

func (h *byTurn) Pop() any {
	last := len(h.queue) - 1
	a := h.queue[last]
	h.queue[last] = nil
	h.queue = h.queue[:last]
	return a
}
