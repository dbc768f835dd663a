package pml

import (
	"errors"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/pml/internal/wire"
)

func TestARankThatStaysForFreedSendsTellsEachPeerOnce(t *testing.T) {
	withSpy(t, "", func(t *testing.T, s *spy) {
		s.issend(nearRank, 7, 0).Free()
		s.Left(farRank, nil)
		s.noted()
		began, closed := time.Now(), s.begin(s.ep.Close)
		require.Equal(t, []string{"to 1: closing"}, s.sent())
		s.deliver(newRank, wire.Eager(0, 7), "")
		require.ErrorContains(t, <-closed, "nothing moved for 30s")
		require.Equal(t, 30*time.Second, time.Since(began))
		require.Equal(t, []string{"to 3: hello", "to 3: closing"}, s.sent())
	})
	withSpy(t, "and one that has none tells nobody", func(t *testing.T, s *spy) {
		s.issend(farRank, 7, 0)
		s.noted()
		s.closeErr = io.ErrClosedPipe
		require.ErrorIs(t, s.ep.Close(), io.ErrClosedPipe)
		s.expect()
	})
}

func TestCloseStaysWhileDataMovesEvenToARankThatIsClosing(t *testing.T) {
	withSpy(t, "", func(t *testing.T, s *spy) {
		const tick = 1875 * time.Millisecond
		s.issend(nearRank, 7, 100).Free()
		s.issend(farRank, 8, 0).Free()
		began, closed := time.Now(), s.begin(s.ep.Close)
		time.Sleep(10*tick + time.Second)
		s.deliver(nearRank, wire.CTS(1, 100, 1), "") // which Close sees at the next tick
		time.Sleep(2 * tick)
		s.deliver(nearRank, wire.Closing(), "") // which begins the 13th afresh
		require.EqualError(t, <-closed, "close: 2 freed sends were lost; the first: synchronous send to rank 1, tag 7: "+
			"nothing moved for 30s (matched with rank 1, and 16 of 100 bytes have moved)")
		require.Equal(t, (11+16)*tick+time.Second, time.Since(began))
	})
}

func TestWhichFreedSendsCloseReports(t *testing.T) {
	const (
		one, two  = "close: 1 freed send was lost: ", "close: 2 freed sends were lost; the first: "
		unmatched = " (rank 2 has not started a receive for it, which it must because the send is synchronous)"
	)
	pair := func(s *spy) *Request {
		return s.started(s.c.Isendrecv(farRank, 7, make([]byte, 20_000), nearRank, 7, nil))
	}
	held := func(s *spy) *Request { s.isend(farRank, 1, 0); s.isend(farRank, 1, 0); return s.isend(farRank, 7, 0) }
	for name, tc := range map[string]struct {
		before func(s *spy)
		want   string
		takes  time.Duration
	}{
		"one that arrived":       {before: func(s *spy) { s.issend(farRank, 7, 0).Free(); s.deliver(farRank, wire.CTS(1, 0, 0), "") }},
		"one that was cancelled": {before: func(s *spy) { r := held(s); r.Cancel(); r.Free() }},
		"a receive that failed":  {before: func(s *spy) { r := s.irecv(farRank, 7, 0); s.Left(farRank, nil); r.Free() }},
		"a pair whose receive failed": {before: func(s *spy) {
			r := pair(s)
			s.deliver(farRank, wire.CTS(1, 0, 0), "")
			s.Left(nearRank, nil)
			r.Free()
		}},
		"a pair whose failure was collected": {before: func(s *spy) { r := pair(s); s.Left(farRank, nil); s.outcome(r); r.Free() }},
		"one that had failed, freed twice": {
			before: func(s *spy) { r := s.issend(farRank, 7, 0); s.Left(farRank, io.EOF); r.Free(); r.Free() },
			want:   one + "synchronous send to rank 2, tag 7: rank 2 has failed: EOF"},
		"one that failed before another stalled": {
			before: func(s *spy) { s.issend(nearRank, 7, 0).Free(); s.issend(farRank, 8, 0).Free(); s.Left(farRank, nil) },
			want:   two + "synchronous send to rank 2, tag 8: rank 2 has closed", takes: 30 * time.Second},
		"one for a rank that is closing": {
			before: func(s *spy) { s.issend(farRank, 7, 0).Free(); s.deliver(farRank, wire.Closing(), "") },
			want:   one + "synchronous send to rank 2, tag 7: its receiver is closing too" + unmatched},
		"one that is held for a rank that is closing": {
			before: func(s *spy) { held(s).Free(); s.deliver(farRank, wire.Closing(), "") },
			want: one + "send to rank 2, tag 7: its receiver is closing too " +
				"(rank 2 has granted no room for more messages that it has not received, so flow control is holding 1 send here)"},
		"the one that it waited for": {
			before: func(s *spy) {
				s.issend(nearRank, 7, 0).Free()
				s.issend(farRank, 8, 0).Free()
				s.deliver(nearRank, wire.Closing(), "")
				s.deliver(farRank, wire.Note(), "") // neither of these acks says that rank 2 is closing
				s.deliver(farRank, wire.Ack(1), "")
			},
			want: two + "synchronous send to rank 2, tag 8: nothing moved for 30s" + unmatched, takes: 30 * time.Second},
	} {
		withSpy(t, name, func(t *testing.T, s *spy) {
			tc.before(s)
			began := time.Now()
			if err := s.ep.Close(); tc.want == "" {
				require.NoError(t, err)
			} else {
				require.EqualError(t, err, tc.want)
			}
			require.Equal(t, tc.takes, time.Since(began))
		}, WithLimits(Limits{ReserveEnvelopes: 2}))
	}
}

func TestEveryCloseReturnsAsSoonAsNoFreedSendCanBeReceived(t *testing.T) {
	withSpy(t, "", func(t *testing.T, s *spy) {
		s.issend(nearRank, 7, 0).Free()
		s.issend(farRank, 7, 0).Free()
		s.issend(newRank, 7, 0).Free()
		began, first, second := time.Now(), s.begin(s.ep.Close), s.begin(s.ep.Close)
		s.deliver(nearRank, wire.CTS(1, 0, 0), "")
		s.deliver(farRank, wire.Closing(), "")
		s.noted()
		require.Empty(t, first)
		s.deliver(newRank, wire.Closing(), "")
		require.Regexp(t, "^close: 2 freed sends were lost; the first: .* rank 2, .*closing too.*\nclose: 2 ", errors.Join(<-first, <-second).Error())
		require.Zero(t, time.Since(began))
		require.Empty(t, s.ep.freed.wakers)
	})
}
