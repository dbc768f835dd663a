package rma_test

import (
	"context"
	"errors"
	"math"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/testkit/jobtest"
	"github.com/fairmatch/fairmatch/pml"
	"github.com/fairmatch/fairmatch/policies"
	"github.com/fairmatch/fairmatch/rma"
)

func TestTenThousandAccumulatesWhileTheTargetSleeps(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, comms := t.Context(), jobtest.Local(t, 2)
		began, mem := time.Now(), []int64{0}
		jobtest.Succeed(t, comms, func(c *pml.Comm) error {
			rank := c.Rank()
			if rank == 1 {
				w, err := rma.New(ctx, comms[1], mem)
				if err != nil {
					return err
				}
				time.Sleep(time.Hour)
				return w.Close(ctx)
			}
			w, err := rma.New[int64](ctx, comms[0], nil)
			for i := int64(1); i <= 10_000 && err == nil; i++ {
				err = w.Accumulate(ctx, 1, 0, []int64{i}, rma.Sum)
			}
			sum := []int64{0}
			err = errors.Join(err, w.Flush(ctx, 1), w.Get(ctx, 1, 0, sum), w.Flush(ctx, 1))
			if sum[0] != 50_005_000 || time.Since(began) >= time.Hour {
				t.Errorf("the sum was %d after %v", sum[0], time.Since(began))
			}
			return errors.Join(err, w.Close(ctx))
		})
		require.Equal(t, []int64{50_005_000}, mem)
	})
}

func TestAnAccessOutsideTheWindowChangesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, net := t.Context(), instant(t, 3)
		w := open[int32](t, net.Comms, 9, 4, 0)
		require.Equal(t, []int{0, 9, 4, 0, 0}, []int{w[1].Len(-1), w[1].Len(0), w[1].Len(1), w[1].Len(2), w[1].Len(3)})
		synctest.Wait()
		before := net.Packets.Load()
		for _, c := range []struct{ target, offset, n int }{
			{1, 3, 2}, {1, 4, 1}, {1, 0, 5}, {1, -1, 2}, {1, 5, 0}, {1, math.MaxInt, 2}, {1, math.MinInt, 1}, {2, 0, 1}, {0, 9, 1},
		} {
			buf := slices.Repeat([]int32{7}, c.n)
			require.ErrorIs(t, w[0].Put(ctx, c.target, c.offset, buf), rma.ErrOutOfRange, c)
			require.ErrorIs(t, w[0].Accumulate(ctx, c.target, c.offset, buf, rma.Max), rma.ErrOutOfRange, c)
			require.ErrorIs(t, w[0].Get(ctx, c.target, c.offset, buf), rma.ErrOutOfRange, c)
			if c.n == 1 {
				require.ErrorIs(t, w[0].FetchAdd(ctx, c.target, c.offset, 1, &buf[0]), rma.ErrOutOfRange, c)
			}
			require.NoError(t, w[0].FlushAll(ctx))
			require.NotContains(t, buf, int32(0))
		}
		require.Equal(t, before, net.Packets.Load())
		require.EqualError(t, w[0].Put(ctx, 1, 3, []int32{1, 2}),
			"put on rank 1: offset 3, length 2 is outside the window, whose length there is 4")

		require.NoError(t, errors.Join(w[0].Put(ctx, 1, 3, []int32{1}), w[0].Put(ctx, 1, 4, nil), w[0].Get(ctx, 2, 0, nil), w[0].FlushAll(ctx)))
		require.Equal(t, []int32{0, 0, 0, 1}, contents(w[1]))
	})
}

func TestBadArguments(t *testing.T) {
	inJob(t, 2, 1, func(t *testing.T, j job) {
		w, one := j.w[0], []int64{1}
		require.EqualError(t, w.Put(j.ctx, 2, 0, one), "put: bad rank 2: want 0 to 1 or ProcNull")
		require.ErrorContains(t, w.Get(j.ctx, pml.AnySource, 0, one), "get: bad rank -1")
		require.ErrorContains(t, w.Flush(j.ctx, 2), "flush: bad rank 2")
		require.ErrorContains(t, w.Accumulate(j.ctx, 1, 0, one, 0), "bad op 0")
		require.ErrorContains(t, w.Accumulate(j.ctx, 1, 0, one, rma.Max+1), "bad op 4")
		require.ErrorContains(t, w.FetchAdd(j.ctx, 1, 0, 1, nil), "old is nil")
		require.NoError(t, errors.Join(w.Put(j.ctx, pml.ProcNull, 5, one), w.Flush(j.ctx, pml.ProcNull), w.FlushAll(j.ctx)))
		require.Equal(t, []int64{0}, contents(j.w[1]))
	})
}

func TestRanksMustAgreeOnTheElementType(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		comms := jobtest.Local(t, 5)
		for _, err := range jobtest.Each(comms, func(c *pml.Comm) (err error) {
			rank := c.Rank()
			if rank == 3 {
				_, err = rma.New(t.Context(), c, []float64{0})
			} else {
				_, err = rma.New(t.Context(), c, []int64{0})
			}
			return err
		}) {
			require.ErrorContains(t, err, "differ in element type")
			require.ErrorContains(t, err, "float64")
		}
	})
}

func TestOperationsLeaveWithoutAFlush(t *testing.T) {
	inJob(t, 2, 1, func(t *testing.T, j job) {
		for v := range int64(3) {
			require.NoError(t, j.w[0].Put(j.ctx, 1, 0, []int64{v}))
			time.Sleep(time.Millisecond)
			synctest.Wait()
			require.Equal(t, []int64{v}, contents(j.w[1]))
		}
	})
}

func TestIssuingWaitsOnlyBeyondTheLimit(t *testing.T) {
	for name, fetches := range map[string]bool{"accumulate": false, "get": true} {
		t.Run(name, func(t *testing.T) {
			const length = 4096 // too long to be sent before the target asks
			inJob(t, 2, length, func(t *testing.T, j job) {
				ctx, w, buf := briefly(t), j.w[0], slices.Repeat([]int64{1}, length)
				issue := func() error { return w.Accumulate(ctx, 1, 0, buf, rma.Sum) }
				if fetches {
					issue = func() error { return w.Get(ctx, 1, 0, buf) }
				}
				j.HoldLink(0, 1)
				began, fit := time.Now(), rma.MaxBuffered/(8*length+16+512)
				for range fit {
					require.NoError(t, issue())
				}
				require.Zero(t, time.Since(began))
				err := issue()
				for ; err == nil; err = issue() { // a get's message may have left, and count no more
					fit++
					require.LessOrEqual(t, fit*8*length, rma.MaxBuffered)
				}
				require.ErrorContains(t, err, "context deadline exceeded (not issued: it waited for room")

				ctx = j.ctx
				waiting := start(issue)
				require.Empty(t, waiting)
				j.Hold(nil)
				require.NoError(t, errors.Join(<-waiting, w.Flush(ctx, 1)))
				if !fetches {
					require.Equal(t, slices.Repeat([]int64{int64(fit + 1)}, length), contents(j.w[1]))
				}
			})
		})
	}
}

func TestAnOperationLargerThanTheLimitIsNotOvertaken(t *testing.T) {
	const length = rma.MaxBuffered/8 + 1
	inJob(t, 2, length, func(t *testing.T, j job) {
		w, ones := j.w[0], slices.Repeat([]int64{1}, length)
		j.HoldLink(0, 1)
		require.NoError(t, w.Put(j.ctx, 1, 0, ones[:4096]))
		large := start(func() error { return w.Put(j.ctx, 1, 0, ones) })
		small := start(func() error { return w.Put(j.ctx, 1, 0, []int64{2}) })
		require.Zero(t, len(large)+len(small))
		j.Hold(nil)
		require.NoError(t, errors.Join(<-large, <-small, w.Flush(j.ctx, 1)))
		ones[0] = 2
		require.True(t, slices.Equal(ones, contents(j.w[1])))
	})
}

func TestAStalledOriginHoldsUpNoOther(t *testing.T) {
	inJob(t, 3, 10_000, func(t *testing.T, j job) {
		j.Hold(func(src, _ int, payload []byte) bool { return src == 0 && len(payload) > 50_000 })
		require.NoError(t, j.w[0].Put(j.ctx, 2, 0, make([]int64, 10_000)))
		synctest.Wait()
		require.NoError(t, errors.Join(j.w[1].Put(j.ctx, 2, 0, []int64{1}), j.w[1].Flush(briefly(t), 2)))
	})
}

// The race detector is this test's other half.
func TestOwnerAndOriginsShareAnElement(t *testing.T) {
	const ranks, goroutines, each = 3, 3, 500
	comms := jobtest.Local(t, ranks)
	ctx, w := t.Context(), open[float64](t, comms, 1)
	jobtest.Succeed(t, slices.Repeat(comms, goroutines), func(c *pml.Comm) (err error) {
		rank := c.Rank()
		for i := 0; i < each && err == nil; i++ {
			w[0].Local(func(mem []float64) { mem[0]++ })
			if err = w[rank].Accumulate(ctx, 0, 0, []float64{1}, rma.Sum); i%7 == 0 {
				err = errors.Join(err, w[rank].Flush(ctx, 0), w[rank].FlushAll(ctx))
			}
		}
		return err
	})
	jobtest.Succeed(t, comms, func(c *pml.Comm) error { return w[c.Rank()].Close(ctx) })
	require.Equal(t, []float64{2 * ranks * goroutines * each}, contents(w[0]))
}

func TestWindowsOnPartsOfAJobKeepApart(t *testing.T) {
	ctx, world := t.Context(), jobtest.Local(t, 4)
	halves := make([]*pml.Comm, 4)
	jobtest.Succeed(t, world, func(c *pml.Comm) (err error) {
		rank := c.Rank()
		halves[rank], err = c.Split(ctx, rank%2, -rank, nil)
		return err
	})
	a, b := open[uint8](t, halves, 1), open[uint8](t, halves, 1)
	jobtest.Succeed(t, world, func(c *pml.Comm) error {
		rank := c.Rank()
		other := 1 - halves[rank].Rank()
		return errors.Join(a[rank].Put(ctx, other, 0, []uint8{uint8(rank)}), b[rank].Put(ctx, other, 0, []uint8{uint8(10 + rank)}),
			a[rank].Close(ctx), b[rank].Close(ctx))
	})
	for rank := range 4 {
		require.Equal(t, []uint8{uint8(rank ^ 2), uint8(10 + (rank ^ 2))}, append(contents(a[rank]), contents(b[rank])...))
		require.Len(t, world[rank].Endpoint().Snapshot().Comms, 2, "the windows' communicators are freed")
	}
}

func TestOriginsAreServedUnderTheCommunicatorsPolicy(t *testing.T) {
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	takeTurns := func(options ...pml.Option) bool {
		ctx, w := t.Context(), open[int64](t, jobtest.Local(t, 3, options...), 1)
		var tickets [2][3]int64
		w[2].Local(func([]int64) { // so that a backlog forms
			for origin := range tickets {
				for i := range tickets[origin] {
					require.NoError(t, w[origin].FetchAdd(ctx, 2, 0, 1, &tickets[origin][i]))
					require.ErrorIs(t, w[origin].Flush(ended, 2), context.Canceled) // the batch has left
				}
			}
		})
		require.NoError(t, errors.Join(w[0].FlushAll(ctx), w[1].FlushAll(ctx)))
		return tickets[1][0] < tickets[0][2]
	}
	require.True(t, takeTurns())
	require.False(t, takeTurns(pml.WithPolicy(policies.LowestRank())))
}
