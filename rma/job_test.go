package rma_test

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/fairmatch/fairmatch/pml"
	"github.com/fairmatch/fairmatch/rma"
	"github.com/fairmatch/fairmatch/transport/tcp"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func localRanks(tb testing.TB, n int) []*pml.Comm {
	world, err := pml.NewLocal(n)
	require.NoError(tb, err)
	tb.Cleanup(func() { require.NoError(tb, world.Close()) })
	comms := make([]*pml.Comm, n)
	for rank := range comms {
		comms[rank] = world.Comm(rank)
	}
	return comms
}

func tcpRanks(tb testing.TB, n int) []*pml.Comm {
	secret := rand.Text()
	transports, addresses := make([]*tcp.Transport, n), make([]string, n)
	for rank := range n {
		t, err := tcp.Listen(rank, n, secret)
		require.NoError(tb, err)
		transports[rank], addresses[rank] = t, t.Addr()
	}
	comms := make([]*pml.Comm, n)
	for rank, t := range transports {
		require.NoError(tb, t.SetPeers(addresses))
		ep, err := pml.New(t)
		require.NoError(tb, err)
		tb.Cleanup(func() { require.NoError(tb, ep.Close()) })
		comms[rank] = ep.Comm()
	}
	return comms
}

// eachRank runs f for n ranks at once, and returns their errors.
func eachRank(n int, f func(rank int) error) []error {
	errs := make([]error, n)
	var wg sync.WaitGroup
	for rank := range n {
		wg.Go(func() { errs[rank] = f(rank) })
	}
	wg.Wait()
	return errs
}

func allRanks(tb testing.TB, n int, f func(rank int) error) {
	tb.Helper()
	require.NoError(tb, errors.Join(eachRank(n, f)...))
}

// open makes a window of zeros. The ranks take their lengths from lens in turn.
func open[T rma.Number](tb testing.TB, comms []*pml.Comm, lens ...int) []*rma.Window[T] {
	tb.Helper()
	windows := make([]*rma.Window[T], len(comms))
	allRanks(tb, len(comms), func(rank int) (err error) {
		windows[rank], err = rma.New(tb.Context(), comms[rank], make([]T, lens[rank%len(lens)]))
		return err
	})
	return windows
}

func contents[T rma.Number](w *rma.Window[T]) (now []T) {
	w.Local(func(mem []T) { now = slices.Clone(mem) })
	return now
}

// A job is ranks with one window, on a network in virtual time. There, a hang
// fails the test at once, and so does a goroutine that is left over.
type job struct {
	*network
	ctx   context.Context
	comms []*pml.Comm
	w     []*rma.Window[int64]
}

func inJob(t *testing.T, n, length int, f func(t *testing.T, j job)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		j := job{network: new(network), ctx: t.Context()}
		j.comms = j.connect(t, n)
		j.w = open[int64](t, j.comms, length)
		synctest.Wait()
		f(t, j)
	})
}

// briefly returns a context that ends once all else has long come to rest.
func briefly(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx
}

// start runs f until it returns or all has come to rest.
func start(f func() error) <-chan error {
	result := make(chan error, 1)
	go func() { result <- f() }()
	time.Sleep(time.Minute)
	return result
}

func requireLeft(t *testing.T, err error, rank int) {
	t.Helper()
	var gone *pml.PeerError
	require.ErrorAs(t, err, &gone)
	require.Equal(t, rank, gone.Rank, "%v", err)
}
