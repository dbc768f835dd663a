package main

import (
	"context"
	"runtime"
	"slices"
	"time"
)

// A Case is one thing to time.
type Case struct {
	Key
	// Ops is the number of operations in a step, if that is not one.
	Ops int
	// Prepare builds the case's state. Each call of run then takes that many
	// steps, and stop releases the state.
	Prepare func() (run func(steps int), stop func())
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

	shortestRound = 30 * time.Millisecond
	roundsPerRun  = 7
)

var ctx = context.Background()

// measure returns the median nanoseconds for one operation.
func (c Case) measure() float64 {
	runtime.GC() // of the previous case's state
	run, stop := c.Prepare()
	defer stop()
	return perOperation(max(c.Ops, 1), func(steps int) time.Duration { return timed(run, steps) })
}

func timed(run func(int), steps int) time.Duration {
	began := time.Now()
	run(steps)
	return time.Since(began)
}

// perOperation is the method of mpibench.c.
func perOperation(ops int, timed func(steps int) time.Duration) float64 {
	steps := 4
	for timed(steps) < shortestRound {
		steps *= 2
	}
	var rounds [roundsPerRun]float64
	for i := range rounds {
		rounds[i] = float64(timed(steps)) / float64(steps*ops)
	}
	slices.Sort(rounds[:])
	return rounds[roundsPerRun/2]
}

// repeat calls step through a pointer, as the peers' loop does.
//
//go:noinline
func repeat(step func()) func(steps int) {
	return func(steps int) {
		for range steps {
			step()
		}
	}
}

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
