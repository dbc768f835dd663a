package pml

import (
	"cmp"
	"maps"
	"slices"
)

// Departed lists the ranks of c that are known to have failed or closed, by
// rank, and returns a channel that is closed when that changes or c is closed.
//
// A rank always learns of the peers that it has sent to, heard from or waited
// for. Whether it learns of the others depends on the transport.
func (c *Comm) Departed() (gone []*PeerError, changed <-chan struct{}) {
	c.notNil().ep.lock()
	defer c.ep.unlock()
	if c.departure == nil {
		c.departure = make(chan struct{})
	}
	changed = c.departure
	if !c.exists() && c.unusable != errCommNotReady { //nolint:errorlint // a state, never wrapped
		c.signalDeparture()
	} else if t := c.ep.local; t != nil {
		t.subscribe(toDepartures)
	}
	return c.departures(), changed
}

// departure reports whether a rank is known to have left, and why. It makes no contact.
func (ep *Endpoint) departure(worldRank int) (gone bool, cause error) {
	if cause, gone = ep.departed[worldRank]; !gone && ep.local != nil {
		return ep.local.departure(worldRank)
	}
	return gone, cause
}

// departedRanks lists those for which departure says yes, in two parts that may overlap.
func (ep *Endpoint) departedRanks() (told map[int]error, logged []int) {
	if ep.local != nil {
		logged = ep.local.log()
	}
	return ep.departed, logged
}

func (c *Comm) departures() (gone []*PeerError) {
	add := func(worldRank int) {
		if rank, member := c.rankOf(worldRank); member {
			if left, cause := c.ep.departure(worldRank); left {
				gone = append(gone, &PeerError{Rank: rank, Err: cause})
			}
		}
	}
	told, logged := c.ep.departedRanks()
	if c.size <= len(told)+len(logged) {
		for rank := range c.size {
			add(c.worldRank(rank))
		}
		return gone
	}
	for _, worldRank := range slices.AppendSeq(logged, maps.Keys(told)) {
		add(worldRank)
	}
	slices.SortFunc(gone, func(a, b *PeerError) int { return cmp.Compare(a.Rank, b.Rank) })
	return slices.CompactFunc(gone, func(a, b *PeerError) bool { return a.Rank == b.Rank })
}

// firstDeparture returns the lowest rank that has failed, or else the lowest that has closed, or nil.
func (c *Comm) firstDeparture() *PeerError {
	gone := c.departures()
	if len(gone) == 0 {
		return nil
	}
	return gone[max(0, slices.IndexFunc(gone, func(e *PeerError) bool { return e.Err != nil }))]
}

func (c *Comm) signalDeparture() {
	if c.departure != nil {
		close(c.departure)
		c.departure = nil
	}
}

// depart fails whatever needs a rank that has left. Its messages that are here
// already stay, and can be received.
func (ep *Endpoint) depart(worldRank int, cause error) {
	if _, known := ep.departed[worldRank]; known || ep.closed {
		return
	}
	ep.noteDeparture(worldRank, cause)
	ep.sight.noteDeparture()
	if p := ep.peers.Get(uint64(worldRank)); p != nil {
		p.gone = true
		ep.pool.Close(&p.account.Account)
		why := func(o *op) error { return p.left(o.counterpart()) }
		p.abandon(why)
		p.loseLanes(why)
	}
	ep.mendRing(worldRank, cause)
	ep.loseInRetired(worldRank)
	for _, c := range ep.commsWith(worldRank) {
		rank, _ := c.rankOf(worldRank)
		c.lost(rank)
	}
}

func (ep *Endpoint) noteDeparture(worldRank int, cause error) {
	if ep.departed == nil {
		ep.departed = map[int]error{}
	}
	ep.departed[worldRank] = cause
}

// commsWith returns the communicators that a rank is in, oldest first.
func (ep *Endpoint) commsWith(worldRank int) []*Comm {
	all := []*Comm{ep.world}
	for _, c := range ep.comms {
		if _, member := c.rankOf(worldRank); member {
			all = append(all, c)
		}
	}
	slices.SortFunc(all, func(a, b *Comm) int { return cmp.Compare(a.number, b.number) })
	return all
}

// abandon fails every send to p, and every receive that waits for its data.
func (p *peer) abandon(why func(*op) error) {
	if p.bulk != nil {
		p.recallOffers()
		for _, o := range append(p.bulk.out.Abandon(), p.bulk.in.Abandon()...) {
			o.fail(why(o))
		}
	}
	p.lane.abandon(why) // these were sent last, so they complete last
}

func (c *Comm) lost(rank int) {
	cause := c.ep.departed[c.worldRank(rank)]
	c.failPostedFrom(rank, &PeerError{Rank: rank, Err: cause})
	c.announce(rank, cause)
	c.rewatch(rank)
	c.loseInCollectives(rank)
}

// announce is for those who have asked to hear of any rank's departure.
func (c *Comm) announce(rank int, cause error) {
	if c.signalDeparture(); cause != nil {
		c.noteFailure(rank)
	}
}

// failPostedFrom fails the receives and blocked probes that name source, which may be the wildcard.
func (c *Comm) failPostedFrom(source int, why error) {
	posted := c.engine.PostedFrom(source)
	if c.probes != nil {
		posted = append(posted, c.probes.PostedFrom(source)...)
	}
	for _, r := range posted {
		r.Value.withdraw()
		r.Value.fail(why)
	}
}
