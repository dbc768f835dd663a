package pml

import "github.com/fairmatch/fairmatch/internal/engines"

// Counters sum up a rank, over all its communicators and peers. Collective calls are not counted.
type Counters struct {
	// These three only grow. A message is sent once flow control has let it leave.
	// Received includes those that were discarded with their communicator.
	Sent      uint64 `json:"sent"`
	Received  uint64 `json:"received"`
	PeersLost int    `json:"peers_lost"` // known to have failed, rather than closed

	// Unexpected counts the messages that have come and not been received, and UnexpectedBytes is what
	// they take from the budget.
	Unexpected      int `json:"unexpected"`
	UnexpectedBytes int `json:"unexpected_bytes"`
	Posted          int `json:"posted"`  // receives that wait for a message
	Held            int `json:"held"`    // sends that wait for room in their receiver's budget
	Blocked         int `json:"blocked"` // goroutines that sleep in a call
	// MaxBypass is the most times that a message which still waits has been passed over, among
	// each source's 16 oldest.
	MaxBypass int `json:"max_bypass"`
}

// Counters returns the rank's counters. That takes time in proportion to its peers, its
// communicators and its blocked goroutines, whatever the depth of its queues.
func (ep *Endpoint) Counters() Counters {
	notNil(ep, errNilEndpoint).lock()
	defer ep.unlock()
	n := Counters{Sent: ep.sight.sent}
	n.Unexpected, n.UnexpectedBytes = ep.stored()
	n.Received = ep.sight.arrived - uint64(n.Unexpected)
	for _, cause := range ep.departed {
		if cause != nil {
			n.PeersLost++
		}
	}
	for l := range ep.allLanes {
		n.Held += l.held
	}
	for range ep.sight.sleepers.All() {
		n.Blocked++
	}
	for _, c := range ep.allComms() {
		_, posted := c.engine.Len()
		n.Posted += posted
		for b := range engines.Of(c.engine).Backlogs() {
			n.MaxBypass = max(n.MaxBypass, b.Bypass)
		}
	}
	return n
}

func (ep *Endpoint) stored() (envelopes, bytes int) {
	for a := range ep.allAccounts {
		envelopes, bytes = envelopes+a.Stored().Envelopes, bytes+a.Stored().Bytes
	}
	return envelopes, bytes
}

func (ep *Endpoint) allAccounts(yield func(*account) bool) {
	for p := range ep.peers.Values() {
		if !yield(&p.account) {
			return
		}
	}
	for r := range ep.reserves.Values() {
		for a := range (*r).accounts.Values() {
			if !yield(a) {
				return
			}
		}
	}
}

func (ep *Endpoint) allLanes(yield func(*lane) bool) {
	for p := range ep.peers.Values() {
		if !yield(&p.lane) {
			return
		}
	}
	for r := range ep.reserves.Values() {
		for l := range (*r).lanes.Values() {
			if !yield(l) {
				return
			}
		}
	}
}
