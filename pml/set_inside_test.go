package pml

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/pml/internal/wire"
)

func TestTestingASetLooksInTheInbox(t *testing.T) {
	p, c := newSlowPeer(t)
	r, err := c.Irecv(1, 0, nil)
	require.NoError(t, err)
	s, h := NewRequestSet(r), wire.Eager(c.id, 0)
	p.header = &h
	_, _, done, err := s.Test()
	require.NoError(t, err)
	assert.True(t, done)
}

// A Wait lets go of the set's lock between its steps. These tests put another goroutine's work there.

func TestAWaitMayFindASetInTheMiddleOfItsFirstReplace(t *testing.T) {
	ended, end := context.WithCancel(t.Context())
	end()
	s := new(RequestSet)
	s.addActive(+1)
	s.park(t.Context())
	require.EqualError(t, s.stalled(ended), "none of 1 active requests is ready; context canceled")
	s.addActive(-1)
	require.NoError(t, s.stalled(ended))
}

func TestAWaitLooksAgainOnceItHasTheRanksLock(t *testing.T) {
	world, err := NewLocal(2)
	require.NoError(t, err)
	defer world.Close()
	c, s := world.Comm(0), new(RequestSet)
	m, _ := s.choose(c.ep)
	assert.Nil(t, m, "another goroutine has taken the result")

	r, err := c.Isend(1, 0, nil)
	require.NoError(t, err)
	s.Add(r)
	m, _ = s.choose(world.Comm(1).ep)
	assert.Nil(t, m, "the turn is now another rank's")

	s.park(t.Context()) // returns, since there is a result
	assert.Empty(t, s.waiters)
	assert.NotNil(t, c.ep.free.waiters.Get(), "its waiter is kept for the next wait")

	require.NoError(t, s.Remove(0))
	assert.Nil(t, s.members[0].request)
}

func TestWhatASetHoldsBackBehindAMessageThatIsStillComing(t *testing.T) {
	for name, tc := range map[string]struct {
		other func(s *spy) *Request
		held  bool
	}{
		"not a cancelled receive": {func(s *spy) *Request { r := s.irecv(farRank, 8, 0); r.Cancel(); return r }, false},
		"not a send": {func(s *spy) *Request {
			r := s.started(s.c.SendInit(farRank, 8, nil))
			return s.started(r, r.Start())
		}, false},
		"a later message": {func(s *spy) *Request { s.deliver(farRank, wire.Eager(0, 8), ""); return s.irecv(farRank, 8, 0) }, true},
		"a wildcard that has failed": {func(s *spy) *Request {
			require.NoError(s.t, s.c.WatchFailures())
			s.Left(nearRank, assert.AnError)
			return s.irecv(AnySource, 8, 0)
		}, true},
	} {
		withSpy(t, name, func(t *testing.T, s *spy) {
			s.announce(farRank, 7, 6, "")
			set := NewRequestSet(s.irecv(farRank, 7, 6), tc.other(s))
			_, _, done, _ := set.Test()
			require.Equal(t, tc.held, !done)
			s.deliver(farRank, wire.Fragment(7), "abcdef")
			index, _, err := set.Wait(t.Context())
			require.Equal(t, []any{0, nil}, []any{index, err})
		})
	}
}

func TestARequestHasItsPlaceInANewSetFromItsMatch(t *testing.T) {
	withSpy(t, "", func(t *testing.T, s *spy) {
		r := s.started(s.c.RecvInit(farRank, 7, make([]byte, 6)))
		s.deliver(farRank, wire.Eager(0, 7), "")
		require.Equal(t, "{2 7 0}", s.outcome(s.started(r, r.Start())))
		require.Zero(t, s.started(r, r.Start()).decidedAt(), "its last message does not count")
		s.announce(farRank, 7, 6, "")
		matchedAt := r.decidedAt()
		s.deliver(farRank, wire.Fragment(7), "abcdef")
		require.Equal(t, matchedAt, r.decidedAt())
	})
}
