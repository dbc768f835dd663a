package rma_test

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/fairmatch/fairmatch/internal/testkit/jobtest"
	"github.com/fairmatch/fairmatch/pml"
	"github.com/fairmatch/fairmatch/rma"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// open makes a window of zeros. The ranks take their lengths from lens in turn.
func open[T rma.Number](tb testing.TB, comms []*pml.Comm, lens ...int) []*rma.Window[T] {
	tb.Helper()
	windows := make([]*rma.Window[T], len(comms))
	jobtest.Succeed(tb, comms, func(c *pml.Comm) (err error) {
		rank := slices.Index(comms, c)
		windows[rank], err = rma.New(tb.Context(), c, make([]T, lens[rank%len(lens)]))
		return err
	})
	return windows
}

func contents[T rma.Number](w *rma.Window[T]) (now []T) {
	w.Local(func(mem []T) { now = slices.Clone(mem) })
	return now
}

// instant returns a network whose packets take no time, unless they are held.
func instant(t *testing.T, n int) *jobtest.Network { return jobtest.NewNetwork(t, n, jobtest.Fixed(0)) }

// A job is ranks with one window, on a network in virtual time. There, a hang
// fails the test at once, and so does a goroutine that is left over.
type job struct {
	*jobtest.Network
	ctx context.Context
	w   []*rma.Window[int64]
}

func inJob(t *testing.T, n, length int, f func(t *testing.T, j job)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		j := job{Network: instant(t, n), ctx: t.Context()}
		j.w = open[int64](t, j.Comms, length)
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
