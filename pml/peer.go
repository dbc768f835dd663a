package pml

import "fmt"

// A peer is what a rank keeps about another that it is in contact with, or
// about itself as a destination.
type peer struct {
	rank int // in the world

	// As a destination.
	credit     [2]int  // by resource
	held       opList  // sends that wait for credit, in order
	dry        bool    // it has no bytes to grant, so send envelopes
	leading    bool    // the greeting or a held send is on its way out, and must not be overtaken
	scheduled  bool    // it is in the outbox, or a goroutine has taken it from there
	next       *peer   // while scheduled
	lastPacket *packet // of a circular queue, so its next is the first

	gone bool

	// As a source.
	toldDry bool
	account [2]account // by resource

	transfers *transfers // made on first use; see bulk
}

// peer returns the record of a world rank, and makes contact if there is none.
func (ep *Endpoint) peer(rank int) *peer {
	if ep.recent.rank != rank {
		ep.lookUp(rank)
	}
	return ep.recent
}

func (ep *Endpoint) lookUp(rank int) {
	if ep.recent = ep.peers.Get(uint64(rank)); ep.recent == nil {
		ep.recent = ep.contact(rank)
	}
}

// nobody stands for Endpoint.recent until there has been a look-up.
var nobody = &peer{rank: ProcNull}

func (ep *Endpoint) contact(rank int) *peer {
	p := ep.peers.Insert(uint64(rank))
	p.rank = rank
	for r, pool := range ep.budget {
		p.credit[r], p.account[r].unspent = pool.reserve, pool.reserve
	}
	_, p.gone = ep.departed[rank]
	// The greeting also obliges the transport to report the peer's departure.
	// Local ranks need neither that nor the check.
	if rank != ep.rank && ep.local == nil && !p.gone {
		ep.queue(p, ep.hello(), nil)
		p.leading = true
	}
	return p
}

func (ep *Endpoint) hello() Header {
	l := ep.limits
	return header(helloPacket, 0, l.ReserveEnvelopes, uint32(l.EagerBytes), l.ReserveBytes)
}

func (ep *Endpoint) greeted(h Header) error {
	if h == ep.hello() {
		return nil
	}
	l := ep.limits
	return fmt.Errorf("its limits differ: EagerBytes, ReserveBytes and ReserveEnvelopes are %d, %d and %d there, "+
		"and %d, %d and %d here; give every rank the same",
		h.id(), h.size(), h.tag(), l.EagerBytes, l.ReserveBytes, l.ReserveEnvelopes)
}
