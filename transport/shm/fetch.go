package shm

import (
	"encoding/binary"
	"time"
	"unsafe"

	"github.com/fairmatch/fairmatch/internal/inbox"
)

// An offer is the address of some data in the sender's own memory, and the sender's epoch.
// Recall changes the epoch. The receiver reads it from that memory after the data, so it
// knows that the data was still on offer, and that the process was still the sender.

// Offer is part of [inbox.Shared]. The collector does not move what is on the heap.
func (s *shared) Offer(offer, data []byte) {
	binary.LittleEndian.PutUint64(offer, uint64(uintptr(unsafe.Pointer(&data[0]))))
	binary.LittleEndian.PutUint32(offer[8:], s.epoch.Load())
}

// Recall is part of [inbox.Shared].
func (s *shared) Recall() { s.epoch.Add(1) }

// Fetch is part of [inbox.Shared].
func (s *shared) Fetch(rank int, offer [inbox.OfferSize]byte, offset int, buf []byte) bool {
	if s.cannotFetch.Load() {
		return false
	}
	a := s.byRank[rank].address
	epoch, err := readProcess(a.pid, binary.LittleEndian.Uint64(offer[:])+uint64(offset), buf, a.epochAt)
	if isForbidden(err) {
		s.cannotFetch.Store(true)
	}
	return err == nil && epoch == binary.LittleEndian.Uint32(offer[8:])
}

// Attend is part of [inbox.Shared].
func (s *shared) Attend(change int) { s.own.attending.Add(int64(change)) }

// A sender has from leastGrace to mostGrace to get from its Isend to its Wait: a nanosecond more
// for each bytesOfGrace, which is about a tenth of what streaming saves.
const leastGrace, mostGrace, bytesOfGrace = time.Microsecond, 10 * time.Microsecond, 128

// Attended is part of [inbox.Shared].
func (s *shared) Attended(rank, size int) bool {
	peer := s.byRank[rank].peer.Load()
	if peer == nil {
		return false
	}
	grace := min(leastGrace+time.Duration(size/bytesOfGrace), mostGrace)
	// No poll takes under a nanosecond. Counting them ends the wait where the clock stands still, as under synctest.
	for began, polls := time.Now(), time.Duration(0); peer.attending.Load() <= 0; polls++ {
		if s.crowded || max(time.Since(began), polls) > grace {
			return false
		}
	}
	return true
}
