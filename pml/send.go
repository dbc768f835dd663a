package pml

import (
	"context"
	"fmt"

	"github.com/fairmatch/fairmatch/match"
)

// Send sends buf to rank dst, and returns once the caller may reuse buf.
//
// Within the receiver's budget, a message of up to [Limits].EagerBytes is
// copied and Send returns at once. A larger one waits for its receive, and goes
// straight from one buffer to the other.
//
// If ctx ends first, Send has still let go of buf. Its error then wraps
// [ErrInFlight] if the message will arrive; otherwise nothing was sent.
func (c *Comm) Send(ctx context.Context, dst, tag int, buf []byte) error {
	if err := ctx.Err(); err != nil {
		return notSent(sendOp, dst, tag, err)
	}
	c.ep.mu.Lock()
	if p := c.eager(dst, tag, len(buf)); p != nil {
		return c.sendAndUnlock(p, dst, tag, buf)
	}
	return c.sendSlowly(ctx, sendOp, dst, tag, buf)
}

// Ssend is Send, but returns only once the message's receive has started. A
// probe, even a matched one, is not enough.
func (c *Comm) Ssend(ctx context.Context, dst, tag int, buf []byte) error {
	if err := ctx.Err(); err != nil {
		return notSent(ssendOp, dst, tag, err)
	}
	c.ep.mu.Lock()
	return c.sendSlowly(ctx, ssendOp, dst, tag, buf)
}

// Isend starts a Send, and never blocks. The library owns buf until the request
// completes.
func (c *Comm) Isend(dst, tag int, buf []byte) (*Request, error) {
	// This much is inlined, so a request that the caller does not store stays on
	// the caller's stack.
	return c.isend(new(Request), dst, tag, buf)
}

func (c *Comm) isend(r *Request, dst, tag int, buf []byte) (*Request, error) {
	ep := c.ep
	ep.mu.Lock()
	if ep.ring.next().filled() { // whatever that completes must complete before r
		ep.mu.Unlock()
		ep.attend()
		ep.mu.Lock()
	}
	p := c.eager(dst, tag, len(buf))
	if p == nil {
		return c.isendSlowly(r, sendOp, dst, tag, buf)
	}
	r.begin(ep, nil).count = -int64(ep.clock.tick())
	if err := c.sendAndUnlock(p, dst, tag, buf); err != nil {
		return nil, err
	}
	return r, nil
}

// Issend starts an Ssend, and never blocks. The library owns buf until the
// request completes.
func (c *Comm) Issend(dst, tag int, buf []byte) (*Request, error) {
	c.ep.mu.Lock()
	return c.isendSlowly(new(Request), ssendOp, dst, tag, buf)
}

// isendSlowly is a non-blocking send that needs an op. It releases the lock.
func (c *Comm) isendSlowly(r *Request, kind opKind, dst, tag int, buf []byte) (*Request, error) {
	defer c.ep.unlock()
	if err := c.objection(kind, dst, tag); err != nil {
		return nil, err
	}
	o := c.newOp(kind, dst, tag, buf)
	c.startSend(o)
	return r.begin(c.ep, o), nil
}

// eager returns the destination of a send that can leave whole and at once,
// and so needs no op. For any other it returns nil.
func (c *Comm) eager(dst, tag, size int) *peer {
	if !c.canSend(dst, tag) {
		return nil
	}
	p := c.ep.peer(c.worldRank(dst))
	if p.gone || !p.clear() || c.ep.route(p, size, false) != whole {
		return nil
	}
	return p
}

func (c *Comm) sendAndUnlock(p *peer, dst, tag int, buf []byte) error {
	ep := c.ep
	if dst == c.rank {
		defer ep.unlock()
		ep.drain()
		if !c.receiving() || !c.passThrough(dst, tag, buf) {
			cost := storage(len(buf))
			p.debit(cost)
			p.spend(cost)
			c.arrive(match.Envelope{Source: dst, Tag: tag, Size: len(buf)}, ep.keep(p, buf))
			ep.topUpIfLow(p)
		}
		return nil
	}
	p.debit(storage(len(buf)))
	ep.unlock()
	err := ep.transport.Send(p.rank, header(eagerPacket, c.id, tag, 0, 0), buf)
	if err != nil {
		ep.mu.Lock()
		defer ep.unlock()
		return failure(sendOp, dst, tag, c.unreachable(dst, err))
	}
	return nil
}

// sendSlowly is a blocking send that may have to wait. It releases the lock.
func (c *Comm) sendSlowly(ctx context.Context, kind opKind, dst, tag int, buf []byte) error {
	defer c.ep.unlock()
	if err := c.objection(kind, dst, tag); err != nil {
		return err
	}
	o := c.newOp(kind, dst, tag, buf)
	c.startSend(o)
	return c.finishSend(ctx, o)
}

// finishSend waits for a blocking send, and lets go of its buffer whatever
// happens.
func (c *Comm) finishSend(ctx context.Context, o *op) error {
	ep := c.ep
	ep.wait(ctx, o)
	// The receiver may have seen the envelope, and then it cannot be taken back.
	var kept []byte
	for o.busy || kept == nil && o.pending() && o.state != held {
		if o.busy {
			ep.quiet.Wait()
		} else {
			buf := o.buf
			ep.unlocked(func() { kept = append([]byte{}, buf...) })
		}
	}
	err := o.err
	switch o.state {
	case done:
	case held:
		err = fmt.Errorf("%w: %s", notSent(o.kind, o.rank, o.tag, ctx.Err()), o.delay())
		c.withdraw(o)
	default:
		o.buf = kept // the op now belongs to the library
		return fmt.Errorf("%w; %w", o.stalled(ctx), ErrInFlight)
	}
	ep.spare.putOp(o)
	return err
}

// startSend sends o now if it can, and otherwise holds it behind earlier sends.
func (c *Comm) startSend(o *op) {
	ep := c.ep
	if o.rank == ProcNull {
		ep.completeNull(o)
		return
	}
	ep.drain()
	if err := c.expect(o.rank); err != nil {
		ep.fail(o, err)
		return
	}
	p := ep.peer(c.worldRank(o.rank))
	if route := ep.route(p, len(o.buf), o.kind == ssendOp); route != hold && p.clear() {
		ep.dispatch(p, o, route)
		return
	}
	o.state = held
	p.held.push(o)
}

// dispatch sends o's message or its envelope, with the lock let go meanwhile.
func (ep *Endpoint) dispatch(p *peer, o *op, route route) {
	if route == envelope {
		p.debit(0)
		ep.announce(p, o)
		return
	}
	p.debit(storage(len(o.buf)))
	o.state, o.busy = leaving, true
	if err := ep.transmit(p, header(eagerPacket, o.comm.id, o.tag, 0, 0), o.buf); err != nil {
		ep.fail(o, o.comm.unreachable(o.rank, err))
	}
	if ep.relax(o) {
		ep.complete(o, nil)
	}
}
