package pml

import "github.com/fairmatch/fairmatch/match"

// admit takes in a message from the network or the ring. The payload is used
// only if m does not hold it inline.
func (ep *Endpoint) admit(h Header, size int, m message, payload []byte) error {
	if h.tag() < 0 || size < 0 {
		return violation("a message with tag %d and size %d", h.tag(), size)
	}
	if !m.from.spend(m.storage(size)) {
		return violation("more than its share of this rank's budget")
	}
	c := ep.comm(h.commID())
	if c == nil {
		ep.keepEarly(early{h, size, ep.keep(m, payload), nil})
		ep.topUpIfLow(m.from)
		return nil
	}
	source, ok := c.rankOf(m.from.rank)
	if !ok {
		return violation("a message on a communicator that it does not belong to")
	}
	c.arrive(match.Envelope{Source: source, Tag: h.tag(), Size: size}, m, payload)
	return nil
}

// arrive matches a message whose cost has been counted, or leaves it waiting.
// The envelope has been checked, so the engine has no error to give.
func (c *Comm) arrive(env match.Envelope, m message, payload []byte) {
	ep := c.ep
	var o *op
	if len(payload) > inlineBytes {
		// Look for the receive first, so that the payload is copied only once.
		if o, _, _ = c.engine.Claim(env); o == nil || o.kind == mprobeOp {
			m, payload = ep.keep(m, payload), nil
		}
	}
	if o == nil {
		o, _, _ = c.engine.Arrive(env, m)
	}
	if ep.recorder != nil {
		ep.recorder.arrive(c, env, o)
	}

	switch {
	case o == nil:
		if c.probes != nil {
			c.wakeProbes(env)
		}
	case len(payload) > inlineBytes:
		ep.release(m.from, storage(env.Size))
		ep.received(o, env, copy(o.buf, payload))
	default:
		ep.matched(o, env, m)
	}
	ep.topUpIfLow(m.from)
}

// matched gives a message to a receive or a blocked matched probe.
func (ep *Endpoint) matched(o *op, env match.Envelope, m message) {
	switch {
	case o.kind == mprobeOp:
		o.message, o.status = m, statusOf(env, env.Size)
		ep.complete(o, nil)
	case m.announced():
		ep.pull(o, env, m)
	default:
		ep.received(o, env, ep.consume(m, env.Size, o.buf))
	}
}

// received completes a receive whose buffer now holds n bytes of the message.
func (ep *Endpoint) received(o *op, env match.Envelope, n int) {
	o.status = statusOf(env, n)
	if n < env.Size {
		ep.complete(o, truncated(env, n))
	} else {
		ep.complete(o, nil)
	}
}
