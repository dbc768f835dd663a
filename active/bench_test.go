package active_test

import (
	"context"
	"fmt"
	"runtime"
	"testing"

	"github.com/fairmatch/fairmatch/active"
	"github.com/fairmatch/fairmatch/internal/testkit/jobtest"
	"github.com/fairmatch/fairmatch/pml"
)

// onEachTransport times f on every rank of a job, from start to finish.
func onEachTransport(b *testing.B, name string, size int, f func(b *testing.B, c *pml.Comm) error) {
	for i, job := range []func(testing.TB, int, ...pml.Option) []*pml.Comm{jobtest.Local, jobtest.TCP} {
		b.Run(name+"/"+[]string{"local", "tcp"}[i], func(b *testing.B) {
			comms := job(b, size)
			jobtest.Succeed(b, comms, func(c *pml.Comm) error { return c.Barrier(b.Context()) })
			b.ReportAllocs()
			b.ResetTimer()
			jobtest.Succeed(b, comms, func(c *pml.Comm) error { return f(b, c) })
		})
	}
}

// BenchmarkRate has rank 1 send 8-byte items, and rank 0 add them up.
func BenchmarkRate(b *testing.B) {
	onEachTransport(b, "active", 2, func(b *testing.B, c *pml.Comm) error {
		sum := new(total)
		add := active.NewHandler("add", func(_ context.Context, _ int, item uint64) error {
			sum.value += item
			return nil
		})
		err := active.Run(b.Context(), c, at(1, c, func(ctx context.Context) error {
			for i := range uint64(b.N) {
				if err := add.Send(ctx, 0, i); err != nil {
					return err
				}
			}
			return nil
		}), add)
		if err != nil || c.Rank() == 1 {
			return err
		}
		return sum.check(b.N)
	})
	// Polling and blocking both take one pml message for each item.
	for _, name := range []string{"polled", "blocking"} {
		onEachTransport(b, name, 2, func(b *testing.B, c *pml.Comm) error {
			ctx, item, polls := b.Context(), make([]uint64, 1), name == "polled"
			if c.Rank() == 1 {
				for i := range uint64(b.N) {
					item[0] = i
					if err := c.Send(ctx, 0, 0, pml.Bytes(item)); err != nil {
						return err
					}
				}
				return nil
			}
			var sum total
			for range b.N {
				source := pml.AnySource
				for polls && source == pml.AnySource {
					if st, found, err := c.Iprobe(pml.AnySource, 0); err != nil {
						return err
					} else if found {
						source = st.Source
					} else {
						runtime.Gosched()
					}
				}
				if _, err := c.Recv(ctx, source, 0, pml.Bytes(item)); err != nil {
					return err
				}
				sum.value += item[0]
			}
			return sum.check(b.N)
		})
	}
}

// A total has a cache line to itself, as it would in a process of its own.
type total struct {
	value uint64
	_     [120]byte
}

func (t *total) check(items int) error {
	if n := uint64(items); t.value != n*(n-1)/2 {
		return fmt.Errorf("%d items added up to %d", n, t.value)
	}
	return nil
}

// BenchmarkRoundTrip has one message in flight, so nothing can be batched.
func BenchmarkRoundTrip(b *testing.B) {
	onEachTransport(b, "active", 2, func(b *testing.B, c *pml.Comm) error {
		var bounce *active.Handler[int]
		bounce = active.NewHandler("bounce", func(ctx context.Context, source, left int) error {
			if left == 0 {
				return nil
			}
			return bounce.Send(ctx, source, left-1)
		})
		return active.Run(b.Context(), c, at(0, c, func(ctx context.Context) error { return bounce.Send(ctx, 1, 2*b.N-1) }), bounce)
	})
}

// BenchmarkCollective has the cost of a run, and of a round, with nothing to do.
func BenchmarkCollective(b *testing.B) {
	onEachTransport(b, "run", 16, func(b *testing.B, c *pml.Comm) (err error) {
		for i := 0; i < b.N && err == nil; i++ {
			err = active.Run(b.Context(), c, nil)
		}
		return err
	})
	onEachTransport(b, "exchange", 16, func(b *testing.B, c *pml.Comm) error {
		x, err := active.NewExchanger[byte](b.Context(), c)
		if err != nil {
			return err
		}
		defer x.Free()
		for i := 0; i < b.N && err == nil; i++ {
			_, err = x.Exchange(b.Context(), nil)
		}
		return err
	})
}

// BenchmarkBacklog has the memory that a handler's 8-byte messages take while
// their destination is stuck.
func BenchmarkBacklog(b *testing.B) {
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	measured := make(chan struct{})
	stuck := active.NewHandler("stuck", func(context.Context, int, int64) error { <-measured; return nil })
	flood := active.NewHandler("flood", func(ctx context.Context, _ int, _ int64) error {
		defer close(measured)
		before := heap()
		err := repeat(stuck, 0, int64(b.N))(ctx)
		b.ReportMetric((heap()-before)/float64(b.N), "kept-B/op")
		return err
	})
	jobtest.Succeed(b, jobtest.Local(b, 2, pml.WithLimits(pml.Limits{PoolBytes: 1 << 16})), func(c *pml.Comm) error {
		return active.Run(b.Context(), c, at(1, c, repeat(flood, 1, 1)), stuck, flood)
	})
}
