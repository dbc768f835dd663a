package search

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/fairmatch/fairmatch/examples/internal/graph"
	"github.com/fairmatch/fairmatch/pml"
)

// An Algorithm finds the distance from one vertex to every other.
type Algorithm struct {
	Name     string
	Weighted bool
	// Parallel is called on every rank, and improves the distances of its part.
	Parallel func(ctx context.Context, c *pml.Comm, p *Part) error
	// Sequential is the reference. A vertex out of reach is infinitely far.
	Sequential func(g *graph.Graph, source graph.Vertex) []float64
}

// A Result is what rank 0 has after a search.
type Result struct {
	Distances []float64 // by vertex
	ranks     int
	took      time.Duration
}

// Search runs those ranks of a job that are in this process. The result is nil
// unless rank 0 is one of them.
func (a Algorithm) Search(ctx context.Context, comms []*pml.Comm, g *graph.Graph, source graph.Vertex) (r *Result, err error) {
	ranks, ctx := errgroup.WithContext(ctx)
	for _, c := range comms {
		ranks.Go(func() (err error) {
			p := newPart(g, source, c.Rank(), c.Size())
			if err := c.Barrier(ctx); err != nil { // so that loading is not timed
				return err
			}
			start := time.Now()
			if err := a.Parallel(ctx, c, p); err != nil {
				return err
			}
			if c.Rank() != 0 {
				return c.Ssend(ctx, 0, 0, pml.Bytes(p.distances))
			}
			r = &Result{ranks: c.Size(), took: time.Since(start)}
			r.Distances, err = gather(ctx, c, p)
			return err
		})
	}
	err = ranks.Wait()
	return r, err
}

func gather(ctx context.Context, c *pml.Comm, p *Part) (all []float64, err error) {
	all = make([]float64, p.Len())
	for rank, distances := 0, p.distances; rank < c.Size(); rank++ {
		if rank > 0 {
			if distances, _, err = pml.RecvNew[float64](ctx, c, rank, 0); err != nil {
				return nil, err
			}
		}
		for i, distance := range distances {
			all[i*c.Size()+rank] = distance
		}
	}
	return all, nil
}

var errDiffers = errors.New("the result differs from the sequential search")

func (a Algorithm) check(g *graph.Graph, source graph.Vertex, distances []float64) error {
	for v, want := range a.Sequential(g, source) {
		if distances[v] != want {
			return fmt.Errorf("%w: vertex %d is at %v, not %v", errDiffers, g.Numbers[v], distances[v], want)
		}
	}
	return nil
}
