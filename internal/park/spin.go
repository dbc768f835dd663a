package park

import (
	"runtime"
	"time"
)

const (
	// PollsPerRound makes a round of cheap polls last a microsecond or two,
	// which covers a round trip between two cores.
	PollsPerRound = 512

	// spinTime bounds a spin. It is about what it takes to put a thread to
	// sleep and wake it again, so a longer spin could not win its cost back.
	spinTime = 100 * time.Microsecond

	// maxRounds bounds a spin where the clock stands still, as under synctest.
	maxRounds = 128

	// A yield that takes longer than this has run other goroutines, so the
	// core has better things to do than spin.
	crowded = 10 * time.Microsecond

	// After this many misses, only one wait in 1<<(maxMisses-freeMisses) spins.
	freeMisses, maxMisses = 2, 12
)

// A Spin is one wait's allowance of spinning. The zero Spin is a fresh one.
type Spin struct {
	rounds int
	began  time.Time
}

// Until polls ready, in rounds of the given length with a yield after each,
// and reports whether it came true before the allowance ran out. Each call uses
// up at least a round.
func (s *Spin) Until(polls int, ready func() bool) bool {
	for s.rounds < maxRounds {
		s.rounds++
		for range polls {
			if ready() {
				return true
			}
		}
		if s.began.IsZero() {
			s.began = time.Now()
		}
		before := time.Since(s.began)
		runtime.Gosched()
		if after := time.Since(s.began); after > spinTime || after-before > crowded {
			break
		}
	}
	return false
}

// A Habit learns whether spinning pays. Each miss doubles the number of waits
// that go straight to sleep, so spinning dies out when answers are slow or
// ranks outnumber cores, and comes back when that changes. The zero Habit
// spins. It is not safe for goroutines.
type Habit struct{ misses, skip int32 }

// Spins reports whether the wait that is beginning should spin.
func (h *Habit) Spins() bool {
	if h.skip > 0 {
		h.skip--
		return false
	}
	return true
}

// Record notes whether a spin ended its wait.
func (h *Habit) Record(paid bool) {
	if paid {
		h.misses = max(h.misses-1, 0)
		return
	}
	h.misses = min(h.misses+1, maxMisses)
	h.skip = 1 << h.misses >> freeMisses
}
