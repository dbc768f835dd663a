package main

import (
	"strings"

	"github.com/fairmatch/fairmatch/bench/internal/figures"
)

// A row is one case at one depth.
type row struct {
	name  string
	depth int
}

// timed reports whether the row's figure is a time. The others are sizes, which
// are the same in every turn.
func (at row) timed() bool { return !strings.HasPrefix(at.name, "bytes/") }

type results struct {
	rows    []row // in the order first seen
	figures map[row]map[column]figures.Series
}

// add takes in one turn's figure.
func (r *results) add(at row, c column, figure float64) {
	if r.figures == nil {
		r.figures = map[row]map[column]figures.Series{}
	}
	if r.figures[at] == nil {
		r.rows, r.figures[at] = append(r.rows, at), map[column]figures.Series{}
	}
	r.figures[at][c] = append(r.figures[at][c], figure)
}

// best returns the lowest of some columns' figures, turn by turn.
func (r *results) best(at row, columns ...column) (best figures.Series) {
	for _, c := range columns {
		switch s := r.figures[at][c]; {
		case best == nil:
			best = s
		case s != nil:
			best = figures.Pairwise(best, s, func(a, b float64) float64 { return min(a, b) })
		}
	}
	return best
}

// speedUp is the time of the faster thread-safe peer over ours.
func (r *results) speedUp(at row) figures.Series {
	return r.best(at, openMPI, mpich, bareNATS).Over(r.best(at, ours))
}
