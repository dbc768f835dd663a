package main

import (
	"cmp"
	"io"
	"slices"

	"github.com/fairmatch/fairmatch/bench/internal/figures"
)

// writeTimes writes every timed case as a Markdown table.
func (r *results) writeTimes(w io.Writer) {
	firstOf := func(at row) int {
		return slices.IndexFunc(r.rows, func(other row) bool { return other.name == at.name })
	}
	rows := slices.SortedFunc(slices.Values(r.rows), func(a, b row) int { return cmp.Or(firstOf(a)-firstOf(b), a.depth-b.depth) })

	var cells [][]string
	for _, at := range rows {
		if !at.timed() {
			continue
		}
		time := func(columns ...column) string { return r.best(at, columns...).String() }
		speedUp, target := r.speedUp(at), speedUps[at]
		if speedUp == nil {
			target = 0 // alone, it would read as met
		}
		cells = append(cells, []string{
			"`" + at.name + "`", figures.Number(float64(at.depth)), time(ours), time(openMPI), time(mpich), time(openMPISingle, mpichSingle),
			speedUp.Spread(), figures.Verdict(target, target > 0 && speedUp.Median() < target),
			time(channel), time(mutexSlice), time(reflectSelect), time(bareNATS),
		})
	}
	figures.WriteTable(w, cells, "Case", "Depth", string(ours), string(openMPI), string(mpich), "Best single-threaded",
		"Speed-up", "Target", string(channel), string(mutexSlice), string(reflectSelect), string(bareNATS))
}

func (r *results) writeLimits(w io.Writer) {
	var cells [][]string
	for _, l := range r.limits() {
		if l.measured != nil {
			cells = append(cells, []string{l.what, l.measured.Spread(), figures.Verdict(l.most, l.measured.Median() > l.most)})
		}
	}
	figures.WriteTable(w, cells, "Figure", "Measured", "At most")
}
