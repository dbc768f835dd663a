// Package jointcopy copies a large buffer with the help of goroutines that would
// otherwise only spin until it is done.
package jointcopy

import (
	"sync"
	"sync/atomic"
)

const (
	// part is how much is claimed at once. It takes some microseconds, which is
	// the longest that helping keeps a goroutine from its own answer.
	part = 64 << 10

	// Least is the size above which a copy is worth sharing.
	Least = 2 * part
)

// A Copier makes one copy at a time. Its owner works from the front and helpers
// from the back, so each core tends to get the same bytes as last time. The zero
// Copier is ready to use.
type Copier struct {
	unclaimed atomic.Int64 // parts; it runs on below zero

	helping  sync.Mutex
	dst, src []byte // dst ends where help has got to
}

// Copy fills dst from src, which is at least as long and does not overlap it. It
// asks for help at a and b, and waits only for a part that a helper has begun.
func (c *Copier) Copy(dst, src []byte, a, b *Board) {
	c.set(dst, src)
	a.posted.Store(c)
	b.posted.Store(c)
	for at := 0; c.unclaimed.Add(-1) >= 0; at += part {
		copy(dst[at:min(at+part, len(dst))], src[at:])
	}
	a.posted.CompareAndSwap(c, nil)
	b.posted.CompareAndSwap(c, nil)
	c.set(nil, nil) // its lock waits for the helper
}

func (c *Copier) set(dst, src []byte) {
	c.helping.Lock()
	defer c.helping.Unlock()
	c.dst, c.src = dst, src
	c.unclaimed.Store(int64((len(dst) + part - 1) / part))
}

func (c *Copier) help() bool {
	if c.unclaimed.Load() <= 0 || !c.helping.TryLock() {
		return false
	}
	defer c.helping.Unlock()
	if c.unclaimed.Add(-1) < 0 {
		return false
	}
	at := (len(c.dst) - 1) / part * part
	copy(c.dst[at:], c.src[at:])
	c.dst = c.dst[:at]
	return true
}

// A Board is where helpers look for work. It shows the copy that began last. The
// zero Board is ready to use, and safe for goroutines.
type Board struct {
	posted atomic.Pointer[Copier]
}

// Help copies one part, and reports whether there was one to copy. It never blocks.
func (b *Board) Help() bool {
	c := b.posted.Load()
	return c != nil && c.help()
}
