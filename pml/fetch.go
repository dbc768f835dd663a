package pml

import "github.com/fairmatch/fairmatch/internal/jointcopy"

// Within one process a rendezvous needs no packets after the announcement: the
// goroutine that matched the message copies it from buffer to buffer. So each
// call pays for its own messages, and several can copy at once. A call that spins
// at either rank meanwhile takes a share.
//
// Both ops are in no queue meanwhile. Nothing can fail them, and closing either
// rank waits for the copy.

// neighbour returns the endpoint of a world rank, if that is in this process.
func (ep *Endpoint) neighbour(rank int) *Endpoint {
	switch {
	case rank == ep.rank:
		return ep
	case ep.local != nil:
		return ep.local.world.ranks[rank].ep
	}
	return nil
}

// fetch completes a receive that has taken a neighbour's announcement, with the
// lock let go meanwhile.
func (ep *Endpoint) fetch(o *op) {
	sender, id, buf := ep.neighbour(o.comm.worldRank(o.status.Source)), o.id, o.buf[:o.wanted]
	var lent bool
	ep.unlocked(func() { lent = sender.lend(ep.rank, id, buf) })
	if lent {
		ep.pulledAll(o)
	} else {
		ep.fail(o, o.comm.unreachable(o.status.Source, errRankClosed))
	}
}

// lend copies the start of an announced message into buf, and completes its send.
// It returns false if this rank has closed, and so given the message up.
func (ep *Endpoint) lend(to int, id uint32, buf []byte) bool {
	ep.mu.Lock()
	defer ep.unlock()
	o := ep.peer(to).bulk().takeAnnounced(id)
	if o == nil {
		return false
	}
	o.state, o.busy, o.moved, o.wanted = streaming, true, 0, len(buf)
	ep.outbox.flushing++
	ep.copyOut(to, buf, o.buf)
	ep.outbox.flushing--
	ep.drain() // whatever that completes has completed before o
	ep.relax(o)
	ep.complete(o, nil)
	return true
}

// copyOut fills a neighbour's buffer, with the lock let go meanwhile. A rank that
// sends to itself may not be in a [World], and so has nowhere to ask for help.
func (ep *Endpoint) copyOut(to int, dst, src []byte) {
	if to == ep.rank || len(dst) <= jointcopy.Least {
		ep.unlocked(func() { copy(dst, src) })
		return
	}
	c := ep.spare.copier()
	ep.unlocked(func() { c.Copy(dst, src, &ep.local.copies, &ep.neighbour(to).local.copies) })
	ep.spare.putCopier(c)
}

// helpCopy copies a part of a message to or from this rank, and reports whether
// there was one. It needs no lock.
func (ep *Endpoint) helpCopy() bool { return ep.local != nil && ep.local.copies.Help() }
