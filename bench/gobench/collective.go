package main

import (
	"sync"
	"time"
	"unsafe"

	"github.com/fairmatch/fairmatch/coll"
	"github.com/fairmatch/fairmatch/pml"
)

// allreduce sums float64s in place, which every rank has just written.
func (r *rank) allreduce(steps int) {
	values := unsafe.Slice((*float64)(unsafe.Pointer(unsafe.SliceData(r.in))), len(r.in)/8)
	for range steps {
		clear(values)
		check(coll.Allreduce(ctx, r.c, values, coll.Sum))
	}
}

// bcast is a stream from rank 0, which may get ahead of the others.
func (r *rank) bcast(steps int) {
	for range steps {
		r.bcastFrom(0)
	}
}

// bcastInTurns has a new root each time, so none can get far ahead.
func (r *rank) bcastInTurns(steps int) {
	for i := range steps {
		r.bcastFrom(i % r.size)
	}
}

func (r *rank) bcastFrom(root int) {
	if r.id == root {
		clear(r.in)
	}
	check(coll.Bcast(ctx, r.c, root, r.in))
}

// manyRankCases have a goroutine for each of n ranks. A step is so many calls at all of them, and a barrier.
// So a root gets as far ahead in a short round as in a long one.
func manyRankCases() suite {
	of := func(calls int, call func(c *pml.Comm, values []float64)) measurement {
		return timed(calls, func(n int) (runner, func()) {
			world := must(pml.NewLocal(n))
			return func(steps int) (spent time.Duration) {
				var ranks sync.WaitGroup
				for rank := range n {
					ranks.Go(func() {
						c, values := world.Comm(rank), make([]float64, 1)
						for range 2 { // the first warms up
							began := time.Now()
							for range steps {
								loop(func() { call(c, values) }, calls)
								check(c.Barrier(ctx))
							}
							if rank == 0 {
								spent = time.Since(began)
							}
						}
					})
				}
				ranks.Wait()
				return spent
			}, func() { check(world.Close()) }
		})
	}
	return suite{
		"allreduce/ranks": of(16, func(c *pml.Comm, values []float64) { check(coll.Allreduce(ctx, c, values, coll.Sum)) }),
		"bcast/ranks":     of(16, func(c *pml.Comm, values []float64) { check(coll.Bcast(ctx, c, 0, values)) }),
		"split/ranks":     of(1, func(c *pml.Comm, _ []float64) { must(must(c.Split(ctx, c.Rank()/2, 0, nil)).Free()) }),
	}
}
