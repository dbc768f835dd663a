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

func TestRandomProgramsEqualTheModel(t *testing.T) {
	checks := []func(*testing.T, []*pml.Comm, *rand.Rand){checkModel[int64], checkModel[uint8], checkModel[float32], checkModel[int16]}
	for seed := range jobtest.Seeds() {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := rand.New(rand.NewPCG(seed, 0))
				var limits pml.Limits
				if r.IntN(3) == 0 {
					limits = jobtest.TightLimits
				}
				net := jobtest.NewNetwork(t, 1+r.IntN(9), jobtest.Erratic(seed), pml.WithLimits(limits))
				checks[seed%4](t, net.Comms, r)
			})
		})
	}
}

func TestRandomProgramsOverTCP(t *testing.T) {
	comms := jobtest.TCP(t, 5)
	for seed := range uint64(8) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) { checkModel[int64](t, comms, rand.New(rand.NewPCG(seed, 0))) })
	}
}

func TestATargetLeavesOverTCP(t *testing.T) {
	ctx, comms := t.Context(), jobtest.TCP(t, 2)
	w := open[int64](t, comms, 1)
	require.NoError(t, comms[1].Endpoint().Close())
	jobtest.RequireLeft(t, errors.Join(w[0].Put(ctx, 1, 0, []int64{1}), w[0].Flush(ctx, 1)), 1)
	jobtest.RequireLeft(t, w[0].Close(ctx), 1)
}

// A model is plain memory on which operations apply as they are drawn. For one
// epoch, each rank's is divided so that every order of origins gives one result:
// a counter that all add 1 to, a part on which all use one op, and a part that
// one origin has to itself.
type model[T rma.Number] struct {
	r       *rand.Rand
	windows []*rma.Window[T]
	mem     [][]T

	sharedEnd, owner []int // by target
	op               rma.Op
	tickets          [][][]*T // by target and origin, in the order issued
}

// A step is part of one rank's program.
type step func(ctx context.Context) error

func checkModel[T rma.Number](t *testing.T, comms []*pml.Comm, r *rand.Rand) {
	n := len(comms)
	m, lens := &model[T]{r: r}, make([]int, n)
	for rank := range lens {
		lens[rank] = []int{0, 2, 9, 40, 40, 300, 6000}[r.IntN(7)]
		if r.IntN(16) == 0 {
			lens[rank] = 600_000 / len(pml.Bytes([]T{0})) // takes several messages
		}
		m.mem = append(m.mem, make([]T, lens[rank]))
	}
	m.windows = open[T](t, comms, lens...)
	for epoch := range 3 {
		m.divide()
		before := make([]T, n)
		for rank, mem := range m.mem {
			if len(mem) > 0 {
				before[rank] = mem[0]
			}
		}
		programs := make([][]step, n)
		for rank := range n {
			programs[rank] = m.program(rank, epoch == 2)
		}
		jobtest.Succeed(t, comms, func(c *pml.Comm) (err error) {
			rank := c.Rank()
			for _, step := range programs[rank] {
				err = errors.Join(err, step(t.Context()))
			}
			return err
		})
		m.checkTickets(t, before)
	}
}

func (m *model[T]) divide() {
	m.sharedEnd, m.owner, m.tickets, m.op = nil, nil, nil, m.anyOp()
	for _, mem := range m.mem {
		m.sharedEnd = append(m.sharedEnd, 1+m.r.IntN(max(1, len(mem)/2)))
		m.owner = append(m.owner, m.r.IntN(len(m.mem)))
		m.tickets = append(m.tickets, make([][]*T, len(m.mem)))
	}
}

func (m *model[T]) anyOp() rma.Op { return []rma.Op{rma.Sum, rma.Min, rma.Max}[m.r.IntN(3)] }

// span draws a range within [from, to), and small values to go there, which even
// floats add exactly.
func (m *model[T]) span(from, to int) (offset int, values []T) {
	offset = from + m.r.IntN(to-from+1)
	values = make([]T, m.r.IntN(min(to-offset, []int{2, 8, to}[m.r.IntN(3)])+1))
	bits := m.r.Uint64()
	for i := range values {
		bits = bits*6364136223846793005 + 1
		values[i] = T(int8(bits >> 56))
	}
	return offset, values
}

// program draws one rank's steps for an epoch, and applies them to the model.
func (m *model[T]) program(rank int, last bool) (steps []step) {
	w, n := m.windows[rank], len(m.mem)
	pending := make([][]step, n) // by target: checks that hold after a flush
	flushed := func(target int) {
		steps, pending[target] = append(steps, pending[target]...), nil
		if from := m.sharedEnd[target]; m.owner[target] == rank && len(m.mem[target]) > 0 {
			steps = append(steps, m.expect(target, from, slices.Clone(m.mem[target][from:])))
		}
	}
	for range m.r.IntN(60) {
		target := m.r.IntN(n)
		if owned := slices.Index(m.owner, rank); owned >= 0 && m.r.IntN(2) == 0 {
			target = owned
		}
		switch choice := m.r.IntN(20); {
		case choice == 0:
			pause := time.Duration(m.r.IntN(2000)) * time.Microsecond
			steps = append(steps, func(context.Context) error { time.Sleep(pause); return nil })
		case choice == 1:
			steps = append(steps, w.FlushAll)
			for target := range n {
				flushed(target)
			}
		case choice == 2:
			steps = append(steps, func(ctx context.Context) error { return w.Flush(ctx, target) })
			flushed(target)
		case len(m.mem[target]) > 0:
			issue, checks := m.operation(rank, target)
			steps, pending[target] = append(steps, issue), append(pending[target], checks...)
		}
	}
	if last {
		steps = append(steps, w.Close)
	} else {
		steps = append(steps, w.Fence)
	}
	// Once any rank has passed the fence, all memory is final.
	for target := range n {
		steps = append(append(steps, pending[target]...), m.expect(target, 0, m.mem[target]))
	}
	return steps
}

func (m *model[T]) operation(rank, target int) (issue step, checks []step) {
	w, mem := m.windows[rank], m.mem[target]
	choice, op := m.r.IntN(6), m.op
	offset, values := m.span(1, m.sharedEnd[target])
	if m.owner[target] != rank {
		choice %= 2
	} else if choice >= 2 {
		op = m.anyOp()
		offset, values = m.span(m.sharedEnd[target], len(mem))
	}
	at := mem[offset:][:len(values)]
	fetched := func(want []T) []step {
		return []step{func(context.Context) error {
			return equal(want, values, "rank %d fetched from rank %d at %d", rank, target, offset)
		}}
	}
	switch {
	case choice == 0:
		old := new(T)
		mem[0]++
		m.tickets[target][rank] = append(m.tickets[target][rank], old)
		return func(ctx context.Context) error { return w.FetchAdd(ctx, target, 0, 1, old) }, nil
	case choice == 2:
		copy(at, values)
		return func(ctx context.Context) error { defer clear(values); return w.Put(ctx, target, offset, values) }, nil
	case choice == 3:
		return func(ctx context.Context) error { return w.Get(ctx, target, offset, values) }, fetched(slices.Clone(at))
	case choice == 4 && len(values) > 0:
		values, checks = values[:1], fetched([]T{at[0]})
		at[0] += values[0]
		return func(ctx context.Context) error { return w.FetchAdd(ctx, target, offset, values[0], &values[0]) }, checks
	}
	for i, v := range values {
		at[i] = [...]T{rma.Sum: at[i] + v, rma.Min: min(at[i], v), rma.Max: max(at[i], v)}[op]
	}
	return func(ctx context.Context) error {
		defer clear(values)
		return w.Accumulate(ctx, target, offset, values, op)
	}, nil
}

// expect looks straight into a target's memory, so no message can hide a flush
// that returned early.
func (m *model[T]) expect(target, from int, want []T) step {
	return func(context.Context) (err error) {
		m.windows[target].Local(func(mem []T) { err = equal(want, mem[from:], "rank %d holds from %d", target, from) })
		return err
	}
}

func equal[T rma.Number](want, got []T, what string, args ...any) error {
	if string(pml.Bytes(want)) == string(pml.Bytes(got)) {
		return nil
	}
	return fmt.Errorf("%s: begins %v, want %v", fmt.Sprintf(what, args...), got[:min(len(got), 40)], want[:min(len(want), 40)])
}

// checkTickets holds that each counter gave out every number once, and to each
// origin in rising order.
func (m *model[T]) checkTickets(t *testing.T, before []T) {
	for target, byOrigin := range m.tickets {
		var all []int
		for _, tickets := range byOrigin {
			from := len(all)
			for _, old := range tickets {
				all = append(all, int(*old-before[target]))
			}
			require.IsIncreasing(t, all[from:])
		}
		slices.Sort(all)
		for want, got := range all {
			require.Equal(t, want, got)
		}
	}
}
