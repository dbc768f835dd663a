package pml

import (
	"fmt"
	"io"
)

// inbound is the face that an endpoint shows its transport.
type inbound Endpoint

func (in *inbound) Deliver(src int, h Header, payload []byte) error {
	if err := in.checkSource(src); err != nil {
		return err
	}
	return (*Endpoint)(in).deliver(src, h, payload)
}

func (in *inbound) checkSource(src int) error {
	if uint(src) >= uint(in.size) || src == in.rank {
		return fmt.Errorf("packet from bad rank %d: want 0 to %d, other than this rank, %d", src, in.size-1, in.rank)
	}
	return nil
}

// deliver takes a packet from a peer, or from this rank itself.
func (ep *Endpoint) deliver(src int, h Header, payload []byte) error {
	if !ep.mu.TryLock() {
		ep.knock()
		defer ep.knocking.Add(-1)
	}
	defer ep.unlock()
	p, err := ep.sender(src)
	if err == nil {
		if err = ep.handle(p, h, payload); err != nil {
			ep.depart(src, err)
		}
	}
	return err
}

func (in *inbound) DeliverFrom(src int, h Header, n int, r io.Reader) error {
	if err := in.checkSource(src); err != nil {
		return err
	}
	if n < 0 || n > MaxPayload {
		return in.fail(src, violation("a packet of %d bytes", n))
	}
	if h.kind() != dataPacket {
		return in.readWhole(src, h, n, r)
	}
	ep := (*Endpoint)(in)
	ep.mu.Lock()
	defer ep.unlock()
	p, err := ep.sender(src)
	if err != nil {
		return err
	}
	if err = ep.fill(p, h.id(), n, nil, r); err != nil {
		ep.depart(src, err)
	}
	return err
}

// readWhole delivers a packet whose destination is not known until it has come.
func (in *inbound) readWhole(src int, h Header, n int, r io.Reader) error {
	ep := (*Endpoint)(in)
	ep.mu.Lock()
	b := ep.spare.buffer(max(n, inlineBytes+1))
	ep.mu.Unlock()
	defer func() {
		ep.mu.Lock()
		ep.spare.putBuffer(b)
		ep.mu.Unlock()
	}()
	if _, err := io.ReadFull(r, b.bytes[:n]); err != nil {
		return in.fail(src, cutOff(err))
	}
	return ep.deliver(src, h, b.bytes[:n])
}

func (in *inbound) fail(src int, cause error) error {
	in.Left(src, cause)
	return cause
}

func (in *inbound) Left(peer int, cause error) {
	ep := (*Endpoint)(in)
	ep.mu.Lock()
	defer ep.unlock()
	ep.drain()
	if in.checkSource(peer) == nil {
		ep.depart(peer, cause)
	}
}

// sender returns the peer that a packet came from, if the packet is wanted.
func (ep *Endpoint) sender(src int) (*peer, error) {
	ep.drain() // what is in the ring came first
	if ep.closed {
		return nil, errRankClosed
	}
	p := ep.peer(src)
	if p.gone {
		return nil, &PeerError{Rank: src, Err: ep.departed[src]}
	}
	return p, nil
}

// handle acts on a packet. An error means that p can no longer be trusted.
func (ep *Endpoint) handle(p *peer, h Header, payload []byte) error {
	switch h.kind() {
	case eagerPacket:
		if len(payload) > ep.limits.EagerBytes {
			return violation("an eager message of %d bytes, over the limit of %d", len(payload), ep.limits.EagerBytes)
		}
		return ep.admit(p, h, payload)
	case announcePacket:
		if size := h.word & maxSize; size > maxMessage {
			return violation("the envelope of a message of %d bytes", size)
		}
		return ep.admit(p, h, nil)
	case pullPacket:
		return ep.pulled(p, h.id(), h.size())
	case refusePacket:
		ep.failAnnounced(p, h.id(), func(*op) error { return errRefused })
	case dataPacket:
		return ep.fill(p, h.id(), len(payload), payload, nil)
	case ackPacket:
		p.bulk().inFlight -= h.size()
		ep.schedule(p)
	case creditPacket:
		ep.credited(p, h.tag(), h.size(), h.id() == 1)
	case helloPacket:
		return ep.greeted(h)
	case collectivePacket:
		return ep.collectiveStep(p, h, payload)
	default:
		return violation("a packet of unknown kind %d", h.kind())
	}
	return nil
}

func violation(format string, args ...any) error {
	return fmt.Errorf("it broke the protocol: it sent "+format, args...)
}

func cutOff(err error) error { return fmt.Errorf("its message was cut off: %w", err) }
