// Master counts the primes below a million with a master and its workers, all
// ranks of one process.
//
//	go run ./examples/master
//
// A worker's result is also its request for more. The master takes them with a
// wildcard receive, so when several wait they take turns, whatever their ranks.
package main

import (
	"context"
	"fmt"
	"log"

	"golang.org/x/sync/errgroup"

	"github.com/fairmatch/fairmatch/pml"
)

const masterRank = 0

const (
	resultTag = iota // the primes in the last task; 0 at first
	taskTag          // a range to search
	stopTag
)

func main() {
	const workers, limit, step = 8, 1_000_000, 1000
	primes, err := countPrimes(context.Background(), workers, limit, step)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%d primes below %d, from %d workers\n", primes, limit, workers)
}

func countPrimes(ctx context.Context, workers int, limit, step int64) (primes int64, err error) {
	world, err := pml.NewLocal(1 + workers)
	if err != nil {
		return 0, err
	}
	defer world.Close()

	// If one rank fails, the context ends the others' calls.
	ranks, ctx := errgroup.WithContext(ctx)
	ranks.Go(func() (err error) {
		primes, err = master(ctx, world.Comm(masterRank), limit, step)
		return err
	})
	for rank := 1; rank <= workers; rank++ {
		ranks.Go(func() error { return worker(ctx, world.Comm(rank)) })
	}
	err = ranks.Wait()
	return primes, err
}

func master(ctx context.Context, c *pml.Comm, limit, step int64) (primes int64, err error) {
	result := make([]int64, 1)
	for next, working := int64(0), c.Size()-1; working > 0; {
		st, err := c.Recv(ctx, pml.AnySource, resultTag, pml.Bytes(result))
		if err != nil {
			return 0, err
		}
		primes += result[0]
		if next < limit {
			err = c.Send(ctx, st.Source, taskTag, pml.Bytes([]int64{next, min(next+step, limit)}))
			next += step
		} else {
			err = c.Send(ctx, st.Source, stopTag, nil)
			working--
		}
		if err != nil {
			return 0, err
		}
	}
	return primes, nil
}

func worker(ctx context.Context, c *pml.Comm) error {
	result, task := make([]int64, 1), make([]int64, 2)
	for {
		st, err := c.Sendrecv(ctx, masterRank, resultTag, pml.Bytes(result), masterRank, pml.AnyTag, pml.Bytes(task))
		if err != nil || st.Tag == stopTag {
			return err
		}
		result[0] = 0
		for n := task[0]; n < task[1]; n++ {
			if isPrime(n) {
				result[0]++
			}
		}
	}
}

func isPrime(n int64) bool {
	for d := int64(2); d*d <= n; d++ {
		if n%d == 0 {
			return false
		}
	}
	return n > 1
}
