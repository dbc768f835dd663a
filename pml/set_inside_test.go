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
