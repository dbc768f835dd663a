package pml

import (
	"io"

	"github.com/fairmatch/fairmatch/internal/container/cacheline"
	"github.com/fairmatch/fairmatch/internal/container/list"
	"github.com/fairmatch/fairmatch/internal/inbox"
	"github.com/fairmatch/fairmatch/pml/internal/wire"
)

// Under the lock, code only changes state, and leaves what it wants done in the outbox.
// The call that holds the lock then does that itself, in flush. Apart from waiting,
// nothing else lets go of the lock before its call ends.
//
// Invariant: the outbox is empty whenever the lock is free.
type outbox struct {
	actions list.List[*action]
	// peers may have something that can now leave. Each is served by one goroutine at a
	// time, the one that scheduled it. That keeps its packets in order, and two ranks that
	// answer each other by direct call from recursing: the inner call only queues.
	peers list.List[*peer]
}

// An action is I/O, or a copy that is too long to make under the lock.
type action struct {
	kind   actionKind
	last   bool // its op is complete once it is done
	peer   *peer
	header wire.Header
	op     *op       // whose buffer it uses, and which is pinned meanwhile; or nil
	from   []byte    // the payload to send or to copy
	to     []byte    // the buffer to fill
	reader io.Reader // in place of from
	offer  *[]byte   // a buffer from the free list, with the offer to send or to fetch
	offset int       // of to, in what is fetched
	node   list.Node[*action]
}

type actionKind uint8

const (
	sendPacket    actionKind = iota
	storeFragment            // into a receive's buffer
	getData                  // by single copy, at the receiver
	giveData                 // the same copy, at the sender
	fetchData                // by single copy from another process
	pollTransport
	sendLazily // a packet that need not arrive before its receiver's next call
)

// freeActions covers a grant of credit to each of 256 sources at once.
const freeActions = 256

func (ep *Endpoint) newAction(a action) *list.Node[*action] {
	kept := ep.free.actions.GetOrNew()
	*kept = a
	kept.node.Value = kept
	return &kept.node
}

// do leaves an action in the outbox.
func (ep *Endpoint) do(a action) { ep.outbox.actions.PushBack(ep.newAction(a)) }

func (ep *Endpoint) popAction(l *list.List[*action]) (a action, ok bool) {
	if kept, ok := l.PopFront(); ok {
		a, *kept = *kept, action{}
		ep.free.actions.Put(kept, freeActions)
		return a, true
	}
	return a, false
}

func (ep *Endpoint) hasWork() bool {
	return ep.outbox.actions.Front() != nil || ep.outbox.peers.Front() != nil || ep.pool.HasGrants()
}

// settle is flush, for a caller that seldom has anything to do.
func (ep *Endpoint) settle() {
	if ep.hasWork() {
		ep.flush()
	}
}

// unlock ends a call.
func (ep *Endpoint) unlock() {
	if ep.hasWork() {
		ep.flushAndUnlock()
	} else {
		ep.mu.Unlock()
	}
}

func (ep *Endpoint) flushAndUnlock() {
	// Even if a transport or a local receiver's policy panics. Otherwise a deferred
	// Close would hang, and hide the panic.
	defer ep.mu.Unlock()
	ep.flush()
}

// flush does all that is in the outbox, and all that follows from it: the actions first,
// and then a packet for each peer in turn. It moves them to lists of its own before it lets
// go of the lock, so that no other call takes them over.
func (ep *Endpoint) flush() {
	var own outbox
	for {
		for g, ok := ep.pool.NextGrant(); ok; g, ok = ep.pool.NextGrant() {
			g.To.sendCredit(g.Credit)
		}
		own.actions.TakeAll(&ep.outbox.actions)
		own.peers.TakeAll(&ep.outbox.peers)

		a, ok := ep.popAction(&own.actions)
		for !ok {
			p, found := own.peers.PopFront()
			if !found {
				return
			}
			if a, ok = p.nextPacket(); ok {
				own.peers.PushBack(&p.turn)
			}
			p.scheduled = ok
		}
		a.finish(ep.perform(&a))
	}
}

// perform is the one place that lets go of the lock for I/O or copying, and takes it again.
func (ep *Endpoint) perform(a *action) (err error) {
	// Close waits for the rest, but a read may last as long as its peer stalls.
	awaited := a.reader == nil
	if awaited {
		ep.performing++
	}
	ep.mu.Unlock()
	defer func() {
		if ep.mu.Lock(); awaited {
			ep.performing--
		}
		ep.performed.Broadcast()
	}()

	switch {
	case a.kind == sendPacket:
		err = a.peer.link.Send(a.peer.rank, Header(a.header), a.from)
	case a.kind == sendLazily:
		err = a.peer.lazy.Send(a.peer.rank, Header(a.header), a.from)
	case a.kind == getData:
		err = a.peer.link.(singleCopy).get(a.peer.rank, a.header.ID(), a.to)
	case a.kind == fetchData:
		if !ep.shared.Fetch(a.peer.rank, [inbox.OfferSize]byte(*a.offer), a.offset, a.to) {
			err = errNotFetched
		}
	case a.kind == pollTransport:
		ep.poller.Poll()
	case a.reader != nil:
		_, err = io.ReadFull(a.reader, a.to)
	default:
		cacheline.Copy(a.to, a.from)
	}
	return err
}

// finish takes the result of an action, with the lock held again.
func (a *action) finish(err error) {
	switch a.kind {
	case sendPacket, sendLazily:
		a.peer.sent(a, err)
	case storeFragment:
		a.peer.stored(a, err)
	case getData:
		a.op.gotData(err)
	case giveData:
		a.op.unpin()
		a.op.complete(nil)
	case fetchData:
		a.peer.fetched(a, err)
	case pollTransport:
	}
}
