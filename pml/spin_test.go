package pml

import (
	"context"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/inbox"
	"github.com/fairmatch/fairmatch/internal/park"
	"github.com/fairmatch/fairmatch/internal/traits"
	"github.com/fairmatch/fairmatch/pml/internal/wire"
)

func TestWhatAWaitTellsItsTransportOnItsWayToSleep(t *testing.T) {
	const attending = "attend +1, watch, attend -1, rest"
	type list = []*Request
	for name, tc := range map[string]struct {
		start func(s *spy) list
		want  string
	}{
		"a posted receive": {func(s *spy) list { return list{s.irecv(nearRank, 7, 0)} }, "watch, rest"},
		"a send":           {func(s *spy) list { return list{s.issend(nearRank, 7, 0)} }, attending + ", nudge 1"},
		"a send to afar":   {func(s *spy) list { return list{s.issend(farRank, 7, 0)} }, attending},
		"a send that moves": {func(s *spy) list {
			r := s.issend(nearRank, 7, 99)
			s.deliver(nearRank, wire.CTS(1, 99, 1), "")
			return list{r}
		}, "watch, rest, nudge 1"},
		"a held send": {func(s *spy) list {
			s.isend(nearRank, 7, 0)
			s.isend(nearRank, 7, 0)
			return list{s.isend(nearRank, 7, 0)}
		}, "watch, rest, nudge 1"},
		"a matched receive": {func(s *spy) list { s.announce(nearRank, 7, 9, ""); return list{s.irecv(AnySource, 7, 9)} }, "watch, rest, nudge 1"},
		"a pair":            {func(s *spy) list { return list{s.started(s.c.Isendrecv(nearRank, 7, nil, nearRank, 7, nil))} }, "watch, rest"},
		"a receive, and then a send": {func(s *spy) list {
			return list{s.irecv(nearRank, 7, 0), s.issend(nearRank, 7, 0), s.isend(nearRank, 7, 0), s.irecv(nearRank, 7, 0)}
		}, attending},
		"a receive, and then another rank's send": {func(s *spy) list { return list{s.irecv(nearRank, 7, 0), newSpy(s.t).issend(nearRank, 7, 0)} }, "watch, rest"},
		"with a poller": {func(s *spy) list { s.addPoller(); return list{s.irecv(nearRank, 7, 0)} }, "watch, poll, rest, rest the poller"},
	} {
		withSpy(t, name, func(t *testing.T, s *spy) {
			requests := tc.start(s)
			s.noted()
			if len(requests) == 1 {
				ctx, cancel := context.WithCancel(t.Context())
				s.begin(func() error { _, err := requests[0].Wait(ctx); return err })
				calls := s.noted()
				cancel()
				require.Equal(t, tc.want, strings.Join(slices.Compact(calls), ", "), "Wait")
				s.noted()
			}
			s.begin(func() error { return WaitAll(t.Context(), requests...) })
			require.Equal(t, tc.want, strings.Join(slices.Compact(s.noted()), ", "), "WaitAll")
			require.Equal(t, 1, Listeners(s.c))
		}, WithLimits(Limits{ReserveEnvelopes: 2}))
	}
}

func TestAWaitThatNeedNotSpinDoesNotWatch(t *testing.T) {
	withSpy(t, "its message is in the inbox", func(t *testing.T, s *spy) {
		r := s.irecv(nearRank, 7, 0)
		s.mail = []spyPacket{{header: wire.Eager(0, 7)}}
		require.Equal(t, "{1 7 0}", s.outcome(r))
		s.expect("drain")
	})
	withSpy(t, "its context has ended", func(t *testing.T, s *spy) {
		_, err := s.irecv(nearRank, 7, 0).Wait(s.within(0))
		require.ErrorIs(t, err, context.DeadlineExceeded)
		s.expect()
	})
	withSpy(t, "spins have not paid, and no answer is due", func(t *testing.T, s *spy) {
		for _, tc := range []struct {
			r       *Request
			watches []bool
		}{{s.irecv(farRank, 7, 0), []bool{true, true, false}}, {s.issend(farRank, 7, 0), []bool{true, true, true}}} {
			for i, want := range tc.watches {
				s.outcome(tc.r)
				require.Equal(t, want, slices.Contains(s.noted(), "watch"), "wait %d", i)
			}
		}
	})
}

func TestASpinEndsAsSoonAsItsMessageComes(t *testing.T) {
	for name, tc := range map[string]struct {
		come func(s *spy)
		want []string
	}{
		"by the poller": {func(s *spy) { s.deliver(nearRank, wire.Eager(0, 7), "") }, []string{"watch", "poll"}},
		"by the inbox":  {func(s *spy) { s.mail = []spyPacket{{header: wire.Eager(0, 7)}} }, []string{"watch", "poll", "drain"}},
		"after another": {func(s *spy) { s.mail = []spyPacket{{header: wire.Eager(0, 5+s.drains)}} }, []string{"watch", "poll", "drain", "watch", "poll", "drain"}},
	} {
		withSpy(t, name, func(t *testing.T, s *spy) {
			s.addPoller().onPoll = func() { tc.come(s) }
			require.Equal(t, "{1 7 0}", s.outcome(s.irecv(nearRank, 7, 0)))
			s.expect(tc.want...)
		})
	}
}

func TestAWaitSpinsForAsLongAsFragmentsMove(t *testing.T) {
	sleptWith := func(s *spy, r *Request, p spyPacket) (left int) {
		s.trickles, s.mail = true, slices.Repeat([]spyPacket{p}, 8)
		s.beginWait(r)
		left, s.mail = len(s.mail), nil
		return left
	}
	withSpy(t, "in", func(t *testing.T, s *spy) {
		s.announce(nearRank, 7, 100, "")
		require.Zero(t, sleptWith(s, s.irecv(nearRank, 7, 100), spyPacket{wire.Fragment(7), "x"}))
	})
	withSpy(t, "out", func(t *testing.T, s *spy) {
		r := s.issend(nearRank, 7, 100)
		s.deliver(nearRank, wire.CTS(1, 100, 1), "")
		require.Zero(t, sleptWith(s, r, spyPacket{header: wire.Ack(1)}))
		require.Len(t, s.sent(), 1+16+8)
	})
	withSpy(t, "but not for other packets", func(t *testing.T, s *spy) {
		require.Equal(t, 6, sleptWith(s, s.irecv(nearRank, 7, 0), spyPacket{header: wire.Eager(0, 8)}))
	})
	withSpy(t, "nor once its context has ended", func(t *testing.T, s *spy) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		s.addPoller().onPoll = cancel
		s.announce(nearRank, 7, 100, "")
		s.trickles, s.mail = true, slices.Repeat([]spyPacket{{wire.Fragment(7), "x"}}, 8)
		_, err := s.irecv(nearRank, 7, 100).Wait(ctx)
		require.ErrorContains(t, err, "2 of 100 bytes have moved")
		s.mail = nil
	})
}

func TestASleeperSpinsAgainForANeighboursFragments(t *testing.T) {
	for name, peer := range map[string]int{"near": nearRank, "far": farRank} {
		withSpy(t, name+" receiver", func(t *testing.T, s *spy) {
			s.beginWait(s.issend(peer, 7, 100))
			s.noted()
			s.deliver(peer, wire.CTS(1, 100, 1), "")
			require.Equal(t, peer == nearRank, slices.Contains(s.noted(), "watch"))
		})
		withSpy(t, name+" sender", func(t *testing.T, s *spy) {
			r := s.irecv(peer, 7, 100)
			r.Done()
			s.beginWait(r)
			s.noted()
			s.announce(peer, 7, 100, "")
			require.Equal(t, peer == nearRank, slices.Contains(s.noted(), "watch"))
		})
	}
}

func TestAWaitOnSeveralRanksRestsEachOnce(t *testing.T) {
	withSpy(t, "", func(t *testing.T, s *spy) {
		other := newSpy(t)
		other.addPoller().onRest = func() {
			if assert.True(t, other.ep.mu.TryLock(), "a poller is called with no lock held") {
				other.ep.mu.Unlock()
			}
		}
		a, b := s.irecv(nearRank, 7, 0), other.irecv(nearRank, 7, 0)
		ended := s.begin(func() error { _, err := WaitSome(t.Context(), nil, a, b); return err })
		s.expect("watch", "rest")
		other.expect("rest", "rest the poller")
		other.deliver(nearRank, wire.Eager(0, 7), "")
		require.NoError(t, <-ended)
		require.Nil(t, a.op.hooks.Front())
		require.Nil(t, other.ep.free.waiters.Get(), "the waiter goes back to the rank that it came from")
		require.NotNil(t, s.ep.free.waiters.Get())
	})
}

func TestOnlyTheChannelOfAPendingRequestListens(t *testing.T) {
	withSpy(t, "", func(t *testing.T, s *spy) {
		r := s.irecv(nearRank, 7, 0)
		require.Equal(t, r.Done(), r.Done())
		s.expect("rest", "rest")
		require.Equal(t, 1, Listeners(s.c))
		s.deliver(nearRank, wire.Eager(0, 7), "")
		<-r.Done()
		s.expect()
		require.Zero(t, Listeners(s.c))
	})
}

func TestWhichCallsLookInTheInbox(t *testing.T) {
	for name, tc := range map[string]struct {
		call func(s *spy, sent *Request)
		want []string
	}{
		"Isend":              {func(s *spy, _ *Request) { s.isend(farRank, 7, 0) }, []string{"to 2: eager with tag 7"}},
		"Issend":             {func(s *spy, _ *Request) { s.issend(farRank, 7, 0) }, []string{"to 2: RTS of 0"}},
		"a send to ProcNull": {func(s *spy, _ *Request) { _ = s.c.Send(s.t.Context(), ProcNull, 7, nil) }, nil},
		"Wait":               {func(s *spy, sent *Request) { s.outcome(sent) }, nil},
		"WaitAll":            {func(s *spy, sent *Request) { _ = WaitAll(s.t.Context(), sent) }, nil},
		"a directed receive": {func(s *spy, _ *Request) { s.irecv(farRank, 7, 0) }, nil},
		"one with a poller":  {func(s *spy, _ *Request) { s.addPoller(); s.irecv(farRank, 7, 0) }, nil},
		"a wildcard":         {func(s *spy, _ *Request) { s.irecv(AnySource, 7, 0) }, []string{"drain all"}},
		"Iprobe":             {func(s *spy, _ *Request) { _, _, _ = s.c.Iprobe(farRank, 7) }, []string{"drain all", "watch"}},
		"Test":               {func(_ *spy, sent *Request) { _, _, _ = sent.Test() }, []string{"drain"}},
		"TestAll":            {func(_ *spy, sent *Request) { _, _ = TestAll(sent) }, []string{"drain"}},
		"the transport's":    {func(s *spy, _ *Request) { s.drain() }, []string{"drain"}},
	} {
		withSpy(t, name, func(t *testing.T, s *spy) {
			sent := s.isend(farRank, 7, 0)
			tc.call(s, sent)
			require.Zero(t, s.drains, "it is empty")
			s.noted()
			s.mail = []spyPacket{{header: wire.Eager(0, 8)}}
			tc.call(s, sent)
			s.expect(tc.want...)
		})
	}
	withSpy(t, "none once the rank has closed", func(t *testing.T, s *spy) {
		require.NoError(t, s.ep.Close())
		s.mail = []spyPacket{{header: wire.Eager(0, 8)}}
		s.drain()
		s.expect()
	})
}

// requireMisses requires that a rank's loop has counted misses of these costs, and nothing else.
func (s *spy) requireMisses(costs ...int32) {
	s.t.Helper()
	want := park.Loop{Unpolled: s.ep.loop.Unpolled}
	for _, cost := range costs {
		want.Miss(cost)
	}
	require.Equal(s.t, &want, &s.ep.loop)
}

func TestACallThatSaysNoPollsOnceAndCountsAMiss(t *testing.T) {
	six := func(r *Request) []*Request { return []*Request{r, nil, r, r, r, r} }
	for name, tc := range map[string]struct {
		call    func(s *spy, r *Request) bool
		forList int32
	}{
		"Iprobe":   {func(s *spy, _ *Request) bool { _, found, _ := s.c.Iprobe(farRank, 7); return found }, 0},
		"Test":     {func(_ *spy, r *Request) bool { _, done, _ := r.Test(); return done }, 0},
		"Peek":     {func(_ *spy, r *Request) bool { _, done, _ := r.Peek(); return done }, 0},
		"TestAll":  {func(_ *spy, r *Request) bool { done, _ := TestAll(six(r)...); return done }, 3},
		"TestAny":  {func(_ *spy, r *Request) bool { _, _, done, _ := TestAny(six(r)...); return done }, 3},
		"TestSome": {func(_ *spy, r *Request) bool { some, err := TestSome(six(r)...); return some != nil || err != nil }, 3},
	} {
		withSpy(t, name, func(t *testing.T, s *spy) {
			r := s.irecv(farRank, 7, 0)
			require.Equal(t, []bool{false, false}, []bool{tc.call(s, r), tc.call(s, r)})
			s.expect("watch", "watch")
			s.requireMisses(1+tc.forList, 1+tc.forList)
			poller := s.addPoller()
			require.False(t, tc.call(s, r))
			s.expect("poll", "watch")
			s.requireMisses(1+tc.forList, 1+tc.forList, park.SystemCall+tc.forList)

			poller.onPoll = func() { s.deliver(farRank, wire.Eager(0, 7), ""); s.deliver(farRank, wire.Eager(0, 7), "") } // the second is for a probe
			s.ep.pace.toSkip = mostSkipped                                                                                // so that no choice polls
			require.Equal(t, []bool{true, true}, []bool{tc.call(s, r), tc.call(s, r)})
			s.expect("poll")
			require.False(t, s.ep.loop.Polling())
		})
	}
}

func TestAWaitAllWhoseLastRequestCompletesAsItGivesUpSucceeds(t *testing.T) {
	withSpy(t, "", func(t *testing.T, s *spy) {
		r := s.irecv(ProcNull, 0, 0)
		var lock rankLock
		err := stalledAll(s.within(0), &lock, []*Request{nil, r})
		lock.release()
		require.NoError(t, err)
		require.Zero(t, r.completion(), "it is collected")
	})
}

func TestAWaitThatEndsHandsTheWatchBackToAListener(t *testing.T) {
	withSpy(t, "", func(_ *testing.T, s *spy) {
		s.irecv(nearRank, 8, 0).Done()
		s.expect("rest")
		s.mail = []spyPacket{{header: wire.Eager(0, 7)}}
		s.outcome(s.irecv(nearRank, 7, 0))
		s.expect("drain", "rest")
	})
}

func TestAListIsTestedAgainIfAnyOfItsRanksWasPolled(t *testing.T) {
	withSpy(t, "", func(t *testing.T, s *spy) {
		other := newSpy(t)
		other.addPoller()
		s.addPoller().onPoll = func() { s.deliver(farRank, wire.Eager(0, 7), "") }
		i, _, _, _ := TestAny(s.irecv(farRank, 7, 0), other.irecv(farRank, 7, 0), newSpy(t).irecv(farRank, 7, 0))
		require.Zero(t, i)
		s.expect("poll")
		other.expect("poll")
	})
}

func TestAMessageThatMovesEndsALoopOfPolls(t *testing.T) {
	withSpy(t, "", func(t *testing.T, s *spy) {
		for i, move := range []func(){
			func() { s.deliver(farRank, wire.Eager(0, 7), "") },
			func() { s.irecv(farRank, 7, 0) },
			func() { s.isend(farRank, 7, 0) },
		} {
			s.ep.miss()
			require.True(t, s.ep.loop.Polling())
			move()
			require.False(t, s.ep.loop.Polling(), "move %d", i)
		}
	})
}

func TestALoopOfWildcardProbesLeavesTheLockAloneWhileNothingWaits(t *testing.T) {
	withSpy(t, "", func(t *testing.T, s *spy) {
		s.probed(farRank, 7)
		require.Equal(t, pattern{farRank + 2, 7}, s.c.sight.missed)
		require.False(t, s.c.empty.Load(), "a directed probe always looks")
		s.probed(AnySource, AnyTag)
		require.Equal(t, pattern{AnySource + 2, AnyTag}, s.c.sight.missed)

		require.Equal(t, AnyTag, s.probed(AnySource, 7))
		require.Equal(t, pattern{AnySource + 2, AnyTag}, s.c.sight.missed, "that one did not look")

		s.mail = []spyPacket{{header: wire.Eager(0, 8)}}
		require.Equal(t, []int{8, AnyTag, 8}, []int{s.probed(AnySource, 8), s.probed(AnySource, 7), s.probed(AnySource, 8)})
	})
}

func TestOnlyAChoiceAmongWaitingMessagesPolls(t *testing.T) {
	withSpy(t, "", func(t *testing.T, s *spy) {
		s.addPoller()
		s.irecv(AnySource, 1, 0)
		s.deliver(farRank, wire.Eager(0, 7), "")
		s.irecv(farRank, 2, 0)
		require.NoError(t, s.started(s.c.RecvInit(farRank, 3, nil)).Start())
		s.expect()
		s.irecv(AnySource, 4, 0)
		s.expect("poll")
		s.irecv(AnySource, 5, 0)
		s.expect() // since one did lately

		require.NoError(t, s.ep.Close())
		s.ep.pace = pollPace{}
		_, err := s.c.Irecv(AnySource, 6, nil)
		require.ErrorIs(t, err, ErrClosed)
		s.expect()
	})
}

// A crowdedHost is a poller, on a host that has so many ranks.
type crowdedHost struct {
	nearPeer
	traits.Traits
	ranks int // or 0, if it shares no memory
}

func (h *crowdedHost) Size() int             { return h.ranks + 3 }
func (h *crowdedHost) Reaches(rank int) bool { return rank > 0 && rank < h.ranks }
func (*crowdedHost) Poll()                   {}

func (h *crowdedHost) Start(r Receiver) error {
	if h.ranks > 0 {
		r.(inbox.Host[Header]).Adopt(h, h)
	}
	return nil
}

func TestLoopsAndWaitsKnowHowManyRanksShareTheirCores(t *testing.T) {
	cores := runtime.NumCPU()
	for _, ranks := range []int{2 * cores, 2*cores + 1} {
		ep, err := New(&crowdedHost{ranks: ranks})
		require.NoError(t, err)
		var loop park.Loop
		var waiter park.Waiter
		loop.Share(ranks, cores, nil)
		waiter.ShareWith(&loop)
		require.Equal(t, &loop, &ep.loop)
		require.Equal(t, &waiter, &ep.newWaiter().Waiter)
	}
}

func TestATransportThatSaysThatPollsAreInVainGetsNone(t *testing.T) {
	for _, inVain := range []bool{false, true} {
		ep, err := New(&crowdedHost{Traits: traits.New(0, inVain)})
		require.NoError(t, err)
		require.Equal(t, []bool{!inVain, inVain}, []bool{ep.polled(), ep.loop.Unpolled})
	}
	w, err := NewLocal(1)
	require.NoError(t, err)
	require.False(t, w.Comm(0).ep.loop.Unpolled, "a World's packets wait for no network")
}

func TestAWaitAllThatNeedNotWaitLeavesTheInboxAlone(t *testing.T) {
	withSpy(t, "", func(t *testing.T, s *spy) {
		sent := s.isend(farRank, 0, 0)
		s.mail = []spyPacket{{wire.Eager(0, 7), ""}}
		require.NoError(t, WaitAll(t.Context(), sent))
		require.Len(t, s.mail, 1)
	})
}
