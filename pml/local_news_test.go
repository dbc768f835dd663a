package pml

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAWorldTellsOfADepartureOnlyThoseWhoStillWantToKnow(t *testing.T) {
	w, err := NewLocal(7)
	require.NoError(t, err)
	subscribers := func(to subscription) []int { return slices.Sorted(maps.Keys(w.departures.subscribers[to])) }
	for _, rank := range []int{0, 1, 2} {
		w.Comm(rank).Departed()
		require.NoError(t, w.Comm(rank).WatchFailures())
	}
	var child *Comm
	for rank := range 7 {
		c, _, err := w.Comm(rank).Isplit(rank%2, 0, nil)
		if require.NoError(t, err); rank == 1 {
			child = c
		}
	}
	child.Departed()
	for rank := range 7 { // a later communicator, of which nobody asks
		_, _, err := w.Comm(rank).Idup(nil)
		require.NoError(t, err)
	}

	require.NoError(t, w.Comm(2).Endpoint().Close())
	require.Equal(t, []int{1}, subscribers(toDepartures), "its child has not changed")
	require.Equal(t, []int{0, 1}, subscribers(toFailures))
	require.Nil(t, w.ranks[2].news.watchers)

	// Rank 4 is told through its receive, and may ask again before it is told as a subscriber.
	c := w.Comm(4)
	for _, source := range []int{1, 1, 4} {
		require.True(t, c.ep.watchRank(source))
	}
	require.Equal(t, []int{0, 4}, w.ranks[1].news.watchers)
	require.NotContains(t, w.ranks[4].news.watchers, 4)
	require.NoError(t, w.Crash(1))
	require.Equal(t, []int{0}, subscribers(toFailures))
	require.Empty(t, subscribers(toDepartures))
	_, changed := c.Departed()
	w.ranks[4].announce(1, errCrashed)
	require.Equal(t, (<-chan struct{})(c.departure), changed)

	require.NoError(t, w.Close())
	require.NoError(t, w.Crash(3))
	require.Equal(t, []int{2, 1}, w.departures.log, "nobody needs the news of a World that closes")
	require.NotErrorIs(t, w.Comm(3).Send(t.Context(), 0, 0, nil), errCrashed)
}

func TestTheNewsOfADepartureGoesOutInOrderOfRank(t *testing.T) {
	w, err := NewLocal(200)
	require.NoError(t, err)
	leaver, all := &w.ranks[0], []int{1, 7, 30, 64, 65, 99, 128, 150, 171, 199}
	for _, rank := range slices.Backward(all) {
		require.NoError(t, w.Comm(0).Send(t.Context(), rank, 0, nil))
		w.ranks[rank].subscribe(toDepartures)
		w.ranks[rank].subscribe(toFailures)
	}
	require.Equal(t, all, leaver.peers())
	leaver.crashed.Store(true)
	_, subscribers := leaver.publish()
	require.Equal(t, all, subscribers)
}

func TestASubscriberThatHasLookedADepartureUpIsStillTold(t *testing.T) {
	w, err := NewLocal(2)
	require.NoError(t, err)
	c := w.Comm(1)
	c.Departed()
	w.ranks[0].publish()
	require.False(t, c.ep.watchRank(0))
	w.ranks[1].announce(0, nil)
	require.Nil(t, c.departure)
}

func TestToWaitForARankOfAWorldMakesNoPeer(t *testing.T) {
	w, err := NewLocal(3)
	require.NoError(t, err)
	for _, source := range []int{2, AnySource} {
		_, err = w.Comm(0).Irecv(source, 0, nil)
		require.NoError(t, err)
	}
	require.Zero(t, w.Comm(0).ep.peers.Len())
}
