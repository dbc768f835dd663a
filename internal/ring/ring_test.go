package ring

import (
	"bytes"
	"encoding/binary"
	"runtime"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

type head [HeadSize / 8]uint64

type record struct {
	label   int
	head    head
	payload []byte
}

func newRing(capacity int) (block []byte, w *Writer[head], r *Reader[head]) {
	words := make([]uint64, Size(capacity)/word)
	block, r = unsafe.Slice((*byte)(unsafe.Pointer(&words[0])), Size(capacity)), new(Reader[head])
	r.Open(block)
	return block, new(NewWriter[head](block)), r
}

// forgery is a payload whose every line will look like a record, one lap after it is written.
func forgery(w *Writer[head], n int) []byte {
	payload := make([]byte, n+word)
	for at := first; at < n; at += line {
		binary.NativeEndian.PutUint64(payload[at:], stamp(w.position+uint64(len(w.data)+overhead+at))<<stampShift)
	}
	return payload[:n]
}

func TestARingIsAQueue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		_, w, r := newRing(rapid.SampledFrom([]int{1 << 10, 4 << 10}).Draw(t, "capacity"))
		var twin []record
		asked := false
		for step := range 400 {
			if rapid.IntRange(0, 4).Draw(t, "action") < 3 {
				n := rapid.IntRange(0, w.MaxPayload()).Draw(t, "length")
				next := record{rapid.IntRange(0, MaxLabel).Draw(t, "label"), head{uint64(step), 1, 2}, forgery(w, n)}
				if w.Put(next.label, next.head, next.payload) {
					twin = append(twin, next)
					w.Prepare(n, uint64(step/2))
				} else {
					require.NotEmpty(t, twin, "anything fits in an empty ring")
					w.AskForRoom()
					asked = true
				}
				continue
			}
			require.Equal(t, len(twin) > 0, r.Ready())
			label, h, payload := r.Take()
			if len(twin) == 0 {
				require.Equal(t, None, label)
				continue
			}
			require.Equal(t, twin[0], record{label, h, payload})
			if twin = twin[1:]; r.Done() {
				require.True(t, asked)
				asked = false
			}
			require.False(t, asked && len(twin) == 0, "the writer would wait for ever")
			w.Vouch()
			require.NoError(t, r.Check())
		}
		require.NoError(t, w.Err())
	})
}

func TestRecordsCrossBetweenGoroutinesWhole(t *testing.T) {
	_, w, r := newRing(4 << 10)
	const records = 20000
	payload := func(i int) []byte { return bytes.Repeat([]byte{byte(i)}, i*37%900) }
	go func() {
		for i := range records {
			for !w.Put(i, head{uint64(i)}, payload(i)) {
				runtime.Gosched()
			}
			w.Prepare(len(payload(i)), uint64(i/3))
		}
	}()
	for i := 0; i < records; runtime.Gosched() {
		for label, h, got := r.Take(); label != None; label, h, got = r.Take() {
			require.True(t, label == i && h == head{uint64(i)} && bytes.Equal(got, payload(i)), "record %d", i)
			r.Done()
			i++
		}
	}
}

func TestEachEndFindsWhatTheOtherCannotHaveWritten(t *testing.T) {
	block, w, r := newRing(1 << 10)
	require.True(t, w.Put(1, head{}, nil))
	w.Vouch()
	clear(block[line:])
	require.ErrorIs(t, r.Check(), ErrCorrupt, "a record has vanished")

	for _, length := range []uint64{uint64(r.MaxPayload()) + 1, skip} {
		binary.NativeEndian.PutUint64(block[line:], stamp(0)<<stampShift|length)
		label, _, _ := r.Take()
		require.Equal(t, Corrupt, label)
	}

	w.control.read.Store(1 << 40)
	for i := 0; w.Put(0, head{}, nil); i++ {
		require.Less(t, i, 16, "it would overwrite what is unread")
	}
	require.ErrorIs(t, w.Err(), ErrCorrupt)
}

func TestARecordMayNotRunOffTheEnd(t *testing.T) {
	block, _, r := newRing(1 << 10)
	r.next = 1<<10 - line
	binary.NativeEndian.PutUint64(block[line+r.next:], stamp(r.next)<<stampShift|(first+1))
	label, _, _ := r.Take()
	require.Equal(t, Corrupt, label)
}

// After a gibibyte a stamp is 0, as is memory that Prepare has cleared.
func TestStampsWrapRound(t *testing.T) {
	for before := range uint64(200) {
		_, w, r := newRing(4 << 10)
		start := (1<<(64-stampShift) - 2 - before) * line
		w.position, w.read, r.next, r.published = start, start, start, start
		w.control.read.Store(start)
		r.position.Store(start)
		for i := range 60 {
			require.False(t, r.Ready())
			payload := make([]byte, i%3*300)
			require.True(t, w.Put(i, head{}, payload))
			w.Prepare(len(payload), uint64(i))
			label, _, _ := r.Take()
			require.Equal(t, i, label)
			r.Done()
		}
	}
}

// fill writes empty records until there is no room, and returns how many.
func fill(w *Writer[head]) (records int) {
	for records < 1000 && w.Put(0, head{}, nil) {
		records++
	}
	return records
}

// Ranks that were built apart share rings, so a change here needs a new layout version in package shm.
func TestTheLayoutIsFixed(t *testing.T) {
	block, w, r := newRing(1 << 10)
	require.Len(t, block, 1088)
	require.Equal(t, 224, w.MaxPayload())
	require.True(t, w.Put(0xabcdef, head{1, 2, 3}, bytes.Repeat([]byte{7}, 40)))
	require.True(t, w.Put(5, head{}, nil))
	w.AskForRoom()
	w.Vouch()
	r.Refuse()

	const sevens = 0x07070707_07070707
	require.Equal(t, []uint64{
		0, 1, 192, 0x64657375666572, 0, 0, 0, 0,
		0x000001_abcdef_0028, 1, 2, 3, sevens, sevens, sevens, sevens,
		sevens, 0, 0, 0, 0, 0, 0, 0,
		0x000003_000005_0000,
	}, unsafe.Slice((*uint64)(unsafe.Pointer(&block[0])), 25))
}

func TestRoomComesBackAQuarterAtATimeAndOnlyAWriterThatAskedIsTold(t *testing.T) {
	_, w, r := newRing(1 << 10)
	require.Equal(t, 15, fill(w), "one line stays free")
	for _, asks := range []bool{false, true, false, true, true} {
		if asks {
			w.AskForRoom()
		}
		before := r.Position()
		for i := range 4 {
			require.False(t, w.Fits(0))
			r.Take()
			require.Equal(t, asks && i == 3, r.Done())
		}
		require.Equal(t, before+256, r.Position())
		require.True(t, w.Fits(0))
		require.Equal(t, 4, fill(w))
		require.NoError(t, w.Err())
	}
}

func TestARecordSkipsToTheStartOnlyIfItWouldRunOffTheEnd(t *testing.T) {
	for length, want := range map[int]uint64{32: 960, 33: 1024} {
		_, w, r := newRing(1 << 10)
		for range fill(w) {
			r.Take()
			r.Done()
		}
		require.True(t, w.Fits(length))
		label, _, _ := r.Take()
		require.Equal(t, None, label)
		require.Equal(t, want, r.Position())
		require.False(t, r.Ready())
	}
}

func TestARecordOfNoLengthThatAWriterUsesIsNoSkip(t *testing.T) {
	block, w, r := newRing(1 << 10)
	require.True(t, w.Put(0, head{}, nil))
	r.Take()
	binary.NativeEndian.PutUint64(block[2*line:], stamp(line)<<stampShift|(skip-1))
	label, _, _ := r.Take()
	require.Equal(t, Corrupt, label)
}

func TestTheReadersPositionMayNeitherGoBackNorPassTheWriters(t *testing.T) {
	for position, want := range map[uint64]error{255: ErrCorrupt, 256: nil, 1216: nil, 1217: ErrCorrupt} {
		_, w, r := newRing(1 << 10)
		fill(w)
		w.control.read.Store(256)
		require.Equal(t, 4, fill(w))
		require.Equal(t, ErrCorrupt, r.Check(), "the reader has read nothing")
		w.control.read.Store(position)
		require.Equal(t, position == 1216, w.Fits(0))
		require.Equal(t, want, w.Err(), "position %d", position)
	}
}

func TestGarbageIsNoRefusal(t *testing.T) {
	block, w, r := newRing(1 << 10)
	require.False(t, w.Refused())
	copy(block, bytes.Repeat([]byte{1}, line))
	require.False(t, w.Refused())
	r.Refuse()
	require.True(t, w.Refused())
}
