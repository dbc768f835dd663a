package park

import (
	"sync"
	"sync/atomic"
	"time"
)

// A Loop makes a program's own polling give way. It counts the polls that have found nothing
// since the rank last made progress. A loop that computes between its polls therefore
// seldom yields, and one that has nothing else to do soon does.
//
// It is safe for goroutines. The zero Loop is ready to use.
type Loop struct {
	// left is the cost of the misses before the next yield, or 0 after progress. What follows
	// from progress is put off until the next miss, when nobody waits for this rank.
	left atomic.Int32
	yielder
	// Unpolled is for a rank whose packets are brought by goroutines that may wait for the network.
	Unpolled bool
	dozer    *dozer // or nil
	rivals   int    // other ranks for each core; see Share

	mu       sync.Mutex
	spins    backoff
	yielded  bool // since the last progress
	shortcut bool // it is not spinning in full
}

// Miss counts a poll that has found nothing, and gives way if that is due.
func (l *Loop) Miss(cost int32) {
	if left := l.left.Add(-cost); left <= 0 {
		l.runOut(left == -cost)
	}
}

// Polling reports whether there has been a miss since the last progress.
func (l *Loop) Polling() bool { return l.left.Load() != 0 }

// Progress says that a message has moved.
func (l *Loop) Progress() {
	if l.Polling() {
		l.left.Store(0)
	}
}

func (l *Loop) runOut(progressed bool) {
	l.mu.Lock()
	if progressed {
		if l.yielded {
			l.vain.Store(0)
		}
		l.left.Store(l.restart())
		l.mu.Unlock()
		return
	}
	if !l.yielded && !l.shortcut {
		l.untilNew.Store(0)
	}
	l.yielded = true
	gap := l.gap()
	l.left.Store(gap) // before the yield, in which there may be progress
	l.mu.Unlock()
	d, fresh := l.census()
	if l.Unpolled && d == onlyThread && l.naps.idle(time.Since(epoch), l.gap()) {
		// Go looks at the network every 10 ms, or when it has nothing to run. It then sleeps
		// until a packet comes, or for a millisecond.
		time.Sleep(2 * time.Microsecond)
	}
	if d == moreThreads || !l.doze(gap) {
		l.yield(d, fresh)
	}
	if l.gap() != gap {
		l.left.CompareAndSwap(gap, l.gap())
	}
}

// restart allows a full spin, if those have been paying. They do even on a crowded core,
// for as long as the peer is running on another.
func (l *Loop) restart() (polls int32) {
	if !l.yielded || !l.shortcut {
		l.spins.record(!l.yielded)
	}
	if l.yielded, l.shortcut = false, !l.spins.try(); l.shortcut {
		return l.gap()
	}
	return max(l.gap(), fullSpin)
}
