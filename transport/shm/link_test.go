//go:build linux

package shm

import (
	"errors"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/ring"
	"github.com/fairmatch/fairmatch/pml"
)

type record struct {
	label  label
	length int
}

// takeRecords empties the ring from a rank, and acts on nothing.
func takeRecords(t *Transport, src int) (records []record) {
	reader := &t.byRank[src].source.reader
	for n, _, payload := reader.Take(); n >= 0; n, _, payload = reader.Take() {
		records = append(records, record{label(n), len(payload)})
		reader.Done()
	}
	return records
}

func TestALongPayloadGoesInBlocksWhileThereAreAny(t *testing.T) {
	a, b := newPair(t)
	send(t, a, 1, 16368, 16368, 16369, 40000)
	assert.Equal(t, []record{
		{0, 16368}, {0, 16368}, {inBlock(1, 16369), 0},
		{inBlock(2, 16384) | more, 0}, {inBlock(3, 16384) | more, 0}, {0, 7232},
	}, takeRecords(b, 0))
	assert.EqualValues(t, 0b1110, b.TakenBlocks())

	b.own.taken.Store(math.MaxUint32)
	send(t, a, 1, 40000)
	assert.Equal(t, []record{{more, 32736}, {0, 7264}}, takeRecords(b, 0))
}

func TestABacklogKeepsItsOrderAndTakesNoBlockUntilThereIsRoom(t *testing.T) {
	for name, resume := range map[string]func(a, b *Transport){
		"the news of room": func(a, _ *Transport) { assert.Empty(t, drain(a)) },
		"another send":     func(a, _ *Transport) { send(t, a, 1, 0) },
		"a heartbeat":      func(a, _ *Transport) { a.byRank[1].listen(0) },
		"a packet":         func(a, b *Transport) { takeRecords(a, 1); send(t, b, 0, 0); drain(a) },
		"a long packet":    func(a, b *Transport) { takeRecords(a, 1); send(t, b, 0, 16384); drain(a) },
	} {
		a, b := newPair(t)
		send(t, b, 0, 0)
		drain(a)
		fillRing(t, a, 1)
		send(t, a, 1, 40000, 8, 9)
		assert.Zero(t, b.TakenBlocks())
		require.Len(t, drain(b), ringful)

		resume(a, b)
		want := []string{"0: 40000", "0: 8", "0: 9"}
		if name == "another send" {
			want = append(want, "0: 0")
		}
		assert.Equal(t, want, drain(b), name)
		assert.Zero(t, b.TakenBlocks())
		assert.False(t, a.byRank[1].stalled.Load())
		assert.Zero(t, a.byRank[1].first, "it lets go of the packet")
	}
}

func TestAPacketLongerThanItsRingMovesWithTheNewsOfRoom(t *testing.T) {
	a, b := newPair(t)
	b.own.taken.Store(math.MaxUint32)
	send(t, a, 1, pml.MaxPayload)
	var events []string
	for range 5 {
		events = append(append(events, drain(b)...), drain(a)...)
	}
	assert.Equal(t, []string{"0: 262144"}, events)
}

func TestRoomThatNobodyAskedForIsNoNews(t *testing.T) {
	a, b := newPair(t)
	fillRing(t, a, 1)
	send(t, b, 0, make([]int, ringful+1)...)
	takeRecords(a, 1)
	drain(b)
	assert.Equal(t, []record{{packetRecord, 0}}, takeRecords(a, 1))
}

func TestAWriterThatFindsGarbageDropsItsBacklogAndGivesUp(t *testing.T) {
	a, b := newPair(t)
	fillRing(t, a, 1)
	send(t, a, 1, 1, 2)
	copy(b.Ring(0), "garbage!") // over the reader's position
	send(t, a, 1, 3)
	l := a.byRank[1]
	assert.False(t, l.stalled.Load())
	assert.Zero(t, l.first)
	assert.Zero(t, l.backlog.Len())
	assert.Equal(t, []string{"1 left: the shared memory has been overwritten"}, drain(a))
	assert.Equal(t, ring.ErrCorrupt, a.Send(1, pml.Header{}, nil))
}

func TestTheBellIsRungOnceForEachTimeThatItIsArmed(t *testing.T) {
	a, b := newPair(t)
	for range 3 {
		send(t, a, 1, 0)
		assert.Empty(t, rings(b))
		drain(b)
		b.Shared().Rest()
		send(t, a, 1, 0, 0)
		assert.Equal(t, []byte{forPacket}, rings(b))
		b.Shared().Watch()
	}
}

func TestAReasonIsCutToWhatARecordHolds(t *testing.T) {
	a, b := newPair(t)
	send(t, b, 0, 1)
	a.Shared().Drain(&journal{refusal: errors.New(strings.Repeat("x", 40000))}, true)
	assert.Equal(t, []record{{goodbyeRecord, 32736}}, takeRecords(b, 0))
}

func TestAPeerThatCannotBeOpenedIsTriedOnceAndItsSendsFailOnceItIsReported(t *testing.T) {
	a, b := newPair(t)
	inode := &a.byRank[1].address.bell.inode
	*inode++
	send(t, a, 1, 0)
	*inode--
	send(t, a, 1, 0)
	assert.Empty(t, drain(b))
	assert.Equal(t, []byte{forPacket}, rings(a))
	assert.Equal(t, []string{"1 left: it has closed or died"}, drain(a))
	assert.EqualError(t, a.Send(1, pml.Header{}, nil), "it has closed or died")
	require.NoError(t, a.Close())
	assert.EqualError(t, a.Send(1, pml.Header{}, nil), "it has closed or died", "the first cause holds")
}
