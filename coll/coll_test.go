package coll_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/fairmatch/fairmatch/coll"
	"github.com/fairmatch/fairmatch/internal/testkit/jobtest"
	"github.com/fairmatch/fairmatch/pml"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var names = slices.Sorted(maps.Keys(twins))

func randomJob(r *rand.Rand, name string, size int) job {
	counts := []int{0, 1, 2 + r.IntN(20), 1<<r.IntN(bits.Len(uint(long(name)))) + r.IntN(3) - 1, 129, long(name) + r.IntN(100)}
	return job{size: size, root: r.IntN(size), count: counts[r.IntN(len(counts))], seed: r.Uint64()}
}

func runAll(ctx context.Context, c *pml.Comm, seed uint64) error {
	r := rand.New(rand.NewPCG(seed, 1))
	for _, name := range append(names, "Bcast", "Bcast", "Bcast") {
		j := randomJob(r, name, c.Size())
		p := twins[name](j, c)
		if err := p.call(ctx, (j.seed>>c.Rank())&3 > 0); err != nil {
			return err
		}
		if err := p.settle(nil); err != nil {
			return fmt.Errorf("%s of %+v at rank %d: %w", name, j, c.Rank(), err)
		}
	}
	return nil
}

func TestEachCallAgreesWithItsTwin(t *testing.T) {
	jobtest.OneThread(t)
	for seed := range jobtest.Seeds() / 2 {
		synctest.Test(t, func(t *testing.T) {
			limits := []pml.Limits{{}, jobtest.TightLimits}[seed%3/2]
			n := jobtest.NewNetwork(t, 1+int(seed*7%20), jobtest.Erratic(seed), pml.WithLimits(limits))
			jobtest.Succeed(t, n.Comms, func(c *pml.Comm) error { return runAll(t.Context(), c, seed) })
		})
	}
}

func TestOnEveryTransport(t *testing.T) {
	for name, start := range map[string]func(testing.TB, int, ...pml.Option) []*pml.Comm{
		"local": jobtest.Local, "tcp": jobtest.TCP, "shared": jobtest.Shared, "mixed": jobtest.Mixed,
	} {
		t.Run(name, func(t *testing.T) {
			for _, size := range []int{2, 5} {
				jobtest.Succeed(t, start(t, size), func(c *pml.Comm) (err error) {
					for _, name := range []string{"Allreduce", "Bcast", "Scan"} {
						p := twins[name](job{size: size, count: 70_001}, c)
						err = errors.Join(err, p.run(t.Context()), p.check())
					}
					for seed := range uint64(4) {
						err = errors.Join(err, runAll(t.Context(), c, seed))
					}
					// Nobody's leaving may fail the last call of those still in it.
					return errors.Join(err, c.Endpoint().Close())
				})
			}
		})
	}
}

// One goroutine starts every call at one rank before it goes on to the next, and nothing ever waits.
func TestCallsThatDoNotBlockNeedNoGoroutineAndNoWait(t *testing.T) {
	for seed := range jobtest.Seeds() / 3 {
		r := rand.New(rand.NewPCG(seed, 2))
		comms := jobtest.Local(t, 1+r.IntN(14), pml.WithLimits([]pml.Limits{{}, jobtest.TightLimits}[seed%2]))
		var parts []part
		var requests []*pml.Request
		for _, rank := range r.Perm(len(comms)) {
			same := rand.New(rand.NewPCG(seed, 3))
			for _, name := range names {
				p := twins[name](randomJob(same, name, len(comms)), comms[rank])
				request, err := p.start()
				require.NoError(t, err)
				parts, requests = append(parts, p), append(requests, request)
			}
		}
		for i, p := range parts {
			require.NoError(t, p.check(), "%s, seed %d", names[i%len(names)], seed)
		}
		done, err := pml.TestAll(requests...)
		require.NoError(t, err)
		require.True(t, done)
	}
}

func TestTheUsualOperations(t *testing.T) {
	for want, op := range map[[2]int]coll.Op[int]{
		{25, 6}: coll.Sum[int], {504, -10}: coll.Prod[int], {6, -1}: coll.Min[int], {12, 5}: coll.Max[int],
		{4, 0}: coll.And[int], {15, -1}: coll.Or[int], {13, -8}: coll.Xor[int],
	} {
		jobtest.Succeed(t, jobtest.Local(t, 3), func(c *pml.Comm) error {
			values := [][]int{{6, 5}, {7, -1}, {12, 2}}[c.Rank()]
			err := coll.Allreduce(t.Context(), c, values, op)
			assert.Equal(t, want[:], values)
			return err
		})
	}
}

func TestMinAndMaxKeepANaN(t *testing.T) {
	for _, op := range []coll.Op[float64]{coll.Min[float64], coll.Max[float64]} {
		jobtest.Succeed(t, jobtest.Local(t, 3), func(c *pml.Comm) error {
			values := []float64{1, 1, 1}
			values[c.Rank()] = math.NaN()
			err := coll.Allreduce(t.Context(), c, values, op)
			assert.Equal(t, "[NaN NaN NaN]", fmt.Sprint(values))
			return err
		})
	}
}

func TestElementsOfEveryWidth(t *testing.T) {
	type celsius float32
	for _, comms := range [][]*pml.Comm{jobtest.Local(t, 6), jobtest.TCP(t, 3)} {
		for _, bytes := range []int{16, 3001, 100_003} {
			jobtest.Succeed(t, comms, func(c *pml.Comm) error {
				return errors.Join(
					sums(t.Context(), c, bytes, func(i int) int8 { return int8(i) }),
					sums(t.Context(), c, bytes/2, func(i int) uint16 { return uint16(i) }),
					sums(t.Context(), c, bytes/4, func(i int) celsius { return celsius(i) }),
					sums(t.Context(), c, bytes/16, func(i int) complex128 { return complex(float64(i), 1) }))
			})
		}
	}
}

// sums makes each reduction on a slice from the middle of an array, whose ends it must leave alone.
func sums[T pml.Element](ctx context.Context, c *pml.Comm, n int, number func(int) T) error {
	total := func(from, to int) []T {
		values := make([]T, n+2)
		for i := range n {
			for rank := from; rank < to; rank++ {
				values[1+i] += number(i%101 + rank)
			}
		}
		return values
	}
	own, all, each := total(c.Rank(), c.Rank()+1), total(0, c.Size()), n/c.Size()
	everywhere, atRoot, prefix, block := slices.Clone(own), slices.Clone(own), slices.Clone(own), make([]T, each)
	err := errors.Join(coll.Allreduce(ctx, c, everywhere[1:n+1], coll.Sum), coll.Reduce(ctx, c, 1, atRoot[1:n+1], coll.Sum),
		coll.Scan(ctx, c, prefix[1:n+1], coll.Sum), coll.ReduceScatter(ctx, c, own[1:][:each*c.Size()], block, coll.Sum))
	if !slices.Equal(everywhere, all) || c.Rank() == 1 && !slices.Equal(atRoot, all) ||
		!slices.Equal(prefix, total(0, c.Rank()+1)) || !slices.Equal(block, all[1+each*c.Rank():][:each]) {
		return errors.Join(err, fmt.Errorf("a wrong sum of %d %T", n, own[0]))
	}
	return err
}

func TestOwnMayBeABlockOfAll(t *testing.T) {
	const size, root = 5, 3
	for _, count := range []int{3, 3000} {
		j := job{size: size, count: count}
		want := j.gathered(j.even)
		jobtest.Succeed(t, jobtest.Local(t, size), func(c *pml.Comm) error {
			all := make([]uint64, size*count)
			own := all[c.Rank()*count:][:count]
			if c.Rank() == root {
				copy(all, want)
			}
			err := coll.Scatter(t.Context(), c, root, all, own)
			assert.True(t, slices.Equal(own, j.data(c.Rank(), count)))
			for _, gather := range []func() error{
				func() error { return coll.Gather(t.Context(), c, root, own, all) },
				func() error { return coll.Allgather(t.Context(), c, own, all) },
			} {
				clear(all)
				copy(own, j.data(c.Rank(), count))
				err = errors.Join(err, gather())
				assert.True(t, c.Rank() != root || slices.Equal(want, all))
			}
			assert.True(t, slices.Equal(want, all))
			return err
		})
	}
}

func TestTheCountsAreTheCallersOnceACallHasStarted(t *testing.T) {
	var requests []*pml.Request
	in := [][]int{{0}, {0, 0, 0}}
	for rank, c := range jobtest.Local(t, 2) {
		outCounts, inCounts := []int{1 - rank, 1 + rank}, []int{1, 2 * rank}
		r, err := coll.Ialltoallv(c, []int{rank + 1, rank + 5}, outCounts, in[rank], inCounts)
		require.NoError(t, err)
		requests = append(requests, r)
		clear(outCounts)
		clear(inCounts)
	}
	require.NoError(t, pml.WaitAll(t.Context(), requests...))
	require.Equal(t, [][]int{{1}, {5, 2, 6}}, in)
}

func TestFloatingPointResultsRepeatWhateverTheTiming(t *testing.T) {
	for _, count := range []int{7, 5001} {
		var first []float64
		for seed := range uint64(4) {
			synctest.Test(t, func(t *testing.T) {
				results := make([][]float64, 13)
				jobtest.Succeed(t, jobtest.NewNetwork(t, len(results), jobtest.Erratic(seed)).Comms, func(c *pml.Comm) error {
					r, values := rand.New(rand.NewPCG(0, uint64(c.Rank()))), make([]float64, count)
					for i := range values {
						values[i] = math.Ldexp(r.NormFloat64(), r.IntN(40))
					}
					results[c.Rank()] = values
					return coll.Allreduce(t.Context(), c, values, coll.Sum)
				})
				if first == nil {
					first = results[0]
				}
				for _, values := range results {
					require.True(t, slices.Equal(first, values))
				}
			})
		}
	}
}

func TestNeitherAWildcardNorABacklogMeetsACall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limits := jobtest.TightLimits
		limits.ReserveEnvelopes = 1
		comms := jobtest.Local(t, 3, pml.WithLimits(limits))
		wildcard, err := comms[2].Irecv(pml.AnySource, pml.AnyTag, nil)
		require.NoError(t, err)
		jobtest.Succeed(t, comms, func(c *pml.Comm) error {
			for i := range 100 {
				_, err := c.Isend(i%2, 0, make([]byte, 64))
				assert.NoError(t, err)
			}
			return runAll(t.Context(), c, 1)
		})
		require.True(t, wildcard.Cancel())
	})
}

func TestARootRunsAheadButNotWithoutLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const calls = 3000
		comms, sent := jobtest.Local(t, 3), 0
		jobtest.Succeed(t, comms, func(c *pml.Comm) error { return coll.Bcast(t.Context(), c, 1, []int{0}) })
		jobtest.Succeed(t, comms, func(c *pml.Comm) (err error) {
			if c.Rank() == 2 {
				synctest.Wait()
				assert.Equal(t, 1024, sent)
			}
			for i := range calls {
				values := []int{i * c.Rank()}
				if err = cmp.Or(err, coll.Bcast(t.Context(), c, 1, values)); c.Rank() == 1 {
					sent++
				}
				assert.Equal(t, i, values[0])
			}
			return errors.Join(err, c.Endpoint().Close())
		})
	})
}

func TestShortCallsAllocateNothing(t *testing.T) {
	if jobtest.Race() {
		t.Skip("the race detector allocates")
	}
	const runs = 200
	comms := jobtest.Local(t, 2)
	step := func(c *pml.Comm) func() {
		values, ctx := make([]float64, 1), context.Background()
		return func() {
			if coll.Allreduce(ctx, c, values, coll.Sum) != nil || coll.Bcast(ctx, c, 0, values) != nil || c.Barrier(ctx) != nil {
				panic("a call failed")
			}
		}
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		other := step(comms[1])
		for range runs + 1 {
			other()
		}
	}()
	require.Zero(t, testing.AllocsPerRun(runs, step(comms[0])))
	<-done
}
