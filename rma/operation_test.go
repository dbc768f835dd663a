package rma_test

import (
	"errors"
	"math"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/pml"
	"github.com/fairmatch/fairmatch/rma"
)

func TestTenThousandAccumulatesWhileTheTargetSleeps(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, comms := t.Context(), localRanks(t, 2)
		began, mem := time.Now(), []int64{0}
		allRanks(t, 2, func(rank int) error {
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
		ctx, net := t.Context(), new(network)
		w := open[int32](t, net.connect(t, 3), 9, 4, 0)
		require.Equal(t, []int{0, 9, 4, 0, 0}, []int{w[1].Len(-1), w[1].Len(0), w[1].Len(1), w[1].Len(2), w[1].Len(3)})
		synctest.Wait()
		before := net.packets.Load()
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
		require.Equal(t, before, net.packets.Load())
		require.EqualError(t, w[0].Put(ctx, 1, 3, []int32{1, 2}),
			"put on rank 1: offset 3, length 2 is outside the window, whose length there is 4")

		require.NoError(t, errors.Join(w[0].Put(ctx, 1, 3, []int32{1}), w[0].Put(ctx, 1, 4, nil), w[0].Get(ctx, 2, 0, nil), w[0].FlushAll(ctx)))
		require.Equal(t, []int32{0, 0, 0, 1}, contents(w[1]))
	})
}

func TestBadArguments(t *testing.T) {
	inJob(t, 2, 1, func(t *testing.T, j job) {
		w, one := j.w[0], []int64{1}
		require.EqualError(t, w.Put(j.ctx, 2, 0, one), "put on rank 2: bad rank: want 0 to 1 or ProcNull")
		require.ErrorContains(t, w.Get(j.ctx, pml.AnySource, 0, one), "get on rank -1: bad rank")
		require.ErrorContains(t, w.Flush(j.ctx, 2), "bad rank")
		require.ErrorContains(t, w.Accumulate(j.ctx, 1, 0, one, 0), "bad op 0")
		require.ErrorContains(t, w.Accumulate(j.ctx, 1, 0, one, rma.Max+1), "bad op 4")
		require.ErrorContains(t, w.FetchAdd(j.ctx, 1, 0, 1, nil), "old is nil")
		require.NoError(t, errors.Join(w.Put(j.ctx, pml.ProcNull, 5, one), w.Flush(j.ctx, pml.ProcNull), w.FlushAll(j.ctx)))
		require.Equal(t, []int64{0}, contents(j.w[1]))
	})
}

func TestRanksMustAgreeOnTheElementType(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		comms := localRanks(t, 5)
		for _, err := range eachRank(5, func(rank int) (err error) {
			if rank == 3 {
				_, err = rma.New(t.Context(), comms[rank], []float64{0})
			} else {
				_, err = rma.New(t.Context(), comms[rank], []int64{0})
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
				j.holdLink(0, 1)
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
				j.hold(nil)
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
		j.holdLink(0, 1)
		require.NoError(t, w.Put(j.ctx, 1, 0, ones[:4096]))
		large := start(func() error { return w.Put(j.ctx, 1, 0, ones) })
		small := start(func() error { return w.Put(j.ctx, 1, 0, []int64{2}) })
		require.Zero(t, len(large)+len(small))
		j.hold(nil)
		require.NoError(t, errors.Join(<-large, <-small, w.Flush(j.ctx, 1)))
		ones[0] = 2
		require.True(t, slices.Equal(ones, contents(j.w[1])))
	})
}

func TestAStalledOriginHoldsUpNoOther(t *testing.T) {
	inJob(t, 3, 10_000, func(t *testing.T, j job) {
		j.hold(func(src, _ int, payload []byte) bool { return src == 0 && len(payload) > 50_000 })
		require.NoError(t, j.w[0].Put(j.ctx, 2, 0, make([]int64, 10_000)))
		synctest.Wait()
		require.NoError(t, errors.Join(j.w[1].Put(j.ctx, 2, 0, []int64{1}), j.w[1].Flush(briefly(t), 2)))
	})
}

// The race detector is this test's other half.
func TestOwnerAndOriginsShareAnElement(t *testing.T) {
	const ranks, goroutines, each = 3, 3, 500
	ctx, w := t.Context(), open[float64](t, localRanks(t, ranks), 1)
	allRanks(t, ranks*goroutines, func(g int) (err error) {
		for i := 0; i < each && err == nil; i++ {
			w[0].Local(func(mem []float64) { mem[0]++ })
			if err = w[g%ranks].Accumulate(ctx, 0, 0, []float64{1}, rma.Sum); i%7 == 0 {
				err = errors.Join(err, w[g%ranks].Flush(ctx, 0), w[g%ranks].FlushAll(ctx))
			}
		}
		return err
	})
	allRanks(t, ranks, func(rank int) error { return w[rank].Close(ctx) })
	require.Equal(t, []float64{2 * ranks * goroutines * each}, contents(w[0]))
}

func TestWindowsOnPartsOfAJobKeepApart(t *testing.T) {
	ctx, world := t.Context(), localRanks(t, 4)
	halves := make([]*pml.Comm, 4)
	allRanks(t, 4, func(rank int) (err error) {
		halves[rank], err = world[rank].Split(ctx, rank%2, -rank, nil)
		return err
	})
	a, b := open[uint8](t, halves, 1), open[uint8](t, halves, 1)
	allRanks(t, 4, func(rank int) error {
		other := 1 - halves[rank].Rank()
		return errors.Join(a[rank].Put(ctx, other, 0, []uint8{uint8(rank)}), b[rank].Put(ctx, other, 0, []uint8{uint8(10 + rank)}),
			a[rank].Close(ctx), b[rank].Close(ctx))
	})
	for rank := range 4 {
		require.Equal(t, []uint8{uint8(rank ^ 2), uint8(10 + (rank ^ 2))}, append(contents(a[rank]), contents(b[rank])...))
		require.Len(t, world[rank].Endpoint().Snapshot().Comms, 2, "the windows' communicators are freed")
	}
}
