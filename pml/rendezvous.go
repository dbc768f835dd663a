package pml

import (
	"io"

	"github.com/fairmatch/fairmatch/internal/container/cacheline"
	"github.com/fairmatch/fairmatch/internal/inbox"
	"github.com/fairmatch/fairmatch/match"
	"github.com/fairmatch/fairmatch/pml/internal/rendezvous"
	"github.com/fairmatch/fairmatch/pml/internal/wire"
)

// transfers are the messages to and from one peer that go by rendezvous: those that
// are large or synchronous, or for whose bytes there is no credit.
type transfers struct {
	out rendezvous.Sender[*op]
	in  rendezvous.Receiver[*op]
}

func (p *peer) transfers() *transfers {
	if p.bulk == nil {
		p.bulk = new(transfers)
	}
	return p.bulk
}

// askForData answers the RTS that a receive has taken.
func (o *op) askForData(env match.Envelope, rts message) {
	o.comm.ep.pool.Release(&rts.from.Account, 0)
	o.fetch(env, rts)
}

// fetch is askForData for an RTS that holds no credit.
func (o *op) fetch(env match.Envelope, rts message) {
	p, ep := rts.from.peer, o.comm.ep
	o.status = statusOf(env, 0)
	if p.gone {
		o.fail(p.left(env.Source))
		return
	}
	o.size, o.moved, o.wanted = env.Size, 0, min(env.Size, len(o.buf))
	o.state, o.decided = receivingData, ep.clock.tick()
	o.reach(matched)

	// During a single copy the op is in no queue, so nothing can fail it.
	enough := wire.CTS(rts.id(), 0, 0)
	switch _, direct := p.link.(singleCopy); {
	case o.wanted == 0:
		p.sendControl(enough, nil)
		o.gotData(nil)
	case direct:
		ep.do(action{kind: getData, peer: p, header: enough, op: o, to: o.buf[:o.wanted]})
	case rts.hasOffer() && !p.canStream(o):
		offer := ep.free.buffers.get(inbox.OfferSize)
		rts.copyOffer(*offer)
		ep.startFetch(action{kind: fetchData, peer: p, header: enough, op: o, offer: offer, to: o.buf[:o.wanted]})
	default:
		p.askForFragments(o, rts.id())
	}
}

// canStream reports whether both ends have a goroutine that only waits. Their two copies at
// once, through shared memory, are then faster than the kernel's single one.
func (p *peer) canStream(o *op) bool {
	ep := p.ep
	return (!o.requested || o.hooks.Front() != nil || ep.spinning > 0) && ep.shared.Attended(p.rank, o.wanted)
}

func (p *peer) askForFragments(o *op, id uint32) {
	fragment := rendezvous.FragmentBytes
	if p.near {
		fragment = inbox.BlockSize
		o.rouse()
	}
	if err := p.transfers().in.Expect(o, id, o.wanted, fragment); err != nil {
		p.ep.depart(p.rank, err)
		o.gotData(err)
		return
	}
	p.sendControl(wire.CTS(id, o.wanted, fragment), nil)
}

// gotData completes a receive whose data has all come, or cannot.
func (o *op) gotData(err error) {
	if source := o.status.Source; err != nil {
		o.fail(o.comm.peer(source).unreachable(source, err))
	} else {
		o.received(match.Envelope{Source: source, Tag: o.status.Tag, Size: o.size}, o.wanted)
	}
}

// handleCTS starts the fragments of a send, or completes it if no bytes are wanted.
func (p *peer) handleCTS(id uint32, wanted, fragment int) error {
	o, err := p.transfers().out.Clear(id, wanted, fragment)
	switch {
	case err != nil:
		return err
	case wanted == 0:
		o.complete(nil)
	default:
		o.state, o.moved, o.wanted = sendingData, 0, wanted
		if p.schedule(); p.near {
			o.rouse()
		}
	}
	return nil
}

func (p *peer) nextFragment() (a action, ok bool) {
	if p.bulk == nil {
		return a, false
	}
	f, ok := p.bulk.out.Next()
	if !ok {
		return a, false
	}
	o := f.Of
	o.moved, o.pinned = f.To, true
	p.ep.fragments++
	return action{peer: p, header: wire.Fragment(f.ID), from: o.buf[f.From:f.To], op: o, last: f.Last}, true
}

// handleFragment leaves an action to store n bytes, which are in payload or else yet to be read from r.
func (p *peer) handleFragment(id uint32, n int, payload []byte, r io.Reader) error {
	f, err := p.transfers().in.Place(id, n)
	if o := f.Of; err == nil {
		o.pinned = true
		p.ep.do(action{kind: storeFragment, peer: p, op: o, from: payload, reader: r, to: o.buf[f.From:f.To], last: f.Last})
	}
	return err
}

// storeNow is handleFragment for a payload that is short, and cannot be kept.
func (p *peer) storeNow(id uint32, payload []byte) error {
	f, err := p.transfers().in.Place(id, len(payload))
	if o := f.Of; err == nil {
		to := o.buf[f.From:f.To]
		cacheline.Copy(to, payload)
		p.stored(&action{op: o, to: to, last: f.Last}, nil)
	}
	return err
}

// stored takes the result of storing a fragment.
func (p *peer) stored(a *action, err error) {
	o := a.op
	if !o.unpin() {
		return // the rank has closed, or the peer has left
	}
	if err != nil {
		p.ep.depart(p.rank, cutOff(err))
		return
	}
	p.ep.fragments++
	if ack := p.bulk.in.Stored(len(a.to)); ack > 0 {
		p.sendControl(wire.Ack(ack), nil)
	}
	if o.moved += len(a.to); a.last {
		o.gotData(nil)
	}
}

// give is the sender's side of a single copy. It copies the start of a message to dst's
// buffer, and completes the send. It fails if this rank has closed, and so given the
// message up. It takes the lock.
func (ep *Endpoint) give(dst int, id uint32, buf []byte) error {
	ep.lock()
	defer ep.unlock()
	p := ep.peer(dst)
	o, found := p.transfers().out.Withdraw(id)
	if !found && p.gone && !ep.closed {
		return p.left(dst)
	} else if !found {
		return errRankClosed
	}
	o.state, o.pinned, o.moved, o.wanted = sendingData, true, 0, len(buf)
	ep.do(action{kind: giveData, op: o, from: o.buf, to: buf})
	return nil
}
