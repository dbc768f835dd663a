// Package jobtest makes whole jobs in one process, for the tests of the runtimes
// that are built on pml. Each job is closed when its test ends.
package jobtest

import (
	"crypto/rand"
	"errors"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/pml"
	"github.com/fairmatch/fairmatch/transport/tcp"
)

// TightLimits make every path of flow control common.
var TightLimits = pml.Limits{EagerBytes: 64, ReserveBytes: 128, ReserveEnvelopes: 2, PoolBytes: 256, PoolEnvelopes: 4}

// Local returns the world communicators of a job from [pml.NewLocal].
func Local(tb testing.TB, size int, options ...pml.Option) []*pml.Comm {
	world, err := pml.NewLocal(size, options...)
	require.NoError(tb, err)
	tb.Cleanup(func() { require.NoError(tb, world.Close()) })
	comms := make([]*pml.Comm, size)
	for rank := range comms {
		comms[rank] = world.Comm(rank)
	}
	return comms
}

// TCP is [Local] for ranks that talk over loopback.
func TCP(tb testing.TB, size int, options ...pml.Option) []*pml.Comm {
	secret := rand.Text()
	transports, addresses := make([]*tcp.Transport, size), make([]string, size)
	for rank := range size {
		t, err := tcp.Listen(rank, size, secret)
		require.NoError(tb, err)
		transports[rank], addresses[rank] = t, t.Addr()
	}
	for _, t := range transports {
		require.NoError(tb, t.SetPeers(addresses))
	}
	return Start(tb, transports, options...)
}

// Start is [Local] for ranks on the given transports.
func Start[T pml.Transport](tb testing.TB, transports []T, options ...pml.Option) (comms []*pml.Comm) {
	for _, t := range transports {
		ep, err := pml.New(t, options...)
		require.NoError(tb, err)
		tb.Cleanup(func() { require.NoError(tb, ep.Close()) })
		comms = append(comms, ep.Comm())
	}
	return comms
}

// Each calls f on all the ranks at once, and returns their errors in order.
func Each(comms []*pml.Comm, f func(c *pml.Comm) error) []error {
	errs := make([]error, len(comms))
	var ranks sync.WaitGroup
	for i, c := range comms {
		ranks.Go(func() { errs[i] = f(c) })
	}
	ranks.Wait()
	return errs
}

// Succeed is [Each], but fails the test on any error.
func Succeed(tb testing.TB, comms []*pml.Comm, f func(c *pml.Comm) error) {
	tb.Helper()
	require.NoError(tb, errors.Join(Each(comms, f)...))
}

// RequireLeft checks that err says that rank has left the job.
func RequireLeft(tb testing.TB, err error, rank int) {
	tb.Helper()
	var gone *pml.PeerError
	require.ErrorAs(tb, err, &gone)
	require.Equal(tb, rank, gone.Rank, "%v", err)
}
