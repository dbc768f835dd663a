package pml

import "github.com/fairmatch/fairmatch/match"

// admit takes in an eager message or an announcement, from the network or the
// ring.
func (ep *Endpoint) admit(p *peer, h Header, payload []byte) error {
	cost := storage(len(payload))
	if h.tag() < 0 {
		return violation("a message with tag %d", h.tag())
	}
	if !p.spend(cost) {
		return violation("more than its share of this rank's budget")
	}
	c := ep.comm(h.commID())
	if c == nil {
		m, size := ep.unwrap(p, h, payload)
		ep.keepEarly(early{h, size, m, nil})
	} else if source, member := c.rankOf(p.rank); !member {
		ep.release(p, cost)
		return violation("a message on a communicator that it does not belong to")
	} else if h.kind() == eagerPacket && c.receiving() && c.passThrough(source, h.tag(), payload) {
		ep.release(p, cost)
	} else {
		m, size := ep.unwrap(p, h, payload)
		c.arrive(match.Envelope{Source: source, Tag: h.tag(), Size: size}, m)
	}
	ep.topUpIfLow(p)
	return nil
}

// unwrap returns a packet's message in a form that can wait, and its size.
func (ep *Endpoint) unwrap(p *peer, h Header, payload []byte) (m message, size int) {
	if h.kind() == announcePacket {
		return announcement(p, h.id()), h.size()
	}
	return ep.keep(p, payload), len(payload)
}

// receiving reports whether receives are posted, and no matched probe that might
// come before them.
func (c *Comm) receiving() bool {
	_, posted := c.engine.Len()
	return posted > 0 && c.mprobes == 0
}

// passThrough copies an eager message straight into the posted receive that it
// goes to, and reports whether there was one. It needs c to be receiving.
func (c *Comm) passThrough(source, tag int, payload []byte) bool {
	env := match.Envelope{Source: source, Tag: tag, Size: len(payload)}
	o, found, _ := c.engine.Claim(env) // the envelope has been checked
	if found {
		if c.ep.recorder != nil {
			c.ep.recorder.arrive(c, env, o)
		}
		c.waits.match(o, source)
		c.ep.received(o, env, copy(o.buf, payload))
	}
	return found
}

// arrive matches a message whose cost has been counted, or leaves it waiting.
func (c *Comm) arrive(env match.Envelope, m message) {
	o, found, _ := c.engine.Arrive(env, m) // the envelope has been checked
	if c.ep.recorder != nil {
		c.ep.recorder.arrive(c, env, o)
	}
	if found {
		c.waits.match(o, env.Source)
		c.ep.matched(o, env, m)
		return
	}
	c.vacancy.clear()
	if c.probes != nil {
		c.wakeProbes(env)
	}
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
