//go:build linux

package shm_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/testkit/proctest"
	"github.com/fairmatch/fairmatch/pml"
	"github.com/fairmatch/fairmatch/transport/shm"
)

// patience is how long a test waits for what must happen.
const patience = 60 * time.Second

func bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func start(t *testing.T, transport *shm.Transport, options ...pml.Option) *pml.Comm {
	ep := must(pml.New(transport, options...))
	t.Cleanup(func() { _ = ep.Close() })
	return ep.Comm()
}

// departure waits until c has learnt that a rank has left, and returns the cause.
func departure(t *testing.T, c *pml.Comm, rank int) error {
	t.Helper()
	const unused = 999
	_, err := c.Recv(bounded(t), rank, unused, nil)
	var gone *pml.PeerError
	require.ErrorAs(t, err, &gone)
	require.Equal(t, rank, gone.Rank)
	return gone.Err
}

// roles are what the test binary can do as a rank in a process of its own.
var roles = map[string]func(*pml.Comm) error{
	"flooder":  flooder,
	"echo":     echo,
	"farewell": farewell,
}

// overfillRole closes with a backlog, for which it needs the bare transport.
const overfillRole = "overfill"

func TestMain(m *testing.M) { proctest.Main(m, play) }

// play prints the error that its role ends with.
func play(p proctest.Part) error {
	t := must(shm.Open(p.Rank, p.Size, shm.WithPeerTimeout(must(time.ParseDuration(p.Setting)))))
	if err := t.SetPeers(proctest.Meet(t.Addr()), nil); err != nil {
		return err
	}
	if p.Role == overfillRole {
		err := overfill(t, 0, 4)
		fmt.Println("closing")
		return errors.Join(err, t.Close())
	}
	ep := must(pml.New(t))
	if err := roles[p.Role](ep.Comm()); err != nil {
		fmt.Println(err)
	}
	return ep.Close()
}

// spawn starts a job in which this process is rank 0, and each role is a further
// rank. It returns rank 0, not yet started, and the processes by rank.
func spawn(t *testing.T, timeout time.Duration, roles ...string) (*shm.Transport, []proctest.Rank) {
	own := must(shm.Open(0, len(roles)+1, shm.WithPeerTimeout(timeout)))
	t.Cleanup(func() { _ = own.Close() })
	addresses, processes := proctest.Spawn(t, own.Addr(), timeout.String(), roles...)
	require.NoError(t, own.SetPeers(addresses, nil))
	return own, processes
}
