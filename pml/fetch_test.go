package pml

import (
	"io"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/pml/internal/wire"
)

func TestHowAReceiveAsksForItsData(t *testing.T) {
	const (
		fetch, enough, stream = "fetch from 1: 100 at 0", "to 1: CTS 7 for 0 by 0", "to 1: CTS 7 for 100 by 16384"
		truncated             = "recv from rank 1, tag 7: message truncated (it has 100 bytes, and the buffer holds "
	)
	for name, tc := range map[string]struct {
		src, room                  int
		offer                      string
		awaited, attended, refused bool
		calls                      []string
		outcome                    string // if it has ended
	}{
		"a single copy":      {src: nearRank, room: 200, offer: spyOffer, attended: true, calls: []string{fetch, enough}, outcome: "{1 7 100}"},
		"a short buffer":     {src: nearRank, room: 1, offer: spyOffer, calls: []string{"fetch from 1: 1 at 0", enough}, outcome: truncated + "1)"},
		"no buffer":          {src: nearRank, offer: spyOffer, calls: []string{enough}, outcome: truncated + "0)"},
		"the kernel refuses": {src: nearRank, room: 100, offer: spyOffer, refused: true, calls: []string{fetch, stream}},
		"no offer":           {src: nearRank, room: 100, calls: []string{stream}},
		"a short offer":      {src: nearRank, room: 100, offer: spyOffer[1:], calls: []string{stream}},
		"a long offer":       {src: nearRank, room: 100, offer: spyOffer + ".", calls: []string{stream}},
		"an offer from afar": {src: farRank, room: 100, offer: spyOffer, calls: []string{"to 2: CTS 7 for 100 by 261120"}},
		"both ends wait":     {src: nearRank, room: 200, offer: spyOffer, awaited: true, attended: true, calls: []string{"would 1 stream 100?", stream}},
		"only this end waits": {src: nearRank, room: 100, offer: spyOffer, awaited: true,
			calls: []string{"would 1 stream 100?", fetch, enough}, outcome: "{1 7 100}"},
	} {
		withSpy(t, name, func(t *testing.T, s *spy) {
			s.attended, s.onFetch = tc.attended, func() bool { return !tc.refused }
			r := s.irecv(tc.src, 7, tc.room)
			if tc.awaited {
				r.Done()
				s.expect("rest")
			}
			s.announce(tc.src, 7, 100, tc.offer)
			s.expect(tc.calls...)
			require.Equal(t, tc.outcome == "", r.pending())
			if tc.outcome != "" {
				require.Equal(t, tc.outcome, s.outcome(r))
			}
			require.Zero(t, s.ep.Counters().Unexpected)
		})
	}
}

func TestABlockingReceiveOffersToStream(t *testing.T) {
	withSpy(t, "", func(t *testing.T, s *spy) {
		s.announce(nearRank, 7, 100, spyOffer)
		st, err := s.c.Recv(t.Context(), nearRank, 7, make([]byte, 100))
		require.Equal(t, []any{Status{1, 7, 100}, nil}, []any{st, err})
		s.expect("would 1 stream 100?", "fetch from 1: 100 at 0", "to 1: CTS 7 for 0 by 0")
		require.Equal(t, 16, s.ep.free.buffers.bytes, "the offer's buffer is kept")
	})
}

func TestLongFetchesTakeTurnsOnAGoroutineOfTheirOwn(t *testing.T) {
	const mib = 1 << 20
	withSpy(t, "", func(t *testing.T, s *spy) {
		buf := make([]byte, 8*mib+1)
		receive := func(tag, size int) *Request {
			s.announce(nearRank, tag, size, spyOffer)
			return s.started(s.c.Irecv(nearRank, tag, buf))
		}
		require.False(t, receive(1, 8*mib).pending(), "the call makes this one itself")
		s.expect("fetch from 1: 8388608 at 0", "to 1: CTS 1 for 0 by 0")

		const first, second, last = "fetch from 1: 4194304 at 0", "fetch from 1: 4194304 at 4194304", "fetch from 1: 1 at 8388608"
		copies := make(chan bool)
		s.onFetch = func() bool { return <-copies }
		a := receive(2, len(buf))
		s.expect(first)
		b := receive(3, len(buf))
		s.expect()
		for range 6 {
			copies <- true
		}
		s.expect(first, second, second, last, "to 1: CTS 2 for 0 by 0", last, "to 1: CTS 3 for 0 by 0")
		require.Equal(t, []string{"{1 2 8388609}", "{1 3 8388609}"}, []string{s.outcome(a), s.outcome(b)})
		require.Equal(t, []byte{3, 2, 2}, []byte{buf[0], buf[4*mib], buf[8*mib]}, "where the copies began")

		receive(4, len(buf))
		copies <- true
		copies <- false
		s.expect(first, second, "to 1: CTS 4 for 8388609 by 16384")

		c := receive(5, len(buf))
		s.expect(first)
		closed := s.begin(s.ep.Close)
		require.Empty(t, closed, "the copy still has the buffer")
		copies <- true
		require.NoError(t, <-closed)
		s.expect()
		require.Equal(t, "recv from rank 1, tag 5: this rank is closed", s.outcome(c))
	})
}

func TestCloseEndsALongFetchThatHasYetToBegin(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1)) // so that its goroutine runs last
	withSpy(t, "", func(t *testing.T, s *spy) {
		s.announce(nearRank, 7, longFetch+1, spyOffer)
		r := s.irecv(nearRank, 7, longFetch+1)
		require.NoError(t, s.ep.Close())
		require.False(t, r.pending())
	})
}

func TestAFetchThatFailsAsItsSenderLeavesAsksForNothing(t *testing.T) {
	withSpy(t, "", func(t *testing.T, s *spy) {
		s.onFetch = func() bool { s.Left(nearRank, io.EOF); return false }
		s.announce(nearRank, 7, 100, spyOffer)
		require.Equal(t, "recv from rank 1, tag 7: rank 1 has failed: EOF", s.outcome(s.irecv(nearRank, 7, 100)))
		s.expect("fetch from 1: 100 at 0")
	})
}

func TestOnlyANeighbourIsOfferedWhatIsLongerThanABlock(t *testing.T) {
	withSpy(t, "", func(t *testing.T, s *spy) {
		s.issend(nearRank, 0, 16384)
		s.issend(farRank, 0, 16385)
		require.Zero(t, s.ep.free.buffers.bytes)
		s.issend(nearRank, 0, 16385)
		s.expect("to 1: RTS of 16384", "to 2: RTS of 16385", "to 1: RTS of 16385 with an offer")
		require.Equal(t, 16, s.ep.free.buffers.bytes, "the offer's buffer is kept")
		require.EqualValues(t, 3, s.ep.Counters().Sent)
	})
}

func TestOffersAreRecalledBeforeTheirBuffersGoBack(t *testing.T) {
	giveUp := func(s *spy, dst int) {
		require.ErrorIs(s.t, s.c.Send(s.within(1), dst, 0, make([]byte, 20_000)), ErrInFlight)
	}
	for name, tc := range map[string]struct {
		end     func(s *spy)
		recalls bool
	}{
		"a send gives up":         {func(s *spy) { giveUp(s, nearRank) }, true},
		"a send to afar gives up": {func(s *spy) { giveUp(s, farRank) }, false},
		"the peer leaves":         {func(s *spy) { s.isend(nearRank, 0, 20_000); s.Left(nearRank, nil) }, true},
		"this rank closes":        {func(s *spy) { s.isend(nearRank, 0, 20_000); _ = s.ep.Close() }, true},
		"the send has had its CTS": {func(s *spy) {
			s.isend(nearRank, 0, 20_000)
			s.deliver(nearRank, wire.CTS(1, 20_000, 1000), "")
			s.Left(nearRank, nil)
		}, false},
	} {
		withSpy(t, name, func(t *testing.T, s *spy) {
			tc.end(s)
			require.Equal(t, tc.recalls, slices.Contains(s.noted(), "recall"))
		})
	}
}

func TestASetKeepsAShortMessageBehindItsSourcesLongOne(t *testing.T) {
	withSpy(t, "", func(t *testing.T, s *spy) {
		long, short := s.started(s.c.RecvInit(farRank, 7, make([]byte, 3))), s.started(s.c.RecvInit(farRank, 7, nil))
		set := NewRequestSet(short, long)
		require.NoError(t, StartAll(long, short))
		requireNone := func() {
			_, _, done, err := set.Test()
			require.Equal(t, []any{false, nil}, []any{done, err})
		}
		requireNone()
		s.announce(farRank, 7, 3, "")
		s.deliver(farRank, wire.Eager(0, 7), "")
		requireNone()
		s.deliver(farRank, wire.Fragment(7), "abc")
		i, _, err := set.Wait(t.Context())
		require.Equal(t, []any{1, nil}, []any{i, err})
	})
}

func TestACopyOfAMessageThatHasBeenGivenUpSaysWhy(t *testing.T) {
	withSpy(t, "", func(t *testing.T, s *spy) {
		s.Left(farRank, nil)
		require.EqualError(t, s.ep.give(farRank, 0, nil), "rank 2 has closed")
		require.NoError(t, s.ep.Close())
		require.ErrorIs(t, s.ep.give(farRank, 0, nil), errRankClosed)
		require.ErrorIs(t, s.ep.give(nearRank, 0, nil), errRankClosed)
	})
}
