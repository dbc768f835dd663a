package shm

import (
	"fmt"
	"time"

	"github.com/fairmatch/fairmatch/internal/inbox"
	"github.com/fairmatch/fairmatch/pml"
)

// WithoutTicks keeps the tick from making up for a lost wake-up, and so hiding it.
func WithoutTicks() Option { return func(c *config) { c.tick = time.Hour } }

// Kill ends t without a goodbye, as the death of its process would.
func (t *Transport) Kill() {
	t.closing.Store(true)
	t.release()
}

// ForbidFetch makes t work as where the kernel allows no single copy.
func (t *Transport) ForbidFetch() { t.cannotFetch.Store(true) }

// Memory returns what peers write to.
func (t *Transport) Memory() []byte { return t.own.memory }

// Ring returns the part of Memory that a rank writes, in a job on one host.
func (t *Transport) Ring(rank int) []byte { return t.own.ring(rank, t.size) }

// MemoryPath is how a peer opens Memory.
func (t *Transport) MemoryPath() string {
	return fmt.Sprintf("/proc/%d/fd/%d", t.address.pid, t.address.memory.fd)
}

// BellPath is how a peer opens t's pipe.
func (t *Transport) BellPath() string {
	return fmt.Sprintf("/proc/%d/fd/%d", t.address.pid, t.address.bell.fd)
}

// CanFetch reports whether the kernel lets t copy from a peer.
func (t *Transport) CanFetch(rank int) bool {
	a := t.byRank[rank].address
	_, err := readProcess(a.pid, a.epochAt, make([]byte, 4), a.epochAt)
	return !isForbidden(err)
}

// Shared is t as pml sees it.
func (t *Transport) Shared() inbox.Shared[pml.Header] { return (*shared)(t) }

// TakenBlocks has a bit for each of t's blocks that is in use.
func (t *Transport) TakenBlocks() uint32 { return t.own.taken.Load() }

// Deactivate does what follows a drain that has found every ring empty.
func (t *Transport) Deactivate() { (*shared)(t).deactivate() }
