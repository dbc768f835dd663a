package main

import (
	"slices"
	"strings"
)

// A row is one case at one depth.
type row struct {
	name  string
	depth int
}

// timed reports whether the row's figure is a time. The others are sizes, which
// are the same in every turn.
func (at row) timed() bool { return !strings.HasPrefix(at.name, "bytes/") }

// A series has one figure for each turn. It is empty if nothing was measured.
type series []float64

type results struct {
	rows    []row // in the order first seen
	figures map[row]map[column]series
}

// add takes in one turn's figure.
func (r *results) add(at row, c column, figure float64) {
	if r.figures == nil {
		r.figures = map[row]map[column]series{}
	}
	if r.figures[at] == nil {
		r.rows, r.figures[at] = append(r.rows, at), map[column]series{}
	}
	r.figures[at][c] = append(r.figures[at][c], figure)
}

// best returns the lowest of some columns' figures, turn by turn.
func (r *results) best(at row, columns ...column) (best series) {
	for _, c := range columns {
		switch s := r.figures[at][c]; {
		case best == nil:
			best = s
		case s != nil:
			best = pairwise(best, s, func(a, b float64) float64 { return min(a, b) })
		}
	}
	return best
}

// speedUp is the time of the faster thread-safe peer over ours.
func (r *results) speedUp(at row) series {
	return r.best(at, openMPI, mpich, bareNATS).over(r.best(at, ours))
}

func (s series) over(other series) series {
	return pairwise(s, other, func(a, b float64) float64 { return a / b })
}

// pairwise leaves out a turn that only one side finished.
func pairwise(a, b series, f func(a, b float64) float64) (s series) {
	for i := range min(len(a), len(b)) {
		s = append(s, f(a[i], b[i]))
	}
	return s
}

func (s series) median() float64 {
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[len(sorted)/2] + sorted[(len(sorted)-1)/2]) / 2
}
