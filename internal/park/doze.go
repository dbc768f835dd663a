package park

import (
	"sync/atomic"
	"time"
)

// With dozens of ranks polling on one core, a message waits while they all have a turn, and
// each rank's timers soon take more than the core. So there, a loop that has long found nothing
// sleeps instead, until a packet comes or a time has passed. It may yet have a little work of its
// own between its polls, so that time is in proportion to the ranks that share its core.

const (
	// crowdedRanks is how many ranks for each core make a loop doze.
	crowdedRanks = 16
	// It does so once this many yields have run something else, with no progress here.
	vainYields = 4

	leastDoze, dozePerRank = 4 * time.Millisecond, 500 * time.Microsecond
)

type dozer struct {
	rest    func()
	longest time.Duration
	alarm   chan struct{}

	asleep atomic.Bool // whoever sets it has the rest
	timer  *time.Timer
	length time.Duration
}

// Share tells a new Loop how many ranks its host has, on how many cores. Rest must arrange for
// the next packet to bring a call of [Loop.Rouse].
func (l *Loop) Share(ranks, cores int, rest func()) {
	if n := RanksPerCore(ranks, cores); n > 1 && ranks >= crowdedRanks*cores {
		l.dozer = &dozer{rest: rest, longest: time.Duration(ranks/cores) * dozePerRank, alarm: make(chan struct{}, 1)}
	} else {
		l.rivals = n - 1
	}
}

// RanksPerCore is at least 1. A rank that has one core is probably pinned, and so knows nothing of the others'.
func RanksPerCore(ranks, cores int) int {
	if cores == 1 {
		return 1
	}
	return (ranks + cores - 1) / cores
}

// Rouse ends a doze.
func (l *Loop) Rouse() {
	if z := l.dozer; z != nil && z.asleep.Load() {
		select {
		case z.alarm <- struct{}{}:
		default:
		}
	}
}

// doze reports whether it has slept in place of a yield.
func (l *Loop) doze(polls int32) bool {
	z := l.dozer
	if z == nil || l.vain.Load() < vainYields || !l.naps.idle(time.Since(epoch), polls) || z.asleep.Swap(true) {
		return false
	}
	defer z.asleep.Store(false)
	if z.rest(); l.Polling() { // or else a message has come since the last poll
		z.sleep()
	}
	l.setGap(fullSpin)
	l.naps.resumedAt.Store(int64(time.Since(epoch)))
	return true
}

// sleep doubles the next doze if nothing comes, since waking is dear too.
func (z *dozer) sleep() {
	if z.length = max(z.length, leastDoze); z.timer == nil {
		z.timer = time.NewTimer(z.length)
	}
	z.timer.Reset(z.length)
	select {
	case <-z.alarm:
		z.timer.Stop()
		z.length -= z.length / 4
	case <-z.timer.C:
		z.length = min(2*z.length, z.longest)
	}
}
