//go:build linux

package shm

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/inbox"
	"github.com/fairmatch/fairmatch/internal/traits"
	"github.com/fairmatch/fairmatch/pml"
)

// A farTransport is rank 1 of 3. It notes each call, and fails it.
type farTransport struct {
	traits.Traits
	calls []string
}

func (f *farTransport) note(call string) error {
	f.calls = append(f.calls, call)
	return errors.New(call)
}

func (*farTransport) Rank() int                  { return 1 }
func (*farTransport) Size() int                  { return 3 }
func (f *farTransport) Start(pml.Receiver) error { return f.note("start") }
func (f *farTransport) Close() error             { return f.note("close") }
func (f *farTransport) Poll()                    { _ = f.note("poll") }
func (f *farTransport) Rest()                    { _ = f.note("rest") }

func (f *farTransport) Send(dst int, _ pml.Header, payload []byte) error {
	return f.note(fmt.Sprintf("send %d bytes to %d", len(payload), dst))
}

func TestTheTransportForOtherHostsIsDrivenAlongWithThisOne(t *testing.T) {
	for unpolled, want := range map[bool][]string{
		false: {"start", "send 262144 bytes to 0", "poll", "rest", "close"},
		true:  {"start", "send 262144 bytes to 0", "close"},
	} {
		far, own := &farTransport{Traits: traits.New(0, unpolled)}, open(t, 1, 3)
		require.NoError(t, own.SetPeers([]string{"", own.Addr(), ""}, far))
		own.Poll() // too early
		own.Rest()
		assert.EqualError(t, own.Start(new(journal)), "start")
		assert.Error(t, own.Send(0, pml.Header{}, make([]byte, pml.MaxPayload)))
		own.Poll()
		own.Rest()
		assert.EqualError(t, own.Close(), "close")
		assert.EqualError(t, own.Close(), "close")
		assert.Equal(t, want, far.calls)
	}
}

func TestRanksKeepTheirNumbersOnAHostThatHasOnlySome(t *testing.T) {
	a, b := open(t, 1, 3), open(t, 2, 3)
	addresses := []string{"", a.Addr(), b.Addr()}
	require.NoError(t, a.SetPeers(addresses, new(farTransport)))
	b.link([]int{1, 2}, addresses)
	send(t, a, 2, 1)
	send(t, b, 1, 2)
	assert.Equal(t, []string{"2: 2"}, drain(a))
	require.Error(t, a.Close())
	assert.Equal(t, []string{"1: 1", "1 left: <nil>"}, drain(b))
}

// A host adopts a transport as pml does, and counts the calls of its drain.
type host struct {
	journal
	others inbox.Poller
	drains atomic.Int32
}

func (h *host) Adopt(_ inbox.Shared[pml.Header], others inbox.Poller) func() {
	h.others = others
	return func() { h.drains.Add(1) }
}

func TestAHostIsGivenTheOtherTransportToPollAndCloseWaitsForItsDrain(t *testing.T) {
	far, own := new(farTransport), open(t, 1, 3)
	require.NoError(t, own.SetPeers([]string{"", own.Addr(), ""}, far))
	var h host
	require.Error(t, own.Start(&h))
	assert.Same(t, far, h.others)
	own.Poll()
	assert.Zero(t, h.drains.Load(), "nothing has come")
	require.Error(t, own.Close())
	assert.EqualValues(t, 1, h.drains.Load())
}

func TestAPollDeliversAllThatHasComeAndARestArmsTheBell(t *testing.T) {
	a, b := newPair(t)
	var j journal
	require.NoError(t, a.Start(&j))
	require.Eventually(t, func() bool { return a.own.armed.Load() != 0 }, time.Minute, time.Millisecond)
	a.Poll()
	assert.Zero(t, a.own.armed.Load())
	send(t, b, 0, 16384, 8)
	a.Poll()
	assert.Equal(t, []string{"1: 16384", "1: 8"}, j.events)
	a.Rest()
	assert.NotZero(t, a.own.armed.Load())
}

func TestCloseWaitsForTheTransportsGoroutines(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, _ := newPair(t)
		began := time.Now()
		a.goroutines.Go(func() { time.Sleep(time.Second) })
		require.NoError(t, a.Close())
		assert.Equal(t, time.Second, time.Since(began))
	})
}

// crowd returns rank 0 of a job on one host, and the error of its SetPeers.
func crowd(t *testing.T, size int) (*Transport, error) {
	own, err := Open(0, size)
	require.NoError(t, err)
	t.Cleanup(own.Kill)
	return own, own.SetPeers(slices.Repeat([]string{own.Addr()}, size), nil)
}

func TestWhereRanksShareCoresTheTickIsLonger(t *testing.T) {
	cores := runtime.NumCPU()
	if cores == 1 {
		t.Skip("a rank with one core counts as pinned")
	}
	for ranks, tick := range map[int]time.Duration{cores: 4, cores + 1: 8, 5 * cores: 16} {
		own, err := crowd(t, ranks)
		require.NoError(t, err)
		assert.Equal(t, tick*time.Millisecond, own.tick)
		assert.Equal(t, ranks > cores, own.crowded)
	}
}

func TestAHostHasALimitOfRanks(t *testing.T) {
	own, err := crowd(t, 16384)
	assert.NoError(t, err)
	assert.Len(t, own.active, 256)
	_, err = crowd(t, 16385)
	assert.EqualError(t, err, "16385 ranks on one host is over the limit of 16384")
}

func TestPMLLearnsThePeerTimeoutAndThatPollsPay(t *testing.T) {
	own, err := crowd(t, 1)
	require.NoError(t, err)
	assert.Equal(t, traits.New(30*time.Second, false), traits.Of(own))
}
