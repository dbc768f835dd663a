package coll_test

import (
	"context"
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

// schedules calls f for the short and the long form of every call. Most have five ranks, which are no
// power of two and have inner ranks in their tree. Those in which all pairs talk have three.
func schedules(t *testing.T, f func(t *testing.T, name string, j job)) {
	for _, name := range names {
		for _, j := range []job{{size: 5, root: 1, count: 9}, {size: 5, root: 4, count: long(name)}} {
			if strings.HasPrefix(name, "Alltoall") || j.count > 9 && (strings.HasPrefix(name, "All") || strings.HasPrefix(name, "Reduce")) {
				j.size, j.root = 3, 1
			}
			t.Run(fmt.Sprint(name, j.count), func(t *testing.T) { f(t, name, j) })
		}
	}
	t.Run("Allreduce in two rounds", func(t *testing.T) { f(t, "Allreduce", job{size: 4, count: long("Allreduce")}) })
}

// shortEager sends all but the shortest messages by rendezvous.
var shortEager = pml.WithLimits(pml.Limits{EagerBytes: 128})

// A rank stops at its first error, and tells nobody. The others must not hang in the calls that follow.
func TestEveryFaultAtEveryStep(t *testing.T) {
	schedules(t, func(t *testing.T, name string, j job) {
		run := 0
		jobtest.EveryFault(t, j.size, func(t *testing.T, n *jobtest.Network, f jobtest.Fault) func(*pml.Comm) error {
			if run++; name == "Bcast" && run%4 > 0 { // after this, the root runs ahead
				jobtest.Succeed(t, n.Comms, func(c *pml.Comm) error { return coll.Bcast[int](t.Context(), c, j.root, nil) })
			}
			return func(c *pml.Comm) error {
				if c.Rank() == run%7 {
					time.Sleep(time.Second) // so that the fault, or the news of it, may come before the call
				}
				p := twins[name](j, c)
				err := p.call(t.Context(), (run+c.Rank())%3 > 0)
				if wrong := p.settle(err); wrong != nil {
					return wrong
				}
				if err == nil {
					err = c.Barrier(t.Context())
				}
				if time.Sleep(time.Minute); err != nil {
					err = f.Explains(c.Rank(), err)
				}
				return errors.Join(err, p.untouched())
			}
		}, shortEager)
	})
}

func TestAContextThatEndsAtAnyStepSpoilsOnlyThatCall(t *testing.T) {
	jobtest.OneThread(t)
	schedules(t, func(t *testing.T, name string, j job) {
		for quitter := range j.size {
			if jobtest.Race() && quitter != j.root {
				continue
			}
			for hops, cutShort := 0, true; cutShort && !t.Failed(); hops++ {
				synctest.Test(t, func(t *testing.T) {
					n := jobtest.NewNetwork(t, j.size, jobtest.Fixed(time.Millisecond), shortEager)
					jobtest.Succeed(t, n.Comms, func(c *pml.Comm) error {
						patience := time.Hour
						if c.Rank() == quitter {
							patience = time.Duration(hops)*time.Millisecond + time.Microsecond
						}
						ctx, cancel := context.WithTimeout(t.Context(), patience)
						defer cancel()
						first, second := twins[name](j, c), twins[name](job{j.size, j.root, j.count, 1}, c)
						err := first.run(ctx)
						if c.Rank() == quitter {
							cutShort = err != nil
						}
						if err != nil {
							assert.ErrorContains(t, err, "context deadline exceeded")
							assert.Equal(t, c.Rank() == quitter, errors.Is(err, context.DeadlineExceeded), "%v", err)
						}
						return errors.Join(first.settle(err), second.run(t.Context()), second.check(), first.untouched())
					})
				})
			}
		}
	})
}

// This is in real time, on the paths that only ranks in one process take.
func TestSurvivorsOfACrashOrACutShrinkAndGoOn(t *testing.T) {
	for seed := range jobtest.Seeds() / 3 {
		r := rand.New(rand.NewPCG(seed, 4))
		size := 3 + r.IntN(6)
		f, calls := jobtest.Fault{A: r.IntN(size), B: r.IntN(size)}, r.IntN(len(names))
		if seed%2 == 0 {
			f.B = f.A
		}
		world, err := pml.NewLocal(size)
		require.NoError(t, err)
		comms, struck := make([]*pml.Comm, size), make(chan error, 1)
		for rank := range comms {
			comms[rank] = world.Comm(rank)
		}
		strike := func() {
			if f.A == f.B {
				struck <- world.Crash(f.A)
			} else {
				struck <- world.Cut(f.A, f.B)
			}
		}
		jobtest.Succeed(t, comms, func(c *pml.Comm) (err error) {
			same := rand.New(rand.NewPCG(seed, 5))
			for i := 0; err == nil; i++ {
				name := names[i%len(names)]
				p := twins[name](randomJob(same, name, size), c)
				if i == calls && c.Rank() == f.A {
					go strike()
				}
				err = p.run(t.Context())
				assert.NoError(t, p.settle(err), "%s, seed %d", name, seed)
			}
			if f.Kills(c.Rank()) {
				return nil
			}
			assert.NoError(t, f.Explains(c.Rank(), err))
			survivors, err := c.Shrink(t.Context())
			if err != nil && (c.Rank() == f.A || c.Rank() == f.B) {
				return nil
			}
			if err == nil {
				assert.Equal(t, size-1, survivors.Size())
				err = runAll(t.Context(), survivors, seed)
			}
			return err
		})
		require.NoError(t, errors.Join(<-struck, world.Close()))
	}
}

func TestACallWhoseContextEndsLetsGoOfItsBuffers(t *testing.T) {
	for _, name := range names {
		synctest.Test(t, func(t *testing.T) {
			j := job{size: 4, root: 1, count: 20}
			jobtest.Succeed(t, jobtest.Local(t, j.size, pml.WithLimits(jobtest.TightLimits)), func(c *pml.Comm) error {
				p := twins[name](j, c)
				if c.Rank() == 1 {
					ctx, cancel := context.WithTimeout(t.Context(), time.Second)
					defer cancel()
					err := p.run(ctx)
					assert.ErrorIs(t, err, context.DeadlineExceeded)
					clear(p.got)
					time.Sleep(time.Hour)
					assert.False(t, slices.ContainsFunc(p.got, func(v uint64) bool { return v != 0 }), name)
				} else {
					time.Sleep(time.Minute)
					assert.ErrorContains(t, p.run(t.Context()), "rank 1 gave up the call: context deadline exceeded")
				}
				p = twins[name](j, c)
				return errors.Join(p.run(t.Context()), p.check())
			})
		})
	}
}
