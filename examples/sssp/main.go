// Sssp finds shortest paths by correcting labels, with active messages. There
// are no rounds: it is over when termination is detected.
//
//	go run ./examples/sssp -ranks 16 -check
//	fairmatch run -n 16 ./sssp -source 7 -o distances.tsv edges.txt.gz
package main

import (
	"context"
	"os"

	"github.com/fairmatch/fairmatch/active"
	"github.com/fairmatch/fairmatch/examples/internal/graph"
	"github.com/fairmatch/fairmatch/examples/internal/search"
	"github.com/fairmatch/fairmatch/pml"
)

var sssp = search.Algorithm{Name: "sssp", Weighted: true, Parallel: parallel, Sequential: dijkstra}

func main() { os.Exit(sssp.Main(os.Args[1:], os.Stdout, os.Stderr)) }

// A label says that there is a path of some length to a vertex.
type label struct {
	vertex   graph.Vertex
	distance float64
}

func parallel(ctx context.Context, c *pml.Comm, p *search.Part) error {
	var relax *active.Handler[label]
	relax = active.NewHandler("relax", func(ctx context.Context, _ int, l label) error {
		if !p.Improve(l.vertex, l.distance) {
			return nil
		}
		for _, arc := range p.Arcs(l.vertex) {
			if err := relax.Send(ctx, p.Owner(arc.To), label{arc.To, l.distance + arc.Weight}); err != nil {
				return err
			}
		}
		return nil
	})
	return active.Run(ctx, c, func(ctx context.Context) error {
		if c.Rank() != 0 {
			return nil
		}
		return relax.Send(ctx, p.Owner(p.Source), label{p.Source, 0})
	}, relax)
}
