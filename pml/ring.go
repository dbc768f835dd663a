package pml

import (
	"sync"
	"sync/atomic"

	"github.com/fairmatch/fairmatch/internal/cacheline"
)

// A ring is a shortcut for tiny messages between local ranks on different cores.
// A sender that takes the receiver's lock drags the lock, the queues and the
// request over to its own core; one that fills a slot moves one cache line.
//
// A message in the ring has arrived. With the exception in [Comm.catchUp], nobody
// can tell that it has not been matched yet, because:
//
//   - every call that could show the difference, and every other kind of
//     delivery, first drains the ring;
//   - while the rank has anyone to wake, the ring is unattended, and senders
//     deliver for themselves;
//   - it holds at most half a reserve, so a sender is topped up before it runs
//     out; and it is barred to a source for which the budget cannot do that.
type ring struct {
	// The senders' cache line. Their lock keeps the slots filling in order, so
	// that one who is descheduled cannot hide the messages of those after it.
	senders sync.Mutex
	tail    uint64
	limit   uint64 // a copy of freed, plus ringSlots
	_       [cacheline.Size - 24]byte

	// The line that senders read, and the receiver seldom writes.
	slots      *[ringSlots]slot // apart, since a large object with pointers is not aligned
	barred     []atomic.Uint64  // a bit for each source
	unattended atomic.Bool
	_          [cacheline.Size - 36]byte

	freed atomic.Uint64 // head, rounded down to freeEvery
	_     [cacheline.Size - 8]byte

	// The receiver's line, guarded by its lock.
	head    uint64
	pattern pattern
	alike   bool // every posted receive is known to have that pattern, on the world communicator
	_       [cacheline.Size - 17]byte
}

const (
	ringSlots  = 128
	freeEvery  = 16
	claimAhead = 8

	// ringAfter is how many waits must end while spinning before a rank gets a
	// ring. Ranks that are simulated, or mostly asleep, are spared its 8 KiB.
	ringAfter = 16
)

type slot struct {
	filled  atomic.Uint64 // the position that it holds, plus 1
	source  int32
	size    int32
	header  Header
	payload [inlineBytes]byte
	_       [cacheline.Size - 56]byte
}

func newRing(ranks int) *ring {
	const wordsInALine = cacheline.Size / 8
	lines := (ranks + 64*wordsInALine - 1) / (64 * wordsInALine)
	return &ring{slots: new([ringSlots]slot), barred: make([]atomic.Uint64, lines*wordsInALine)}
}

// open reports whether a source may leave a message in the ring.
func (r *ring) open(source int) bool {
	return !r.unattended.Load() && r.barred[uint(source)/64].Load()&(1<<(uint(source)%64)) == 0
}

// offer reports whether the ring took the message.
func (r *ring) offer(source int, h Header, payload []byte) bool {
	if !r.open(source) || !r.senders.TryLock() {
		return false
	}
	if r.tail == r.limit {
		r.limit = r.freed.Load() + ringSlots
	}
	room := r.tail < r.limit
	if room {
		s := &r.slots[r.tail%ringSlots]
		r.tail++
		s.source, s.size, s.header = int32(source), int32(copy(s.payload[:], payload)), h
		s.filled.Store(r.tail)
		if r.tail%claimAhead == 0 {
			r.claim()
		}
	}
	r.senders.Unlock()
	return room
}

// claim writes to the next few free slots. The receiver's core has had their
// lines since the last lap, and this takes them back all at once; the atomic store
// that fills a slot would wait for each by itself.
func (r *ring) claim() {
	for at := r.tail; at < min(r.tail+claimAhead, r.limit); at++ {
		r.slots[at%ringSlots].size = 0
	}
}

// A position is a place in the ring that can be watched without the lock.
type position struct {
	slot *slot
	at   uint64
}

func (r *ring) next() position {
	if r == nil {
		return position{}
	}
	return position{&r.slots[r.head%ringSlots], r.head}
}

func (p position) filled() bool { return p.slot != nil && p.slot.filled.Load() > p.at }
