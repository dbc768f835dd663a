package pml

import "github.com/fairmatch/fairmatch/internal/fifo"

// The receiver's side of flow control.
//
// A source may send only against credit. It starts with its reserve, and is
// topped back up to that whenever half is spent. What it has stored here, plus
// its unspent credit, is covered by its reserve first and by the pool beyond
// that. Since unspent credit never exceeds the reserve, a source owes the pool
// no more than it has stored: an idle source owes nothing, and no loan ever has
// to be recalled.

// A resource is one of the two things that are rationed, each by the same rules.
type resource int

const (
	envelopes resource = iota
	bytes
)

type budget [2]pool

type pool struct {
	reserve, free int
	short         fifo.Queue[*peer] // sources that wait for a loan; only while free is 0
}

// An account is one source's standing in one resource.
type account struct {
	unspent, stored int
	short           bool // it is in the pool's queue
}

func newBudget(l Limits) budget {
	return budget{
		envelopes: {reserve: l.ReserveEnvelopes, free: l.PoolEnvelopes},
		bytes:     {reserve: l.ReserveBytes, free: l.PoolBytes},
	}
}

// spend counts an arrival, and reports whether p had the credit for it.
func (p *peer) spend(storage int) bool {
	e, b := &p.account[envelopes], &p.account[bytes]
	if e.unspent < 1 || b.unspent < storage {
		return false
	}
	e.unspent--
	e.stored++
	b.unspent -= storage
	b.stored += storage
	return true
}

func (ep *Endpoint) low(p *peer, r resource) bool {
	return p.account[r].unspent <= ep.budget[r].reserve>>1
}

func (ep *Endpoint) topUpIfLow(p *peer) {
	if ep.low(p, envelopes) {
		ep.topUp(p, envelopes)
	}
	if ep.low(p, bytes) {
		ep.topUp(p, bytes)
	}
}

// topUp grants p as much as its reserve and the pool allow. If that leaves it
// low, it joins the queue for a loan.
func (ep *Endpoint) topUp(p *peer, r resource) {
	if p.gone || !ep.low(p, r) {
		return
	}
	pool, a := &ep.budget[r], &p.account[r]
	own := max(0, pool.reserve-a.stored-a.unspent)
	loan := min(pool.reserve-a.unspent-own, pool.free)
	pool.free -= loan
	a.unspent += own + loan
	if !a.short && ep.low(p, r) {
		a.short = true
		pool.short.Push(p)
		ep.barIfShort(p)
	}

	// A sender with too few bytes for a message waits for more, unless it has
	// been told that there are none.
	dry := p.account[bytes].unspent < storage(ep.limits.EagerBytes) && p.account[bytes].short
	if own+loan > 0 || dry != p.toldDry {
		p.toldDry = dry
		var grant [2]int
		grant[r] = own + loan
		var flag uint32
		if dry {
			flag = 1
		}
		ep.queue(p, header(creditPacket, 0, grant[envelopes], flag, grant[bytes]), nil)
	}
}

// release returns the room of a message that has been received.
func (ep *Endpoint) release(p *peer, storage int) {
	if p.account[envelopes].repay(1, ep.budget[envelopes].reserve) {
		ep.settle(p, envelopes, 1)
	}
	if storage > 0 && p.account[bytes].repay(storage, ep.budget[bytes].reserve) {
		ep.settle(p, bytes, storage)
	}
}

// repay reports whether anyone else could use what has been freed.
func (a *account) repay(n, reserve int) bool {
	a.stored -= n
	return a.stored+n+a.unspent > reserve || a.short
}

// settle passes on what p has just freed: its own share to itself if it is
// short, and the pool's to the sources that have waited longest.
func (ep *Endpoint) settle(p *peer, r resource, freed int) {
	pool, a := &ep.budget[r], &p.account[r]
	repaid := min(freed, max(0, a.stored+freed+a.unspent-pool.reserve))
	if a.short && repaid < freed {
		ep.topUp(p, r)
	}
	pool.free += repaid
	for pool.free > 0 && pool.short.Len() > 0 {
		next, _ := pool.short.Pop()
		next.account[r].short = false
		ep.topUp(next, r)
		ep.barIfShort(next)
	}
}

// forfeit takes back the credit of a source that has left.
func (ep *Endpoint) forfeit(p *peer) {
	for r := range p.account {
		unspent := p.account[r].unspent
		p.account[r].unspent = 0
		ep.settle(p, resource(r), unspent)
	}
}
