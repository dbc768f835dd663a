package search

import (
	"math"
	"slices"

	"github.com/fairmatch/fairmatch/examples/internal/graph"
)

// A Part is one rank's share of a search. Vertices are dealt to the ranks in
// turn, and a rank looks only at the arcs that start at its own.
type Part struct {
	*graph.Graph
	Source    graph.Vertex
	ranks     graph.Vertex
	distances []float64
}

func newPart(g *graph.Graph, source graph.Vertex, rank, ranks int) *Part {
	return &Part{g, source, graph.Vertex(ranks), Unreached((g.Len() - rank + ranks - 1) / ranks)}
}

// Owner returns the rank that v belongs to.
func (p *Part) Owner(v graph.Vertex) int { return int(v % p.ranks) }

// Improve records a path to one of this rank's vertices, if it is the shortest
// so far, and reports whether it was.
func (p *Part) Improve(v graph.Vertex, distance float64) bool {
	best := &p.distances[v/p.ranks]
	if distance >= *best {
		return false
	}
	*best = distance
	return true
}

// Unreached returns n infinite distances.
func Unreached(n int) []float64 { return slices.Repeat([]float64{math.Inf(1)}, n) }
