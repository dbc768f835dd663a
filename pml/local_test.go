package pml

import (
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"
)

// A sender looks again after it has filled a slot of the ring. The races that
// call for that last a few nanoseconds and no exported call can stop inside
// them, so these tests alone set them up from within.

// ringedPair returns rank 0 as a transport, and rank 1, which has a ring.
func ringedPair(t *testing.T) (*localRank, *Endpoint) {
	w, err := NewLocal(2)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, w.Close()) })
	receiver := w.ranks[1].ep
	for range ringAfter {
		receiver.considerRing()
	}
	require.NotNil(t, receiver.ring)
	return &w.ranks[0], receiver
}

func TestASenderDeliversForItselfIfTheRingShutsBehindIt(t *testing.T) {
	sender, receiver := ringedPair(t)
	ring := receiver.ring
	r, err := receiver.Comm().Irecv(0, 0, nil)
	require.NoError(t, err)

	// With the two in one word, the store that fills the first slot bars rank 0.
	ring.barred = unsafe.Slice(&ring.slots[0].filled, 1)
	require.NoError(t, sender.ep.Comm().Send(t.Context(), 1, 0, nil))

	require.EqualValues(t, 1, ring.tail, "the message went by the ring")
	require.False(t, ring.open(0))
	require.False(t, r.pending(), "the message lies in a ring that nobody may look at again")
}

// The receiver drops what comes after the news that its sender has left.
func TestASendFailsIfItsRankClosedBeforeItReachedTheRing(t *testing.T) {
	sender, receiver := ringedPair(t)
	require.NoError(t, sender.ep.Close())

	require.ErrorIs(t, sender.Send(1, header(eagerPacket, worldID, 0, 0, 0), nil), ErrClosed)
	require.EqualValues(t, 1, receiver.ring.tail, "the message went by the ring")
	require.Empty(t, receiver.Comm().Snapshot().Unexpected)
}
