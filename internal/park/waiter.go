// Package park is how a goroutine waits for a match. In a call that blocks, a [Waiter] spins
// for a moment, if that has been paying off, and then sleeps. In a program's own loop of
// polls, a [Loop] gives way to whatever else wants the core.
package park

import (
	"context"
	"sync/atomic"
	"time"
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
	spin  // is its goroutine's alone, so it needs no lock
}

// Wake never blocks, and may be called more than once.
func (w *Waiter) Wake() {
	if w.state.Swap(woken) == asleep {
		w.alarm <- struct{}{}
	}
}

// Rouse ends a Sleep without waking w, so that it can spin again.
func (w *Waiter) Rouse() {
	if w.state.CompareAndSwap(asleep, awake) {
		w.alarm <- struct{}{}
	}
}

// Woken reports whether Wake has been called since the last Reset.
func (w *Waiter) Woken() bool { return w.state.Load() == woken }

// Reset readies the waiter for another use. Nobody may still be about to wake it.
func (w *Waiter) Reset() { w.state.Store(awake) }

// Wait returns once another goroutine has woken w, or ctx has ended.
func (w *Waiter) Wait(ctx context.Context) {
	if w.StartSpin(false) {
		for !w.Woken() && w.Spin(ctx, 1) { //nolint:revive // the condition does the work
		}
		w.EndSpin()
	}
	if !w.Woken() {
		w.Sleep(ctx)
	}
}

// Sleep returns once the waiter has been woken or roused, or ctx has ended.
func (w *Waiter) Sleep(ctx context.Context) {
	if w.alarm == nil {
		w.alarm = make(chan struct{}, 1)
	}
	if !w.state.CompareAndSwap(awake, asleep) {
		return
	}
	if w.mayWait > 0 {
		began := time.Since(epoch)
		defer w.slept(ctx, began)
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
