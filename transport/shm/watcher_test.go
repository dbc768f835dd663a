//go:build linux

package shm

import (
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestARestArmsTheBellOnceAndRingsItForWhatHasCome(t *testing.T) {
	a, b := newPair(t)
	s := a.Shared()
	s.Rest()
	s.Rest()
	assert.EqualValues(t, 1, a.own.armed.Load())
	assert.Empty(t, rings(a))

	s.Watch()
	assert.Zero(t, a.own.armed.Load())
	send(t, b, 0, 0)
	s.Rest()
	assert.EqualValues(t, 2, a.own.armed.Load())
	assert.Equal(t, []byte{forPacket}, rings(a))
}

func TestOnlyAPeerThatSeemsToWatchIsNudged(t *testing.T) {
	a, b := newPair(t)
	a.Shared().Nudge(1)
	assert.Empty(t, rings(b), "there has been no contact")
	send(t, a, 1, 0)
	drain(b)
	a.Shared().Nudge(1)
	assert.Equal(t, []byte{forNudge}, rings(b))
	b.Shared().Rest()
	a.Shared().Nudge(1)
	assert.Empty(t, rings(b))
}

func TestEachPieceOfNewsIsToldOnce(t *testing.T) {
	job := newHost(t, 3)
	h := job[0].home
	await := func() news {
		n, ok := h.await()
		require.True(t, ok)
		n.died = append([]int(nil), n.died...)
		return n
	}
	send(t, job[0], 2, 0)
	send(t, job[1], 0, 0)
	h.wake()
	job[1].Shared().Nudge(0)
	assert.Equal(t, news{nudged: true}, await())
	job[2].Kill()
	assert.Equal(t, news{died: []int{2}}, await())
	h.wake()
	assert.Equal(t, news{}, await())
	h.tickAt(time.Now().Add(time.Millisecond))
	assert.Equal(t, news{ticked: true}, await())

	h.close()
	_, ok := h.await()
	assert.False(t, ok)
}

func TestTicksGoOnUntilNobodyHasWatchedForAWholeOne(t *testing.T) {
	a, _ := newPair(t)
	s := (*shared)(a)
	s.tick = 2 * time.Millisecond
	for range 2 {
		began := time.Now()
		s.Watch()
		for _, watched := range []bool{true, false} {
			n, _ := s.home.await()
			require.True(t, n.ticked)
			assert.GreaterOrEqual(t, time.Since(began), s.tick)
			began = time.Now()
			require.Equal(t, watched, s.ticked())
		}
		s.home.wake()
		n, _ := s.home.await()
		assert.False(t, n.ticked)
	}
}

func TestWatchingAgainDoesNotPutOffTheTick(t *testing.T) {
	a, _ := newPair(t)
	s := (*shared)(a)
	s.Watch()
	s.home.tickAt(time.Now())
	s.Rest()
	s.Watch()
	s.home.wake()
	n, _ := s.home.await()
	assert.True(t, n.ticked)
}

func TestTheTransportsGoroutineDrainsOnlyIfNobodyWatchesOrItIsNudged(t *testing.T) {
	all := []string{"1: 0", "1 left: its process ended without a goodbye"}
	for _, c := range []struct {
		watched, nudged bool
		want            []string
	}{{false, false, all}, {true, false, nil}, {true, true, all}} {
		a, b := newPair(t)
		s := (*shared)(a)
		var events []string
		a.drain = func() { events = append(events, drainOnce(a, true)...) }
		send(t, a, 1, 0)
		send(t, b, 0, 0)
		if c.watched {
			s.Watch()
		}
		if c.nudged {
			b.Shared().Nudge(0)
		}
		b.Kill()

		var watching sync.WaitGroup
		watching.Go(s.watch)
		assert.Eventually(t, func() bool { return a.byRank[1].ended.Load() != nil }, time.Minute, time.Millisecond)
		a.home.close()
		watching.Wait()
		assert.Equal(t, c.want, events, "%+v", c)
		assert.Equal(t, c.want != nil, a.own.armed.Load() != 0, "%+v", c)
	}
}

func TestTheTransportsGoroutineStopsDrainingOnceItCloses(t *testing.T) {
	a, b := newPair(t)
	send(t, b, 0, 0)
	a.drain = func() { require.False(t, a.closing.Swap(true)) }
	(*shared)(a).drainAll()
	assert.True(t, a.closing.Load())
}

func TestAPacketThatComesAsTheTransportsGoroutineArmsTheBellIsFound(t *testing.T) {
	a, b := newPair(t)
	s, drained := (*shared)(a), make(chan []string, 2)
	a.drain = func() { drained <- drainOnce(a, true) }
	send(t, b, 0, 1)
	s.home.wake()

	s.watcher.mu.Lock() // which keeps it from arming
	a.goroutines.Go(s.watch)
	assert.Equal(t, []string{"1: 1"}, <-drained)
	time.Sleep(5 * time.Millisecond)
	send(t, b, 0, 2)
	s.watcher.mu.Unlock()
	assert.Equal(t, []string{"1: 2"}, <-drained)
}
