package main

import (
	"math"

	"github.com/fairmatch/fairmatch/examples/internal/graph"
	"github.com/fairmatch/fairmatch/examples/internal/search"
)

func sequential(g *graph.Graph, source graph.Vertex) []float64 {
	levels := search.Unreached(g.Len())
	levels[source] = 0
	for queue := []graph.Vertex{source}; len(queue) > 0; queue = queue[1:] {
		for _, arc := range g.Arcs(queue[0]) {
			if math.IsInf(levels[arc.To], 1) {
				levels[arc.To] = levels[queue[0]] + 1
				queue = append(queue, arc.To)
			}
		}
	}
	return levels
}
