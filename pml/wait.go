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
	return cacheline.New[waiter]()
}

func (ep *Endpoint) recycleWaiter(w *waiter) {
	if w.Reset(); cap(w.several) > keptHooks {
		w.several = nil
	}
	ep.free.waiters.Put(w, freeWaiters)
}

// wait returns when o has completed or ctx has ended. It lets go of the lock meanwhile.
func (ep *Endpoint) wait(ctx context.Context, o *op) (r result, completed bool) {
	if !o.pending() {
		return result{o.status, o.err, o.order}, true
	}
	w := ep.newWaiter()
	o.attach(&w.one, w)
	ep.park(ctx, w)
	r, completed = w.one.result, w.one.op == nil
	w.one.detach()
	ep.recycleWaiter(w)
	return r, completed
}

// park returns when w has been woken or ctx has ended. It lets go of the lock meanwhile.
func (ep *Endpoint) park(ctx context.Context, w *waiter) {
	if ep.flush(); w.Woken() || ctx.Err() != nil {
		return
	}
	ep.mu.Unlock()
	defer ep.mu.Lock()
	if ep.poller == nil {
		w.Wait(ctx)
	} else {
		w.WaitPolling(ctx, ep.poller, &ep.fragments)
	}
}
