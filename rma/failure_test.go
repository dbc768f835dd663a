package rma_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/testkit/jobtest"
	"github.com/fairmatch/fairmatch/pml"
	"github.com/fairmatch/fairmatch/rma"
)

func TestATargetDies(t *testing.T) {
	inJob(t, 3, rma.MaxBuffered/8, func(t *testing.T, j job) {
		w, one := j.w[0], []int64{1}
		j.HoldLink(0, 1)
		require.NoError(t, w.Put(j.ctx, 1, 0, make([]int64, w.Len(1))))
		flush := start(func() error { return w.Flush(j.ctx, 1) })
		forRoom := start(func() error { return w.Put(j.ctx, 2, 0, one) })
		require.Zero(t, len(flush)+len(forRoom))
		j.Crash(1)

		err := <-flush
		jobtest.RequireLeft(t, err, 1)
		require.ErrorIs(t, err, jobtest.ErrCrash)
		require.EqualError(t, err, "flush to rank 1: rank 1 has failed: the power failed")
		require.NoError(t, <-forRoom, "the dead rank's share of the buffer is free")
		jobtest.RequireLeft(t, w.Put(j.ctx, 1, 0, one), 1)
		jobtest.RequireLeft(t, w.FlushAll(j.ctx), 1)
		require.EqualValues(t, 1, contents(j.w[2])[0], "FlushAll completes the others")
		require.NoError(t, w.Flush(j.ctx, 2))
	})
}

func TestTheLastRankStillServesItself(t *testing.T) {
	inJob(t, 2, 1, func(t *testing.T, j job) {
		j.Crash(1)
		synctest.Wait()
		require.NoError(t, errors.Join(j.w[0].Put(j.ctx, 0, 0, []int64{1}), j.w[0].Flush(j.ctx, 0)))
		require.Equal(t, []int64{1}, contents(j.w[0]))
	})
}

func TestADeadOriginLeavesNoGap(t *testing.T) {
	inJob(t, 3, 10_000, func(t *testing.T, j job) {
		j.HoldLink(1, 0) // so the data, which the target must ask for, stays behind
		data, flag := slices.Repeat([]int64{1}, 9_999), []int64{1}
		require.NoError(t, errors.Join(j.w[0].Put(j.ctx, 1, 1, data), j.w[0].Put(j.ctx, 1, 0, flag)))
		time.Sleep(time.Second)
		j.Crash(0)
		synctest.Wait()
		require.False(t, slices.Contains(contents(j.w[1]), 1))
	})
}

func TestADeathFailsEveryFence(t *testing.T) {
	inJob(t, 13, 1, func(t *testing.T, j job) {
		j.Crash(12)
		for _, err := range jobtest.Each(j.Comms[:12], func(c *pml.Comm) error { return j.w[c.Rank()].Fence(j.ctx) }) {
			jobtest.RequireLeft(t, err, 12)
			require.ErrorContains(t, err, "fence: rank 12 has failed")
		}
		require.NoError(t, errors.Join(j.w[0].Put(j.ctx, 1, 0, []int64{1}), j.w[0].FlushAll(j.ctx)))
		jobtest.RequireLeft(t, j.w[1].Close(j.ctx), 12)
		require.Equal(t, []int64{1}, contents(j.w[1]))
	})
}

// Of 16 ranks, 10 and 15 exchange nothing in New or Fence, so the transport does
// not tell one that the other has died.
func TestAFenceLearnsOfAnOriginThatWasNeverHeardFrom(t *testing.T) {
	inJob(t, 16, 1, func(t *testing.T, j job) {
		require.Zero(t, j.SentBy(10)[15])
		j.HoldLink(15, 10)
		require.NoError(t, j.w[15].Put(j.ctx, 10, 0, []int64{1}))
		time.AfterFunc(time.Millisecond, func() { j.Crash(15) })
		for _, err := range jobtest.Each(j.Comms, func(c *pml.Comm) error { return j.w[c.Rank()].Fence(j.ctx) })[:15] {
			jobtest.RequireLeft(t, err, 15)
			require.ErrorContains(t, err, "fence: rank 15 has failed")
		}
	})
}

func TestNobodyHangsWheneverARankDies(t *testing.T) {
	for seed := range jobtest.Seeds() {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := rand.New(rand.NewPCG(seed, 0))
				n := 2 + r.IntN(11)
				net := jobtest.NewNetwork(t, n, jobtest.Erratic(seed))
				ctx, comms, victim := t.Context(), net.Comms, r.IntN(n)
				time.AfterFunc(time.Duration(r.Int64N(1<<(20+r.IntN(9)))), func() { net.Crash(victim) })
				for rank, err := range jobtest.Each(comms, func(c *pml.Comm) error {
					rank := c.Rank()
					w, err := rma.New(ctx, c, make([]int64, 3000))
					if err != nil {
						return err
					}
					for round := int64(1); err == nil; round++ {
						// An operation may fail, and the fence must say so again.
						_ = w.Accumulate(ctx, (rank+int(round))%n, 0, slices.Repeat([]int64{1}, 1+rank%2*2999), rma.Sum)
						if err = w.Fence(ctx); err == nil && contents(w)[0] < round {
							t.Errorf("rank %d passed fence %d with an operation missing", rank, round)
						}
					}
					return errors.Join(err, w.Close(ctx))
				}) {
					if rank != victim {
						jobtest.RequireLeft(t, err, victim)
					}
				}
			})
		})
	}
}

func TestAFlushWhoseContextEndsCanBeRepeated(t *testing.T) {
	inJob(t, 2, 1, func(t *testing.T, j job) {
		w, ctx, old := j.w[0], briefly(t), int64(-1)
		j.HoldLink(0, 1)
		require.NoError(t, w.FetchAdd(ctx, 1, 0, 5, &old))
		require.ErrorIs(t, w.Flush(ctx, 1), context.DeadlineExceeded)
		require.ErrorIs(t, w.FlushAll(ctx), context.DeadlineExceeded)
		require.ErrorIs(t, w.Put(ctx, 1, 0, []int64{9}), context.DeadlineExceeded)
		j.Hold(nil)
		require.NoError(t, w.Flush(j.ctx, 1))
		require.Equal(t, []int64{0, 5}, []int64{old, contents(j.w[1])[0]})
	})
}

func TestAFenceWhoseContextEndsFailsEverywhere(t *testing.T) {
	inJob(t, 6, 1, func(t *testing.T, j job) {
		ctx, cancel := context.WithCancelCause(j.ctx)
		time.AfterFunc(time.Second, func() { cancel(errors.New("the caller's own cause")) })
		require.ErrorIs(t, j.w[5].Fence(ctx), context.Canceled)
		for _, err := range jobtest.Each(j.Comms[:5], func(c *pml.Comm) error { return j.w[c.Rank()].Fence(j.ctx) }) {
			require.EqualError(t, err, "fence: rank 5 gave up a collective call on the window")
		}
		require.NoError(t, errors.Join(j.w[0].Put(j.ctx, 5, 0, []int64{1}), j.w[0].FlushAll(j.ctx)))
		require.Equal(t, []int64{1}, contents(j.w[5]))
	})
}

func TestARankThatGivesUpBeforeItHasItsCountLetsNoFencePass(t *testing.T) {
	inJob(t, 2, 1, func(t *testing.T, j job) {
		j.HoldLink(0, 1)
		require.NoError(t, j.w[0].Put(j.ctx, 1, 0, []int64{1}))
		fence := start(func() error { return j.w[0].Fence(j.ctx) })
		require.ErrorIs(t, j.w[1].Fence(briefly(t)), context.DeadlineExceeded)
		require.ErrorContains(t, <-fence, "rank 1 gave up", "or it would vouch for a Put that has not arrived")
	})
}

func TestANewWhoseContextEndsFailsEverywhere(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		comms := instant(t, 6).Comms
		_, err := rma.New[int](briefly(t), comms[5], nil)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		for _, err := range jobtest.Each(comms[:5], func(c *pml.Comm) error {
			_, err := rma.New[int](t.Context(), c, nil)
			return err
		}) {
			require.ErrorContains(t, err, "rank 5 gave up")
		}
		open[int](t, comms, 1)
	})
}

func TestFenceAgainstClose(t *testing.T) {
	inJob(t, 5, 1, func(t *testing.T, j job) {
		for _, err := range jobtest.Each(j.Comms, func(c *pml.Comm) error {
			rank := c.Rank()
			if rank == 2 {
				return j.w[rank].Close(j.ctx)
			}
			return j.w[rank].Fence(j.ctx)
		}) {
			require.ErrorContains(t, err, "some ranks called Fence and others Close")
		}
	})
}

func TestAFailedCloseLetsGoOfEverything(t *testing.T) {
	inJob(t, 2, rma.MaxBuffered/8, func(t *testing.T, j job) {
		w, dst := j.w[0], []int64{-1}
		j.HoldLink(0, 1)
		require.NoError(t, w.Get(j.ctx, 1, 0, dst))
		flush := start(func() error { return w.Flush(j.ctx, 1) })
		forRoom := start(func() error { return w.Put(j.ctx, 1, 0, make([]int64, w.Len(1))) })

		err := w.Close(briefly(t))
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.Equal(t, err, w.Close(j.ctx))
		require.ErrorIs(t, <-flush, pml.ErrClosed)
		require.ErrorIs(t, <-forRoom, pml.ErrClosed)

		j.Hold(nil)
		require.NoError(t, j.w[1].Put(j.ctx, 0, 0, []int64{1}))
		require.EqualError(t, j.w[1].Flush(j.ctx, 0), "flush to rank 0: window is closed at the target")
		require.Error(t, j.w[1].Close(j.ctx))
		synctest.Wait()
		require.Equal(t, []int64{-1, 0}, []int64{dst[0], contents(w)[0]})
		require.Zero(t, j.Comms[0].Endpoint().Snapshot().Envelopes, "the late reply must not wait")
	})
}

func TestClosingTheRankEndsEveryCall(t *testing.T) {
	inJob(t, 2, 1, func(t *testing.T, j job) {
		w := j.w[0]
		j.HoldLink(1, 0)
		require.NoError(t, w.Put(j.ctx, 1, 0, []int64{1}))
		flush, fence := start(func() error { return w.Flush(j.ctx, 1) }), start(func() error { return w.Fence(j.ctx) })
		require.NoError(t, j.Comms[0].Endpoint().Close())
		for _, err := range []error{<-flush, <-fence, w.Close(j.ctx)} {
			require.ErrorIs(t, err, pml.ErrClosed)
		}
	})
}

// Of 8 ranks, 0 sends nothing to 5 in a fence.
func TestAFenceThatWaitsForOperationsSaysWhyItEnded(t *testing.T) {
	for want, end := range map[string]func(j job, cancel func()){
		"fence: context canceled (2 batches of operations have yet to be applied here)": func(_ job, cancel func()) { cancel() },
		"fence: rank 4 has failed: the power failed":                                    func(j job, _ func()) { j.Crash(4) },
		"this rank is closed": func(j job, _ func()) { _ = j.Comms[5].Endpoint().Close() },
	} {
		inJob(t, 8, 1, func(t *testing.T, j job) {
			j.HoldLink(0, 5)
			for _, origin := range []int{0, 0, 1} {
				require.NoError(t, j.w[origin].Put(j.ctx, 5, 0, []int64{1}))
				time.Sleep(time.Second)
			}
			ctx, cancel := context.WithCancel(j.ctx)
			defer cancel()
			time.AfterFunc(time.Second, func() { end(j, cancel) })
			errs := jobtest.Each(j.Comms, func(c *pml.Comm) error {
				if c.Rank() == 5 {
					return j.w[5].Fence(ctx)
				}
				return j.w[c.Rank()].Fence(j.ctx)
			})
			require.ErrorContains(t, errs[5], want)
			require.EqualError(t, j.w[5].Fence(j.ctx), errs[5].Error(), "the first cause stands")
		})
	}
}

func TestAFailedCloseFailsTheOthersCollectiveCalls(t *testing.T) {
	inJob(t, 2, 1, func(t *testing.T, j job) {
		require.ErrorIs(t, j.w[1].Close(briefly(t)), context.DeadlineExceeded)
		time.Sleep(time.Second)
		require.EqualError(t, j.w[0].Close(j.ctx), "close: rank 1 gave up a collective call on the window")
	})
}

// Ranks 1 and 2 are no neighbours in the tree, so only the operation meets the cut.
func TestAFenceTellsTheOthersOfATargetThatItHasLost(t *testing.T) {
	inJob(t, 3, 1, func(t *testing.T, j job) {
		j.Cut(1, 2)
		time.Sleep(time.Second)
		_ = j.w[2].Put(j.ctx, 1, 0, []int64{1}) // it may fail, and the fence must say so again
		for rank, err := range jobtest.Each(j.Comms, func(c *pml.Comm) error { return j.w[c.Rank()].Fence(j.ctx) }) {
			require.NoError(t, jobtest.Fault{A: 1, B: 2}.Explains(rank, err))
		}
	})
}

func TestAMismatchOfFenceAndCloseReadsTheSameEverywhere(t *testing.T) {
	const want = "some ranks called Fence and others Close: all must make the same calls, in the same order"
	inJob(t, 2, 1, func(t *testing.T, j job) {
		fence := start(func() error { return j.w[0].Fence(j.ctx) })
		require.EqualError(t, j.w[1].Close(j.ctx), "close: "+want)
		require.EqualError(t, <-fence, "fence: "+want)
	})
}

func TestNewNamesTheCauseOfItsFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		comms := jobtest.Local(t, 2)
		other := start(func() error { _, err := rma.New(t.Context(), comms[1], []float32{0}); return err })
		_, err := rma.New(t.Context(), comms[0], []int64{0})
		require.EqualError(t, err, "new window: the ranks differ in element type: rank 1 has float32 of 4 bytes, and this one int64 of 8")
		require.Error(t, <-other)

		require.NoError(t, comms[1].Endpoint().Close())
		_, err = rma.New[int](t.Context(), comms[0], nil)
		require.EqualError(t, err, "new window: rank 1 has closed")
	})
}

func TestAnEmptyOperationWaitsForNoRoom(t *testing.T) {
	inJob(t, 3, rma.MaxBuffered/8, func(t *testing.T, j job) {
		w := j.w[0]
		j.HoldLink(0, 1)
		require.NoError(t, w.Put(j.ctx, 1, 0, make([]int64, w.Len(1))))
		require.NoError(t, w.Put(briefly(t), 2, 0, nil))
		require.ErrorIs(t, w.Put(briefly(t), 2, 0, []int64{1}), context.DeadlineExceeded)
	})
}

func TestAWaitForRoomEndsWhenItsOwnTargetDies(t *testing.T) {
	inJob(t, 3, rma.MaxBuffered/8, func(t *testing.T, j job) {
		w, most := j.w[0], make([]int64, rma.MaxBuffered/10)
		j.Hold(func(src, _ int, _ []byte) bool { return src == 0 })
		require.NoError(t, errors.Join(w.Get(j.ctx, 2, 0, []int64{0}), w.Put(j.ctx, 1, 0, most)))
		forRoom := start(func() error { return w.Put(j.ctx, 2, 0, most) })
		require.Empty(t, forRoom)
		j.Crash(2)
		jobtest.RequireLeft(t, <-forRoom, 2)
	})
}
