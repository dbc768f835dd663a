package nats_test

import (
	"context"
	"errors"
	"net"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/testkit/natstest"
	"github.com/fairmatch/fairmatch/pml"
)

const silence = "it has been silent for "

func requireClosed(t *testing.T, err error, rank int) {
	t.Helper()
	var peer *pml.PeerError
	require.ErrorAs(t, err, &peer)
	require.Equal(t, pml.PeerError{Rank: rank}, *peer)
}

func requireFailed(t *testing.T, err error, rank int, cause string) {
	t.Helper()
	var peer *pml.PeerError
	require.ErrorAs(t, err, &peer)
	require.Equal(t, rank, peer.Rank)
	require.ErrorContains(t, peer.Err, cause)
}

// The test runs itself again as rank 3, which sends to rank 0, is sent to by
// rank 1, and has no traffic with rank 2.
func TestARankKilledInMidMessageIsNamed(t *testing.T) {
	t.Parallel()
	const urlVariable = "FAIRMATCH_TEST_VICTIM_URL"
	// Half of it is more than a window, so some has arrived when the victim dies.
	const size = 10 << 20
	ctx := patient(t)
	job := func(url string) []config {
		return configs(url, 4, func(c *config) { c.secret, c.peerTimeout = "shared with the victim", 2*hastyTimeout })
	}
	if url := os.Getenv(urlVariable); url != "" {
		all, written := job(url)[3:], 0
		tap{beforeWrite: func(conn net.Conn, b []byte) bool {
			if written += len(b); written > size/2 {
				_, _ = conn.Write(b[:len(b)/2])
				self, _ := os.FindProcess(os.Getpid())
				_ = self.Kill()
				select {}
			}
			return true
		}}.install(&all[0])
		// Send may return while the transport still holds the data. To end the
		// test then would close the rank in order, before it is killed.
		require.NoError(t, comms(t, join(t, all))[0].Send(ctx, 0, 0, make([]byte, size)))
		<-ctx.Done()
		t.Fatal("outlived its send")
	}

	url := natstest.Start(t).URL()
	victim := exec.CommandContext(ctx, os.Args[0], "-test.run=^"+t.Name()+"$")
	victim.Env = append(os.Environ(), urlVariable+"="+url)
	require.NoError(t, victim.Start())
	ranks := comms(t, join(t, job(url)[:3]))
	unwanted, err := ranks[1].Isend(3, 0, make([]byte, size))
	require.NoError(t, err)

	buf := pattern(size)
	_, err = ranks[0].Recv(ctx, 3, 0, buf)
	requireFailed(t, err, 3, silence)
	require.ErrorContains(t, err, "rank 3 has failed")
	require.Equal(t, make([]byte, 64), buf[:64], "the message had begun")
	require.Error(t, victim.Wait())

	_, err = unwanted.Wait(ctx)
	requireFailed(t, err, 3, silence)
	_, err = ranks[2].Recv(ctx, 3, 0, nil)
	requireFailed(t, err, 3, silence)
	for i, from := range ranks {
		exchange(t, from, ranks[(i+1)%3], "still here")
	}
}

func TestAPeerThatClosesBeforeAnyTrafficEndsAReceive(t *testing.T) {
	transports := join(t, configs(natstest.Start(t).URL(), 3, func(c *config) { c.peerTimeout = time.Hour }))
	ranks := comms(t, transports[:2])
	early, err := ranks[0].Irecv(2, 0, nil)
	require.NoError(t, err)
	require.NoError(t, transports[2].Close())
	_, err = early.Wait(patient(t))
	requireClosed(t, err, 2)
	_, err = ranks[1].Recv(patient(t), 2, 0, nil)
	requireClosed(t, err, 2)
}

func TestIdleAndUnstartedRanksAreAlive(t *testing.T) {
	t.Parallel()
	transports := join(t, configs(natstest.Start(t).URL(), 3, hasty))
	clock := stopClocks(t, transports)
	ranks := comms(t, transports[:2])
	exchange(t, ranks[0], ranks[1], "before")
	require.NoError(t, ranks[0].Send(patient(t), 2, 0, nil))
	clock.advance(t, hastyTimeout*3/2)
	exchange(t, ranks[0], ranks[1], "after")
	_, err := comms(t, transports[2:])[0].Recv(patient(t), 0, 0, nil)
	require.NoError(t, err)
	gone, _ := ranks[0].Departed()
	require.Empty(t, gone)
}

func TestCloseNamesThePeerThatMissedPackets(t *testing.T) {
	t.Parallel()
	transports := join(t, configs(natstest.Start(t).URL(), 3, hasty))
	clock := stopClocks(t, transports)
	// Neither peer has started. What fits in a window is delivered all the same.
	require.NoError(t, transports[0].Send(1, pml.Header{}, make([]byte, 100)))
	for range 32 {
		require.NoError(t, transports[0].Send(2, pml.Header{}, make([]byte, pml.MaxPayload)))
	}
	closed := make(chan error, 1)
	go func() { closed <- transports[0].Close() }()
	for ctx := patient(t); len(closed) == 0; clock.advance(t, hastyTimeout/4) {
		require.NoError(t, ctx.Err(), "Close has not given up")
	}
	err := <-closed
	require.EqualError(t, err, "close: rank 2 may have missed the last packets: it has taken nothing for 1s")
	require.Equal(t, err, transports[0].Close())
	require.ErrorIs(t, transports[0].Send(1, pml.Header{}, nil), pml.ErrClosed)
	require.ErrorIs(t, transports[0].Start(nil), pml.ErrClosed)
}

// A refuser is a Receiver that objects to every packet.
type refuser struct{ recorder }

func (*refuser) Deliver(int, pml.Header, []byte) error { return errors.New("not to my taste") }

// Heartbeats would otherwise keep the peer waiting for ever.
func TestAPeerThatTheReceiverRefusesIsToldWhy(t *testing.T) {
	transports := join(t, configs(natstest.Start(t).URL(), 2, func(c *config) { c.peerTimeout = time.Hour }))
	require.NoError(t, transports[0].Start(new(refuser)))
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	_, err := comms(t, transports[1:])[0].Recv(ctx, 0, 0, nil)
	requireFailed(t, err, 0, `it has given this rank up, saying "not to my taste"`)
}
