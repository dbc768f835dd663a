// Bfs is a breadth-first search, with one sparse exchange for each level.
//
//	go run ./examples/bfs -ranks 16 -check
//	fairmatch run -n 16 ./bfs -source 7 -o levels.tsv edges.txt.gz
package main

import (
	"context"
	"math"
	"os"

	"github.com/fairmatch/fairmatch/active"
	"github.com/fairmatch/fairmatch/examples/internal/graph"
	"github.com/fairmatch/fairmatch/examples/internal/search"
	"github.com/fairmatch/fairmatch/pml"
)

var bfs = search.Algorithm{Name: "bfs", Parallel: parallel, Sequential: sequential}

func main() { os.Exit(bfs.Main(os.Args[1:], os.Stdout, os.Stderr)) }

// stop is what rank 0 sends in place of a vertex, once the search is over.
const stop graph.Vertex = math.MaxUint32

func parallel(ctx context.Context, c *pml.Comm, p *search.Part) error {
	x, err := active.NewExchanger[graph.Vertex](ctx, c)
	if err != nil {
		return err
	}
	defer x.Free()

	out := map[int][]graph.Vertex{}
	if c.Rank() == 0 {
		out[0] = nil
		out[p.Owner(p.Source)] = []graph.Vertex{p.Source}
	}
	for level := 0.0; ; level++ {
		in, err := x.Exchange(ctx, out)
		if err != nil {
			return err
		}
		clear(out)
		for _, vertices := range in {
			for _, v := range vertices {
				if v == stop {
					return nil
				}
				if p.Improve(v, level) {
					for _, arc := range p.Arcs(v) {
						out[p.Owner(arc.To)] = append(out[p.Owner(arc.To)], arc.To)
					}
				}
			}
		}

		// Whoever sends anything also sends to rank 0, if only an empty message.
		// So a round in which rank 0 gets nothing is one in which nobody does.
		if len(out) > 0 && out[0] == nil {
			out[0] = []graph.Vertex{}
		}
		if c.Rank() == 0 && len(in) == 0 {
			for rank := range c.Size() {
				out[rank] = []graph.Vertex{stop}
			}
		}
	}
}
