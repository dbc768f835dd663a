// Package park is how a goroutine waits for a match: it spins for a moment, if
// that has been paying off, and then sleeps.
package park

import (
	"context"
	"sync/atomic"
)

const (
	awake = iota
	asleep
	woken
)

// A Waiter is a reusable signal to one goroutine. Waking a goroutine that is
// still spinning costs one atomic operation. The zero Waiter is ready to use.
type Waiter struct {
	state atomic.Uint32
	alarm chan struct{}
	// spins is its goroutine's alone, so it needs no lock. It lasts from one use to the next.
	spins adaptiveSpin
}

// Wake never blocks, and may be called more than once.
func (w *Waiter) Wake() {
	if w.state.Swap(woken) == asleep {
		w.alarm <- struct{}{}
	}
}

// Woken reports whether Wake has been called since the last Reset.
func (w *Waiter) Woken() bool { return w.state.Load() == woken }

// Reset readies the waiter for another use. Nobody may still be about to wake it.
func (w *Waiter) Reset() { w.state.Store(awake) }

// Sleep returns once the waiter has been woken or ctx has ended.
func (w *Waiter) Sleep(ctx context.Context) {
	if w.alarm == nil {
		w.alarm = make(chan struct{}, 1)
	}
	if !w.state.CompareAndSwap(awake, asleep) {
		return
	}
	ended := ctx.Done()
	if ended == nil {
		<-w.alarm
		return
	}
	select {
	case <-w.alarm:
	case <-ended:
		if !w.state.CompareAndSwap(asleep, awake) {
			<-w.alarm // Wake got in first; its signal must not outlive this use
		}
	}
}
