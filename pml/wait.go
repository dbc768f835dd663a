package pml

import (
	"context"

	"github.com/fairmatch/fairmatch/internal/park"
)

// A waiter is a goroutine that is blocked on one op or on several.
type waiter struct {
	park.Waiter
	one     watch
	several []watch
	next    *waiter // among the spares
}

// wait returns when o has completed or ctx has ended, with the lock let go
// meanwhile.
func (ep *Endpoint) wait(ctx context.Context, o *op) (r result, completed bool) {
	if ep.drain(); !o.pending() {
		return result{o.status, o.err, o.order}, true
	}
	w := ep.spare.waiter()
	w.one.waiter = w
	ep.watch(&w.one, o)
	ep.park(ctx, w)
	r, completed = w.one.result, w.one.op == nil
	ep.unwatch(&w.one)
	ep.spare.putWaiter(w)
	return r, completed
}

// park returns when w has been woken or ctx has ended, with the lock let go
// meanwhile.
func (ep *Endpoint) park(ctx context.Context, w *waiter) {
	if ctx.Err() != nil {
		return
	}
	if ep.habit.Spins(ep.poller != nil) {
		var spin park.Spin
		paid := false
		for range streamingSpins {
			streamed := ep.streamed
			spin = ep.habit.NewSpin()
			if paid = ep.spin(&spin, w); paid || ep.poller == nil || streamed == ep.streamed {
				break
			}
		}
		if ep.habit.Record(&spin, paid); paid {
			ep.considerRing()
			return
		}
	}
	ep.await(+1)
	ep.rest()
	ep.unlock()
	w.Sleep(ctx)
	ep.mu.Lock()
	ep.await(-1)
}

// spin makes the rank's progress itself for a moment, and reports whether that
// woke w.
func (ep *Endpoint) spin(spin *park.Spin, w *waiter) bool {
	for more := true; more && !w.Woken(); {
		next := ep.ring.next()
		ep.unlock()
		if ep.poller != nil {
			more = spin.Until(networkPollsPerRound, func() bool { ep.poller.Poll(); return w.Woken() })
		} else {
			more = spin.Until(park.PollsPerRound, func() bool { return next.filled() || w.Woken() || ep.helpCopy() })
		}
		ep.mu.Lock()
		if ep.ring != nil {
			ep.drainFor(w)
		}
	}
	return w.Woken()
}

// rest tells a [Poller] that someone who will not poll is about to wait, with the
// lock let go meanwhile.
func (ep *Endpoint) rest() {
	if ep.poller != nil {
		ep.unlocked(ep.poller.Rest)
	}
}

func (ep *Endpoint) unlocked(f func()) {
	defer ep.mu.Lock()
	ep.unlock()
	f()
}

// streamingSpins is how many spins a wait may make in a row while data keeps
// moving. A large message outlasts one spin, but its parts come well within one.
const streamingSpins = 16

// networkPollsPerRound makes a round of system calls outlast a round trip on
// loopback. The yield after it wakes an idle thread, which costs about as much.
const networkPollsPerRound = 256
