package park

import (
	"context"
	"time"
)

const (
	// spinTime bounds a wait's spinning. It is about twice what a sleep costs, counting the dozens of
	// times that Go's monitor thread then wakes.
	spinTime = 500 * time.Microsecond
	// Where ranks share a core, most of a wait is spent in yields, while the others work. So after
	// a short sleep, the next spins last longer by a turn for each of those.
	rivalsTurn, mostPatience = 2 * time.Millisecond, 8 * time.Millisecond
)

// A spin is how a [Waiter] spends the first moments of a wait: it polls, and yields its
// core to other processes now and then. To other goroutines it gives way by sleeping.
type spin struct {
	left     int32 // polls, until the next yield
	yields   int32
	began    time.Duration // at the first yield
	shortcut bool          // it yields before it has spun in full
	over     bool

	// These last from one wait to the next.
	yielder           yielder
	patience, mayWait time.Duration // beyond spinTime: now, and at most
	awake, spins      backoff       // whether it pays to stay awake at all, and to spin in full
}

// ShareWith tells a new Waiter what [Loop.Share] has told l.
func (s *spin) ShareWith(l *Loop) { s.mayWait = min(time.Duration(l.rivals)*rivalsTurn, mostPatience) }

// slept learns whether a longer spin would have saved a sleep.
func (s *spin) slept(ctx context.Context, began time.Duration) {
	if s.patience = 0; time.Since(epoch)-began < s.mayWait && ctx.Err() == nil {
		s.patience, s.awake = s.mayWait, backoff{}
	}
}

// StartSpin reports whether the wait that is beginning should spin. If so, EndSpin must
// follow. One that expects an answer soon spins even if others have not paid.
func (s *spin) StartSpin(expectant bool) bool {
	if !expectant && !s.awake.try() {
		return false
	}
	s.shortcut = !s.spins.try()
	s.RenewSpin()
	return true
}

// RenewSpin starts the spin afresh, since data is moving.
func (s *spin) RenewSpin() {
	if s.left, s.yields, s.over = s.yielder.gap(), 0, false; !s.shortcut {
		s.left = max(s.left, fullSpin)
	}
}

// Spin counts a poll that has found nothing, and reports whether to go on. Only a spin that has
// outlasted spinTime looks at ctx.
func (s *spin) Spin(ctx context.Context, cost int32) bool {
	s.left -= cost
	return s.left > 0 || s.giveWay(ctx)
}

// Crowded reports whether others have lately wanted the core.
func (s *spin) Crowded() bool { return s.yielder.crowded() }

func (s *spin) giveWay(ctx context.Context) bool {
	if s.yields++; s.yields == 1 {
		if s.began = time.Since(epoch); !s.shortcut {
			s.yielder.untilNew.Store(0)
		}
	}
	d, fresh := s.yielder.census()
	if d == moreThreads {
		s.yielder.setGap(leastSpin)
		s.over = true
		return false
	}
	s.yielder.yield(d, fresh)
	s.left = s.yielder.gap()
	spun := time.Since(epoch) - s.began
	s.over = spun > spinTime+s.patience || spun > spinTime && ctx.Err() != nil ||
		spun == 0 // the clock stands still, as under synctest
	return !s.over
}

// EndSpin learns from the spin.
func (s *spin) EndSpin() {
	s.awake.record(!s.over)
	if s.yields == 0 || !s.shortcut {
		s.spins.record(s.yields == 0)
	}
}
