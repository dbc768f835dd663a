package pml

import (
	"bytes"
	"context"
	"strings"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/pml/internal/wire"
)

func (s *spy) beginRecvNew(seconds, source, tag int) <-chan error {
	ctx := s.within(seconds)
	return s.begin(func() error { _, _, err := RecvNew[byte](ctx, s.c, source, tag); return err })
}

// leaveUnfinished has a RecvNew give up a message of 6 bytes, of which "abc" have come.
func (s *spy) leaveUnfinished(source, tag int) {
	s.t.Helper()
	s.announce(source, tag, 6, "")
	gaveUp := s.beginRecvNew(1, source, tag)
	s.deliver(source, wire.Fragment(uint32(tag)), "abc")
	require.ErrorContains(s.t, <-gaveUp, "3 of 6 bytes have moved); the message waits for the next receive")
}

func (s *spy) finish(source, tag int) { s.deliver(source, wire.Fragment(uint32(tag)), "def") }

// probed returns the tag of the message that a probe finds, or AnyTag.
func (s *spy) probed(source, tag int) int {
	st, _, err := s.c.Iprobe(source, tag)
	require.NoError(s.t, err)
	return st.Tag
}

func TestAReceiveFollowsAnUnfinishedMessage(t *testing.T) {
	withSpy(t, "", func(t *testing.T, s *spy) {
		s.leaveUnfinished(farRank, 7)
		require.Equal(t, []int{AnyTag, AnyTag, 7}, []int{s.probed(nearRank, 7), s.probed(farRank, 8), s.probed(farRank, 7)})
		buf := []byte("........")
		r := s.started(s.c.Irecv(AnySource, AnyTag, buf))
		require.Nil(t, s.c.unfinished)
		require.False(t, r.Cancel())
		require.Equal(t, "recv from any source, any tag: context deadline exceeded (matched with rank 2, and 3 of 6 bytes have moved)", s.outcome(r))
		s.finish(farRank, 7)
		require.Equal(t, []string{"{2 7 6}", "abcdef.."}, []string{s.outcome(r), string(buf)})
	})
}

func TestASetKeepsALaterMessageBehindAnUnfinishedOne(t *testing.T) {
	withSpy(t, "", func(t *testing.T, s *spy) {
		s.leaveUnfinished(farRank, 7)
		s.deliver(farRank, wire.Eager(0, 7), "")
		first, second := s.started(s.c.RecvInit(farRank, 7, make([]byte, 6))), s.started(s.c.RecvInit(farRank, 7, nil))
		set := NewRequestSet(second, first)
		require.NoError(t, StartAll(first, second))
		_, _, done, _ := set.Test()
		require.False(t, done)
		s.finish(farRank, 7)
		for _, want := range []int{1, 0} {
			i, _, err := set.Wait(t.Context())
			require.Equal(t, []any{want, nil}, []any{i, err})
		}
	})
}

func TestAnUnfinishedMessageIsTakenOnce(t *testing.T) {
	for name, take := range map[string]func(s *spy) error{
		"Mprobe": func(s *spy) error {
			m, err := s.c.Mprobe(s.t.Context(), farRank, 7)
			require.Equal(s.t, []any{Status{2, 7, 6}, nil}, []any{m.Status(), err})
			<-s.within(5).Done()
			_, err = m.Recv(s.t.Context(), make([]byte, 6))
			return err
		},
		"RecvNew": func(s *spy) error {
			data, st, err := RecvNew[byte](s.t.Context(), s.c, farRank, 7)
			require.Equal(s.t, []any{"abcdef", Status{2, 7, 6}}, []any{string(data), st})
			return err
		},
	} {
		check := func(t *testing.T, s *spy, taken <-chan error) {
			require.Equal(t, []int{AnyTag, AnyTag}, []int{s.probed(farRank, 7), s.probed(AnySource, 7)})
			snapshot := s.c.Snapshot()
			require.Empty(t, append(snapshot.Unexpected, snapshot.Posted...))
			require.Len(t, s.c.unfinished, 1, "until it is received")
			s.finish(farRank, 7)
			require.NoError(t, <-taken)
			require.Nil(t, s.c.unfinished)
		}
		withSpy(t, name+" that comes later", func(t *testing.T, s *spy) {
			s.leaveUnfinished(farRank, 7)
			check(t, s, s.begin(func() error { return take(s) }))
		})
		withSpy(t, name+" that waits already", func(t *testing.T, s *spy) {
			s.announce(farRank, 7, 6, "")
			gaveUp := s.beginRecvNew(1, farRank, 7)
			s.deliver(farRank, wire.Fragment(7), "abc")
			elsewhere, taken, later := s.irecv(nearRank, 7, 6), s.begin(func() error { return take(s) }), s.irecv(farRank, 7, 6)
			require.Error(t, <-gaveUp)
			s.noted()
			require.True(t, elsewhere.Cancel() && later.Cancel())
			check(t, s, taken)
		})
	}
}

func TestProbesSeeAMessageAsSoonAsItIsGivenUp(t *testing.T) {
	withSpy(t, "", func(t *testing.T, s *spy) {
		s.announce(farRank, 7, 6, "")
		gaveUp := s.beginRecvNew(1, farRank, 7)
		require.Equal(t, AnyTag, s.probed(AnySource, AnyTag))
		st, err := s.c.Probe(s.within(2), farRank, AnyTag)
		require.Equal(t, []any{Status{2, 7, 6}, nil}, []any{st, err})
		require.Error(t, <-gaveUp)
		require.Equal(t, []int{AnyTag, 7}, []int{s.probed(AnySource, 8), s.probed(AnySource, 7)})
	})
}

func TestWhenAWildcardChoosesAnUnfinishedMessage(t *testing.T) {
	const stalled, other = 7, 8 // tags, of ranks 2 and 1
	for name, tc := range map[string]struct {
		before func(s *spy)
		want   int
	}{
		"not while its sender has stopped":   {func(s *spy) { s.irecv(newRank, 0, 0) }, other},
		"not because a probe has named it":   {func(s *spy) { s.probed(farRank, stalled) }, other},
		"once a wildcard has been shown it":  {func(s *spy) { s.probed(AnySource, stalled); s.probed(farRank, stalled); s.irecv(newRank, 0, 0) }, stalled},
		"not if it is given up again":        {func(s *spy) { <-s.beginRecvNew(1, AnySource, stalled) }, other},
		"not between a probe and a receive":  {func(s *spy) { s.finish(farRank, stalled); s.probed(newRank, 0) }, other},
		"once it is whole, after a receive":  {func(s *spy) { s.finish(farRank, stalled); s.irecv(newRank, 0, 0) }, stalled},
		"once it is whole, after an Improbe": {func(s *spy) { s.finish(farRank, stalled); _, _, _ = s.c.Improbe(newRank, 0) }, stalled},
	} {
		withSpy(t, name, func(t *testing.T, s *spy) {
			s.leaveUnfinished(farRank, stalled)
			tc.before(s)
			s.deliver(nearRank, wire.Eager(0, other), "")
			require.Equal(t, tc.want, s.probed(AnySource, AnyTag))
		})
	}
}

func TestOfUnfinishedMessagesAWildcardPrefersAWholeOneAndThenTheOldest(t *testing.T) {
	for name, tc := range map[string]struct {
		whole []int
		want  int
	}{"none": {nil, 1}, "the oldest": {[]int{1}, 1}, "the newest": {[]int{3}, 3}, "two": {[]int{2, 3}, 2}} {
		withSpy(t, name, func(t *testing.T, s *spy) {
			for rank := 1; rank <= 3; rank++ {
				s.leaveUnfinished(rank, rank)
			}
			for _, rank := range tc.whole {
				s.finish(rank, rank)
			}
			require.Equal(t, tc.want, s.probed(AnySource, AnyTag))
		})
	}
}

func TestUnfinishedMessagesKeepTheirOrderHoweverTheyAreGivenUp(t *testing.T) {
	for name, tc := range map[string]struct {
		posted   bool
		patience [2]int
	}{"posted, in order": {true, [2]int{1, 2}}, "posted, reversed": {true, [2]int{2, 1}}, "waiting": {false, [2]int{2, 1}}} {
		withSpy(t, name, func(t *testing.T, s *spy) {
			send := func() { s.announce(farRank, 1, 6, ""); s.announce(farRank, 2, 6, "") }
			if !tc.posted {
				send()
			}
			second, first := s.beginRecvNew(tc.patience[1], farRank, 2), s.beginRecvNew(tc.patience[0], farRank, 1)
			if tc.posted {
				send()
			}
			require.Error(t, <-first)
			require.Error(t, <-second)
			s.deliver(farRank, wire.Fragment(2), "abcdef")
			require.Equal(t, []int{1, 1}, []int{s.probed(farRank, AnyTag), s.probed(AnySource, AnyTag)})
			s.irecv(farRank, 1, 6)
			require.Equal(t, 2, s.probed(farRank, AnyTag))
		})
	}
}

func TestTheTraceOfAnUnfinishedMessage(t *testing.T) {
	var trace bytes.Buffer
	withSpy(t, "", func(t *testing.T, s *spy) {
		s.leaveUnfinished(farRank, 7)
		s.deliver(nearRank, wire.Eager(0, 8), "")
		require.Equal(t, "{1 8 0}", s.outcome(s.irecv(AnySource, AnyTag, 0)))
		s.deliver(farRank, wire.Eager(0, 7), "")
		require.Equal(t, 7, s.probed(AnySource, 7))
		require.Equal(t, 2, s.c.waits.collected)
	}, WithTrace(0, &trace))
	require.Equal(t, []string{
		`{"op":"arrive","comm":0,"source":2,"tag":7,"id":1,"size":6,"match":null}`,
		`{"op":"post","comm":0,"source":2,"tag":7,"id":1,"match":1}`,
		`{"op":"arrive","comm":0,"source":1,"tag":8,"id":2,"match":null}`,
		`{"op":"post","comm":0,"source":"any","tag":"any","id":2,"match":2,"awaits_collect":true}`,
		`{"op":"cancel","id":2,"cancelled":false,"collect":true}`,
		`{"op":"arrive","comm":0,"source":2,"tag":7,"id":3,"match":null}`,
		`{"op":"probe","comm":0,"source":"any","tag":7,"match":3}`,
	}, strings.Fields(trace.String()))
}

func TestARecvNewOfAnotherTypeGetsACopyOfWhatHadBegun(t *testing.T) {
	withSpy(t, "", func(t *testing.T, s *spy) {
		s.leaveUnfinished(farRank, 7)
		s.finish(farRank, 7)
		data, st, err := RecvNew[int32](t.Context(), s.c, farRank, 7)
		require.EqualError(t, err, "recv from rank 2, tag 7: 6 bytes are not a whole number of int32, which takes 4")
		require.Equal(t, []any{"abcdef\x00\x00", Status{2, 7, 6}}, []any{string(Bytes(data)), st})
	})
	withSpy(t, "but not of the same", func(t *testing.T, s *spy) {
		s.leaveUnfinished(farRank, 7)
		s.finish(farRank, 7)
		begun := s.c.unfinished[0].data
		data, _, err := RecvNew[byte](t.Context(), s.c, farRank, 7)
		require.NoError(t, err)
		require.Same(t, &begun[0], &data[0])
	})
}

func TestBytesAreReusedOnlyIfElementsFitThemExactly(t *testing.T) {
	b := Bytes(make([]int32, 4))
	reuses := func(b []byte, n int) bool {
		s := reuse[int32](b, n)
		require.Len(t, s, n)
		require.NotNil(t, s)
		return unsafe.Pointer(unsafe.SliceData(s)) == unsafe.Pointer(unsafe.SliceData(b))
	}
	require.Equal(t, []bool{true, true}, []bool{reuses(b, 4), reuses(b[4:8], 1)})
	require.Equal(t, make([]bool, 4), []bool{reuses(b, 3), reuses(b[:7], 2), reuses(b[1:9], 2), reuses(nil, 0)})
}

func TestHowARecvNewEndsWithNoMessage(t *testing.T) {
	withSpy(t, "from ProcNull", func(t *testing.T, s *spy) {
		data, st, err := RecvNew[int32](t.Context(), s.c, ProcNull, 7)
		require.Equal(t, []any{[]int32{}, Status{ProcNull, AnyTag, 0}, nil}, []any{data, st, err})
	})
	withSpy(t, "none comes", func(t *testing.T, s *spy) {
		data, st, err := RecvNew[int32](s.within(1), s.c, farRank, 7)
		require.EqualError(t, err, "recv from rank 2, tag 7: context deadline exceeded (no message is waiting)")
		require.Equal(t, []any{[]int32(nil), emptyStatus()}, []any{data, st})
	})
	withSpy(t, "its data does not come", func(t *testing.T, s *spy) {
		s.announce(farRank, 7, 6, "")
		data, _, err := RecvNew[int32](s.within(1), s.c, farRank, 7)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.Nil(t, data)
	})
	withSpy(t, "the rank closes while it allocates", func(t *testing.T, s *spy) {
		s.deliver(farRank, wire.Eager(0, 7), "")
		m, err := s.c.takeNew(t.Context(), AnySource, AnyTag)
		require.NoError(t, err)
		require.NoError(t, s.ep.Close())
		_, err = s.c.fillNew(t.Context(), &m, nil)
		require.EqualError(t, err, "recv from rank 2, tag 7: this rank is closed")
	})
	withSpy(t, "the sender of an unfinished one leaves", func(t *testing.T, s *spy) {
		s.leaveUnfinished(farRank, 7)
		failed := s.beginRecvNew(1, farRank, 7)
		s.Left(farRank, nil)
		require.EqualError(t, <-failed, "recv from rank 2, tag 7: rank 2 has closed")
		require.Nil(t, s.c.unfinished)
	})
	withSpy(t, "no receive can follow it", func(t *testing.T, s *spy) {
		s.announce(farRank, 7, 6, "")
		gaveUp := s.beginRecvNew(1, farRank, 7)
		s.issend(nearRank, 7, 0).Free()
		s.begin(s.ep.Close)
		err := <-gaveUp
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.ErrorContains(t, err, "0 of 6 bytes have moved); the message is discarded: this rank is closed")
		require.Equal(t, 1, s.ep.Snapshot().Discarded)
		require.Nil(t, s.c.unfinished)
	})
}

func TestAWildcardThatWaitsTakesAMessageThatIsGivenUp(t *testing.T) {
	withSpy(t, "", func(t *testing.T, s *spy) {
		s.announce(farRank, 7, 6, "")
		gaveUp, r := s.beginRecvNew(1, farRank, 7), s.irecv(AnySource, AnyTag, 6)
		require.Error(t, <-gaveUp)
		s.deliver(farRank, wire.Fragment(7), "abcdef")
		require.Equal(t, "{2 7 6}", s.outcome(r))
	})
}

func TestRevokeDiscardsTheUnfinishedMessagesThatNothingHasTaken(t *testing.T) {
	withSpy(t, "", func(t *testing.T, s *spy) {
		s.leaveUnfinished(farRank, 7)
		s.leaveUnfinished(nearRank, 8)
		taken, err := s.c.Mprobe(t.Context(), nearRank, 8)
		require.NoError(t, err)
		require.NoError(t, s.c.Revoke())
		require.Empty(t, s.c.Snapshot().Unexpected)
		require.Equal(t, 1, s.ep.Snapshot().Discarded)

		s.finish(farRank, 7)
		s.finish(nearRank, 8)
		buf := make([]byte, 6)
		_, err = taken.Recv(t.Context(), buf)
		require.Equal(t, []any{"abcdef", nil}, []any{string(buf), err})
		require.Nil(t, s.c.unfinished)
	})
}
