package pml

import (
	"context"
	"fmt"

	"github.com/fairmatch/fairmatch/internal/inbox"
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
		return c.notBegun(kind, dst, tag, err)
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
	if c == nil {
		return nil, errNilComm
	}
	ep := c.ep
	ep.lockLazily()
	if kind != sendOp || len(buf) > ep.limits.EagerBytes || !c.canSend(dst, tag) {
		return c.isendWithOp(r, kind, dst, tag, buf)
	}
	p := ep.peer(c.worldRank(dst))
	l, bytes := c.lane(p), storage(len(buf))
	if p.gone || l.pending.Front() != nil || p.fenced || !l.credit.Covers(bytes) {
		return c.isendWithOp(r, kind, dst, tag, buf)
	}
	l.credit.SpendEager(bytes)
	r.begin(ep, nil).count = -int64(ep.clock.tick()) // see Request.count
	ep.sight.sent++
	if dst == c.rank && !c.reserved {
		return r, p.account.sendToSelf(wire.Eager(c.id, tag), buf)
	}
	h := wire.Eager(c.id, tag).In(l.mark)
	link := p.link
	if l.credit.Covers(ep.pool.LargestEager()) {
		link = p.lazy // if not, the next send may need the grant that this one's arrival brings
	}
	ep.loop.Progress()
	ep.unlock()
	if err := link.Send(p.rank, Header(h), buf); err != nil {
		return nil, c.sendFailed(p, dst, tag, err)
	}
	return r, nil
}

// isendWithOp ends the call.
func (c *Comm) isendWithOp(r *Request, kind opKind, dst, tag int, buf []byte) (*Request, error) {
	ep := c.ep
	defer ep.unlock()
	if c.canSend(dst, tag) && !c.lane(c.peer(dst)).credit.Covers(ep.pool.LargestEager()) {
		ep.drain() // which may bring credit, or a revocation
	}
	if err := c.checkArguments(kind, dst, tag); err != nil {
		return nil, err
	}
	r.begin(ep, c.newOp(kind, dst, tag, buf)).op.startSend()
	return r, nil
}

// sendToSelf ends the call, whose lock is the one that delivery needs.
func (a *account) sendToSelf(h wire.Header, buf []byte) error {
	defer a.ep.unlock()
	return a.admit(h, buf)
}

// sendFailed takes the lock.
func (c *Comm) sendFailed(p *peer, dst, tag int, err error) error {
	p.ep.lock()
	defer p.ep.unlock()
	return c.failure(sendOp, dst, tag, p.unreachable(dst, err))
}

// startSend sends o's first packet if it can, and otherwise leaves o pending.
func (o *op) startSend() {
	l := o.laneToStart()
	if l == nil {
		return
	}
	if l.pending.Front() == nil && !l.peer.fenced {
		if a, ok := l.firstPacket(o); ok {
			l.peer.ep.do(a)
			return
		}
	}
	l.hold(o)
}

// laneToStart returns the lane of a new send, or nil if it has ended the send.
func (o *op) laneToStart() *lane {
	if o.rank == ProcNull {
		o.completeNull()
		return nil
	}
	p := o.comm.peer(o.rank)
	if p.gone {
		o.fail(p.left(o.rank))
		return nil
	}
	return o.comm.lane(p)
}

// firstPacket returns o's eager message or its RTS, if there is credit for one.
func (l *lane) firstPacket(o *op) (a action, ok bool) {
	p, size := l.peer, len(o.buf)
	switch l.credit.Spend(o.kind == sendOp && size <= p.ep.limits.EagerBytes, storage(size)) {
	case flow.Eager:
		p.ep.sight.sent++
		o.state, o.pinned = sendingEager, true
		return action{peer: p, header: wire.Eager(o.comm.id, o.tag).In(l.mark), from: o.buf, op: o, last: true}, true
	case flow.Rendezvous:
		p.ep.sight.sent++
		o.state = awaitingCTS
		id := p.transfers().out.Offer(o, size)
		a = action{peer: p, header: wire.RTS(o.comm.id, wire.Envelope{Tag: o.tag, Size: size}, id).In(l.mark)}
		if p.near && size > inbox.BlockSize {
			a.offer = p.ep.free.buffers.get(inbox.OfferSize)
			a.from = (*a.offer)[:inbox.OfferSize]
			p.ep.shared.Offer(a.from, o.buf)
		}
		return a, true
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
	ep.lockLazily()
	defer ep.unlock()
	for ep.wait(ctx, o); o.pinned; {
		ep.performed.Wait()
	}
	switch {
	case o.state == awaitingCredit:
		o.err = fmt.Errorf("%w: %s", o.comm.notSent(o.kind, o.rank, o.tag, ctx.Err()), o.delay())
		o.withdraw()
	case o.pending() && dataCopy == nil:
		return false, nil
	case o.pending():
		o.comm.peer(o.rank).recallOffers()
		o.buf = dataCopy // the op now belongs to the library
		return true, fmt.Errorf("%w; %w", o.stalled(ctx), ErrInFlight)
	}
	_, err = o.recycle()
	return true, err
}
