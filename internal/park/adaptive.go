package park

import (
	"runtime"
	"runtime/metrics"
)

const (
	// After this many misses, only one wait in 1<<(maxMisses-freeMisses) spins.
	freeMisses, maxMisses = 2, 12

	// An answer may fall in a yield by chance, but seldom this many in a row.
	suspectYields = 4

	// hurriedSpins is how many spins then yield first, before one polls to find out
	// whether the core is still shared.
	hurriedSpins = 64
)

// An adaptiveSpin learns whether spinning pays. Each miss doubles the number of waits
// that go straight to sleep, so spinning dies out when answers are slow or
// ranks outnumber cores, and comes back when that changes. The zero adaptiveSpin
// is ready to use. It is not safe for goroutines.
type adaptiveSpin struct {
	misses, skip  int32
	yields, hurry int32
	paid          bool               // the last spin ended its wait
	busy          *[2]metrics.Sample // kept, since reading them makes them escape
}

// Spins reports whether the wait that is beginning should spin. The wait
// fetches its own answer, as from a socket, or else another goroutine brings it.
//
// With one core, that goroutine cannot run during a spin. Even one try would hurt:
// its yield lets every sender run first, and fill the receiver's queue.
func (a *adaptiveSpin) Spins(fetches bool) bool {
	if a.skip > 0 {
		a.skip--
		return false
	}
	if !a.paid && !fetches && runtime.GOMAXPROCS(0) == 1 {
		a.miss()
		return false
	}
	return true
}

// NewSpin returns a fresh allowance.
func (a *adaptiveSpin) NewSpin() Spin { return Spin{hurried: a.hurry > 0} }

// Record notes whether s ended its wait.
//
// Answers that keep coming during a yield are from a goroutine that shares this
// core. With no core to spare, spinning only holds it up, so they are misses. With
// one to spare, yielding on is what moves one of the two there; until the system
// has done so, polling first is a waste.
func (a *adaptiveSpin) Record(s *Spin, ended bool) {
	switch {
	case !s.byYielding:
		a.yields, a.hurry = 0, 0
	case s.hurried:
		a.hurry--
	case a.yields < suspectYields-1:
		a.yields++
	case a.coresAreScarce():
		ended = false
	default:
		a.hurry = hurriedSpins
	}
	if a.paid = ended; ended {
		a.misses = max(a.misses-1, 0)
	} else {
		a.miss()
	}
}

func (a *adaptiveSpin) miss() {
	a.misses = min(a.misses+1, maxMisses)
	a.skip = 1 << a.misses >> freeMisses
}

func (a *adaptiveSpin) coresAreScarce() bool {
	cores := runtime.GOMAXPROCS(0)
	if cores == 1 {
		return true
	}
	if a.busy == nil {
		a.busy = &[2]metrics.Sample{{Name: "/sched/goroutines/running:goroutines"}, {Name: "/sched/goroutines/runnable:goroutines"}}
	}
	metrics.Read(a.busy[:])
	return a.busy[0].Value.Uint64()+a.busy[1].Value.Uint64() > uint64(cores)
}
