package park

import (
	"runtime"
	"time"
)

const (
	// pollsPerRound makes a round of cheap polls last a microsecond or two,
	// which covers a round trip between two cores.
	pollsPerRound = 512

	// spinTime bounds a spin. It is about what it takes to put a thread to
	// sleep and wake it again, so a longer spin could not win its cost back.
	spinTime = 100 * time.Microsecond

	// maxRounds bounds a spin where the clock stands still, as under synctest.
	maxRounds = 128

	// A yield that takes longer than this has run other goroutines, so the
	// core has better things to do than spin.
	crowded = 10 * time.Microsecond
)

// A Spin is one wait's allowance of spinning.
type Spin struct {
	hurried    bool // it yields before it polls
	rounds     int
	began      time.Time
	byYielding bool // what was awaited came during a yield
}

// Until polls ready, in rounds of the given length with a yield after each,
// and reports whether it came true before the allowance ran out. Each call uses
// up at least a round.
func (s *Spin) Until(polls int, ready func() bool) bool {
	if s.hurried && s.rounds == 0 {
		s.rounds++
		runtime.Gosched()
		if s.byYielding = ready(); s.byYielding {
			return true
		}
	}
	for s.rounds < maxRounds {
		s.rounds++
		for range polls {
			if ready() {
				s.byYielding = false // an earlier call may have set it
				return true
			}
		}
		if s.began.IsZero() {
			s.began = time.Now()
		}
		before := time.Since(s.began)
		runtime.Gosched()
		if s.byYielding = ready(); s.byYielding {
			return true
		}
		if after := time.Since(s.began); after > spinTime || after-before > crowded {
			break
		}
	}
	return false
}
