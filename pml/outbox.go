package pml

import "errors"

// The outbox holds the work that a call has caused, until the call lets go of the
// lock and does it.
//
// A peer is served by one goroutine at a time, the one that scheduled it. That
// keeps its packets in order, and no call is kept busy by other peers' traffic.
// It also keeps two ranks that answer each other by direct call from recursing:
// the inner call only queues, and the outer loop sends.
type outbox struct {
	pending  bool // there is something in ready or fetches
	ready    peerList
	fetches  opList // see fetch.go
	flushing int    // goroutines
}

// A packet is the library's own traffic, queued for one peer.
type packet struct {
	header  Header
	payload []byte
	next    *packet
}

func (ep *Endpoint) queue(to *peer, h Header, payload []byte) {
	k := ep.spare.packet()
	k.header, k.payload = h, payload
	if last := to.lastPacket; last == nil {
		k.next = k
	} else {
		k.next, last.next = last.next, k
	}
	to.lastPacket = k
	ep.schedule(to)
}

// schedule gives p a turn, in case it has something that can now leave.
func (ep *Endpoint) schedule(p *peer) {
	if !p.scheduled {
		p.scheduled = true
		ep.outbox.ready.push(p)
		ep.outbox.pending = true
	}
}

// flush takes over what is in the outbox and does it, serving the peers in turn.
func (ep *Endpoint) flush() {
	out := &ep.outbox
	ready, fetches := out.ready, out.fetches
	*out = outbox{flushing: out.flushing + 1}
	defer func() {
		out.flushing--
		ep.quiet.Broadcast()
	}()
	for ready.head != nil {
		if p := ready.pop(); ep.serve(p) {
			ready.push(p)
		} else {
			p.scheduled = false
		}
	}
	for fetches.head != nil {
		o := fetches.head
		fetches.remove(o)
		ep.fetch(o)
	}
}

// serve sends p what is next, and reports whether there was anything. The
// library's own traffic goes first.
func (ep *Endpoint) serve(p *peer) bool {
	if p.lastPacket == nil {
		released := ep.releaseHeld(p)
		return ep.stream(p) || released
	}
	k := p.lastPacket.next
	if p.lastPacket.next = k.next; k == p.lastPacket {
		p.lastPacket = nil
	}
	h, payload := k.header, k.payload
	ep.spare.putPacket(k)
	// If the peer has left, the transport reports that, and whatever depended on
	// this packet fails then.
	_ = ep.transmit(p, h, payload)
	if h.kind() == helloPacket {
		p.leading = false
	}
	return true
}

// A peerList is a queue of scheduled peers.
type peerList struct{ head, tail *peer }

func (l *peerList) push(p *peer) {
	if p.next = nil; l.head == nil {
		l.head = p
	} else {
		l.tail.next = p
	}
	l.tail = p
}

func (l *peerList) pop() *peer {
	p := l.head
	l.head = p.next
	return p
}

// transmit sends one packet, with the lock let go meanwhile.
func (ep *Endpoint) transmit(to *peer, h Header, payload []byte) error {
	ep.mu.Unlock()
	defer ep.mu.Lock()
	if to.rank == ep.rank {
		return ep.deliver(ep.rank, h, payload)
	}
	return ep.transport.Send(to.rank, h, payload)
}

// unreachable explains the transport's refusal to send to a rank of c.
func (c *Comm) unreachable(rank int, err error) error {
	if c.ep.closed || c.ep.local != nil && c.ep.local.world.closing.Load() {
		return errRankClosed
	}
	if cause, known := c.ep.departed[c.worldRank(rank)]; known {
		err = cause
	} else if errors.Is(err, ErrClosed) {
		err = nil
	}
	return &PeerError{Rank: rank, Err: err}
}
