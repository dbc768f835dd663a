//go:build linux

package shm

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/pml"
)

// pass lets d pass in a bubble, with all the heartbeats that are then due.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func TestAPeerIsGivenUpAfterAWholeTimeoutOfSilence(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		job := introduce(t, open(t, 0, 2, WithPeerTimeout(8*time.Second)), open(t, 1, 2, WithPeerTimeout(4*time.Second)))
		a, b := job[0], job[1]
		pass(10 * time.Second)
		assert.EqualValues(t, 10, a.own.beats.Load(), "four in the shortest timeout")
		assert.EqualValues(t, 10, b.own.beats.Load())

		b.stop()
		send(t, a, 1, 0)
		for range 2 {
			b.own.beats.Add(1)
			pass(8 * time.Second) // the first of which hears that
			assert.Empty(t, drain(a))
		}
		pass(time.Second)
		assert.Equal(t, []string{"1 left: it has been silent for 8s"}, drain(a))
	})
}

func TestHeartbeatsFindWhatGarbageHasHidden(t *testing.T) {
	overwritten := []string{"1 left: the shared memory has been overwritten"}
	for name, c := range map[string]struct {
		spoil func(a, b *Transport)
		want  []string
	}{
		"that a ring is active": {func(a, _ *Transport) { a.active[0].Store(0) }, []string{"1: 0"}},
		"a record":              {func(a, _ *Transport) { clear(a.Ring(1)[64:256]) }, overwritten},
		"the rank's header":     {func(a, _ *Transport) { drain(a); a.own.magic.Store(0) }, overwritten},
		"the peer's header":     {func(a, b *Transport) { drain(a); b.own.magic.Store(0) }, overwritten},
		"a goodbye":             {func(a, b *Transport) { drain(a); b.byRank[0].source.reader.Refuse() }, []string{"1 left: it has given this rank up"}},
	} {
		synctest.Test(t, func(t *testing.T) {
			a, b := newPair(t, WithPeerTimeout(4*time.Second))
			send(t, a, 1, 0)
			send(t, b, 0, 0)
			c.spoil(a, b)
			assert.Empty(t, drain(a), name)
			pass(time.Second)
			assert.NotEmpty(t, rings(a))
			assert.Equal(t, c.want, drain(a), name)
		})
	}
}

func TestHeartbeatsBlameNoRankThatHasHadNoContact(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b := newPair(t, WithPeerTimeout(time.Second))
		b.Kill()
		a.own.magic.Store(0)
		pass(2 * time.Second)
		assert.Empty(t, drain(a))
	})
}

func TestOnlyARankThatClosedAndNeverWroteNeedsNoGoodbye(t *testing.T) {
	const died = "1 left: its process ended without a goodbye"
	for _, c := range []struct {
		closed  uint64
		written []int
		cause   error
		want    []string
	}{
		{1, nil, errDied, []string{"1 left: <nil>"}},
		{0, nil, errDied, []string{died}},
		{1, []int{8}, errDied, []string{"1: 8", died}},
		{1, nil, errSilent, []string{"1 left: it has been silent"}},
	} {
		a, b := newPair(t)
		send(t, a, 1, 0)
		send(t, b, 0, c.written...)
		a.active[0].Store(0) // as if it died before it could set that
		b.own.closed.Store(c.closed)
		a.byRank[1].end(c.cause)
		a.byRank[1].end(errGivenUp) // too late
		assert.Equal(t, c.want, drain(a))
		a.callForChores()
		assert.Empty(t, drain(a), "it is reported once")
	}
}

func TestAGoodbyeFollowsThePacketsAndGetsNoAnswer(t *testing.T) {
	job := newHost(t, 3)
	a, b := job[0], job[1]
	send(t, a, 1, 8)
	send(t, b, 0, 8)
	require.NoError(t, a.Close())
	assert.Empty(t, drainOnce(a, true), "it has closed")
	assert.NotZero(t, a.own.closed.Load())
	assert.Empty(t, drain(job[2]), "it had no contact")
	for dst := 1; dst < 3; dst++ {
		assert.EqualError(t, a.Send(dst, pml.Header{}, nil), "the transport is closed")
	}
	assert.False(t, a.byRank[2].contacted)

	assert.Equal(t, []string{"0: 8", "0 left: <nil>"}, drain(b))
	assert.EqualError(t, b.Send(0, pml.Header{}, nil), "the peer has closed")
	assert.False(t, b.byRank[0].bell.open)
	assert.Equal(t, []record{{packetRecord, 8}}, takeRecords(a, 1))
}

func TestCloseWaitsForABacklogOnlyWhileThereIsHope(t *testing.T) {
	const timeout, soon = 400 * time.Millisecond, 10 * time.Millisecond
	const missed = "close: rank 1 may have missed the last packets: it did not take them within 400ms"
	for name, c := range map[string]struct {
		meanwhile func(a, b *Transport)
		took      time.Duration
		want      string
	}{
		"it makes room": {func(_, b *Transport) { takeRecords(b, 0) }, soon, ""},
		"it closes":     {func(_, b *Transport) { _ = b.Close() }, soon, ""},
		"it dies":       {func(a, _ *Transport) { a.byRank[1].end(errDied) }, soon, ""},
		"it is silent":  {func(a, _ *Transport) { a.byRank[1].end(errSilent) }, soon, missed},
		"it only lives": {func(_, _ *Transport) {}, timeout, missed},
	} {
		synctest.Test(t, func(t *testing.T) {
			a, b := newPair(t, WithPeerTimeout(timeout))
			fillRing(t, a, 1)
			send(t, a, 1, 8)
			time.AfterFunc(soon, func() {
				assert.Equal(t, errClosed, a.Send(1, pml.Header{}, nil))
				c.meanwhile(a, b)
			})
			began := time.Now()
			err := a.Close()
			assert.WithinRange(t, time.Now(), began.Add(c.took), began.Add(c.took+2*time.Millisecond), name)
			assert.Equal(t, err, a.Close())
			if c.want == "" {
				assert.NoError(t, err, name)
			} else {
				assert.EqualError(t, err, c.want, name)
			}
			if name == "it makes room" {
				assert.Equal(t, []string{"0: 8", "0 left: <nil>"}, drain(b))
			}
		})
	}
}

func TestCloseNamesEveryPeerThatMissedPacketsAndNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		job := newHost(t, 4, WithPeerTimeout(100*time.Millisecond))
		fillRing(t, job[0], 1)
		send(t, job[0], 2, 8)
		fillRing(t, job[0], 3)
		assert.EqualError(t, job[0].Close(), "close: rank 1 may have missed the last packets: it did not take them within 100ms\n"+
			"close: rank 3 may have missed the last packets: it did not take them within 100ms")
		assert.False(t, job[0].byRank[1].stalled.Load(), "it has let go of them")
	})
}
