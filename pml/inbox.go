package pml

import (
	"runtime"

	"github.com/fairmatch/fairmatch/internal/inbox"
	"github.com/fairmatch/fairmatch/pml/internal/wire"
)

// A rank may have an inbox: memory in which senders leave packets without taking its lock.
// A call drains it as it takes the lock, unless it has no use for what has come; see lockLazily.
// When a goroutine sleeps instead of calling, the inbox sees to it that someone else drains.

// lock begins a call.
func (ep *Endpoint) lock() {
	ep.mu.Lock()
	if in := ep.inbox.Load(); in != nil && (*in).Ready() {
		ep.drainOrUnlock(*in, false)
	}
}

// lockLazily is lock for a call that starts a send or a collective, or that drains anyway if it must
// wait. Only a World promises what has arrived by then. Packets are cheaper to take several at a
// time, and a long message streams only if its RTS is met by a call that waits.
func (ep *Endpoint) lockLazily() {
	ep.mu.Lock()
	if in := ep.inbox.Load(); in != nil && ep.local != nil && (*in).Ready() {
		ep.drainOrUnlock(*in, false)
	}
}

// drainOrUnlock lets go of the lock if a policy panics, since the caller has yet to defer that.
func (ep *Endpoint) drainOrUnlock(in inbox.Inbox[Header], all bool) {
	drained := false
	defer func() {
		if !drained {
			ep.mu.Unlock()
		}
	}()
	in.Drain((*sink)(ep), all)
	drained = true
}

func (ep *Endpoint) drain() {
	if in := ep.inbox.Load(); in != nil {
		(*in).Drain((*sink)(ep), false)
	}
}

// hasMail reports whether lock would drain anything. It needs no lock.
func (ep *Endpoint) hasMail() bool {
	in := ep.inbox.Load()
	return in != nil && (*in).Ready()
}

// Adopt is for a transport over shared memory to call from its Start; see [inbox.Host].
func (in *inbound) Adopt(s inbox.Shared[Header], others inbox.Poller) (drain func()) {
	ep := (*Endpoint)(in)
	ep.shared, ep.poller = s, others
	ranks := 1
	for rank := range ep.size {
		if s.Reaches(rank) {
			ranks++
		}
	}
	ep.loop.Share(ranks, runtime.NumCPU(), ep.rest)
	ep.inbox.Store(new(inbox.Inbox[Header](s)))
	return func() {
		ep.lock()
		ep.unlock()
		ep.loop.Rouse()
	}
}

// A sink is [inbound] for a caller that holds the lock.
type sink Endpoint

func (s *sink) Deliver(src int, header Header, payload []byte) (err error) {
	p, h := s.recent, wire.Header(header)
	if p.rank != src || p.gone || s.closed {
		if p, err = (*inbound)(s).source(src); err != nil {
			return err
		}
	}
	switch {
	case h.IsEager(len(payload), s.limits.EagerBytes):
		err = p.account.admit(h, payload)
	case h.Kind() == wire.KindFragment:
		err = p.storeNow(h.ID(), payload) // the payload is gone once this returns
	default:
		err = p.handle(h, payload)
	}
	if err != nil {
		p.ep.depart(src, err)
	}
	return err
}

func (s *sink) Left(peer int, cause error) { (*Endpoint)(s).depart(peer, cause) }
