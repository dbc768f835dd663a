package pml

import (
	"context"

	"github.com/fairmatch/fairmatch/internal/container/cacheline"
	"github.com/fairmatch/fairmatch/internal/park"
)

// A waiter is a goroutine that is blocked on one op or on several.
type waiter struct {
	park.Waiter
	one     hook
	several []hook
	sleep   sleep
	// attends is set if its call cannot return before some long send has been taken. A receiver
	// can then count on it to stream; see [peer.canStream].
	attends bool
}

const (
	// freeWaiters covers as many goroutines blocked on one rank.
	freeWaiters = 256
	// keptHooks is the longest list of requests whose room a free waiter keeps.
	keptHooks = 1024
)

func (ep *Endpoint) newWaiter() *waiter {
	if w := ep.free.waiters.Get(); w != nil {
		return w
	}
	w := cacheline.New[waiter]()
	w.ShareWith(&ep.loop)
	return w
}

func (ep *Endpoint) recycleWaiter(w *waiter) {
	w.attends = false
	if w.Reset(); cap(w.several) > keptHooks {
		w.several = nil
	}
	ep.free.waiters.Put(w, freeWaiters)
}

// wait returns when o has completed or ctx has ended. It lets go of the lock meanwhile.
func (ep *Endpoint) wait(ctx context.Context, o *op) (r result, completed bool) {
	return ep.waitAttending(ctx, o, o.state == awaitingCTS)
}

func (ep *Endpoint) waitAttending(ctx context.Context, o *op, attends bool) (r result, completed bool) {
	if !o.pending() {
		return result{o.status, o.err, o.order}, true
	}
	w := ep.newWaiter()
	w.attends = attends
	o.attach(&w.one, w)
	ep.park(ctx, w)
	r, completed = w.one.result, w.one.op == nil
	w.one.detach()
	ep.recycleWaiter(w)
	return r, completed
}

// park returns when w has been woken or ctx has ended. It lets go of the lock meanwhile.
func (ep *Endpoint) park(ctx context.Context, w *waiter) {
	for ; !w.Woken(); ep.sleep(ctx, w) {
		if ep.spin(ctx, w); w.Woken() || ctx.Err() != nil {
			break
		}
	}
	if ep.shared != nil && ep.listeners > 0 {
		ep.shared.Rest() // or they would wait until the transport finds that nobody watches
	}
}

// partner returns the peer whose library w waits for, rather than for its program to send, or nil.
func (w *waiter) partner() *peer {
	if o := w.one.op; o != nil && o.state >= awaitingCredit && o.state <= receivingData {
		return o.comm.peer(o.counterpart())
	}
	return nil
}

// spin drives the rank until w is woken, or has spun for long enough with no data moving.
func (ep *Endpoint) spin(ctx context.Context, w *waiter) {
	if w.attends && ep.shared != nil && !w.Crowded() {
		ep.shared.Attend(+1)
		defer ep.shared.Attend(-1)
	}
	ep.spinning++
	ep.drain()
	if ep.settle(); !w.Woken() && ctx.Err() == nil && w.StartSpin(w.partner() != nil) {
		ep.spinOn(ctx, w)
		w.EndSpin()
	}
	ep.spinning--
}

func (ep *Endpoint) spinOn(ctx context.Context, w *waiter) {
	for fragments, more := ep.fragments, true; more && !w.Woken(); {
		more = ep.watch(ctx, w)
		ep.drain()
		if ep.settle(); ep.fragments != fragments && ctx.Err() == nil {
			fragments, more = ep.fragments, true
			w.RenewSpin()
		}
	}
}

// rouse has the goroutines that are blocked on o spin, since they move its fragments faster than
// a transport that is woken for each.
func (o *op) rouse() {
	for h := range o.hooks.All() {
		if w, ok := h.then.(*waiter); ok {
			w.Rouse()
		}
	}
}

// watch lets go of the lock until w is woken or the inbox has something, and reports whether w
// may still spin.
func (ep *Endpoint) watch(ctx context.Context, w *waiter) bool {
	ep.mu.Unlock()
	defer ep.mu.Lock()
	if ep.shared != nil {
		ep.shared.Watch()
	}
	for cost := ep.pollCost(); w.Spin(ctx, cost); {
		if ep.poller != nil {
			ep.poller.Poll()
		}
		if w.Woken() || ep.hasMail() {
			return true
		}
	}
	return false
}

func (ep *Endpoint) sleep(ctx context.Context, w *waiter) {
	ep.listen(+1)
	ep.settle()
	partner := w.partner()
	ep.beginSleep(ctx, w)
	ep.mu.Unlock()
	defer func() {
		ep.mu.Lock()
		ep.endSleep(w)
		ep.listen(-1)
	}()
	if ep.rest(); partner != nil && partner.near {
		ep.shared.Nudge(partner.rank)
	}
	w.Sleep(ctx)
}
