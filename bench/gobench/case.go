package main

import (
	"context"
	"runtime"
	"time"
)

// A Case is one thing to time.
type Case struct {
	Key
	// Ops is the number of operations in a step, if that is not one.
	Ops int
	// Prepare builds the case's state, which stop releases.
	Prepare func() (run runner, stop func())
}

// A Key names a case, and so a row of the table.
type Key struct {
	Name  string
	Depth int
}

// The constants of mpibench.c.
const (
	idleTag, liveTag = 1, 2
	small, large     = 8, 1 << 20
	window           = 64
)

var ctx = context.Background()

func (c Case) measure(steps int) (nanosecondsPerOp float64, spent time.Duration) {
	defer runtime.GC() // now, or it would run beside the next contender
	run, stop := c.Prepare()
	defer stop()
	spent = run(steps)
	return float64(spent) / float64(steps*max(c.Ops, 1)), spent
}

// The buffers of two ranks are static, as in mpibench.c. Small ones from the heap
// would share a cache line, which those of two processes never do.
var memory [2]struct{ out, in [large]byte }

func buffers(rank int) (out, in []byte) { return memory[rank].out[:], memory[rank].in[:] }

// check stops the run at the first error, since a failed call would be timed as
// a fast one.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
