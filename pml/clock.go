package pml

import "sync/atomic"

// A clock numbers a rank's completions, to order them. It is guarded by the rank's
// lock.
//
// Ranks whose requests have been in one list draw their numbers from one counter,
// so that those can be compared. No other rank pays for that.
type clock struct {
	now    uint64
	shared *atomic.Uint64
}

func (c *clock) tick() uint64 {
	if c.shared != nil {
		return c.shared.Add(1)
	}
	c.now++
	return c.now
}

// counter returns the counter that c draws from, for another clock to join.
func (c *clock) counter() *atomic.Uint64 {
	if c.shared == nil {
		c.join(new(atomic.Uint64))
	}
	return c.shared
}

// join makes c draw from counter, and moves that past every number that c could
// have given. So even if lists that overlap keep moving a rank between counters, a
// request that a call has seen complete comes before all that complete later.
func (c *clock) join(counter *atomic.Uint64) {
	if c.shared != nil {
		c.now = max(c.now, c.shared.Load())
	}
	c.shared = counter
	n := counter.Load()
	for n < c.now && !counter.CompareAndSwap(n, c.now) {
		n = counter.Load()
	}
}
