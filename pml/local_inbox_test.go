package pml

import (
	"context"
	"io"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/pml/internal/wire"
)

// A watchedWorld shows how messages reach rank 0.
type watchedWorld struct {
	*World
	t *testing.T
}

func newWatchedWorld(t *testing.T, n int, limits Limits) watchedWorld {
	w, err := NewLocal(n, WithLimits(limits))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, w.Close()) })
	return watchedWorld{w, t}
}

// mailed sends a message to rank 0, and reports whether that has left anything in its inbox.
func (w watchedWorld) mailed(from, size int) bool {
	_, err := w.Comm(from).Isend(0, 0, make([]byte, size))
	require.NoError(w.t, err)
	return HasMail(w.Comm(0))
}

func (w watchedWorld) receive(from int) {
	_, _, err := RecvNew[byte](w.t.Context(), w.Comm(0), from, 0)
	require.NoError(w.t, err)
}

func TestSixteenDeliveriesThatFindARankBusyEarnItAnInbox(t *testing.T) {
	for name, busy := range map[string]func(ep *Endpoint){"polling": (*Endpoint).miss, "spinning": func(ep *Endpoint) { ep.spinning = 1 }} {
		w := newWatchedWorld(t, 2, Limits{})
		for range 20 {
			require.False(t, w.mailed(1, 0), name)
		}
		for range 16 {
			busy(w.Comm(0).ep)
			require.False(t, w.mailed(1, 0), name)
		}
		require.True(t, w.mailed(1, 0), name)
		in := w.ranks[0].inbox.Load()
		for range 20 {
			busy(w.Comm(0).ep)
			require.False(t, w.mailed(1, 20_000), "an RTS needs an answer")
		}
		require.Same(t, in, w.ranks[0].inbox.Load())
		require.Equal(t, 16, w.ranks[0].busy)
	}
}

func TestAWorldHasAtMost32Inboxes(t *testing.T) {
	w := newWatchedWorld(t, 34, Limits{})
	for rank := 1; rank <= 33; rank++ {
		for range 16 {
			w.Comm(rank).ep.miss()
			require.NoError(t, w.Comm(0).Send(t.Context(), rank, 0, nil))
		}
		require.Equal(t, rank <= 32, w.ranks[rank].inbox.Load() != nil, "rank %d", rank)
	}
}

func TestWhatAnInboxTakes(t *testing.T) {
	w := newWatchedWorld(t, 2, Limits{EagerBytes: 32 << 10, ReserveBytes: 1 << 20})
	OpenInbox(w.Comm(0))
	OpenInbox(w.Comm(1))
	require.False(t, w.mailed(1, 16385))
	for range 20 { // which goes round it twice
		w.receive(1)
		require.True(t, w.mailed(1, 16384))
	}
	w.receive(1)
	held := 0
	for w.mailed(1, 16384) {
		held++
	}
	require.InDelta(t, 7, held, 1, "once it is full, a sender delivers it all")
	require.Equal(t, held+1, w.Comm(0).ep.Counters().Unexpected)

	require.NoError(t, w.Crash(1))
	require.ErrorIs(t, (*lazyLink)(&w.ranks[1]).Send(0, Header(wire.Eager(0, 0)), nil), ErrClosed, "a send that had begun")
	require.False(t, HasMail(w.Comm(0)))
}

func TestAnInboxExpectsAnAnswerOnceItsRankHasWrittenToTheSender(t *testing.T) {
	w := newWatchedWorld(t, 2, Limits{})
	OpenInbox(w.Comm(0))
	OpenInbox(w.Comm(1))
	for _, answered := range []bool{false, true} {
		require.True(t, w.mailed(1, 8))
		w.receive(1)
		require.Equal(t, answered, w.ranks[0].inbox.Load().answered != 0)
		require.NoError(t, w.Comm(0).Send(t.Context(), 1, 0, nil))
	}
}

func TestAnInboxIsEmptyAndShutWhileAnythingListens(t *testing.T) {
	w := newWatchedWorld(t, 2, Limits{})
	ep := w.Comm(0).ep
	listen := func(change int) {
		ep.mu.Lock() // not lock, which would drain
		defer ep.unlock()
		ep.listen(change)
	}
	listen(+1)
	OpenInbox(w.Comm(0))
	require.False(t, w.mailed(1, 0))
	listen(+1)
	listen(-1)
	require.False(t, w.mailed(1, 0))
	listen(-1)
	require.True(t, w.mailed(1, 0))
	listen(+1)
	require.False(t, HasMail(w.Comm(0)))
	listen(-1)

	require.NoError(t, ep.shutDown()) // of which rank 1 has yet to be told
	_, err := w.Comm(1).Isend(0, 0, nil)
	require.EqualError(t, err, "send to rank 0, tag 0: rank 0 has closed")
}

func TestASourceThatWaitsForALoanListens(t *testing.T) {
	w := newWatchedWorld(t, 2, Limits{ReserveEnvelopes: 4, PoolEnvelopes: 2})
	for range 4 {
		require.Zero(t, Listeners(w.Comm(0)))
		w.mailed(1, 0)
	}
	w.mailed(1, 0)
	require.Equal(t, 1, Listeners(w.Comm(0)))
	for range 5 {
		w.receive(1)
	}
	w.mailed(1, 0)
	require.Zero(t, Listeners(w.Comm(0)))
}

func TestRanksThatShareAClockListenOnce(t *testing.T) {
	w := newWatchedWorld(t, 3, Limits{})
	var requests []*Request
	for _, rank := range []int{0, 1, 0, 2} {
		r, err := w.Comm(rank).Irecv(AnySource, 0, nil)
		require.NoError(t, err)
		requests = append(requests, r)
	}
	listeners := func() []int { return []int{Listeners(w.Comm(0)), Listeners(w.Comm(1)), Listeners(w.Comm(2))} }
	_, _ = TestAll(requests...)
	_, _ = TestSome(requests[0], requests[2])
	require.Equal(t, []int{0, 0, 0}, listeners(), "neither compares two ranks' completions")
	for range 2 {
		_, _, _, _ = TestAny(requests[:3]...)
		require.Equal(t, []int{1, 1, 0}, listeners())
	}
}

func TestAClockNeverGoesBackWhicheverCounterItJoins(t *testing.T) {
	var c clock
	require.Equal(t, []uint64{1, 2}, []uint64{c.tick(), c.tick()})
	own, behind, ahead := c.counter(), new(atomic.Uint64), new(atomic.Uint64)
	require.Same(t, own, c.counter())
	require.EqualValues(t, 3, c.tick())
	own.Add(10) // as another rank would
	c.join(behind)
	require.EqualValues(t, 14, c.tick())
	ahead.Store(100)
	c.join(ahead)
	require.Equal(t, []uint64{101, 101, 14}, []uint64{c.tick(), ahead.Load(), behind.Load()})
}

// A peer may meet a rank that is leaving before it has been told.
func TestALocalRankSaysWhyItRefusesAPeer(t *testing.T) {
	for want, end := range map[string]func(w *World){
		"rank 0 has closed":                         func(w *World) { _ = w.ranks[0].ep.shutDown() },
		"rank 0 has failed: it crashed":             func(w *World) { w.ranks[0].crashed.Store(true); _ = w.ranks[0].ep.shutDown() },
		"rank 0 has failed: the link to it was cut": func(w *World) { w.ranks[0].lose(1, errCut) },
		"rank 0 has failed: rank 1 has failed: EOF": func(w *World) { w.ranks[0].lose(1, io.EOF) },
		"this rank is closed":                       func(w *World) { w.closing.Store(true); _ = w.ranks[0].ep.shutDown() },
	} {
		w := newWatchedWorld(t, 2, Limits{})
		_, err := w.Comm(0).Issend(1, 7, make([]byte, 1))
		require.NoError(t, err)
		end(w.World)
		require.EqualError(t, w.Comm(1).Send(t.Context(), 0, 7, nil), "send to rank 0, tag 7: "+want)
		_, err = w.Comm(1).Recv(t.Context(), 0, 7, make([]byte, 1))
		require.EqualError(t, err, "recv from rank 0, tag 7: "+want)
	}
}

func TestAGoroutineAnswersWhatItFindsInTheInboxBeforeItSleeps(t *testing.T) {
	w := newWatchedWorld(t, 2, Limits{ReserveEnvelopes: 4})
	OpenInbox(w.Comm(0))
	require.Equal(t, []bool{true, true}, []bool{w.mailed(1, 0), w.mailed(1, 0)})
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	ep := w.Comm(0).ep
	ep.mu.Lock()
	ep.sleep(ended, ep.newWaiter())
	ep.mu.Unlock()
	require.Zero(t, w.Comm(1).peer(0).lane.credit.Spent(ep.limits.reserve(false)))
}

func TestARankThatHasClosedIsKnownToStrangersAndCannotCrash(t *testing.T) {
	w := newWatchedWorld(t, 2, Limits{})
	require.NoError(t, w.Comm(0).Endpoint().Close())
	require.NoError(t, w.Crash(0))
	r, err := w.Comm(1).Isend(0, 7, nil)
	require.NoError(t, err)
	_, err = r.Wait(t.Context())
	require.EqualError(t, err, "send to rank 0, tag 7: rank 0 has closed")
}
