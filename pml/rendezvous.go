package pml

import (
	"io"
	"slices"

	"github.com/fairmatch/fairmatch/internal/table"
	"github.com/fairmatch/fairmatch/match"
)

// A message that is large or synchronous, or has no room at its receiver, goes
// by rendezvous:
//
//	sender                     receiver
//	announce(id, tag, size) ->            the envelope is matched like any other
//	                        <- pull(id, n)   once its receive has started
//	data(id) ...            ->            straight into the receive's buffer
//	                        <- ack
//
// A peer's messages are streamed one after another, in the order pulled. See
// fetch.go for ranks in one process.

const (
	// streamPart leaves room for headers, so that a data packet fits in four of the
	// system's 64 KiB segments. Spilling into a fifth costs TCP an eighth of its speed.
	streamPart = MaxPayload - 1<<10

	// streamWindow bounds the data that a transport holds for one peer.
	streamWindow = 16 * streamPart
)

// transfers is the state of rendezvous with one peer, in both directions.
type transfers struct {
	announced table.Table[*op] // sends that wait to be pulled, by id
	lastID    uint32
	streams   opList // sends that have been pulled
	inFlight  int    // bytes sent and not acknowledged

	pulls   opList // receives that wait for data
	unacked int
}

func (p *peer) bulk() *transfers {
	if p.transfers == nil {
		p.transfers = new(transfers)
	}
	return p.transfers
}

func (t *transfers) announcedIDs() []uint32 {
	ids := make([]uint32, 0, t.announced.Len())
	for o := range t.announced.Values() {
		ids = append(ids, (*o).id)
	}
	slices.Sort(ids)
	return ids
}

// takeAnnounced removes and returns the send with this id, or nil.
func (t *transfers) takeAnnounced(id uint32) *op {
	found := t.announced.Get(uint64(id))
	if found == nil {
		return nil
	}
	o := *found
	t.announced.Delete(uint64(id))
	return o
}

// announce sends o's envelope, with the lock let go meanwhile.
func (ep *Endpoint) announce(p *peer, o *op) {
	t := p.bulk()
	for t.lastID++; t.announced.Get(uint64(t.lastID)) != nil; {
		t.lastID++ // the ids have wrapped round onto a message that still waits
	}
	id := t.lastID
	o.state, o.id = announced, id
	*t.announced.Insert(uint64(id)) = o
	if err := ep.transmit(p, header(announcePacket, o.comm.id, o.tag, id, len(o.buf)), nil); err != nil {
		ep.failAnnounced(p, id, func(o *op) error { return o.comm.unreachable(o.rank, err) })
	}
}

func (ep *Endpoint) failAnnounced(p *peer, id uint32, why func(*op) error) {
	if o := p.bulk().takeAnnounced(id); o != nil {
		ep.fail(o, why(o))
	}
}

// pull starts fetching an announced message into the receive that took it.
func (ep *Endpoint) pull(o *op, env match.Envelope, m message) {
	p := m.from
	ep.release(p, 0)
	o.status = statusOf(env, 0)
	if p.gone {
		ep.fail(o, &PeerError{Rank: env.Source, Err: ep.departed[p.rank]})
		return
	}
	o.id, o.size, o.moved, o.wanted = m.id(), env.Size, 0, min(env.Size, len(o.buf))
	o.state, o.decided = pulling, ep.clock.tick()
	o.reach(matched)
	if o.wanted > 0 && ep.neighbour(p.rank) != nil {
		ep.outbox.fetches.push(o)
		ep.outbox.pending = true
		return
	}
	if ep.queue(p, header(pullPacket, 0, 0, o.id, o.wanted), nil); o.wanted > 0 {
		p.bulk().pulls.push(o)
	} else {
		ep.pulledAll(o)
	}
}

func (ep *Endpoint) pulledAll(o *op) {
	ep.received(o, match.Envelope{Source: o.status.Source, Tag: o.status.Tag, Size: o.size}, o.wanted)
}

// pulled is the sender's answer to a pull.
func (ep *Endpoint) pulled(p *peer, id uint32, wanted int) error {
	t := p.bulk()
	if o := t.announced.Get(uint64(id)); o == nil || uint(wanted) > uint(len((*o).buf)) {
		return violation("a request for %d bytes of message %d, which were never offered", wanted, id)
	}
	o := t.takeAnnounced(id)
	if wanted == 0 {
		ep.complete(o, nil)
		return nil
	}
	o.state, o.moved, o.wanted = streaming, 0, wanted
	t.streams.push(o)
	ep.schedule(p)
	return nil
}

// stream sends p its next data packet, if there is one and the window has room.
func (ep *Endpoint) stream(p *peer) bool {
	t := p.transfers
	if t == nil || t.streams.head == nil || t.inFlight >= streamWindow {
		return false
	}
	o := t.streams.head
	part := o.buf[o.moved:min(o.wanted, o.moved+streamPart)]
	ep.streamed++
	o.moved += len(part)
	t.inFlight += len(part)
	last := o.moved == o.wanted
	if last {
		// Its receiver may leave as soon as it has this packet, and that must
		// not fail the send.
		t.streams.remove(o)
	}
	o.busy = true
	if err := ep.transmit(p, header(dataPacket, 0, 0, o.id, 0), part); err != nil {
		if t.streams.head == o {
			t.streams.remove(o)
		}
		ep.fail(o, o.comm.unreachable(o.rank, err))
	}
	if ep.relax(o) && last {
		ep.complete(o, nil)
	}
	return true
}

// fill stores the next n bytes of the message that p is streaming, from r if
// that is not nil, with the lock let go meanwhile.
func (ep *Endpoint) fill(p *peer, id uint32, n int, payload []byte, r io.Reader) (err error) {
	t := p.bulk()
	o := t.pulls.head
	if o == nil || o.id != id || o.busy || n > o.wanted-o.moved {
		return violation("%d bytes of message %d, which were not asked for", n, id)
	}
	part := o.buf[o.moved : o.moved+n]
	o.busy = true
	ep.mu.Unlock()
	if r == nil {
		copy(part, payload)
	} else {
		_, err = io.ReadFull(r, part)
	}
	ep.mu.Lock()
	if !ep.relax(o) {
		return nil // the rank has closed or the peer has left, as the next packet will find
	}
	if err != nil {
		return cutOff(err)
	}

	ep.streamed++
	if t.unacked += n; t.unacked >= streamWindow/4 {
		ep.queue(p, header(ackPacket, 0, 0, 0, t.unacked), nil)
		t.unacked = 0
	}
	if o.moved += n; o.moved == o.wanted {
		t.pulls.remove(o)
		ep.pulledAll(o)
	}
	return nil
}
