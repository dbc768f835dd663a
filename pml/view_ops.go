package pml

import (
	"context"
	"iter"
	"slices"
	"time"

	"github.com/fairmatch/fairmatch/internal/container/list"
	"github.com/fairmatch/fairmatch/internal/inspect"
)

// These bound the time for which a look holds up a rank.
const (
	mostBlockedOps = 4096 // in all the calls that are listed
	mostPendingOps = 256
	mostOfOnePeer  = 4    // pending sends, and transfers in each direction
	mostPosted     = 4096 // a longer queue is not sorted for the sake of a few
)

// A sleep is a waiter's place among its rank's sleepers. One that only spins is not among them.
type sleep struct {
	node   list.Node[*waiter]
	ctx    context.Context //nolint:containedctx // for its deadline
	serial uint64          // 0 until a look has seen it
	seen   time.Time
	set    *RequestSet // if that is what it waits for
}

func (ep *Endpoint) beginSleep(ctx context.Context, w *waiter) {
	w.sleep.node.Value, w.sleep.ctx, w.sleep.serial = w, ctx, 0
	ep.sight.sleepers.PushBack(&w.sleep.node)
}

func (ep *Endpoint) endSleep(w *waiter) {
	ep.sight.sleepers.Remove(&w.sleep.node)
	w.sleep.ctx = nil
}

// stampSleepers goes back only as far as those that it has seen before.
func (ep *Endpoint) stampSleepers(now time.Time) {
	s := &ep.sight
	for n := s.sleepers.Back(); n != nil && n.Value.sleep.serial == 0; n = s.sleepers.Prev(n) {
		s.serial++
		n.Value.sleep.serial, n.Value.sleep.seen = s.serial, now
	}
}

// operations are those in progress at a rank, or as many as the bounds allow.
type operations struct {
	blocked  []inspect.Call
	sleepers int
	pending  []inspect.Op

	listed map[*op]bool
	comms  map[*Comm]bool // that they are on
}

func (ep *Endpoint) listOperations(now, limit time.Time) *operations {
	l := &operations{listed: map[*op]bool{}, comms: map[*Comm]bool{}}
	for w := range ep.sight.sleepers.All() {
		if w.Woken() || w.sleep.ctx.Err() != nil {
			continue
		}
		if l.sleepers++; len(l.listed) < mostBlockedOps {
			l.blocked = append(l.blocked, l.call(ep, w, now, limit))
		}
	}
	for o := range ep.somePending {
		if len(l.pending) == mostPendingOps {
			break
		}
		if !l.listed[o] {
			l.pending = append(l.pending, l.describe(o))
		}
	}
	return l
}

func (l *operations) call(ep *Endpoint, w *waiter, now, limit time.Time) inspect.Call {
	call := inspect.Call{Serial: w.sleep.serial, Waited: now.Sub(w.sleep.seen)}
	if deadline, ok := w.sleep.ctx.Deadline(); ok && !deadline.Equal(limit) {
		call.Deadline = max(1, deadline.Sub(now))
	}
	for o := range w.awaited(ep) {
		if call.Partial = o == nil || len(call.Ops) == mostBlockedOps; call.Partial {
			break
		}
		call.Ops = append(call.Ops, l.describe(o))
	}
	return call
}

// awaited yields the ops of which any one wakes w. It yields nil for one that may be under another rank's lock.
func (w *waiter) awaited(ep *Endpoint) iter.Seq[*op] {
	return func(yield func(*op) bool) {
		switch s := w.sleep.set; {
		case w.one.op != nil:
			yield(w.one.op)
		case s != nil:
			s.mu.Lock()
			defer s.mu.Unlock()
			for t := range s.pending.All() {
				if t.comm.comm.ep != ep {
					yield(nil)
					return
				}
				if !yield(t.member.op) {
					return
				}
			}
		case ep.clock.shared != nil: // its requests have been in a list with another rank's
			yield(nil)
		default:
			for i := range w.several {
				if o := w.several[i].op; o != nil && !yield(o) {
					return
				}
			}
		}
	}
}

// somePending yields a few of each kind of op in progress.
func (ep *Endpoint) somePending(yield func(*op) bool) {
	var some []*op
	few := func(ops iter.Seq[*op]) {
		n := 0
		for o := range ops {
			if some, n = append(some, o), n+1; n == mostOfOnePeer {
				break
			}
		}
	}
	for _, c := range ep.allComms() {
		some = append(some, c.collectiveOps()...)
	}
	for l := range ep.allLanes {
		few(l.pending.All())
	}
	for p := range ep.peers.Values() {
		if p.bulk != nil {
			few(p.bulk.out.All)
			few(p.bulk.in.All)
		}
	}
	for _, c := range ep.allComms() {
		if _, n := c.engine.Len(); n <= mostPosted && len(some) < mostPosted {
			for _, r := range c.engine.Posted() {
				some = append(some, r.Value)
			}
		}
	}
	slices.Values(some)(yield)
}

func (l *operations) describe(o *op) inspect.Op {
	c := o.comm
	l.listed[o], l.comms[c] = true, true
	d := inspect.Op{Call: o.kind.String(), Comm: c.identity(), Peer: o.rank, Tag: o.tag, Size: len(o.buf)}
	switch o.state {
	case inCollective:
		d = o.describeCollective()
	case posted:
		d.Stage = inspect.Posted
	case awaitingCredit:
		d.Stage = inspect.Held
	case awaitingCTS:
		d.Stage = inspect.Announced
	case receivingData:
		d.Stage, d.Peer, d.Tag, d.Size, d.Moved = inspect.Moving, o.status.Source, o.status.Tag, o.wanted, o.moved
	case sendingData:
		d.Stage, d.Moved = inspect.Moving, o.moved
	default:
		d.Stage = inspect.Moving
	}
	if d.Stage != inspect.Collective && d.Peer != AnySource {
		d.Peer = c.worldRank(d.Peer)
	}
	for h := range o.hooks.All() {
		_, selected := h.then.(*closer)
		d.Selected = d.Selected || selected
	}
	return d
}
