package rma_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"golang.org/x/sync/errgroup"

	"github.com/fairmatch/fairmatch/pml"
	"github.com/fairmatch/fairmatch/rma"
)

// Four ranks draw numbers from a counter at rank 0, and add their squares to a
// total there.
func Example() {
	world, err := pml.NewLocal(4)
	if err != nil {
		log.Fatal(err)
	}
	defer world.Close()

	ranks, ctx := errgroup.WithContext(context.Background())
	for rank := range world.Size() {
		ranks.Go(func() error { return sumSquares(ctx, world.Comm(rank)) })
	}
	if err := ranks.Wait(); err != nil {
		log.Fatal(err)
	}
	// Output: the squares below 100 add up to 328350
}

func sumSquares(ctx context.Context, c *pml.Comm) error {
	const counter, total = 0, 1 // offsets at rank 0
	var mem []int64
	if c.Rank() == 0 {
		mem = make([]int64, 2)
	}
	w, err := rma.New(ctx, c, mem)
	if err != nil {
		return err
	}
	for {
		var i int64
		if err := errors.Join(w.FetchAdd(ctx, 0, counter, 1, &i), w.Flush(ctx, 0)); err != nil {
			return err
		}
		if i >= 100 {
			break
		}
		if err := w.Accumulate(ctx, 0, total, []int64{i * i}, rma.Sum); err != nil {
			return err
		}
	}
	if err := w.Fence(ctx); err != nil {
		return err
	}
	if c.Rank() == 0 {
		w.Local(func(mem []int64) { fmt.Println("the squares below 100 add up to", mem[total]) })
	}
	return w.Close(ctx)
}
