package main

import (
	"slices"
	"sync"
	"time"
)

// A runner takes some steps to warm up, and then times as many again.
type runner func(steps int) time.Duration

func twice(round func(steps int)) runner {
	return func(steps int) time.Duration {
		round(steps)
		began := time.Now()
		round(steps)
		return time.Since(began)
	}
}

// loop calls step through a pointer, as the peers' loop does.
//
//go:noinline
func loop(step func(), steps int) {
	for range steps {
		step()
	}
}

func repeat(step func()) runner { return twice(func(steps int) { loop(step, steps) }) }

// inStep is for ranks that wait for each other in every step. As in mpibench.c, each
// runs on from the first round into the second, and the slowest gives the time.
func inStep(each ...func()) runner {
	return func(steps int) time.Duration {
		spent := make([]time.Duration, len(each))
		var wg sync.WaitGroup
		for i, step := range each {
			wg.Go(func() { spent[i] = repeat(step)(steps) })
		}
		wg.Wait()
		return slices.Max(spent)
	}
}

// together is for goroutines that can get ahead of each other. A round ends when
// all have finished it.
func together(each ...func()) runner {
	return twice(func(steps int) {
		var wg sync.WaitGroup
		for _, step := range each {
			wg.Go(func() { loop(step, steps) })
		}
		wg.Wait()
	})
}
