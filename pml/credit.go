package pml

// The sender's side of flow control: sends leave in order, each against credit
// that the receiver has granted. See budget.go for the receiver's side.

// A route is how a send can leave just now.
type route uint8

const (
	hold     route = iota // it cannot
	whole                 // as an eager message
	envelope              // as an announcement, with the data to be pulled
)

func (ep *Endpoint) route(p *peer, size int, synchronous bool) route {
	switch {
	case p.credit[envelopes] <= 0:
		return hold
	case synchronous || size > ep.limits.EagerBytes:
		return envelope
	case storage(size) <= p.credit[bytes]:
		return whole
	case p.dry:
		return envelope
	default:
		return hold // more bytes, or word that there are none, are on their way
	}
}

// clear reports whether no earlier send stands in the way of a new one.
func (p *peer) clear() bool { return p.held.head == nil && !p.leading }

func (p *peer) debit(storage int) {
	p.credit[envelopes]--
	p.credit[bytes] -= storage
}

func (ep *Endpoint) credited(p *peer, moreEnvelopes, moreBytes int, dry bool) {
	p.credit[envelopes] += moreEnvelopes
	p.credit[bytes] += moreBytes
	p.dry = dry
	if p.held.head != nil {
		ep.schedule(p)
	}
}

// releaseHeld sends p's oldest held send, if there is now credit for it.
func (ep *Endpoint) releaseHeld(p *peer) bool {
	o := p.held.head
	if o == nil {
		return false
	}
	route := ep.route(p, len(o.buf), o.kind == ssendOp)
	if route == hold {
		return false
	}
	p.held.remove(o)
	p.leading = true
	ep.dispatch(p, o, route)
	p.leading = false
	return true
}
