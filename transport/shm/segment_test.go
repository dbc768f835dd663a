package shm

import (
	"math"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
)

// A change to these figures needs a new layoutVersion.
func TestTheLayoutIsFixed(t *testing.T) {
	var h header
	assert.Equal(t, []uintptr{0, 8, 16, 64, 128, 192, 200, 2248}, []uintptr{
		unsafe.Offsetof(h.magic), unsafe.Offsetof(h.closed), unsafe.Offsetof(h.beats), unsafe.Offsetof(h.attending),
		unsafe.Offsetof(h.taken), unsafe.Offsetof(h.armed), unsafe.Offsetof(h.active), unsafe.Sizeof(h),
	})
	assert.Equal(t, []int{1054848, 18878464, 18878464}, []int{segmentBytes(2), segmentBytes(16384), segmentBytes(1 << 20)})

	s := newSegment(make([]byte, segmentBytes(1024)))
	place := func(part []byte) [2]int { return [2]int{cap(s.memory) - cap(part), len(part)} }
	assert.Equal(t, [2]int{4096, 16384}, place(s.block(0)))
	assert.Equal(t, [2]int{512000, 16384}, place(s.block(31)))
	for ranks, capacity := range map[int]int{2: 128 << 10, 4: 128 << 10, 5: 64 << 10, 256: 2 << 10, 257: 1 << 10, 1024: 1 << 10} {
		assert.Equal(t, [2]int{528384 + (ranks-1)*(64+capacity), 64 + capacity}, place(s.ring(ranks-1, ranks)), "%d ranks", ranks)
	}

	l := inBlock(31, 16384) | more | goodbyeRecord
	assert.EqualValues(t, 0b100000000000000_100000_1_10, l)
	assert.Equal(t, []int{16384, 31, 2}, []int{l.length(), l.block(), int(l.kind())})
	assert.Equal(t, noBlock, roomRecord.block())
}

func TestBlocksAreTakenInACircle(t *testing.T) {
	s := newSegment(make([]byte, headerBytes))
	s.taken.Store(math.MaxUint32)
	for _, free := range []int{0, 4, 5, 9, 31} {
		s.freeBlock(free)
	}
	for _, want := range []int{5, 9, 31, 0, 4, noBlock} {
		assert.Equal(t, want, s.takeBlock(4))
	}
}

func TestAnAddressIsParsedAsItIsWritten(t *testing.T) {
	a := address{0xabc, 12, file{3, 45}, file{6, 78}, 0xdef, 10 * time.Millisecond}
	assert.Equal(t, "abc/12/3.45/6.78/def/10000000", a.String())
	parsed, ok := parseAddress(a.String())
	assert.True(t, ok)
	assert.Equal(t, a, parsed)
	for _, bad := range []string{"", "abc/12", "abc/12/3.45/6.78/def/9999999"} {
		_, ok := parseAddress(bad)
		assert.False(t, ok, bad)
	}
}
