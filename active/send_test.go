package active_test

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/fairmatch/fairmatch/active"
	"github.com/fairmatch/fairmatch/internal/testkit/jobtest"
	"github.com/fairmatch/fairmatch/pml"
)

const perBatch = (16<<10 - 8) / 8 // of 8-byte messages

func ignore[T any](context.Context, int, T) error { return nil }

// repeat returns a program that sends the numbers below n to dst.
func repeat(h *active.Handler[int64], dst int, n int64) func(context.Context) error {
	return func(ctx context.Context) error {
		for i := range n {
			if err := h.Send(ctx, dst, i); err != nil {
				return err
			}
		}
		return nil
	}
}

func TestMessagesOfEveryShapeArriveInOrder(t *testing.T) {
	type padded struct {
		on    bool
		where [2]float64
		id    int16
	}
	one, huge := padded{true, [2]float64{1.5, -2}, -7}, slices.Repeat([]byte("fairmatch"), 100_000)
	want := []any{struct{}{}, struct{}{}, one, []byte{}, []byte("odd"), one, one, huge, []padded{one, {}}, struct{}{}}
	for name, comms := range map[string][]*pml.Comm{
		"self": jobtest.Local(t, 1), "local": jobtest.Local(t, 2), "tight": jobtest.Local(t, 2, pml.WithLimits(jobtest.TightLimits)), "tcp": jobtest.TCP(t, 2),
	} {
		var got []any
		empty, plain := keep(&got, active.NewHandler[struct{}], "empty"), keep(&got, active.NewHandler[padded], "plain")
		text, many := keep(&got, active.NewSliceHandler[byte], "text"), keep(&got, active.NewSliceHandler[padded], "many")
		jobtest.Succeed(t, comms, func(c *pml.Comm) error {
			handlers := []active.AnyHandler{empty, plain, text, many}
			if c.Rank() == 1 {
				slices.Reverse(handlers)
			}
			return active.Run(t.Context(), c, at(c.Size()-1, c, func(ctx context.Context) error {
				for _, message := range want {
					switch m := message.(type) {
					case struct{}:
						assert.NoError(t, empty.Send(ctx, 0, m))
					case padded:
						assert.NoError(t, plain.Send(ctx, 0, m))
					case []byte:
						m = slices.Clone(m)
						assert.NoError(t, text.Send(ctx, 0, m))
						clear(m)
					case []padded:
						assert.NoError(t, many.Send(ctx, 0, m))
					}
				}
				return plain.Send(ctx, pml.ProcNull, one)
			}), handlers...)
		})
		require.True(t, assert.ObjectsAreEqual(want, got), name)
	}
}

func keep[T any](got *[]any, handler func(string, func(context.Context, int, T) error) *active.Handler[T], name string) *active.Handler[T] {
	return handler(name, func(_ context.Context, _ int, message T) error {
		*got = append(*got, message)
		return nil
	})
}

func TestALoneMessageTakesOnlyTheTimeOfItsLink(t *testing.T) {
	bubble(t, func(ctx context.Context, t *testing.T) {
		const latency = time.Millisecond
		answers := make(chan time.Time)
		pong := active.NewHandler("pong", func(context.Context, int, int) error { answers <- time.Now(); return nil })
		ping := active.NewHandler("ping", func(ctx context.Context, source, n int) error {
			defer time.Sleep(10 * latency) // the answer must not wait for the handler to return
			return pong.Send(ctx, source, n)
		})
		jobtest.Succeed(t, jobtest.NewNetwork(t, 2, jobtest.Fixed(latency)).Comms, func(c *pml.Comm) error {
			return active.Run(ctx, c, at(1, c, func(ctx context.Context) error {
				for i := range 20 {
					time.Sleep(20 * latency)
					sent := time.Now()
					assert.NoError(t, ping.Send(ctx, 0, i))
					assert.Equal(t, 2*latency, (<-answers).Sub(sent))
				}
				return nil
			}), ping, pong)
		})
	})
}

func TestASteadyTrickleIsBatched(t *testing.T) {
	bubble(t, func(ctx context.Context, t *testing.T) {
		const messages = 10_000
		n, h := jobtest.NewNetwork(t, 2, jobtest.Fixed(time.Millisecond)), active.NewHandler("h", ignore[int64])
		jobtest.Succeed(t, n.Comms, func(c *pml.Comm) error {
			return active.Run(ctx, c, at(1, c, func(ctx context.Context) error {
				for range messages {
					time.Sleep(time.Microsecond)
					assert.NoError(t, h.Send(ctx, 0, 0))
				}
				return nil
			}), h)
		})
		require.Less(t, n.Packets.Load(), int64(messages/100))
	})
}

func TestTheProgramWaitsWhileItsDestinationIsFull(t *testing.T) {
	bubble(t, func(ctx context.Context, t *testing.T) {
		const reserve, pool = 64 << 10, 128 << 10
		var sent, handled int64
		resume := make(chan struct{})
		h := active.NewHandler("h", func(_ context.Context, _ int, i int64) error {
			<-resume
			assert.Equal(t, handled, i)
			handled++
			return nil
		})
		other := active.NewHandler("other", ignore[int64])
		jobtest.Succeed(t, jobtest.Local(t, 3, pml.WithLimits(pml.Limits{ReserveBytes: reserve, PoolBytes: pool})), func(c *pml.Comm) error {
			return active.Run(ctx, c, at(1, c, func(ctx context.Context) (err error) {
				patience, cancel := context.WithTimeout(ctx, time.Second)
				defer cancel()
				for ; sent < 1e6; sent++ {
					if err = h.Send(patience, 0, sent); err != nil {
						break
					}
				}
				assert.EqualError(t, err, `send "h" to rank 0: waiting for room there: context deadline exceeded`)
				// One batch is being handled, and the lane has at most eleven.
				assert.LessOrEqual(t, 8*sent, int64(reserve+pool+12*16<<10))
				assert.NoError(t, repeat(other, 2, 50*perBatch)(ctx), "another destination has room")
				close(resume)
				return nil
			}), h, other)
		})
		require.Equal(t, sent, handled, "the send that failed must not arrive")
	})
}

func TestHandlersThatFloodEachOtherDoNotDeadlock(t *testing.T) {
	bubble(t, func(ctx context.Context, t *testing.T) {
		const flood = 10_000
		var drops atomic.Int64
		drop := active.NewHandler("drop", func(context.Context, int, int64) error { drops.Add(1); return nil })
		begin := active.NewHandler("begin", func(ctx context.Context, source int, _ int64) error {
			derived, cancel := context.WithCancel(ctx)
			defer cancel()
			return repeat(drop, source, flood)(derived)
		})
		jobtest.Succeed(t, jobtest.Local(t, 3, pml.WithLimits(jobtest.TightLimits)), func(c *pml.Comm) error {
			// Ranks 0 and 1 flood each other, and rank 2 itself.
			return active.Run(ctx, c, repeat(begin, []int{1, 0, 2}[c.Rank()], 1), drop, begin)
		})
		require.EqualValues(t, 3*flood, drops.Load())
	})
}

func TestHandlersThatKeepALaneFullDoNotStarveTheProgram(t *testing.T) {
	bubble(t, func(ctx context.Context, t *testing.T) {
		var through atomic.Bool
		slow := active.NewHandler("slow", func(context.Context, int, int64) error { time.Sleep(time.Millisecond); return nil })
		flood := active.NewHandler("flood", func(ctx context.Context, _ int, _ int64) error {
			for start := time.Now(); !through.Load() && time.Since(start) < 10*time.Second; time.Sleep(5 * time.Millisecond) {
				assert.NoError(t, repeat(slow, 0, 50)(ctx))
			}
			assert.True(t, through.Load())
			return nil
		})
		jobtest.Succeed(t, jobtest.Local(t, 2, pml.WithLimits(jobtest.TightLimits)), func(c *pml.Comm) error {
			return active.Run(ctx, c, at(1, c, func(ctx context.Context) error {
				defer through.Store(true)
				assert.NoError(t, flood.Send(ctx, 1, 0))
				time.Sleep(20 * time.Millisecond)
				return slow.Send(ctx, 0, 0)
			}), slow, flood)
		})
	})
}

func TestSourcesTakeTurns(t *testing.T) {
	bubble(t, func(ctx context.Context, t *testing.T) {
		const size, batches = 5, 20
		var order []int
		h := active.NewHandler("h", func(_ context.Context, source int, _ int64) error {
			if order == nil {
				time.Sleep(time.Second) // until every source has a backlog
			}
			order = append(order, source)
			return nil
		})
		jobtest.Succeed(t, jobtest.Local(t, size), func(c *pml.Comm) error {
			// Rank 0 is ahead both in rank and in time.
			return active.Run(ctx, c, func(ctx context.Context) error {
				time.Sleep(time.Duration(c.Rank()) * time.Millisecond)
				return repeat(h, 0, batches*perBatch)(ctx)
			}, h)
		})
		var wait [size]int
		for _, source := range order[:len(order)/4] {
			for other := range wait {
				wait[other]++
			}
			wait[source] = 0
			// A source may spend a turn on a fence.
			if longest := slices.Max(wait[:]); longest > 2*(size-1)*perBatch {
				require.Failf(t, "a source was passed over", "waits: %v", wait)
			}
		}
	})
}

func TestManyGoroutinesMaySend(t *testing.T) {
	const size, goroutines, each = 3, 6, 20_000
	jobtest.Succeed(t, jobtest.Local(t, size), func(c *pml.Comm) error {
		var sum int64
		add := active.NewHandler("add", func(_ context.Context, _ int, i int64) error { sum += i; return nil })
		err := active.Run(t.Context(), c, func(ctx context.Context) error {
			senders, ctx := errgroup.WithContext(ctx)
			for i := range goroutines {
				senders.Go(func() error { return repeat(add, i%size, each)(ctx) })
			}
			return senders.Wait()
		}, add)
		assert.EqualValues(t, goroutines*each*(each-1)/2, sum)
		return err
	})
}

func TestRanksThatWaitSendNothing(t *testing.T) {
	bubble(t, func(ctx context.Context, t *testing.T) {
		n := jobtest.NewNetwork(t, 7, jobtest.Fixed(time.Millisecond))
		slow := active.NewHandler("slow", func(context.Context, int, int64) error {
			time.Sleep(time.Second)
			before := n.Packets.Load()
			time.Sleep(time.Minute)
			assert.Equal(t, before, n.Packets.Load())
			return nil
		})
		jobtest.Succeed(t, n.Comms, func(c *pml.Comm) error { return active.Run(ctx, c, at(2, c, repeat(slow, 6, 1)), slow) })
	})
}

func TestTheProgramKeepsItsCommunicator(t *testing.T) {
	bubble(t, func(ctx context.Context, t *testing.T) {
		h := active.NewHandler("h", ignore[int64])
		jobtest.Succeed(t, jobtest.Local(t, 3), func(c *pml.Comm) error {
			anything, err := c.Irecv(pml.AnySource, pml.AnyTag, nil)
			assert.NoError(t, err)
			err = active.Run(ctx, c, func(ctx context.Context) error {
				assert.NoError(t, repeat(h, 0, 10)(ctx))
				return c.Barrier(ctx)
			}, h)
			assert.True(t, anything.Cancel())
			assert.Len(t, c.Endpoint().Snapshot().Comms, 1, "the duplicate must be freed")
			return err
		})
	})
}

func TestARunOfAThousandRanks(t *testing.T) {
	if jobtest.Race() {
		t.Skip("too slow under -race")
	}
	const size = 1024
	var hops atomic.Int64
	jobtest.Succeed(t, jobtest.Local(t, size), func(c *pml.Comm) error {
		var hop *active.Handler[int]
		hop = active.NewHandler("hop", func(ctx context.Context, _, left int) error {
			if hops.Add(1); left == 1 {
				return nil
			}
			return hop.Send(ctx, (c.Rank()*31+7)%size, left-1)
		})
		return active.Run(t.Context(), c, func(ctx context.Context) error { return hop.Send(ctx, c.Rank(), 5) }, hop)
	})
	require.EqualValues(t, 5*size, hops.Load())
}

func TestARunWithNoWorkNeverPauses(t *testing.T) {
	bubble(t, func(ctx context.Context, t *testing.T) {
		n, began := jobtest.NewNetwork(t, 2, jobtest.Fixed(0)), time.Now()
		jobtest.Succeed(t, n.Comms, func(c *pml.Comm) error { return active.Run(ctx, c, nil) })
		require.Zero(t, time.Since(began))
	})
}

func TestWavesPauseWhileTheOnlyWorkIsOnASlowLink(t *testing.T) {
	bubble(t, func(ctx context.Context, t *testing.T) {
		n, h := jobtest.NewNetwork(t, 3, jobtest.Fixed(time.Microsecond)), active.NewHandler("h", ignore[int64])
		n.HoldLink(1, 2) // which is not in the tree
		time.AfterFunc(10*time.Millisecond, func() { n.Hold(nil) })
		jobtest.Succeed(t, n.Comms, func(c *pml.Comm) error { return active.Run(ctx, c, at(1, c, repeat(h, 2, 1)), h) })
		require.InDelta(t, 40+4*22, n.Packets.Load(), 20, "about 22 waves of four packets, after the start")
	})
}
