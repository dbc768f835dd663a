package pml

import (
	"slices"

	"github.com/fairmatch/fairmatch/internal/container/cacheline"
	"github.com/fairmatch/fairmatch/match"
	"github.com/fairmatch/fairmatch/pml/internal/wire"
)

// admit is the one way in for a message: an eager one or an RTS, from any rank.
func (a *account) admit(h wire.Header, payload []byte) (err error) {
	if !a.Admit(storage(len(payload))) {
		return wire.Violation("more than its share of this rank's budget")
	}
	ep := a.ep
	ep.sight.arrived++
	ep.loop.Progress()
	if c := ep.comm(h.Context()); c != nil && c.group == nil {
		c.arrive(a, a.peer.rank, h, payload)
	} else {
		err = a.route(h, payload)
	}
	ep.pool.TopUp(&a.Account)
	return err
}

// An earlyPacket came for a communicator that this rank has not finished creating.
type earlyPacket struct {
	from    *account
	header  wire.Header
	payload []byte
}

// route gives an admitted message, or a step of a collective, to its communicator.
func (a *account) route(h wire.Header, payload []byte) error {
	ep := a.ep
	c := ep.comm(h.Context())
	if h.Kind() == wire.KindStep {
		return a.routeStep(c, h, payload)
	}
	if c == nil {
		if !ep.contexts.Keep(h.Context(), earlyPacket{a, h, slices.Clone(payload)}) {
			ep.discarded++
			a.drop(h, payload)
		}
		return nil
	}
	source, member := c.rankOf(a.peer.rank)
	if !member {
		a.keep(h, payload).discard(len(payload))
		return wire.Violation("a message on a communicator that it does not belong to")
	}
	c.arrive(a, source, h, payload)
	return nil
}

// arrive gives a message to the earliest posted receive that fits, or leaves it waiting.
func (c *Comm) arrive(a *account, source int, h wire.Header, payload []byte) {
	e := h.Envelope(len(payload))
	env := match.Envelope{Source: source, Tag: e.Tag, Size: e.Size}
	o, found, _ := c.engine.Claim(env) // the envelope has been checked
	if c.ep.recorder != nil {
		c.recordArrival(env, o)
	}
	if !found {
		_, _, _ = c.engine.Arrive(env, a.keep(h, payload))
		if c.empty.Load() || c.probes != nil {
			c.noteWaiting(env)
		}
		return
	}
	c.waits.match(o, source)
	if o.kind == recvOp && h.Kind() == wire.KindEager {
		c.ep.pool.Release(&a.Account, storage(len(payload)))
		o.received(env, cacheline.Copy(o.buf, payload))
	} else {
		o.take(env, a.keep(h, payload))
	}
}
