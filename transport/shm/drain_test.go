//go:build linux

package shm

import (
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/pml"
)

func TestADrainStopsAfterABlockUnlessAllIsWanted(t *testing.T) {
	a, b := newPair(t)
	send(t, b, 0, 1, 2, 16384, 3, 16384, 4, 16384, 5)
	assert.Equal(t, []string{"1: 1", "1: 2", "1: 16384"}, drainOnce(a, false))
	assert.Nil(t, a.byRank[1].source.pieces, "a whole packet is not copied")
	assert.Equal(t, []string{"1: 3", "1: 16384", "1: 4", "1: 16384", "1: 5"}, drainOnce(a, true))
	assert.False(t, a.Shared().Ready())
}

func TestADrainIsBounded(t *testing.T) {
	job := newHost(t, 4)
	for _, from := range job[1:] {
		fillRing(t, from, 0)
	}
	assert.Len(t, drainOnce(job[0], true), 4096)
	assert.Len(t, drainOnce(job[0], true), 3*ringful-4096)
}

func TestOnALargeHostEveryRingHasItsTurnAndFewEmptyOnesAreWatched(t *testing.T) {
	job := newHost(t, 67)
	s := (*shared)(job[0])
	from := func(ranks ...int) (events []string) {
		for _, rank := range ranks {
			send(t, job[rank], 0, 0)
			events = append(events, fmt.Sprintf("%d: 0", rank))
		}
		return events
	}
	active := func() [2]uint64 { return [2]uint64{s.active[0].Load(), s.active[1].Load()} }
	for _, turns := range [][]int{{1}, {66}, {1}, {66, 1, 66, 1}, {2, 3, 1, 2}, {3, 64, 2, 3}, {1, 2, 1, 2}, {4, 5, 6}} {
		want := from(turns...)
		assert.Equal(t, want, drain(job[0]))
	}
	assert.Equal(t, [2]uint64{0b1111110, 0b101}, active())
	from(7)
	drain(job[0])
	assert.Zero(t, active(), "that is one too many")

	from(1, 2, 3, 4, 5, 6, 7, 8, 9)
	drain(job[0])
	from(3, 65)
	s.active[0].Or(0xff0)
	s.active[1].Or(1 << 3) // of no rank
	s.deactivate()
	assert.Equal(t, [2]uint64{1 << 3, 1 << 1}, active(), "those have records")
}

func TestGarbageAmongTheActiveRingsIsCleared(t *testing.T) {
	a, b := newPair(t)
	send(t, b, 0, 0)
	drain(a)
	a.active[0].Store(0b111)
	assert.True(t, a.Shared().Ready())
	assert.Empty(t, drain(a))
	assert.EqualValues(t, 0b010, a.active[0].Load())
}

func TestAPeerWhosePacketIsRefusedIsGivenUpAndToldWhy(t *testing.T) {
	for _, size := range []int{1, 16384, 40000} { // in the ring, in a block, and in pieces
		a, b := newPair(t)
		send(t, b, 0, 0, size, 0)
		j := journal{refusal: errors.New("not to my taste")}
		a.Shared().BeforeLeft(func(peer int) { j.events = append(j.events, fmt.Sprint("before ", peer)) })
		a.Shared().Drain(&j, true)
		assert.Equal(t, []string{"1: 0", fmt.Sprint("1: ", size), "before 1", "1 left: not to my taste"}, j.events)
		assert.Empty(t, drain(a))
		assert.Zero(t, a.TakenBlocks())
		assert.Equal(t, j.refusal, a.Send(1, pml.Header{}, nil))
		assert.True(t, b.byRank[0].writer.Refused())
		assert.Equal(t, []string{`0 left: it has given this rank up, saying "not to my taste"`}, drain(b))
		assert.ErrorIs(t, b.Send(0, pml.Header{}, nil), errGivenUp)
	}
}

func TestAReceiverThatHasClosedGetsNoMoreAndBlamesNobody(t *testing.T) {
	a, b := newPair(t)
	send(t, b, 0, 0, 1, 2)
	j := journal{refusal: pml.ErrClosed}
	a.Shared().Drain(&j, true)
	assert.Equal(t, []string{"1: 0", "1: 1"}, j.events)
	assert.Empty(t, drain(a))
	assert.Empty(t, drain(b))
}

func TestRecordsOfOtherKindsMayComeBetweenPieces(t *testing.T) {
	a, b := newPair(t)
	send(t, b, 0, 0)
	w, payload := &b.byRank[0].writer, pattern(30)
	w.Put(int(more), pml.Header{}, payload[:10])
	w.Put(int(roomRecord), pml.Header{}, nil)
	w.Put(int(packetRecord), pml.Header{}, payload[10:])
	send(t, b, 0, 1)
	assert.Equal(t, []string{"1: 0", "1: 30", "1: 1"}, drain(a))
}

func TestARecordThatNoRankWritesIsNamedThoughItsWriterLives(t *testing.T) {
	for _, bad := range []label{inBlock(32, 0), inBlock(31, 16385), 3} {
		a, b := newPair(t)
		send(t, b, 0, 0)
		b.byRank[0].writer.Put(int(bad), pml.Header{}, nil)
		send(t, b, 0, 0)
		assert.Equal(t, []string{"1: 0", "1 left: the shared memory has been overwritten"}, drainOnce(a, false))
	}
}

func TestGarbageFromOnePeerDoesNotEndADrain(t *testing.T) {
	job := newHost(t, 3)
	send(t, job[1], 0, 0)
	job[1].byRank[0].writer.Put(int(inBlock(32, 0)), pml.Header{}, nil)
	send(t, job[2], 0, 1, 2)
	assert.Equal(t, []string{"1: 0", "2: 1", "1 left: the shared memory has been overwritten", "2: 2"}, drainOnce(job[0], false))
}

func TestADrainGoesOnPastARingThatHoldsOnlyASkipToItsStart(t *testing.T) {
	job := newHost(t, 3)
	fillRing(t, job[1], 0)
	drain(job[0])
	require.True(t, job[1].byRank[0].writer.Fits(100))
	send(t, job[2], 0, 1, 2)
	assert.Equal(t, []string{"2: 1", "2: 2"}, drainOnce(job[0], false))
}

func TestAPacketOverTheLimitIsGarbage(t *testing.T) {
	a, b := newPair(t)
	require.NoError(t, b.byRank[0].send(pml.Header{}, pattern(pml.MaxPayload+1)))
	assert.Equal(t, []string{"1 left: the shared memory has been overwritten"}, drain(a))
	assert.Nil(t, a.byRank[1].source.pieces)
}

func TestTheBufferForPiecesIsKeptUntilAHeartbeatFindsItIdle(t *testing.T) {
	a, b := newPair(t)
	send(t, b, 0, 40000)
	drainOnce(a, false)
	a.auditDue.Store(true)
	a.callForChores()
	assert.Empty(t, drainOnce(a, false))
	a.callForChores()
	assert.Equal(t, []string{"1: 40000"}, drain(a))
	assert.NotNil(t, a.byRank[1].source.pieces)

	a.auditDue.Store(true)
	a.callForChores()
	assert.Empty(t, drain(a))
	assert.Nil(t, a.byRank[1].source.pieces)
}

func TestABusyRingIsAuditedToo(t *testing.T) {
	a, b := newPair(t)
	send(t, b, 0, 16384, 16384)
	a.own.magic.Store(0)
	a.auditDue.Store(true)
	a.callForChores()
	assert.Equal(t, []string{"1: 16384", "1 left: the shared memory has been overwritten"}, drainOnce(a, false))
}

func TestARecordThatWasNeverAnnouncedIsHeardAndWakesTheRank(t *testing.T) {
	a, b := newPair(t)
	s := a.Shared()
	assert.Equal(t, []bool{false, true}, []bool{s.Reaches(0), s.Reaches(1)})
	assert.False(t, s.Heard(0) || s.Heard(1))
	send(t, b, 0, 0)
	a.active[0].Store(0)
	assert.True(t, s.Heard(1))
	assert.Equal(t, []byte{forPacket}, rings(a))
	assert.Equal(t, []string{"1: 0"}, drain(a))
	assert.True(t, s.Heard(1))
	assert.Empty(t, rings(a))
}
