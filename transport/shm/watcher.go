package shm

import (
	"sync"
	"sync/atomic"
	"time"
)

// Goroutines that wait in pml watch the rings themselves. When none does, a goroutine of the
// transport's drains them, which sleeps until a sender rings the bell.
//
// A goroutine may stop watching without a call of Rest. So while the bell is not armed, a
// tick wakes that goroutine, which arms it once nobody has watched for a whole tick.
type watcher struct {
	watched atomic.Bool // since the last tick; if so, the bell is not armed

	mu      sync.Mutex
	ticking bool
	armings uint64
}

// defaultTick is long, since each takes the core from a rank that is polling. Where ranks share
// a core, it is as many times longer, up to mostTicks.
const defaultTick, mostTicks = 4 * time.Millisecond, 4

// Why a bell is rung.
const (
	forPacket byte = iota
	forNudge
)

// What wakes the transport's goroutine.
type news struct {
	ticked, nudged bool
	died           []int // by index
}

// Watch is part of [inbox.Shared].
func (s *shared) Watch() {
	if !s.watcher.watched.Load() {
		s.disarm()
	}
}

func (s *shared) disarm() {
	w := &s.watcher
	w.mu.Lock()
	defer w.mu.Unlock()
	w.watched.Store(true)
	if s.own.armed.Store(0); !w.ticking {
		w.ticking = true
		s.home.tickAt(time.Now().Add(s.tick))
	}
}

// Rest is part of [inbox.Shared].
func (s *shared) Rest() {
	if s.own.armed.Load() == 0 {
		if s.arm(); s.Ready() {
			s.home.wake()
		}
	}
}

// arm must be followed by a look at the rings.
func (s *shared) arm() {
	w := &s.watcher
	w.mu.Lock()
	defer w.mu.Unlock()
	w.watched.Store(false)
	w.armings++
	s.own.armed.Store(w.armings)
}

// Nudge is part of [inbox.Shared].
func (s *shared) Nudge(rank int) {
	l := s.byRank[rank]
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.open && l.peer.Load().armed.Load() == 0 {
		l.bell.ring(forNudge)
	}
}

func (s *shared) watch() {
	for {
		n, ok := s.home.await()
		if !ok {
			return
		}
		for _, i := range n.died {
			s.links[i].end(errDied)
		}
		watched := s.watcher.watched.Load()
		if n.ticked {
			watched = s.ticked()
		}
		if watched && !n.nudged {
			continue
		}
		for s.drainAll(); ; s.drainAll() {
			if s.arm(); !s.Ready() || s.closing.Load() {
				break
			}
		}
	}
}

func (s *shared) drainAll() {
	for s.Ready() && !s.closing.Load() {
		s.drain()
	}
}

// ticked reports whether anyone has watched since the tick before, and if so, goes on ticking.
func (s *shared) ticked() (watched bool) {
	w := &s.watcher
	w.mu.Lock()
	defer w.mu.Unlock()
	var next time.Time
	if w.ticking = w.watched.Swap(false); w.ticking {
		next = time.Now().Add(s.tick)
	}
	s.home.tickAt(next)
	return w.ticking
}
