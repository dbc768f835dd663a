package pml

import (
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"
)

// The moments at which a ring is built, or shuts behind a sender, last a few
// nanoseconds and no exported call can stop at them. So these tests alone set
// them up from within.

// localPair returns rank 0 as a transport, and rank 1.
func localPair(t *testing.T, options ...Option) (*localRank, *Endpoint) {
	w, err := NewLocal(2, options...)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, w.Close()) })
	return &w.ranks[0], w.ranks[1].ep
}

func giveRing(t *testing.T, ep *Endpoint) *ring {
	for range ringAfter {
		ep.considerRing()
	}
	require.NotNil(t, ep.ring)
	return ep.ring
}

func TestANewRingIsShutIfSomeoneIsAsleep(t *testing.T) {
	_, receiver := localPair(t)
	r, err := receiver.Comm().Irecv(0, 0, nil)
	require.NoError(t, err)
	r.Done()
	require.False(t, giveRing(t, receiver).open(0))
}

func TestANewRingIsShutToASourceThatIsShort(t *testing.T) {
	sender, receiver := localPair(t, WithLimits(Limits{PoolEnvelopes: 1}))
	for range receiver.limits.ReserveEnvelopes {
		require.NoError(t, sender.ep.Comm().Send(t.Context(), 1, 0, nil))
	}
	require.False(t, giveRing(t, receiver).open(0))
}

func TestASenderDeliversForItselfIfTheRingShutsBehindIt(t *testing.T) {
	sender, receiver := localPair(t)
	ring := giveRing(t, receiver)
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
	sender, receiver := localPair(t)
	ring := giveRing(t, receiver)
	require.NoError(t, sender.ep.Close())

	require.ErrorIs(t, sender.Send(1, header(eagerPacket, worldID, 0, 0, 0), nil), ErrClosed)
	require.EqualValues(t, 1, ring.tail, "the message went by the ring")
	require.Empty(t, receiver.Comm().Snapshot().Unexpected)
}
