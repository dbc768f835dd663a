package active_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/active"
	"github.com/fairmatch/fairmatch/internal/testkit/jobtest"
	"github.com/fairmatch/fairmatch/pml"
)

// forSeeds tries a property on networks of 1 to 24 ranks, half of them short of
// memory. The seed fixes the work and the delays.
func forSeeds(t *testing.T, property func(ctx context.Context, t *testing.T, n *jobtest.Network, random *rand.Rand)) {
	for seed := range jobtest.Seeds() {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			bubble(t, func(ctx context.Context, t *testing.T) {
				random := rand.New(rand.NewPCG(seed, 0))
				size := 1 + random.IntN([]int{4, 8, 24}[seed%3])
				limits := []pml.Limits{{}, jobtest.TightLimits}[seed%2]
				property(ctx, t, jobtest.NewNetwork(t, size, jobtest.Erratic(seed), pml.WithLimits(limits)), random)
			})
		})
	}
}

// A cascade is one run's work: messages whose handlers dawdle and send more. It
// sees all ranks at once, as the library cannot.
type cascade struct {
	id, seed   uint64
	unfinished atomic.Int64 // programs that have not returned, and messages not fully handled
}

type spark struct{ Cascade, Seed, Fuel, Number uint64 }

func newCascade(id uint64, size int, random *rand.Rand) *cascade {
	w := &cascade{id: id, seed: random.Uint64()}
	w.unfinished.Store(int64(size))
	return w
}

var errEarly = errors.New("early termination")

func (w *cascade) run(ctx context.Context, c *pml.Comm) error {
	// Programs and handlers number their messages apart.
	sent, due := make([]uint64, 2*c.Size()), make([]uint64, 2*c.Size())
	var (
		small *active.Handler[spark]
		large *active.Handler[[]spark]
	)
	dawdle := func(random *rand.Rand) {
		if random.IntN(3) == 0 {
			time.Sleep(time.Duration(random.Int64N(int64(5 * time.Millisecond))))
		}
	}
	emit := func(ctx context.Context, random *rand.Rand, fuel uint64, stream int) error {
		dawdle(random)
		dst := random.IntN(c.Size())
		s := spark{w.id, random.Uint64(), fuel, sent[2*dst+stream]<<1 | uint64(stream)}
		sent[2*dst+stream]++
		w.unfinished.Add(1)
		if random.IntN(5) == 0 {
			return large.Send(ctx, dst, slices.Repeat([]spark{s}, 1<<random.IntN(11)))
		}
		return small.Send(ctx, dst, s)
	}
	handle := func(ctx context.Context, source int, s spark) error {
		defer w.unfinished.Add(-1)
		next := &due[2*source+int(s.Number&1)]
		if s.Cascade != w.id || s.Number>>1 != *next {
			return fmt.Errorf("run %d expected message %d, and got %+v", w.id, *next, s)
		}
		*next++
		random := rand.New(rand.NewPCG(s.Seed, 0))
		for fuel := s.Fuel; fuel > 0; {
			share := 1 + random.Uint64N(fuel)
			fuel -= share
			if err := emit(ctx, random, share-1, 1); err != nil {
				return err
			}
		}
		dawdle(random)
		return nil
	}
	small = active.NewHandler("small", handle)
	large = active.NewSliceHandler("large", func(ctx context.Context, source int, s []spark) error {
		return handle(ctx, source, s[len(s)-1])
	})

	err := active.Run(ctx, c, func(ctx context.Context) error {
		defer w.unfinished.Add(-1)
		random := rand.New(rand.NewPCG(w.seed, uint64(c.Rank())))
		// Most runs have little work, since that is when counts balance by chance.
		if c.Rank() != int(w.seed%uint64(c.Size())) && w.seed>>32%4 != 0 {
			return nil
		}
		for range 1 + random.IntN(3) {
			if err := emit(ctx, random, random.Uint64N(12), 0); err != nil {
				return err
			}
		}
		return nil
	}, small, large)
	if left := w.unfinished.Load(); err == nil && left != 0 {
		return fmt.Errorf("%w: rank %d returned with %d things unfinished", errEarly, c.Rank(), left)
	}
	return err
}

func TestRunEndsWhenAllWorkHasAndNoSooner(t *testing.T) {
	forSeeds(t, func(ctx context.Context, t *testing.T, n *jobtest.Network, random *rand.Rand) {
		var runs []*cascade
		for id := range uint64(4) {
			runs = append(runs, newCascade(id, len(n.Comms), random))
		}
		jobtest.Succeed(t, n.Comms, func(c *pml.Comm) error {
			// A rank that leaves at once must not upset those that are still finishing.
			defer c.Endpoint().Close()
			for _, w := range runs {
				if err := w.run(ctx, c); err != nil {
					return err
				}
			}
			return nil
		})
	})
}

// someMoment is as likely to fall in the start of a run as in its work or its end.
func someMoment(random *rand.Rand) time.Duration {
	return time.Duration(random.Int64N(int64(100 * time.Microsecond << random.IntN(12))))
}

func TestNoRankHangsWhenOneLeavesAtAnyMoment(t *testing.T) {
	forSeeds(t, func(ctx context.Context, t *testing.T, n *jobtest.Network, random *rand.Rand) {
		w, victim, crashes := newCascade(0, len(n.Comms), random), random.IntN(len(n.Comms)), random.IntN(2) == 0
		defer time.AfterFunc(someMoment(random), func() {
			if crashes {
				n.Crash(victim)
			} else {
				assert.NoError(t, n.Comms[victim].Endpoint().Close())
			}
		}).Stop()
		for rank, err := range jobtest.Each(n.Comms, func(c *pml.Comm) error { return w.run(ctx, c) }) {
			if err != nil && rank == victim {
				require.ErrorIs(t, err, pml.ErrClosed)
			} else if err != nil {
				jobtest.RequireLeft(t, err, victim)
			}
		}
	})
}

func TestNoRankHangsWhenOneContextEndsAtAnyMoment(t *testing.T) {
	forSeeds(t, func(ctx context.Context, t *testing.T, n *jobtest.Network, random *rand.Rand) {
		first, second := newCascade(0, len(n.Comms), random), newCascade(1, len(n.Comms), random)
		victim := random.IntN(len(n.Comms))
		short, cancel := context.WithCancel(ctx)
		defer cancel()
		defer time.AfterFunc(someMoment(random), cancel).Stop()
		jobtest.Succeed(t, n.Comms, func(c *pml.Comm) error {
			own := ctx
			if c.Rank() == victim {
				own = short
			}
			if err := first.run(own, c); err != nil && !errors.Is(err, context.Canceled) {
				return err
			}
			return second.run(ctx, c) // which nothing of the first may reach
		})
	})
}

// parcels returns what each rank sends to each other in each round.
func parcels(size, rounds int, random *rand.Rand) [][]map[int][]uint64 {
	all := make([][]map[int][]uint64, rounds)
	for round := range all {
		for range size {
			out := map[int][]uint64{}
			for range random.IntN(4) {
				out[random.IntN(size)] = slices.Repeat([]uint64{random.Uint64()}, 1<<random.IntN(13)-1)
			}
			all[round] = append(all[round], out)
		}
	}
	return all
}

var errMixed = errors.New("wrong messages")

func exchangeAll(ctx context.Context, c *pml.Comm, rounds [][]map[int][]uint64) error {
	x, err := active.NewExchanger[uint64](ctx, c)
	if err != nil {
		return err
	}
	defer x.Free()
	var failure error
	for round, outs := range rounds {
		in, err := x.Exchange(ctx, outs[c.Rank()])
		if err != nil {
			failure = err
			continue
		}
		for source, out := range outs {
			want, sent := out[c.Rank()]
			if got, came := in[source]; came != sent || !slices.Equal(got, want) {
				return fmt.Errorf("%w from rank %d to rank %d in round %d", errMixed, source, c.Rank(), round)
			}
		}
	}
	return failure
}

func TestRoundsNeverMix(t *testing.T) {
	forSeeds(t, func(ctx context.Context, t *testing.T, n *jobtest.Network, random *rand.Rand) {
		rounds := parcels(len(n.Comms), 8, random)
		jobtest.Succeed(t, n.Comms, func(c *pml.Comm) error {
			defer c.Endpoint().Close()
			return exchangeAll(ctx, c, rounds)
		})
	})
}

func TestNoExchangeHangsOrLosesMessagesSilentlyWhenARankCrashes(t *testing.T) {
	forSeeds(t, func(ctx context.Context, t *testing.T, n *jobtest.Network, random *rand.Rand) {
		rounds, victim := parcels(len(n.Comms), 8, random), random.IntN(len(n.Comms))
		defer time.AfterFunc(4*someMoment(random), func() { n.Crash(victim) }).Stop()
		for rank, err := range jobtest.Each(n.Comms, func(c *pml.Comm) error { return exchangeAll(ctx, c, rounds) }) {
			if err != nil && rank != victim {
				var gone *pml.PeerError
				require.ErrorAs(t, err, &gone)
			}
			require.NotErrorIs(t, err, errMixed)
		}
	})
}
