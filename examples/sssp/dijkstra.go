package main

import (
	"container/heap"

	"github.com/fairmatch/fairmatch/examples/internal/graph"
	"github.com/fairmatch/fairmatch/examples/internal/search"
)

// dijkstra agrees with the parallel search to the last bit, since both add a
// path's weights from the source outward, and rounding keeps sums in order.
func dijkstra(g *graph.Graph, source graph.Vertex) []float64 {
	distances := search.Unreached(g.Len())
	distances[source] = 0
	for open := (&nearest{{source, 0}}); open.Len() > 0; {
		l := heap.Pop(open).(label)
		if l.distance > distances[l.vertex] {
			continue
		}
		for _, arc := range g.Arcs(l.vertex) {
			if distance := l.distance + arc.Weight; distance < distances[arc.To] {
				distances[arc.To] = distance
				heap.Push(open, label{arc.To, distance})
			}
		}
	}
	return distances
}

// nearest is a heap of labels.
type nearest []label

func (h nearest) Len() int           { return len(h) }
func (h nearest) Less(i, j int) bool { return h[i].distance < h[j].distance }
func (h nearest) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *nearest) Push(l any)        { *h = append(*h, l.(label)) }

func (h *nearest) Pop() any {
	l := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return l
}
