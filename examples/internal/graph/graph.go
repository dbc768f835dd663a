package graph

import "math/rand/v2"

// An Edge joins two vertices, by the numbers that the user knows them by.
type Edge struct {
	From, To uint64
	Weight   float64
}

// A Vertex is the place of a vertex among all of them, in order of appearance.
type Vertex uint32

// An Arc is an edge as seen from where it starts.
type Arc struct {
	To     Vertex
	Weight float64
}

// A Graph never changes, so goroutines may share it.
type Graph struct {
	Numbers []uint64 // by Vertex
	first   []int    // by Vertex, the index of its first arc
	arcs    []Arc
}

// New returns the graph of some edges. Its vertices are those that they touch.
func New(edges []Edge, undirected bool) *Graph {
	g, vertices := new(Graph), map[uint64]Vertex{}
	vertex := func(number uint64) Vertex {
		v, known := vertices[number]
		if !known {
			v = Vertex(g.Len())
			vertices[number], g.Numbers = v, append(g.Numbers, number)
		}
		return v
	}
	ends := make([][2]Vertex, len(edges))
	for i, e := range edges {
		ends[i] = [2]Vertex{vertex(e.From), vertex(e.To)}
	}
	eachArc := func(f func(from Vertex, a Arc)) {
		for i, e := range edges {
			if f(ends[i][0], Arc{ends[i][1], e.Weight}); undirected {
				f(ends[i][1], Arc{ends[i][0], e.Weight})
			}
		}
	}

	// Each vertex's stretch of arcs is measured, and then filled from its end.
	g.first = make([]int, g.Len()+1)
	eachArc(func(from Vertex, _ Arc) { g.first[from]++ })
	for v := range g.Len() {
		g.first[v+1] += g.first[v]
	}
	g.arcs = make([]Arc, g.first[g.Len()])
	eachArc(func(from Vertex, a Arc) {
		g.first[from]--
		g.arcs[g.first[from]] = a
	})
	return g
}

// Len returns the number of vertices.
func (g *Graph) Len() int { return len(g.Numbers) }

// Arcs returns the arcs that start at v.
func (g *Graph) Arcs(v Vertex) []Arc { return g.arcs[g.first[v]:g.first[v+1]] }

// Generate returns n > 0 random edges, eight to a vertex, with weights from 1 to
// 100. They favour low numbers, so a few vertices are hubs, as in real networks.
func Generate(n int, seed uint64) []Edge {
	random, vertices := rand.New(rand.NewPCG(seed, 0)), uint64(n/8+2)
	pick := func() uint64 { return random.Uint64N(1 + random.Uint64N(vertices)) }
	edges := make([]Edge, n)
	for i := range edges {
		edges[i] = Edge{pick(), pick(), float64(1 + random.IntN(100))}
	}
	edges[0].From = 0 // the largest hub, so that a search from here goes far
	return edges
}
