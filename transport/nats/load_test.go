package nats_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	natsgo "github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/testkit/natstest"
	"github.com/fairmatch/fairmatch/pml"
	"github.com/fairmatch/fairmatch/transport/nats"
)

func pattern(size int) []byte {
	b := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b) // it cannot fail
	return b
}

// transfer checks that a message gets from rank 0 to rank 1 intact.
func transfer(t *testing.T, ranks []*pml.Comm, size int) {
	t.Helper()
	out, in := pattern(size), make([]byte, size)
	send, err := ranks[0].Isend(1, 0, out)
	require.NoError(t, err)
	recv, err := ranks[1].Irecv(0, 0, in)
	require.NoError(t, err)
	require.NoError(t, pml.WaitAll(patient(t), send, recv))
	require.True(t, bytes.Equal(out, in), "the message was changed")
}

func TestALargeMessageGetsThrough(t *testing.T) {
	for _, c := range []struct{ size, maxPayload int }{{64 << 20 / shrink, 1 << 20}, {64 << 20 / shrink, 1 << 10}, {1 << 20, 512}} {
		t.Run(fmt.Sprintf("%d MiB with max_payload %d", c.size>>20, c.maxPayload), func(t *testing.T) {
			server := natstest.Start(t, maxPayload(int32(c.maxPayload)))
			transfer(t, comms(t, join(t, configs(server.URL(), 2))), c.size)
		})
	}
}

func TestFramesShrinkForAServerThatAllowsLess(t *testing.T) {
	large, small := natstest.Start(t), natstest.Start(t, maxPayload(2<<10))
	ranks := comms(t, join(t, configs(natstest.URLs(large, small), 2, func(c *config) {
		c.client = []natsgo.Option{natsgo.DontRandomize()}
	})))
	transfer(t, ranks, 1<<20)
	large.Stop()
	transfer(t, ranks, 1<<20)
}

// A recorder is a Receiver that notes each packet's source, once it is let go.
type recorder struct {
	pml.Receiver
	held    sync.RWMutex
	mu      sync.Mutex
	sources []int
}

func (r *recorder) Deliver(src int, _ pml.Header, _ []byte) error {
	r.held.RLock()
	defer r.held.RUnlock()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.sources = append(r.sources, src)
	return nil
}

func (*recorder) Left(int, error) {}

func (r *recorder) await(t *testing.T, packets int) {
	t.Helper()
	require.Eventually(t, func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		return len(r.sources) == packets
	}, 2*time.Minute, time.Millisecond)
}

// The senders bypass pml's credit, and offer twice what either limit allows.
func TestFloodingSendersTripNoSlowConsumerLimit(t *testing.T) {
	if shrink > 1 {
		t.Skip("a smaller flood could not reach the limits")
	}
	const senders, packets = 64, 8
	server := natstest.Start(t)
	var troubles atomic.Int32
	all := configs(server.URL(), 1+senders, func(c *config) {
		c.peerTimeout = time.Minute
		c.client = []natsgo.Option{
			natsgo.ErrorHandler(func(*natsgo.Conn, *natsgo.Subscription, error) { troubles.Add(1) }),
			natsgo.ReconnectHandler(func(*natsgo.Conn) { troubles.Add(1) }),
		}
	})
	var socket sync.RWMutex
	tap{afterRead: func() {
		socket.RLock()
		defer socket.RUnlock()
	}}.install(&all[0])
	transports := join(t, all)
	var r recorder
	require.NoError(t, transports[0].Start(&r))
	for _, sender := range transports[1:] {
		require.NoError(t, sender.Send(0, pml.Header{}, nil))
	}
	r.await(t, senders)

	// First the socket is not read, and then the packets are not taken.
	socket.Lock()
	r.held.Lock()
	payload := make([]byte, pml.MaxPayload)
	for range packets {
		for _, sender := range transports[1:] {
			require.NoError(t, sender.Send(0, pml.Header{}, payload))
		}
	}
	unread := awaitBackpressure(t, server, transports, false)
	socket.Unlock()
	untaken := awaitBackpressure(t, server, transports, true)
	r.held.Unlock()
	require.Less(t, unread, int64(17<<20), "bytes published: a window from each")
	require.Less(t, untaken, int64(34<<20), "bytes published: a window and a part of a packet from each")
	r.await(t, senders*(1+packets))
	require.Zero(t, server.Running().NumSlowConsumers())
	require.Zero(t, troubles.Load())
}

// awaitBackpressure waits until no sender may send more to rank 0, and returns the
// bytes that the server has then taken. If rank 0 reads its socket, it must also
// have received all that was sent, and reported all that it has consumed.
func awaitBackpressure(t *testing.T, server *natstest.Server, job []*nats.Transport, reading bool) (taken int64) {
	require.Eventually(t, func() bool {
		var sent uint64
		for _, sender := range job[1:] {
			out, in := sender.Stream(0), job[0].Stream(sender.Rank())
			if out.Sendable > 0 || reading && (in.Received != out.Sent || in.Consumed != out.Cleared) {
				return false
			}
			sent += out.Sent
		}
		figures, err := server.Running().Varz(nil)
		if err != nil {
			return false
		}
		taken = figures.InBytes
		return taken > 8<<20 && taken >= int64(sent)
	}, 2*time.Minute, 10*time.Millisecond)
	return taken
}

func TestSendersAreServedInTurn(t *testing.T) {
	const senders, packets, turn = 4, 1000, 16
	transports := join(t, configs(natstest.Start(t).URL(), 1+senders))
	// The server passes on all of one sender's packets before any of the next's.
	for _, sender := range transports[1:] {
		for range packets {
			require.NoError(t, sender.Send(0, pml.Header{}, nil))
		}
		require.NoError(t, sender.Close())
	}
	var r recorder
	require.NoError(t, transports[0].Start(&r))
	r.await(t, senders*packets)
	for round := range slices.Chunk(r.sources[:30*senders*turn], senders*turn) {
		require.Len(t, slices.Compact(slices.Sorted(slices.Values(round))), senders, "sources served in %v", round)
	}
}
