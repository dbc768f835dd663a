//go:build linux

package shm

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"golang.org/x/sys/unix"

	"github.com/fairmatch/fairmatch/internal/inbox"
)

// offered is on the heap, as a send's buffer is.
var offered = pattern(2<<20 + 100)

// newOffer returns a function with which rank 0 fetches what rank 1 offers.
func newOffer(t *testing.T) (a, b *Transport, fetch func(offset, length int) bool) {
	a, b = newPair(t)
	if !a.CanFetch(1) {
		t.Skip("the kernel allows no single copy")
	}
	var offer [inbox.OfferSize]byte
	b.Shared().Offer(offer[:], offered)
	return a, b, func(offset, length int) bool {
		buf := make([]byte, length)
		return a.Shared().Fetch(1, offer, offset, buf) && assert.Equal(t, offered[offset:][:length], buf)
	}
}

func TestAnOfferHoldsUntilItIsRecalled(t *testing.T) {
	a, b, fetch := newOffer(t)
	assert.True(t, fetch(0, 1))
	assert.True(t, fetch(7, len(offered)-7))
	b.Shared().Recall()
	assert.False(t, fetch(0, 1))
	assert.NotEqual(t, a.epoch.Load(), open(t, 0, 1).epoch.Load(), "a later process must not pass for the sender")
}

func TestAFetchThatFailsInPartFailsButLaterOnesAreTried(t *testing.T) {
	a, b, fetch := newOffer(t)
	b.epoch.Store(0) // which is what a failed read returns
	var offer [inbox.OfferSize]byte
	assert.False(t, a.Shared().Fetch(1, offer, 0, make([]byte, 8)), "no data is there")
	b.Shared().Offer(offer[:], offered)
	assert.True(t, a.Shared().Fetch(1, offer, 0, make([]byte, 8)))
	a.byRank[1].address.epochAt = 0
	assert.False(t, a.Shared().Fetch(1, offer, 0, make([]byte, 8)), "no epoch is there")
	assert.False(t, fetch(0, 8))
}

func TestOnceTheKernelHasForbiddenAFetchNoneIsTried(t *testing.T) {
	for errno, triesAgain := range map[unix.Errno]bool{unix.EPERM: false, unix.ENOSYS: false, unix.ENOMEM: true} {
		_, _, fetch := newOffer(t)
		withFailing(t, unix.SYS_PROCESS_VM_READV, errno, func() { assert.False(t, fetch(0, 8)) })
		assert.Equal(t, triesAgain, fetch(0, 8), errno)
	}
}

func TestAPeerIsAttendedWhileAnyOfItsGoroutinesSpinsForASend(t *testing.T) {
	a, b := newPair(t)
	b.Shared().Attend(1)
	assert.False(t, a.Shared().Attended(1, 0), "there has been no contact")
	send(t, a, 1, 0)
	assert.True(t, a.Shared().Attended(1, 0))
	b.Shared().Attend(1)
	b.Shared().Attend(-1)
	assert.True(t, a.Shared().Attended(1, 0))
	b.Shared().Attend(-1)

	a.crowded = false
	for size, grace := range map[int]time.Duration{0: time.Microsecond, 512_000: 5 * time.Microsecond, 1 << 30: 10 * time.Microsecond} {
		for range 10 {
			began := time.Now()
			attended, took := a.Shared().Attended(1, size), time.Since(began)
			assert.False(t, attended)
			assert.Greater(t, took, grace, "%d bytes", size)
		}
	}
}
