package tcp_test

import (
	"bytes"
	"crypto/tls"
	"net"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/traits"
	"github.com/fairmatch/fairmatch/pml"
	"github.com/fairmatch/fairmatch/transport/tcp"
)

func TestListenNamesBadInput(t *testing.T) {
	busy := listen(t, 0, 1).Addr()
	for want, args := range map[string]struct {
		rank, size int
		secret     string
		options    []tcp.Option
	}{
		"bad number of ranks 0":   {0, 0, "s", nil},
		"bad rank 2: want 0 to 1": {2, 2, "s", nil},
		"bad rank -1":             {-1, 2, "s", nil},
		"the secret is empty":     {0, 2, "", nil},
		"listen on is empty":      {0, 2, "s", []tcp.Option{tcp.WithAddress("")}},
		"missing port":            {0, 2, "s", []tcp.Option{tcp.WithAddress("127.0.0.1")}},
		busy:                      {0, 2, "s", []tcp.Option{tcp.WithAddress(busy)}},
		"bad peer timeout 0s":     {0, 2, "s", []tcp.Option{tcp.WithPeerTimeout(0)}},
		"bad peer timeout 1ns":    {0, 2, "s", []tcp.Option{tcp.WithPeerTimeout(1), tcp.WithTLS(nil)}},
		"option 0 is nil":         {0, 2, "s", []tcp.Option{nil}},
		"has no certificate":      {0, 2, "s", []tcp.Option{tcp.WithTLS(new(tls.Config))}},
	} {
		_, err := tcp.Listen(args.rank, args.size, args.secret, args.options...)
		assert.ErrorContains(t, err, want)
	}
}

func TestCallsOutOfTurnAreNamed(t *testing.T) {
	transport := listen(t, 0, 2)
	assert.ErrorContains(t, transport.Start(make(inbox)), "call SetPeers first")
	assert.ErrorContains(t, transport.Send(1, pml.Header{}, nil), "call SetPeers first")
	assert.EqualError(t, transport.SetPeers([]string{""}), "got 1 addresses for 2 ranks")
	assert.ErrorContains(t, transport.SetPeers([]string{"", "localhost"}), `bad address "localhost" of rank 1`)
	require.NoError(t, transport.SetPeers([]string{"", transport.Addr()}))
	assert.ErrorContains(t, transport.SetPeers([]string{"", transport.Addr()}), "already set")

	start(t, transport)
	assert.ErrorContains(t, transport.Start(make(inbox)), "already started")
	for _, dst := range []int{-1, 0, 2} {
		assert.ErrorContains(t, transport.Send(dst, pml.Header{}, nil), "bad destination")
	}
	assert.ErrorContains(t, transport.Send(1, pml.Header{}, make([]byte, pml.MaxPayload+1)), "over the limit")

	require.NoError(t, transport.Close())
	assert.ErrorIs(t, transport.Start(make(inbox)), pml.ErrClosed)
	assert.ErrorIs(t, transport.Send(1, pml.Header{}, nil), pml.ErrClosed)
	transport.Poll()
	transport.Rest()
}

func TestItListensOnLoopback(t *testing.T) {
	host, _, err := net.SplitHostPort(listen(t, 0, 1).Addr())
	require.NoError(t, err)
	assert.Equal(t, "127.0.0.1", host)
}

func TestConnectionsOpenOnFirstUse(t *testing.T) {
	job := newJob(t, 4)
	c := openAll(t, job)
	exchange(t, c[2], c[0])
	for rank, want := range []int{1, 0, 1, 0} {
		assert.Equal(t, want, job[rank].Links(), "rank %d", rank)
	}
}

func TestOrderHoldsWhenAllDialAtOnce(t *testing.T) {
	const size, packets = 4, 50
	eachKind(t, func(t *testing.T, kind string) {
		for range 10 {
			job := newJob(t, size, kinds[kind]...)
			var inboxes []inbox
			var senders sync.WaitGroup
			for _, transport := range job {
				inboxes = append(inboxes, start(t, transport))
			}
			for rank, transport := range job {
				senders.Go(func() {
					for i := range packets * (size - 1) {
						assert.NoError(t, transport.Send((rank+1+i%(size-1))%size, pml.Header{}, []byte{byte(i / (size - 1))}))
					}
				})
			}
			senders.Wait()
			for _, in := range inboxes {
				var next [size]byte
				for range packets * (size - 1) {
					e := in.next(t)
					require.Equal(t, event{source: e.source, payload: []byte{next[e.source]}}, e)
					next[e.source]++
				}
			}
		}
	})
}

func TestWhatARankSentBeforeClosingArrivesAlthoughItsPeerDialsMeanwhile(t *testing.T) {
	for i := range 100 {
		job, sender := newJob(t, 2), i%2
		start(t, job[sender])
		in := start(t, job[1-sender])
		require.NoError(t, job[sender].Send(1-sender, pml.Header{}, []byte("last words")))
		var closing sync.WaitGroup
		closing.Go(func() { assert.NoError(t, job[sender].Close()) })
		time.Sleep(time.Duration(i) * time.Microsecond)
		_ = job[1-sender].Send(sender, pml.Header{}, nil)
		require.Equal(t, event{source: sender, payload: []byte("last words")}, in.next(t))
		require.Equal(t, event{source: sender, left: true}, in.next(t))
		closing.Wait()
	}
}

func TestAPeerCanComeAndGoBeforeTheAddressesAreKnown(t *testing.T) {
	late, early := listen(t, 0, 2), listen(t, 1, 2)
	addresses := []string{late.Addr(), early.Addr()}
	require.NoError(t, early.SetPeers(addresses))
	start(t, early)
	require.NoError(t, early.Send(0, pml.Header{}, noise(pml.MaxPayload)))
	require.NoError(t, early.Close())

	require.NoError(t, late.SetPeers(addresses))
	in := start(t, late)
	assert.True(t, slices.Equal(noise(pml.MaxPayload), in.next(t).payload))
	assert.Equal(t, event{source: 1, left: true}, in.next(t))
}

func TestAWaitForAPeerThatLeftBeforeAnyContactEnds(t *testing.T) {
	job := newJob(t, 3)
	c := open(t, job[0])
	require.NoError(t, job[1].Close())
	require.NoError(t, job[2].Close())
	assert.ErrorContains(t, departure(t, c, 1), "it has closed, died or cannot be reached")
	_, err := c.Recv(bounded(t), pml.AnySource, pml.AnyTag, nil)
	assert.ErrorContains(t, err, "every other rank has left")
}

func TestRanksThatAreSetUpDifferentlySaySo(t *testing.T) {
	for want, other := range map[string]struct {
		rank, size int
		secret     string
		options    []tcp.Option
	}{
		"do not have the same secret":         {1, 3, "another", nil},
		"it uses TLS, and this rank does not": {1, 3, jobSecret, kinds["tls"]},
		"its job has another number of ranks": {1, 2, jobSecret, nil},
		"another rank listens there":          {2, 3, jobSecret, nil},
	} {
		peer, err := tcp.Listen(other.rank, other.size, other.secret, other.options...)
		require.NoError(t, err)
		transport := listen(t, 0, 3)
		require.NoError(t, transport.SetPeers([]string{"", peer.Addr(), peer.Addr()}))
		cause := departure(t, open(t, transport), 1)
		assert.ErrorContains(t, cause, want)
		assert.ErrorContains(t, cause, peer.Addr())
		require.NoError(t, peer.Close())
	}
}

func TestHeartbeatsKeepAnIdlePeerAliveWhateverItsOwnTimeout(t *testing.T) {
	t.Parallel()
	eachKind(t, func(t *testing.T, kind string) {
		t.Parallel()
		job := []*tcp.Transport{listen(t, 0, 2, append(kinds[kind], tcp.WithPeerTimeout(brief))...), listen(t, 1, 2, kinds[kind]...)}
		introduce(t, job...)
		c := openAll(t, job)
		exchange(t, c[0], c[1])
		time.Sleep(2 * brief)
		exchange(t, c[0], c[1])
	})
}

func TestLargePayloadsAreReadByTheReceiver(t *testing.T) {
	eachKind(t, func(t *testing.T, kind string) {
		job, payload := newJob(t, 2, kinds[kind]...), noise(pml.MaxPayload)
		start(t, job[0])
		in, direct := start(t, job[1]), 0
		for range 20 {
			require.NoError(t, job[0].Send(1, pml.Header{}, payload))
			e := in.next(t)
			require.True(t, slices.Equal(payload, e.payload))
			if e.direct {
				direct++
			}
		}
		assert.Greater(t, direct, 10) // the system's buffer may start too small
	})
}

func TestAMessageOf64MiBGetsThrough(t *testing.T) {
	heavy(t)
	out := noise(64 << 20)
	eachKind(t, func(t *testing.T, kind string) {
		c, in := openAll(t, newJob(t, 2, kinds[kind]...)), make([]byte, len(out))
		sent, err := c[0].Isend(1, liveTag, out)
		require.NoError(t, err)
		_, err = c[1].Recv(bounded(t), 0, liveTag, in)
		require.NoError(t, err)
		require.NoError(t, pml.WaitAll(bounded(t), sent))
		assert.True(t, bytes.Equal(out, in))
	})
}

// A pausedInbox blocks each delivery of a payload until it is resumed.
type pausedInbox struct {
	inbox
	blocked atomic.Int32
	resume  chan struct{}
}

func (s *pausedInbox) Deliver(src int, h pml.Header, payload []byte) error {
	if len(payload) > 0 {
		s.blocked.Add(1)
		<-s.resume
	}
	return s.inbox.Deliver(src, h, payload)
}

func TestConnectionsAreServedInTurn(t *testing.T) {
	// On one core, nothing but the transport decides who is served.
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	const senders, each, payload = 3, 96, 1000
	for _, kind := range []string{"default", "portable"} {
		job := newJob(t, senders+1, kinds[kind]...)
		s := &pausedInbox{inbox: make(inbox, 1<<12), resume: make(chan struct{})}
		require.NoError(t, job[0].Start(s))
		var wires []wire
		for rank := range senders {
			wires = append(wires, joinAs(t, rank+1, job[0]))
			wires[rank].write(packetOf(nil))
			s.next(t) // so the connection is being served
		}
		for _, w := range wires {
			w.write(bytes.Repeat(packetOf(noise(payload)), each))
		}
		readers := int32(senders)
		if !traits.Unpolled(job[0]) {
			readers = 1 // the event loop
		}
		assert.Eventually(t, func() bool { return s.blocked.Load() == readers }, patience, time.Millisecond)
		close(s.resume)

		// By the time that one has been drained, all have had a good share.
		var served [senders + 1]int
		for slices.Max(served[:]) < each {
			served[s.next(t).source]++
		}
		assert.GreaterOrEqual(t, slices.Min(served[1:]), each/4, "%s: %v", kind, served)
	}
}

func TestAPeerWithOtherLimitsIsToldSo(t *testing.T) {
	job := newJob(t, 2)
	c, other := open(t, job[0]), open(t, job[1], pml.WithLimits(pml.Limits{EagerBytes: 64}))
	assert.ErrorContains(t, departure(t, c, 1), "its limits differ")
	assert.ErrorContains(t, departure(t, other, 0), "its limits differ")
}
