package coll_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/coll"
	"github.com/fairmatch/fairmatch/internal/testkit/jobtest"
	"github.com/fairmatch/fairmatch/pml"
)

func TestCallsThatDifferAreAnErrorAtEveryRank(t *testing.T) {
	const size = 7
	jobtest.OneThread(t)
	for i, name := range names {
		for odd := range size {
			usual := job{size: size, root: 5, count: []int{3, long(name)}[odd%2]}
			otherName := names[(i+1+odd)%len(names)]
			others := map[string]job{otherName: usual}
			if name != "Gatherv" && name != "Scatterv" && name != "Alltoallv" {
				others[name] = job{size: size, root: 5, count: []int{long(name), 4}[odd/2%2] + 1}
			}
			for otherName, other := range others {
				synctest.Test(t, func(t *testing.T) {
					jobtest.Succeed(t, jobtest.NewNetwork(t, size, jobtest.Erratic(uint64(i))).Comms, func(c *pml.Comm) error {
						p := twins[name](usual, c)
						if c.Rank() == odd {
							p = twins[otherName](other, c)
						}
						err := p.run(t.Context())
						assert.ErrorContains(t, err, fmt.Sprintf("rank %d called %s of", odd, otherName))
						assert.ErrorContains(t, err, " called "+name+" of")
						p = twins[name](usual, c)
						return errors.Join(p.run(t.Context()), p.check())
					})
				})
			}
		}
	}
}

// Any ranks may differ from the rest, in anything, and whichever algorithm that leads each to.
func TestRandomCallsThatDifferNeverHang(t *testing.T) {
	jobtest.OneThread(t)
	for seed := range 10 * jobtest.Seeds() {
		r := rand.New(rand.NewPCG(seed, 6))
		size, name := 2+r.IntN(9), names[r.IntN(len(names))]
		usual := randomJob(r, name, size)
		otherName, other := name, usual
		switch hasRoot := slices.Contains([]string{"Bcast", "Reduce", "Gather", "Gatherv", "Scatter", "Scatterv"}, name); {
		case seed%3 == 0 && hasRoot:
			other.root = (usual.root + 1 + r.IntN(size-1)) % size
		case seed%3 == 1 && !strings.HasSuffix(name, "v"):
			for other.count == usual.count {
				other.count = randomJob(r, name, size).count
			}
		default:
			for otherName == name {
				otherName = names[r.IntN(len(names))]
			}
			other = randomJob(r, otherName, size)
		}
		odd := 1 + r.IntN(1<<size-2)
		synctest.Test(t, func(t *testing.T) {
			comms := jobtest.Local(t, size)
			if seed%2 == 0 {
				comms = jobtest.NewNetwork(t, size, jobtest.Erratic(seed)).Comms
			}
			jobtest.Succeed(t, comms, func(c *pml.Comm) error {
				p := twins[name](usual, c)
				if odd>>c.Rank()&1 == 1 {
					p = twins[otherName](other, c)
				}
				time.Sleep(time.Duration(usual.seed>>(2*c.Rank())&3) * time.Millisecond)
				assert.ErrorContains(t, p.call(t.Context(), usual.seed>>(32+c.Rank())&1 == 0), "the ranks made different collective calls", "seed %d", seed)
				p = twins[name](usual, c)
				return errors.Join(p.run(t.Context()), p.check())
			})
		})
	}
}

// Only the two ends of a block know its count, so the other ranks may get their results.
func TestVaryingCountsThatDifferAreAnErrorAtTheReceiver(t *testing.T) {
	const size, sender, receiver = 5, 3, 1
	for _, counts := range [][2]int{{2, 3}, {3, 0}, {0, 3}, {5000, 2}, {2, 5000}, {5001, 5000}} {
		countsWith := func(rank, count int) []int { return slices.Replace(make([]int, size), rank, rank+1, count) }
		for _, call := range []func(ctx ctx, c *pml.Comm, out, in []int) error{
			func(ctx ctx, c *pml.Comm, out, in []int) error {
				return coll.Gatherv(ctx, c, receiver, out, in, countsWith(sender, len(in)))
			},
			func(ctx ctx, c *pml.Comm, out, in []int) error {
				return coll.Scatterv(ctx, c, sender, out, countsWith(receiver, len(out)), in)
			},
			func(ctx ctx, c *pml.Comm, out, in []int) error {
				return coll.Alltoallv(ctx, c, out, countsWith(receiver, len(out)), in, countsWith(sender, len(in)))
			},
		} {
			synctest.Test(t, func(t *testing.T) {
				want := fmt.Sprintf("rank 3 sends %d elements, where rank 1 expects %d", counts[0], counts[1])
				jobtest.Succeed(t, jobtest.NewNetwork(t, size, jobtest.Erratic(1)).Comms, func(c *pml.Comm) error {
					out, in := make([]int, countsWith(sender, counts[0])[c.Rank()]), make([]int, countsWith(receiver, counts[1])[c.Rank()])
					if err := call(t.Context(), c, out, in); err != nil || c.Rank() == receiver {
						assert.ErrorContains(t, err, want)
					}
					return c.Barrier(t.Context())
				})
			})
		}
	}
}

// Every message would have the length that its receiver expects.
func TestCountsThatDifferOnlyInOrderAreAnError(t *testing.T) {
	for _, err := range jobtest.Each(jobtest.Local(t, 4), func(c *pml.Comm) error {
		counts := []int{1, 2, 1, 1}
		if c.Rank() == 3 {
			counts = []int{2, 1, 1, 1}
		}
		return coll.Allgatherv(t.Context(), c, make([]int, counts[c.Rank()]), make([]int, 5), counts)
	}) {
		require.ErrorContains(t, err, "with other counts")
	}
}

func TestAMismatchSaysWhatDiffers(t *testing.T) {
	one := func() []int32 { return []int32{1} }
	for want, call := range map[string]func(ctx ctx, c *pml.Comm, rank int) error{
		"rank 0 called Bcast of 1 int32 with root 0, and rank 1 called Bcast of 1 int32 with root 1": func(ctx ctx, c *pml.Comm, rank int) error {
			return coll.Bcast(ctx, c, rank, one())
		},
		"rank 0 called Bcast of 1 int32 with root 1, and rank 1 called Bcast of 1 int32 with root 0": func(ctx ctx, c *pml.Comm, rank int) error {
			return coll.Bcast(ctx, c, 1-rank, one())
		},
		"rank 0 called Scan of 1 int32, and rank 1 called Scan of 1 float32": func(ctx ctx, c *pml.Comm, rank int) error {
			if rank == 0 {
				return coll.Scan(ctx, c, one(), coll.Sum)
			}
			return coll.Scan(ctx, c, []float32{1}, coll.Sum)
		},
		"rank 1 called Allgatherv of 1 int32 with other counts": func(ctx ctx, c *pml.Comm, rank int) error {
			return coll.Allgatherv(ctx, c, one(), one(), []int{1 - rank, rank})
		},
		"all has 1 elements, but its counts add up to 0": func(ctx ctx, c *pml.Comm, _ int) error {
			return coll.Scatterv(ctx, c, 0, one(), []int{0, 0}, nil)
		},
		"this rank has 0 elements of its own, but its count is 1": func(ctx ctx, c *pml.Comm, _ int) error {
			return coll.Gatherv(ctx, c, 0, nil, one(), []int{1, 0})
		},
		"this rank sends itself 1 elements, but expects 0": func(ctx ctx, c *pml.Comm, rank int) error {
			return coll.Alltoallv(ctx, c, one(), []int{1 - rank, rank}, nil, []int{0, 0})
		},
		"bad root 2: want 0 to 1": func(ctx ctx, c *pml.Comm, rank int) error { return coll.Bcast(ctx, c, 2*rank, one()) },
		"all has 1 elements: want 2, which is 1 for each of 2 ranks": func(ctx ctx, c *pml.Comm, _ int) error {
			return coll.Gather(ctx, c, 1, one(), one())
		},
		"all has 1 counts: want one for each of 2 ranks": func(ctx ctx, c *pml.Comm, _ int) error {
			return coll.Gatherv(ctx, c, 1, one(), one(), []int{1})
		},
		"bad count -1 for rank 0": func(ctx ctx, c *pml.Comm, _ int) error { return coll.Allgatherv(ctx, c, nil, one(), []int{-1, 2}) },
		"the two buffers overlap": func(ctx ctx, c *pml.Comm, _ int) error {
			both := make([]int, 3)
			return coll.Alltoall(ctx, c, both[:2], both[1:])
		},
		"in has 1 elements: want 2": func(ctx ctx, c *pml.Comm, _ int) error { return coll.Alltoall(ctx, c, make([]int32, 2), one()) },
		"buffers overlap": func(ctx ctx, c *pml.Comm, _ int) error {
			all := make([]int, 2)
			return coll.ReduceScatter(ctx, c, all, all[1:], coll.Sum)
		},
		"the operation is nil": func(ctx ctx, c *pml.Comm, _ int) error { return coll.Allreduce(ctx, c, one(), nil) },
		"the operation panicked: oops": func(ctx ctx, c *pml.Comm, _ int) error {
			return coll.Allreduce(ctx, c, one(), func(_, _ []int32) { panic("oops") })
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			jobtest.Succeed(t, jobtest.Local(t, 2), func(c *pml.Comm) error {
				assert.ErrorContains(t, call(t.Context(), c, c.Rank()), want)
				return c.Barrier(t.Context())
			})
		})
	}
	require.ErrorContains(t, coll.Bcast(t.Context(), nil, 0, one()), "nil")
}

func TestALoopOfBroadcastsThatOneRankLeavesEarlyIsAnError(t *testing.T) {
	for odd := range 12 {
		synctest.Test(t, func(t *testing.T) {
			errs := jobtest.Each(jobtest.Local(t, 12), func(c *pml.Comm) (err error) {
				for i := 0; i < 3 && (i < 2 || c.Rank() != odd); i++ {
					err = errors.Join(err, coll.Bcast(t.Context(), c, 3, []int{i}))
				}
				if c.Rank() == odd {
					err = coll.Allreduce(t.Context(), c, []int{0}, coll.Sum)
				}
				return errors.Join(err, c.Barrier(t.Context()))
			})
			require.ErrorContains(t, errs[odd], "called Bcast of 1 int with root 3")
		})
	}
}

func TestTwoRootsThatBothRanAheadFailTheNextCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		jobtest.Succeed(t, jobtest.NewNetwork(t, 2, jobtest.Fixed(time.Millisecond)).Comms, func(c *pml.Comm) (err error) {
			for _, root := range []int{0, 1, c.Rank()} {
				time.Sleep(time.Until(time.Now().Add(time.Second).Truncate(time.Second))) // so that both start at once
				err = errors.Join(err, coll.Bcast(t.Context(), c, root, []int{0}))
			}
			assert.ErrorContains(t, c.Barrier(t.Context()), "a Bcast with another root")
			return err
		})
	})
}
