package pml

import (
	"context"
	"fmt"

	"github.com/fairmatch/fairmatch/pml/internal/flow"
	"github.com/fairmatch/fairmatch/pml/internal/wire"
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
	return c.send(ctx, sendOp, dst, tag, buf)
}

// Ssend is Send, but returns only once the message's receive has started. A
// probe, even a matched one, is not enough.
func (c *Comm) Ssend(ctx context.Context, dst, tag int, buf []byte) error {
	return c.send(ctx, ssendOp, dst, tag, buf)
}

// Isend starts a Send, and never blocks. The library owns buf until the request
// completes.
func (c *Comm) Isend(dst, tag int, buf []byte) (*Request, error) {
	// This much is inlined, so a request that the caller does not store stays on
	// the caller's stack.
	return c.isend(new(Request), sendOp, dst, tag, buf)
}

// Issend starts an Ssend, and never blocks. The library owns buf until the
// request completes.
func (c *Comm) Issend(dst, tag int, buf []byte) (*Request, error) {
	return c.isend(new(Request), ssendOp, dst, tag, buf)
}

func (c *Comm) send(ctx context.Context, kind opKind, dst, tag int, buf []byte) error {
	if err := ctx.Err(); err != nil {
		return notSent(kind, dst, tag, err)
	}
	var r Request
	if _, err := c.isend(&r, kind, dst, tag, buf); err != nil || r.op == nil {
		return err
	}
	return r.op.finishSend(ctx, buf)
}

// isend begins every send that is not persistent. One that can leave whole and at once
// is complete when the transport returns, so it needs no op, and the lock only once.
func (c *Comm) isend(r *Request, kind opKind, dst, tag int, buf []byte) (*Request, error) {
	ep := c.ep
	ep.mu.Lock()
	p := c.spendEager(kind, dst, tag, len(buf))
	if p == nil {
		defer ep.unlock()
		if err := c.checkArguments(kind, dst, tag); err != nil {
			return nil, err
		}
		r.begin(ep, c.newOp(kind, dst, tag, buf)).op.startSend()
		return r, nil
	}
	r.begin(ep, nil).count = -int64(ep.clock.tick()) // see Request.count
	if dst == c.rank {
		// The lock that delivery needs is already held.
		defer ep.unlock()
		return r, p.admit(wire.Eager(c.id, tag), buf)
	}
	ep.unlock()
	if err := p.link.Send(p.rank, Header(wire.Eager(c.id, tag)), buf); err != nil {
		ep.mu.Lock()
		defer ep.unlock()
		return nil, failure(kind, dst, tag, p.unreachable(dst, err))
	}
	return r, nil
}

// spendEager pays for a send that can leave whole and at once, and returns its
// destination. For any other it returns nil.
func (c *Comm) spendEager(kind opKind, dst, tag, size int) *peer {
	if kind != sendOp || size > c.ep.limits.EagerBytes || !c.canSend(dst, tag) {
		return nil
	}
	if p := c.peer(dst); !p.gone && p.inOrder() && p.credit.SpendEager(storage(size)) {
		return p
	}
	return nil
}

// startSend sends o's first packet if it can, and otherwise leaves o pending.
func (o *op) startSend() {
	if o.rank == ProcNull {
		o.completeNull()
		return
	}
	p := o.comm.peer(o.rank)
	if p.gone {
		o.fail(p.left(o.rank))
		return
	}
	if p.inOrder() {
		if a, ok := p.firstPacket(o); ok {
			p.ep.do(a)
			return
		}
	}
	o.state = awaitingCredit
	p.pending.PushBack(&o.node)
}

// firstPacket returns o's eager message or its RTS, if there is credit for one.
func (p *peer) firstPacket(o *op) (a action, ok bool) {
	size := len(o.buf)
	switch p.credit.Spend(o.kind == sendOp && size <= p.ep.limits.EagerBytes, storage(size)) {
	case flow.Eager:
		o.state, o.pinned = sendingEager, true
		return action{peer: p, header: wire.Eager(o.comm.id, o.tag), from: o.buf, op: o, last: true}, true
	case flow.Rendezvous:
		o.state = awaitingCTS
		id := p.transfers().out.Offer(o, size)
		return action{peer: p, header: wire.RTS(o.comm.id, wire.Envelope{Tag: o.tag, Size: size}, id)}, true
	default:
		return a, false
	}
}

// finishSend waits for a blocking send, and lets go of its buffer whatever happens. It
// takes the lock. If ctx ends after the RTS has left, the send cannot be taken back, so it
// goes on from a copy of buf, which is made outside the lock.
func (o *op) finishSend(ctx context.Context, buf []byte) error {
	settled, err := o.settleSend(ctx, nil)
	if !settled {
		_, err = o.settleSend(ctx, append([]byte{}, buf...))
	}
	return err
}

// settleSend waits for o until ctx ends, and reports whether the caller's buffer is now
// free. It is not if o needs dataCopy, and that is nil.
func (o *op) settleSend(ctx context.Context, dataCopy []byte) (settled bool, err error) {
	ep := o.comm.ep
	ep.mu.Lock()
	defer ep.unlock()
	for ep.wait(ctx, o); o.pinned; {
		ep.performed.Wait()
	}
	switch {
	case o.state == awaitingCredit:
		o.err = fmt.Errorf("%w: %s", notSent(o.kind, o.rank, o.tag, ctx.Err()), o.delay())
		o.withdraw()
	case o.pending() && dataCopy == nil:
		return false, nil
	case o.pending():
		o.buf = dataCopy // the op now belongs to the library
		return true, fmt.Errorf("%w; %w", o.stalled(ctx), ErrInFlight)
	}
	_, err = o.recycle()
	return true, err
}
