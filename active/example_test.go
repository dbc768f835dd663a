package active_test

import (
	"context"
	"fmt"
	"log"

	"golang.org/x/sync/errgroup"

	"github.com/fairmatch/fairmatch/active"
	"github.com/fairmatch/fairmatch/pml"
)

// inProcess calls f on each of four ranks.
func inProcess(f func(ctx context.Context, c *pml.Comm) error) {
	world, err := pml.NewLocal(4)
	if err != nil {
		log.Fatal(err)
	}
	defer world.Close()
	ranks, ctx := errgroup.WithContext(context.Background())
	for rank := range world.Size() {
		ranks.Go(func() error { return f(ctx, world.Comm(rank)) })
	}
	if err := ranks.Wait(); err != nil {
		fmt.Println(err)
	}
}

// Each number of a Collatz sequence goes to the rank that owns it. No rank knows
// how many will come, and Run returns when the last has been handled.
func Example() {
	inProcess(func(ctx context.Context, c *pml.Comm) error {
		seen := 0
		var step *active.Handler[int]
		step = active.NewHandler("step", func(ctx context.Context, _, n int) error {
			seen++
			switch {
			case n == 1:
				return nil
			case n%2 == 0:
				n /= 2
			default:
				n = 3*n + 1
			}
			return step.Send(ctx, n%c.Size(), n)
		})
		err := active.Run(ctx, c, func(ctx context.Context) error {
			if c.Rank() != 0 {
				return nil
			}
			return step.Send(ctx, 27%c.Size(), 27)
		}, step)
		fmt.Println("rank", c.Rank(), "saw", seen)
		return err
	})
	// Unordered output:
	// rank 0 saw 29
	// rank 1 saw 18
	// rank 2 saw 41
	// rank 3 saw 24
}

func ExampleExchanger() {
	inProcess(func(ctx context.Context, c *pml.Comm) error {
		x, err := active.NewExchanger[int](ctx, c)
		if err != nil {
			return err
		}
		defer x.Free()
		in, err := x.Exchange(ctx, map[int][]int{c.Rank() / 2: {10 * c.Rank()}})
		fmt.Println("rank", c.Rank(), "got", in)
		return err
	})
	// Unordered output:
	// rank 0 got map[0:[0] 1:[10]]
	// rank 1 got map[2:[20] 3:[30]]
	// rank 2 got map[]
	// rank 3 got map[]
}
