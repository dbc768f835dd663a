package main

import (
	"github.com/fairmatch/fairmatch/launch"
	"github.com/fairmatch/fairmatch/pml"
)

// An exchange is a case between two ranks. Each calls step to get its own half.
type exchange struct {
	name string
	ops  int
	step func(c *pml.Comm) func()
}

var exchanges = []exchange{
	{"latency", 2, roundTrip},
	{"rate", window, stream(window, small)},
	{"bandwidth", 1, stream(1, large)},
}

func roundTrip(c *pml.Comm) func() {
	out, in := buffers(c.Rank())
	return roundTripWith(c, out[:small], in[:small])
}

func roundTripWith(c *pml.Comm, out, in []byte) func() {
	if c.Rank() == 0 {
		return func() {
			check(c.Send(ctx, 1, liveTag, out))
			must(c.Recv(ctx, 1, liveTag, in))
		}
	}
	return func() {
		must(c.Recv(ctx, 0, liveTag, in))
		check(c.Send(ctx, 0, liveTag, out))
	}
}

// stream has rank 0 send a window of messages, which rank 1 acknowledges.
func stream(count, size int) func(*pml.Comm) func() {
	return func(c *pml.Comm) func() {
		out, in := buffers(c.Rank())
		requests := make([]*pml.Request, count)
		if c.Rank() == 0 {
			return func() {
				for i := range requests {
					requests[i] = must(c.Isend(1, liveTag, out[:size]))
				}
				check(pml.WaitAll(ctx, requests...))
				must(c.Recv(ctx, 1, idleTag, nil))
			}
		}
		return func() {
			for i := range requests {
				requests[i] = must(c.Irecv(0, liveTag, in[i*size:][:size]))
			}
			check(pml.WaitAll(ctx, requests...))
			check(c.Send(ctx, 0, idleTag, nil))
		}
	}
}

// pairCases are the exchanges, as the ranks that open returns take part in them.
func pairCases(exchanges []exchange, open func() (ranks []*pml.Comm, stop func())) (cases []Case) {
	for _, x := range exchanges {
		cases = append(cases, Case{Key: Key{Name: x.name}, Ops: x.ops, Prepare: func() (runner, func()) {
			ranks, stop := open()
			var each []func()
			for _, c := range ranks {
				each = append(each, x.step(c))
			}
			return inStep(each...), stop
		}})
	}
	return cases
}

// localCasesOf makes the exchanges between two goroutines.
func localCasesOf(exchanges []exchange) []Case {
	return pairCases(exchanges, func() ([]*pml.Comm, func()) {
		world := must(pml.NewLocal(2))
		return []*pml.Comm{world.Comm(0), world.Comm(1)}, func() { check(world.Close()) }
	})
}

// jobCases are the exchanges between two processes, of which this is one.
func jobCases() []Case {
	c := must(launch.Join(ctx)).Comm()
	if c.Size() != 2 {
		panic(`the job suite needs two ranks: start it with "fairmatch run -n 2"`)
	}
	return pairCases(exchanges, func() ([]*pml.Comm, func()) { return []*pml.Comm{c}, func() {} })
}
