package coll_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/fairmatch/fairmatch/coll"
	"github.com/fairmatch/fairmatch/pml"
)

// compose is associative but not commutative: a value is the map x -> ax+b, on 32 bits.
func compose(left, right []uint64) {
	for i, r := range right {
		a, b, c, d := uint32(left[i]>>32), uint32(left[i]), uint32(r>>32), uint32(r)
		left[i] = uint64(a*c)<<32 | uint64(b*c+d)
	}
}

// A job is the arguments of one call at every rank.
type job struct {
	size, root, count int
	seed              uint64
}

// data returns the first n values that a rank has.
func (j job) data(rank, n int) []uint64 {
	values, step := make([]uint64, n), rand.NewPCG(j.seed, uint64(rank)).Uint64()
	for i := range values {
		values[i] = uint64(i+1)*step | 1<<32
	}
	return values
}

func (j job) counts(f func(rank int) int) (counts []int, sum int) {
	for rank := range j.size {
		counts, sum = append(counts, f(rank)), sum+f(rank)
	}
	return counts, sum
}

func (j job) even(int) int { return j.count }

// between varies from 0 to twice the count.
func (j job) between(from, to int) int { return (from*2 + to*3 + int(j.seed%7)) % 5 * j.count / 2 }

func (j job) varying(rank int) int { return j.between(rank, 0) }

// reduced combines the ranks below end, one by one.
func (j job) reduced(end, n int) []uint64 {
	result := j.data(0, n)
	for rank := 1; rank < end; rank++ {
		compose(result, j.data(rank, n))
	}
	return result
}

func (j job) gathered(count func(int) int) (all []uint64) {
	for rank := range j.size {
		all = append(all, j.data(rank, count(rank))...)
	}
	return all
}

func block(all []uint64, counts []int, rank int) []uint64 {
	for _, count := range counts[:rank] {
		all = all[count:]
	}
	return all[:counts[rank]]
}

// A part is one rank's call, in both forms, with the buffer that it fills and what the naive twin puts there.
type part struct {
	got, want []uint64
	given     input
	run       func(context.Context) error
	start     func() (*pml.Request, error)
}

// An input is a buffer that a call may only read.
type input struct{ now, before []uint64 }

func readOnly(buf []uint64) input { return input{buf, slices.Clone(buf)} }

// call makes the call in one form or the other.
func (p part) call(ctx context.Context, blocking bool) error {
	if blocking {
		return p.run(ctx)
	}
	r, err := p.start()
	if err == nil {
		_, err = r.Wait(ctx)
	}
	return err
}

func (p part) check() error {
	switch {
	case !slices.Equal(p.got, p.want):
		return fmt.Errorf("a wrong result of %d elements, with a nil error", len(p.got))
	case !slices.Equal(p.given.now, p.given.before):
		return errors.New("the call has changed its input")
	}
	return nil
}

func (p part) untouched() error {
	if slices.ContainsFunc(p.got, func(v uint64) bool { return v != 0 }) {
		return errors.New("the call has written to its buffer after it ended")
	}
	return nil
}

// settle checks the result of a call that has ended with err, if there is one. Then it overwrites
// the buffers, so that a call that still reads them gives another rank a wrong result.
func (p part) settle(err error) (wrong error) {
	if err == nil {
		wrong = p.check()
	}
	clear(p.got)
	clear(p.given.now)
	return wrong
}

type (
	ctx     = context.Context
	request = *pml.Request
)

var twins = map[string]func(j job, c *pml.Comm) part{
	"Bcast": func(j job, c *pml.Comm) part {
		v := j.data(c.Rank(), j.count)
		return part{v, j.data(j.root, j.count), input{},
			func(ctx ctx) error { return coll.Bcast(ctx, c, j.root, v) },
			func() (request, error) { return coll.Ibcast(c, j.root, v) }}
	},
	"Allreduce": func(j job, c *pml.Comm) part {
		v := j.data(c.Rank(), j.count)
		return part{v, j.reduced(j.size, j.count), input{},
			func(ctx ctx) error { return coll.Allreduce(ctx, c, v, compose) },
			func() (request, error) { return coll.Iallreduce(c, v, compose) }}
	},
	"Reduce": func(j job, c *pml.Comm) part {
		v, want := j.data(c.Rank(), j.count), j.data(c.Rank(), j.count)
		if c.Rank() == j.root {
			want = j.reduced(j.size, j.count)
		}
		return part{v, want, input{},
			func(ctx ctx) error { return coll.Reduce(ctx, c, j.root, v, compose) },
			func() (request, error) { return coll.Ireduce(c, j.root, v, compose) }}
	},
	"Scan": func(j job, c *pml.Comm) part {
		v := j.data(c.Rank(), j.count)
		return part{v, j.reduced(c.Rank()+1, j.count), input{},
			func(ctx ctx) error { return coll.Scan(ctx, c, v, compose) },
			func() (request, error) { return coll.Iscan(c, v, compose) }}
	},
	"Gather": func(j job, c *pml.Comm) part {
		own, want := j.data(c.Rank(), j.count), atRoot(j, c, j.gathered(j.even))
		all := make([]uint64, len(want))
		return part{all, want, readOnly(own),
			func(ctx ctx) error { return coll.Gather(ctx, c, j.root, own, all) },
			func() (request, error) { return coll.Igather(c, j.root, own, all) }}
	},
	"Gatherv": func(j job, c *pml.Comm) part {
		counts, _ := j.counts(j.varying)
		own, want := j.data(c.Rank(), counts[c.Rank()]), atRoot(j, c, j.gathered(j.varying))
		all := make([]uint64, len(want))
		return part{all, want, readOnly(own),
			func(ctx ctx) error { return coll.Gatherv(ctx, c, j.root, own, all, atRoot(j, c, counts)) },
			func() (request, error) { return coll.Igatherv(c, j.root, own, all, atRoot(j, c, counts)) }}
	},
	"Scatter": func(j job, c *pml.Comm) part {
		all, own := atRoot(j, c, j.gathered(j.even)), make([]uint64, j.count)
		return part{own, j.data(c.Rank(), j.count), readOnly(all),
			func(ctx ctx) error { return coll.Scatter(ctx, c, j.root, all, own) },
			func() (request, error) { return coll.Iscatter(c, j.root, all, own) }}
	},
	"Scatterv": func(j job, c *pml.Comm) part {
		counts, _ := j.counts(j.varying)
		all, own := atRoot(j, c, j.gathered(j.varying)), make([]uint64, counts[c.Rank()])
		return part{own, j.data(c.Rank(), len(own)), readOnly(all),
			func(ctx ctx) error { return coll.Scatterv(ctx, c, j.root, all, atRoot(j, c, counts), own) },
			func() (request, error) { return coll.Iscatterv(c, j.root, all, atRoot(j, c, counts), own) }}
	},
	"Allgather": func(j job, c *pml.Comm) part {
		own, all := j.data(c.Rank(), j.count), make([]uint64, j.size*j.count)
		return part{all, j.gathered(j.even), readOnly(own),
			func(ctx ctx) error { return coll.Allgather(ctx, c, own, all) },
			func() (request, error) { return coll.Iallgather(c, own, all) }}
	},
	"Allgatherv": func(j job, c *pml.Comm) part {
		counts, sum := j.counts(j.varying)
		all := make([]uint64, sum)
		own := block(all, counts, c.Rank()) // in place
		copy(own, j.data(c.Rank(), len(own)))
		return part{all, j.gathered(j.varying), input{},
			func(ctx ctx) error { return coll.Allgatherv(ctx, c, own, all, counts) },
			func() (request, error) { return coll.Iallgatherv(c, own, all, counts) }}
	},
	"Alltoall": func(j job, c *pml.Comm) part {
		out, in := j.data(c.Rank(), j.size*j.count), make([]uint64, j.size*j.count)
		return part{in, j.transposed(c.Rank(), func(int, int) int { return j.count }), readOnly(out),
			func(ctx ctx) error { return coll.Alltoall(ctx, c, out, in) },
			func() (request, error) { return coll.Ialltoall(c, out, in) }}
	},
	"Alltoallv": func(j job, c *pml.Comm) part {
		outCounts, sent := j.counts(func(to int) int { return j.between(c.Rank(), to) })
		inCounts, received := j.counts(func(from int) int { return j.between(from, c.Rank()) })
		out, in := j.data(c.Rank(), sent), make([]uint64, received)
		return part{in, j.transposed(c.Rank(), j.between), readOnly(out),
			func(ctx ctx) error { return coll.Alltoallv(ctx, c, out, outCounts, in, inCounts) },
			func() (request, error) { return coll.Ialltoallv(c, out, outCounts, in, inCounts) }}
	},
	"ReduceScatter": func(j job, c *pml.Comm) part {
		counts, sum := j.counts(j.even)
		all, own := j.data(c.Rank(), sum), make([]uint64, j.count)
		return part{own, block(j.reduced(j.size, sum), counts, c.Rank()), readOnly(all),
			func(ctx ctx) error { return coll.ReduceScatter(ctx, c, all, own, compose) },
			func() (request, error) { return coll.IreduceScatter(c, all, own, compose) }}
	},
	"ReduceScatterv": func(j job, c *pml.Comm) part {
		counts, sum := j.counts(j.varying)
		all, own := j.data(c.Rank(), sum), make([]uint64, counts[c.Rank()])
		return part{own, block(j.reduced(j.size, sum), counts, c.Rank()), readOnly(all),
			func(ctx ctx) error { return coll.ReduceScatterv(ctx, c, all, counts, own, compose) },
			func() (request, error) { return coll.IreduceScatterv(c, all, counts, own, compose) }}
	},
}

func atRoot[T any](j job, c *pml.Comm, values []T) []T {
	if c.Rank() != j.root {
		return nil
	}
	return values
}

// transposed returns what all ranks have for one.
func (j job) transposed(rank int, count func(from, to int) int) (in []uint64) {
	for from := range j.size {
		counts, sum := j.counts(func(to int) int { return count(from, to) })
		in = append(in, block(j.data(from, sum), counts, rank)...)
	}
	return in
}

// long returns a count at which a call takes its algorithm for long data.
func long(name string) int {
	return cmp.Or(map[string]int{"Allreduce": 4099, "Reduce": 4099, "Scan": 4099, "Bcast": 2049}[name], 200)
}
