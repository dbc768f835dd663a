package park

import (
	"context"
	"sync/atomic"
)

const (
	// streamingSpins is how many spins a wait may make in a row while data keeps
	// moving. A large message outlasts one spin, but its fragments come well within one.
	streamingSpins = 16

	// networkPollsPerRound makes a round of system calls outlast a round trip on
	// loopback. The yield after it wakes an idle thread, which costs about as much.
	networkPollsPerRound = 256
)

// Wait returns once another goroutine has woken w, or ctx has ended.
func (w *Waiter) Wait(ctx context.Context) {
	if w.spins.Spins(false) {
		spin := w.spins.NewSpin()
		woken := spin.Until(pollsPerRound, w.Woken)
		if w.spins.Record(&spin, woken); woken {
			return
		}
	}
	w.Sleep(ctx)
}

// A Poller is a pml.Poller.
type Poller interface {
	Poll()
	Rest()
}

// WaitPolling is Wait for a goroutine that can fetch its own answer. It spins on for as
// long as the count of fragments keeps changing.
func (w *Waiter) WaitPolling(ctx context.Context, p Poller, fragments *atomic.Uint32) {
	if w.spins.Spins(true) {
		var spin Spin
		woken := false
		for range streamingSpins {
			before := fragments.Load()
			spin = w.spins.NewSpin()
			woken = spin.Until(networkPollsPerRound, func() bool { p.Poll(); return w.Woken() })
			if woken || before == fragments.Load() {
				break
			}
		}
		if w.spins.Record(&spin, woken); woken {
			return
		}
	}
	p.Rest()
	w.Sleep(ctx)
}
