package pml

import (
	"context"
	"errors"
)

// Recv receives a message from source with tag into buf. Either may be a
// wildcard. A shorter message leaves the rest of buf untouched, and a longer
// one gives [ErrTruncated].
//
// If ctx ends before a message has matched, the receive is withdrawn. After
// that it is too late: Recv returns when the data has come or its sender has
// failed, so it never swallows a message.
func (c *Comm) Recv(ctx context.Context, source, tag int, buf []byte) (Status, error) {
	if err := ctx.Err(); err != nil {
		return emptyStatus(), failure(recvOp, source, tag, err)
	}
	ep := c.ep
	ep.mu.Lock()
	defer ep.unlock()
	c.pollBeforeChoice(source)
	if !c.canReceive(source, tag) {
		return c.refuse(recvOp, source, tag)
	}
	ep.drain()
	m, env, found, err := c.engine.Take(source, tag)
	if found {
		c.waits.collected++
		if ep.recorder != nil {
			ep.recorder.post(c, source, tag, false, env, true)
		}
	}
	var st Status
	switch {
	case err != nil:
		st, err = emptyStatus(), failure(recvOp, source, tag, err)
	case found && !m.announced():
		if st = statusOf(env, ep.consume(m, env.Size, buf)); st.Count < env.Size {
			err = truncated(env, st.Count)
		}
	default:
		o := c.newOp(recvOp, source, tag, buf)
		if found {
			ep.pull(o, env, m)
		} else {
			c.startReceive(o)
		}
		st, err = c.finishReceive(ctx, o)
	}
	return st, err
}

// Irecv starts a Recv, and never blocks. The library owns buf until the request
// completes.
func (c *Comm) Irecv(source, tag int, buf []byte) (*Request, error) {
	c.ep.mu.Lock()
	defer c.ep.unlock()
	c.pollBeforeChoice(source)
	if !c.canReceive(source, tag) {
		if err := c.objection(recvOp, source, tag); err != nil {
			return nil, err
		}
	}
	o := c.newOp(recvOp, source, tag, buf)
	o.requested = true
	c.startReceive(o)
	return c.ep.newRequest(o), nil
}

// Sendrecv sends out and receives into in, at the same time, so that a ring of
// ranks does not deadlock at any size. The buffers must not overlap.
//
// Each half behaves as Send or Recv does, and the error joins theirs. The status
// is empty unless a message was received.
func (c *Comm) Sendrecv(ctx context.Context, dst, sendTag int, out []byte, source, recvTag int, in []byte) (Status, error) {
	if err := ctx.Err(); err != nil {
		return emptyStatus(), notSent(sendOp, dst, sendTag, err)
	}
	c.ep.mu.Lock()
	defer c.ep.unlock()
	if err := errors.Join(c.objection(sendOp, dst, sendTag), c.objection(recvOp, source, recvTag)); err != nil {
		return emptyStatus(), err
	}
	c.ep.drain()
	receive, send := c.newOp(recvOp, source, recvTag, in), c.newOp(sendOp, dst, sendTag, out)
	c.startReceive(receive)
	c.startSend(send)
	sendErr := c.finishSend(ctx, send)
	if sendErr != nil && ctx.Err() == nil && receive.state == posted {
		// The message that it waits for may be the answer to the one that failed.
		c.withdraw(receive)
		c.ep.spare.putOp(receive)
		return emptyStatus(), sendErr
	}
	st, err := c.finishReceive(ctx, receive)
	return st, errors.Join(sendErr, err)
}

// startReceive starts a receive or a blocking matched probe.
func (c *Comm) startReceive(o *op) {
	ep := c.ep
	if o.rank == ProcNull {
		ep.completeNull(o)
		return
	}
	c.catchUp(o.rank, o.tag)
	m, env, ticket, err := c.engine.Post(o.rank, o.tag, o)
	if err != nil {
		ep.fail(o, err)
		return
	}
	waits := ticket.Posted()
	if ep.recorder != nil {
		o.traceID = ep.recorder.post(c, o.rank, o.tag, o.requested, env, !waits)
	}
	if !waits {
		c.waits.match(o, env.Source)
		ep.matched(o, env, m)
		return
	}
	o.state, o.ticket = posted, ticket
	if c.departed == 0 && (ep.local != nil || o.rank == AnySource && c.lookout) {
		return // nobody has left, and this rank would hear if they did
	}
	if err := c.expect(o.rank); err != nil {
		c.withdraw(o)
		ep.fail(o, err)
	}
}

// finishReceive waits for a blocking receive or probe, and recycles its op.
func (c *Comm) finishReceive(ctx context.Context, o *op) (Status, error) {
	ep := c.ep
	if ep.wait(ctx, o); o.state == posted {
		o.err = o.stalled(ctx)
		c.withdraw(o)
	} else if o.pending() {
		ep.wait(context.WithoutCancel(ctx), o)
	}
	st, err := o.status, o.err
	ep.spare.putOp(o)
	return st, err
}
