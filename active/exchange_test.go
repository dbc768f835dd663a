package active_test

import (
	"context"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/active"
	"github.com/fairmatch/fairmatch/internal/testkit/jobtest"
	"github.com/fairmatch/fairmatch/pml"
)

// exchanging calls f on every rank, with an exchanger.
func exchanging(ctx context.Context, t *testing.T, comms []*pml.Comm, f func(rank int, x *active.Exchanger[int]) error) {
	jobtest.Succeed(t, comms, func(c *pml.Comm) error {
		x, err := active.NewExchanger[int](ctx, c)
		if err != nil {
			return err
		}
		defer x.Free()
		return f(c.Rank(), x)
	})
}

func TestExchangeOverTCP(t *testing.T) {
	rounds := parcels(6, 30, rand.New(rand.NewPCG(1, 0)))
	jobtest.Succeed(t, jobtest.TCP(t, 6), func(c *pml.Comm) error {
		defer func() { assert.NoError(t, c.Endpoint().Close()) }() // or a fault would leave the others waiting
		return exchangeAll(t.Context(), c, rounds)
	})
}

func TestAnExchangesPacketsGrowWithItsMessagesNotWithPairsOfRanks(t *testing.T) {
	bubble(t, func(ctx context.Context, t *testing.T) {
		const size = 64
		n := jobtest.NewNetwork(t, size, jobtest.Fixed(time.Millisecond))
		exchanging(ctx, t, n.Comms, func(rank int, x *active.Exchanger[int]) error {
			if time.Sleep(time.Second); rank == 0 {
				n.Packets.Store(0)
			}
			time.Sleep(time.Second)
			_, err := x.Exchange(ctx, map[int][]int{(rank + 1) % size: {rank}})
			return err
		})
		// Two greetings and three packets for each message, and two for the barrier.
		require.LessOrEqual(t, n.Packets.Load(), int64(7*size))
	})
}

func TestARoundThatAContextCutsShortStillCounts(t *testing.T) {
	bubble(t, func(ctx context.Context, t *testing.T) {
		comms := jobtest.Local(t, 2)
		exchanging(ctx, t, comms, func(rank int, x *active.Exchanger[int]) error {
			items := []int{1}
			if rank == 0 {
				short, cancel := context.WithTimeout(ctx, time.Second)
				defer cancel()
				_, err := x.Exchange(short, map[int][]int{1: items})
				assert.ErrorIs(t, err, context.DeadlineExceeded)
			} else {
				time.Sleep(2 * time.Second)
				in, err := x.Exchange(ctx, map[int][]int{0: items})
				assert.NoError(t, err)
				assert.Equal(t, map[int][]int{0: {1}}, in)
			}
			items[0] = 2
			in, err := x.Exchange(ctx, map[int][]int{1 - rank: items})
			assert.Equal(t, map[int][]int{1 - rank: {2}}, in)
			return err
		})
		synctest.Wait()
		require.Len(t, comms[0].Endpoint().Snapshot().Comms, 1, "the duplicate must be freed")
	})
}

func TestABadRankEntersNoRound(t *testing.T) {
	bubble(t, func(ctx context.Context, t *testing.T) {
		exchanging(ctx, t, jobtest.Local(t, 2), func(rank int, x *active.Exchanger[int]) error {
			if rank == 0 {
				_, err := x.Exchange(ctx, map[int][]int{1: {1}, 2: {1}})
				assert.EqualError(t, err, "exchange: bad rank 2: want 0 to 1 or ProcNull")
			}
			in, err := x.Exchange(ctx, map[int][]int{1 - rank: nil, pml.ProcNull: {3}})
			assert.Equal(t, map[int][]int{1 - rank: {}}, in)
			x.Free()
			_, closed := x.Exchange(ctx, nil)
			assert.ErrorIs(t, closed, pml.ErrClosed)
			return err
		})
	})
}

func TestRanksMustExchangeOneType(t *testing.T) {
	bubble(t, func(ctx context.Context, t *testing.T) {
		errs := jobtest.Each(jobtest.Local(t, 3), func(c *pml.Comm) (err error) {
			if c.Rank() == 2 {
				_, err = active.NewExchanger[float32](ctx, c)
			} else {
				_, err = active.NewExchanger[int32](ctx, c)
			}
			return err
		})
		requireFailure(t, errs, 2, "takes []float32, but that of rank 0 takes []int32")
	})
}

// Rank 5 hears at once that its parent in the barrier has crashed, and gives up
// on the round before rank 2 has sent to it.
func TestARankWhoseRoundFailedDoesNotHoldUpItsSenders(t *testing.T) {
	bubble(t, func(ctx context.Context, t *testing.T) {
		n := jobtest.NewNetwork(t, 6, jobtest.Fixed(time.Millisecond))
		time.AfterFunc(time.Second, func() { n.Crash(1) })
		exchanging(ctx, t, n.Comms, func(rank int, x *active.Exchanger[int]) error {
			if rank == 1 {
				return nil
			}
			out := map[int][]int{}
			if rank == 2 {
				time.Sleep(2 * time.Second)
				out[5] = nil
			}
			start := time.Now()
			_, err := x.Exchange(ctx, out)
			assert.ErrorContains(t, err, "exchange: rank 1 has failed")
			assert.Less(t, time.Since(start), 3*time.Second)
			time.Sleep(time.Minute) // before freeing the exchanger
			return nil
		})
	})
}

// Once every other rank has left, a wildcard receive fails rather than wait, but
// a send to oneself still waits for one.
func TestTheLastRankDoesNotWaitForItself(t *testing.T) {
	bubble(t, func(ctx context.Context, t *testing.T) {
		comms := jobtest.Local(t, 2, pml.WithLimits(jobtest.TightLimits))
		exchanging(ctx, t, comms, func(rank int, x *active.Exchanger[int]) error {
			if rank == 1 {
				return comms[1].Endpoint().Close()
			}
			// These use up the rank's envelopes, which would delay a send to itself.
			for range 10 {
				_, err := comms[0].Isend(0, 0, nil)
				assert.NoError(t, err)
			}
			time.Sleep(time.Second)
			time.AfterFunc(time.Second, func() {
				for range 10 {
					_, _ = comms[0].Recv(ctx, 0, 0, nil)
				}
			})
			_, err := x.Exchange(ctx, map[int][]int{0: {1}})
			assert.EqualError(t, err, "exchange: rank 1 has closed")
			return nil
		})
	})
}

// Rank 1's context ends at each step in turn. The others may get their exchangers all the same.
func TestARankThatGivesUpANewExchangerHoldsUpNoOther(t *testing.T) {
	inRound := false
	for hops, cutShort := 0, true; cutShort; hops++ {
		bubble(t, func(ctx context.Context, t *testing.T) {
			comms := jobtest.NewNetwork(t, 3, jobtest.Fixed(time.Millisecond)).Comms
			jobtest.Succeed(t, comms, func(c *pml.Comm) error {
				if c.Rank() == 1 {
					short, cancel := context.WithTimeout(ctx, time.Duration(hops)*time.Millisecond+time.Microsecond)
					defer cancel()
					x, err := active.NewExchanger[int](short, c)
					if cutShort = err != nil; cutShort {
						assert.ErrorIs(t, err, context.DeadlineExceeded)
						assert.ErrorContains(t, err, "new exchanger: ")
						return nil
					}
					defer x.Free()
					_, err = x.Exchange(ctx, nil)
					return err
				}
				x, err := active.NewExchanger[int](ctx, c)
				if err == nil {
					defer x.Free()
					_, err = x.Exchange(ctx, nil)
					if c.Rank() == 0 && err != nil {
						inRound = true
					}
				}
				if err != nil {
					assert.Regexp(t, "rank 1( gave up)?: .*context deadline exceeded", err.Error())
				}
				return nil
			})
			time.Sleep(time.Second)
			for _, c := range comms {
				require.Len(t, c.Endpoint().Snapshot().Comms, 1, "after %d hops", hops)
			}
		})
	}
	require.True(t, inRound)
}

// Rank 1 has no link to rank 3, and hears through rank 0.
func TestARankBetweenRoundsStillReportsADeparture(t *testing.T) {
	bubble(t, func(ctx context.Context, t *testing.T) {
		n := jobtest.NewNetwork(t, 4, jobtest.Fixed(time.Millisecond))
		time.AfterFunc(time.Second, func() { n.Crash(3) })
		exchanging(ctx, t, n.Comms, func(rank int, x *active.Exchanger[int]) error {
			if rank == 1 {
				began := time.Now()
				_, err := x.Exchange(ctx, nil)
				assert.EqualError(t, err, "exchange: rank 3 has failed: the power failed (as rank 0 found)")
				assert.Less(t, time.Since(began), 2*time.Second)
				_, again := x.Exchange(ctx, nil)
				assert.EqualError(t, again, err.Error())
				assert.Len(t, n.Comms[1].Endpoint().Snapshot().Comms, 1, "a failed round frees the duplicate")
			}
			time.Sleep(time.Minute)
			return nil
		})
	})
}

// Rank 0 has freed its exchanger, so the send fails before the communicator breaks.
func TestARoundWhoseSendIsRefusedWaitsForTheCause(t *testing.T) {
	bubble(t, func(ctx context.Context, t *testing.T) {
		n := jobtest.NewNetwork(t, 2, jobtest.Fixed(time.Millisecond))
		time.AfterFunc(time.Minute, func() { n.Crash(0) })
		exchanging(ctx, t, n.Comms, func(rank int, x *active.Exchanger[int]) error {
			if rank == 1 {
				_, err := x.Exchange(ctx, map[int][]int{0: nil})
				assert.EqualError(t, err, "exchange: rank 0 has failed: the power failed")
			}
			return nil
		})
	})
}
