package pml

import (
	"github.com/fairmatch/fairmatch/internal/container/table"
	"github.com/fairmatch/fairmatch/pml/internal/contextid"
	"github.com/fairmatch/fairmatch/pml/internal/wire"
)

// Reserve gives this rank's sends on c a reserve of their own at each receiver, for control
// messages. No backlog on another communicator can then take their credit, and they do not
// wait behind its pending sends. The reserve is that of [Limits], with at least 16 envelopes;
// beyond it they borrow from the pool, like any others.
//
// Reserve is not collective: each rank that sends calls it. It may come at any time, even
// before the request of [Comm.Idup] has completed. Communicators made from c do not inherit it.
func (c *Comm) Reserve() {
	c.notNil().ep.lock()
	defer c.ep.unlock()
	if c.reserved {
		return
	}
	if c.unusable == nil {
		for p := range c.ep.peers.Values() {
			c.movePending(p)
		}
	}
	c.reserved = c.unusable == nil || c.unusable == errCommNotReady //nolint:errorlint // a state, never wrapped
}

// movePending takes c's sends out of the shared lane, so that later ones do not overtake them.
func (c *Comm) movePending(p *peer) {
	for n := p.lane.pending.Front(); n != nil; {
		o := n.Value
		if n = n.Next(); o.comm == c {
			p.lane.withdraw(o)
			c.ownLane(p).hold(o)
		}
	}
}

// A reserve has the lanes of one context, by world rank, each made on first use. It may come
// before its communicator, for an early message, and outlive it, for pending sends.
//
// Nothing is deleted from its tables, since a matched message may still refer to its account.
type reserve struct {
	ep       *Endpoint
	context  contextid.ID
	lanes    table.Table[lane]
	accounts table.Table[account]
	held     int // pending sends
	closed   bool
}

func (ep *Endpoint) existingReserve(context contextid.ID) *reserve {
	if r := ep.reserves.Get(context); r != nil {
		return *r
	}
	return nil
}

func (ep *Endpoint) reserve(context contextid.ID) *reserve {
	r := ep.existingReserve(context)
	if r == nil {
		r = &reserve{ep: ep, context: context}
		*ep.reserves.Insert(context) = r
	}
	return r
}

func (ep *Endpoint) existingLane(context contextid.ID, p *peer) *lane {
	if r := ep.existingReserve(context); r != nil {
		return r.lanes.Get(uint64(p.rank))
	}
	return nil
}

func (c *Comm) ownLane(p *peer) *lane {
	r := c.ep.reserve(c.id)
	l := r.lanes.Get(uint64(p.rank))
	if l == nil {
		l = r.lanes.Insert(uint64(p.rank))
		l.open(p, r)
	}
	return l
}

func (p *peer) ownAccount(h wire.Header) *account {
	r := p.ep.reserve(h.Context())
	a := r.accounts.Get(uint64(p.rank))
	if a == nil {
		a = r.accounts.Insert(uint64(p.rank))
		a.open(p, r)
	}
	return a
}

// outOfEnvelopes reports whether p can send nothing more on c.
func (c *Comm) outOfEnvelopes(p *peer) bool {
	if r := c.ep.existingReserve(c.id); r != nil {
		if a := r.accounts.Get(uint64(p.rank)); a != nil {
			return a.OutOfEnvelopes()
		}
	}
	return p.account.OutOfEnvelopes()
}

// closeLanes is for a context that has ended here, once its waiting messages have been discarded.
// Its pending sends go on. Its sources are left with credit, and get back whatever they spend.
func (ep *Endpoint) closeLanes(context contextid.ID) {
	r := ep.existingReserve(context)
	if r == nil {
		return
	}
	for a := range r.accounts.Values() {
		if a.Waiting() {
			ep.pool.Refund(&a.Account)
		}
		ep.pool.Close(&a.Account)
	}
	r.accounts, r.closed = table.Table[account]{}, true
	r.forgetIfDone()
}

// drop discards a message for a context that has ended here.
func (a *account) drop(h wire.Header, payload []byte) {
	if a.peer.tellRevoked(h.Context()); a.reserve != nil {
		a.ep.pool.Refund(&a.Account)
		a.ep.pool.Close(&a.Account)
		a.ep.closeLanes(h.Context())
	}
	a.keep(h, payload).discard(len(payload))
}

func (r *reserve) forgetIfDone() {
	if r.closed && r.held == 0 {
		r.ep.reserves.Delete(r.context)
	}
}

// allReserves returns a copy, since a reserve may be forgotten with its last pending send.
func (ep *Endpoint) allReserves() (all []*reserve) {
	for r := range ep.reserves.Values() {
		all = append(all, *r)
	}
	return all
}

// loseLanes ends those to and from p, which has left.
func (p *peer) loseLanes(why func(*op) error) {
	for _, r := range p.ep.allReserves() {
		if a := r.accounts.Get(uint64(p.rank)); a != nil {
			p.ep.pool.Close(&a.Account)
		}
		if l := r.lanes.Get(uint64(p.rank)); l != nil {
			l.abandon(why)
		}
	}
}

// abandonLanes is for a rank that has closed.
func (ep *Endpoint) abandonLanes() {
	for _, r := range ep.allReserves() {
		for l := range r.lanes.Values() {
			l.abandon(func(*op) error { return errRankClosed })
		}
	}
}
