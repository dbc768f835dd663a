package pml

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/fairmatch/fairmatch/internal/container/cacheline"
	"github.com/fairmatch/fairmatch/internal/inbox"
	"github.com/fairmatch/fairmatch/internal/schedule"
	"github.com/fairmatch/fairmatch/match"
	"github.com/fairmatch/fairmatch/pml/internal/wire"
)

// A keptStep is a packet of a collective call that has come before its turn.
type keptStep struct {
	wire.Step
	buffer *[]byte // from the free list, unless the payload fits in short
	size   int
	short  [inlineBytes]byte
}

func (s *keptStep) payload() []byte {
	if s.buffer == nil {
		return s.short[:s.size]
	}
	return (*s.buffer)[:s.size]
}

// A queue has the kept steps of one call from one rank. There is seldom more than one.
type queue struct {
	first  keptStep
	behind []keptStep
	rank   int
}

func mailKey(number uint32, rank int) uint64 { return uint64(rank)<<32 | uint64(number) }

func (ep *Endpoint) copyOf(payload []byte) *[]byte {
	if len(payload) == 0 {
		return nil
	}
	b := ep.free.buffers.get(len(payload))
	cacheline.Copy(*b, payload)
	return b
}

func (c *Comm) keepStep(rank int, s wire.Step, payload []byte) {
	var kept *keptStep
	mail, key := &c.collectives.mail, mailKey(s.Number, rank)
	if q := mail.Get(key); q != nil {
		q.behind = append(q.behind, keptStep{})
		kept = &q.behind[len(q.behind)-1]
	} else {
		q = mail.Insert(key)
		kept, q.rank = &q.first, rank
	}
	if kept.Step, kept.size = s, len(payload); len(payload) > inlineBytes {
		kept.buffer = c.ep.copyOf(payload)
	} else {
		copy(kept.short[:], payload)
	}
}

// popStep forgets the first of a queue.
func (c *Comm) popStep(q *queue) {
	if q.first.buffer != nil {
		c.ep.free.buffers.put(q.first.buffer)
	}
	if len(q.behind) == 0 {
		c.collectives.mail.Delete(mailKey(q.first.Number, q.rank))
	} else {
		q.first, q.behind = q.behind[0], q.behind[1:]
	}
}

// dropSteps discards what a rank has sent for a call that will not take it.
func (c *Comm) dropSteps(number uint32, rank int) {
	mail, key := &c.collectives.mail, mailKey(number, rank)
	for q := mail.Get(key); q != nil; q = mail.Get(key) {
		c.peer(rank).dropStep(q.first.Step, q.first.payload())
		c.popStep(q)
	}
}

func (p *peer) dropStep(s wire.Step, payload []byte) {
	if s.Form == wire.FormRTS {
		p.sendControl(wire.Reject(binary.LittleEndian.Uint32(payload)), nil)
	}
}

// A step's RTS has the message's id and size, and then any offer.
const rtsBytes = 4 + 8

// routeStep gives a step to its communicator, which c is unless that has gone or is yet to come.
func (a *account) routeStep(c *Comm, h wire.Header, payload []byte) error {
	ep, s := a.ep, h.Step()
	if s.Form > wire.FormAgreement || s.Form == wire.FormRTS && len(payload) < rtsBytes {
		return wire.Violation("a collective's packet that makes no sense")
	}
	if c == nil && (s.Form == wire.FormFault || s.Form == wire.FormAgreement) {
		c = ep.calls.retired[h.Context()]
	}
	if c == nil {
		if !ep.contexts.Keep(h.Context(), earlyPacket{a, h, slices.Clone(payload)}) {
			a.peer.dropStep(s, payload)
		}
		return nil
	}
	source, member := c.rankOf(a.peer.rank)
	switch {
	case !member:
		return wire.Violation("a collective's packet on a communicator that it does not belong to")
	case s.Form == wire.FormFault:
		return c.hearFault(source, s, payload)
	case s.Form == wire.FormAgreement:
		return c.hearShrink(source, s, payload)
	}
	c.hear(source, s, payload)
	return nil
}

// hear takes a message of a schedule.
func (c *Comm) hear(rank int, s wire.Step, payload []byte) {
	all := &c.collectives
	number := all.widen(s.Number)
	if number >= all.entered {
		c.keepStep(rank, s, payload)
		return
	}
	k, _ := all.find(number)
	if k != nil && k.err == nil && !k.agrees(rank, s) {
		k = nil
	}
	switch {
	case k == nil || k.err != nil:
		c.hearLate(rank, number, s, payload)
	case s.Form == wire.FormAsk:
	case s.Form == wire.FormAhead && k.waiter != nil && c.ep.local != nil:
		// The root's goroutine would carry each broadcast through the whole tree, and never get ahead.
		c.keepStep(rank, s, payload)
		k.waiter.Wake()
	case !k.running && k.next < len(k.Steps) && k.Steps[k.next].Peer == rank && k.Steps[k.next].Action != schedule.Send &&
		all.mail.Get(mailKey(s.Number, rank)) == nil:
		k.running = true
		if !k.take(s, payload) {
			c.peer(rank).dropStep(s, payload)
		}
		k.running = false
		k.advance()
	default:
		c.keepStep(rank, s, payload)
	}
}

// hearLate takes a message for a call that has ended. If that went well, and this is another
// root's broadcast, then each has run ahead, and it is too late to fail any but the calls that follow.
func (c *Comm) hearLate(rank int, number uint64, s wire.Step, payload []byte) {
	c.peer(rank).dropStep(s, payload)
	if s.Form == wire.FormAhead && number >= c.collectives.afterFailure {
		text := fmt.Sprintf("the ranks made different collective calls: rank %d called %s, and rank %d a Bcast with another root",
			rank, schedule.Unpack(s.Call, s.Data), c.rank)
		c.breakFrom(number, c.errorOf(&schedule.Fault{Witness: c.rank, Text: text, Mismatch: true, Lasting: true}))
	}
}

// agrees reports whether a rank has made the same call, and fails k if not.
func (k *call) agrees(rank int, s wire.Step) bool {
	if s.Call == k.header.Call && s.Data == k.header.Data {
		return true
	}
	k.mismatch(schedule.Mismatch(k.Rank, k.Signature, rank, schedule.Unpack(s.Call, s.Data)))
	return false
}

// checkMail looks at what the neighbours sent before k was entered, and reports whether k goes on.
func (k *call) checkMail() bool {
	c := k.comm
	for _, rank := range k.Neighbours {
		q := c.collectives.mail.Get(mailKey(k.header.Number, rank))
		if q == nil {
			continue
		}
		fault := &q.first
		for i := 0; i < len(q.behind) && fault.Form != wire.FormFault; i++ {
			fault = &q.behind[i]
		}
		switch {
		case fault.Form == wire.FormFault:
			f, _ := c.parseFault(fault.payload()) // as it was when it came
			k.fail(c.errorOf(f))
			return false
		case !k.agrees(rank, q.first.Step):
			return false
		case q.first.Form == wire.FormAsk:
			c.popStep(q)
		}
	}
	return true
}

// sendStep queues a packet with a copy of payload.
func (c *Comm) sendStep(rank int, s wire.Step, payload []byte) {
	p := c.peer(rank)
	if p.gone {
		return // whoever needs that rank finds out for itself
	}
	a := action{peer: p, header: s.Header(c.id), offer: c.ep.copyOf(payload)}
	if a.offer != nil {
		a.from = (*a.offer)[:len(payload)]
	}
	if s.Form == wire.FormData || s.Form == wire.FormAhead || s.Form == wire.FormAsk {
		a.kind = sendLazily
	}
	p.control.PushBack(c.ep.newAction(a))
	p.schedule()
}

func (k *call) send(rank int, buf []byte) {
	c := k.comm
	p := c.peer(rank)
	switch short := len(buf) <= k.EagerBytes; {
	case short && k.entering && !p.gone && !p.scheduled && !c.ep.hasWork():
		k.sendAtOnce(p, buf)
	case short:
		c.sendStep(rank, k.header, buf)
	case p.gone:
		k.lose(rank)
	default:
		k.offer(p, rank, buf)
	}
}

// sendAtOnce needs no copy and no action. Nothing but a fault can overtake it, since k stays
// running. If it fails, the transport reports that p has left.
func (k *call) sendAtOnce(p *peer, buf []byte) {
	h := Header(k.header.Header(k.comm.id))
	p.ep.mu.Unlock()
	defer p.ep.mu.Lock()
	_ = p.lazy.Send(p.rank, h, buf)
}

func (k *call) offer(p *peer, rank int, buf []byte) {
	c := k.comm
	t := k.newTransfer(sendOp, rank, buf)
	t.state = awaitingCTS
	rts := binary.LittleEndian.AppendUint32(t.rts[:0], p.transfers().out.Offer(&t.op, len(buf)))
	if rts = binary.LittleEndian.AppendUint64(rts, uint64(len(buf))); p.near && len(buf) > inbox.BlockSize {
		rts = t.rts[:]
		c.ep.shared.Offer(rts[rtsBytes:], buf)
	}
	s := k.header
	s.Form = wire.FormRTS
	c.sendStep(rank, s, rts)
}

// receive takes the step s if its message has come, and reports whether it did.
func (k *call) receive(s *schedule.Step) bool {
	c := k.comm
	if q := c.collectives.mail.Get(mailKey(k.header.Number, s.Peer)); q != nil {
		if k.take(q.first.Step, q.first.payload()) {
			c.popStep(q)
		}
		return true
	}
	if c.peer(s.Peer).gone {
		k.lose(s.Peer)
	} else if !k.blocking && k.mustAsk() {
		k.ask()
	}
	return false
}

func (k *call) mustAsk() bool {
	return !k.asked && k.err == nil && k.next < len(k.Steps) && k.Steps[k.next].Action == schedule.Ask
}

func (k *call) ask() {
	s := k.header
	s.Form, k.asked = wire.FormAsk, true
	k.comm.sendStep(k.Steps[k.next].Peer, s, nil)
}

// longestNew is far more than the description of any Split.
const longestNew = 1 << 30

// take gives a message to the next step, which is a receive. If it cannot, k fails, and drops its mail.
func (k *call) take(s wire.Step, payload []byte) (taken bool) {
	step, size := &k.Steps[k.next], uint64(len(payload))
	if s.Form == wire.FormRTS {
		size = binary.LittleEndian.Uint64(payload[4:])
	}
	buf := step.Buf
	if step.Action == schedule.RecvNew && size <= longestNew {
		buf = make([]byte, size)
		k.received = append(k.received, buf)
	}
	if unit := uint64(max(k.Unit, 1)); size != uint64(len(buf)) || size == 0 && s.Form == wire.FormRTS {
		k.mismatch(fmt.Sprintf("the ranks gave different counts: rank %d sends %d elements, where rank %d expects %d",
			step.Peer, size/unit, k.Rank, uint64(len(buf))/unit))
		return false
	}
	if s.Form != wire.FormRTS {
		if k.next++; step.Action == schedule.Ask {
			k.header.Form = s.Form
		}
		cacheline.Copy(buf, payload)
		return true
	}
	p := k.comm.peer(step.Peer)
	if p.gone {
		k.lose(step.Peer)
		return false
	}
	k.next++
	k.receiving++
	var offer []byte
	if p.near && len(payload) == rtsBytes+inbox.OfferSize {
		offer = payload[rtsBytes:]
	}
	rts := p.account.keep(wire.RTS(0, wire.Envelope{}, binary.LittleEndian.Uint32(payload)), offer)
	k.newTransfer(recvOp, step.Peer, buf).fetch(match.Envelope{Source: step.Peer, Size: len(buf)}, rts)
	return true
}

// A transfer is a message of a call that goes by rendezvous.
type transfer struct {
	op
	call *call
	hook hook
	rts  [rtsBytes + inbox.OfferSize]byte
}

func (k *call) newTransfer(kind opKind, rank int, buf []byte) *transfer {
	t := &transfer{op: op{comm: k.comm, kind: kind, rank: rank, buf: buf}, call: k}
	t.attach(&t.hook, t)
	if k.transfers = append(k.transfers, t); len(k.transfers) == 1 && k.waiter != nil {
		k.waiter.Wake() // see await
	}
	return t
}

// Wake is called when t has ended.
func (t *transfer) Wake() {
	k := t.call
	if t.err != nil && k.err == nil {
		k.failTransfer(t) // while t still keeps k from ending
	}
	i := slices.Index(k.transfers, t)
	if k.transfers = slices.Delete(k.transfers, i, i+1); t.kind == recvOp {
		k.receiving--
	}
	k.advance()
}

// letGo frees k from the sends that no receive has taken. They cannot be taken back, so
// each goes on from a copy, until its receiver asks for it or rejects it.
func (k *call) letGo() {
	k.transfers = slices.DeleteFunc(k.transfers, func(t *transfer) bool {
		if t.state != awaitingCTS {
			return false
		}
		if p := k.comm.peer(t.rank); !p.gone {
			p.recallOffers()
			t.buf = slices.Clone(t.buf)
		}
		t.hook.detach()
		return true
	})
}
