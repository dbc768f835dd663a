package coll_test

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/fairmatch/fairmatch/coll"
	"github.com/fairmatch/fairmatch/pml"
)

func Example() {
	ctx := context.Background()
	world, _ := pml.NewLocal(4)
	defer world.Close()

	var ranks sync.WaitGroup
	for rank := range world.Size() {
		ranks.Go(func() {
			c := world.Comm(rank)
			values := []float64{1, float64(c.Rank())}
			err := coll.Allreduce(ctx, c, values, coll.Sum)
			if rank == 0 {
				fmt.Println(values, err)
			}
		})
	}
	ranks.Wait()
	// Output: [4 6] <nil>
}

// sum outlives the deaths of other ranks, and returns the communicator to go on with.
func sum(ctx context.Context, c *pml.Comm, own int) (int, *pml.Comm, error) {
	for {
		values := []int{own}
		err := coll.Allreduce(ctx, c, values, coll.Sum)
		if _, left := errors.AsType[*pml.PeerError](err); !left && !errors.Is(err, pml.ErrRevoked) {
			return values[0], c, err
		}
		if err := c.Revoke(); err != nil {
			return 0, nil, err
		}
		if c, err = c.Shrink(ctx); err != nil {
			return 0, nil, err
		}
	}
}

func Example_survival() {
	world, _ := pml.NewLocal(4)
	defer world.Close()
	_ = world.Crash(2)

	var ranks sync.WaitGroup
	for _, rank := range []int{0, 1, 3} {
		ranks.Go(func() {
			total, c, err := sum(context.Background(), world.Comm(rank), 10*rank)
			if rank == 0 {
				fmt.Println(total, "from", c.Size(), "ranks", err)
			}
		})
	}
	ranks.Wait()
	// Output: 40 from 3 ranks <nil>
}
