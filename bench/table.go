package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/fairmatch/fairmatch/bench/internal/figures"
)

// writeTables writes the results in Markdown, with times in nanoseconds. Unless every
// row is wanted, it sums up the sweep, and leaves out matching that has no target.
func (r *results) writeTables(w io.Writer, everyRow bool) {
	for _, in := range []section{loops, polling, sweep, pairs, together, matching} {
		var cells [][]string
		for _, e := range r.entries {
			brief := in != sweep && (in != matching || e.target > 0)
			if e.section == in && e.timed() && r.figures[e.row] != nil && (everyRow || brief) {
				cells = append(cells, r.times(e))
			}
		}
		n, local := "Bytes", "Goroutines"
		if in == matching {
			n, local = "Depth", "fairmatch"
		}
		writeSection(w, string(in), cells, "Case", n, "Open MPI", "MPICH", "Best single-threaded", "nats.go",
			"Processes", "Speed-up", "Unpinned", "Speed-up", local, "Speed-up", "Target", "channel", "slice", "reflect.Select")
		if in == sweep {
			writeSection(w, "The sweep", r.sweepSummary(), "Ranks", "Median speed-up", "Lowest", "Sizes under 1", "Steepest rise between neighbours")
		}
	}
	var cells [][]string
	for _, l := range r.limits() {
		if l.measured != nil {
			cells = append(cells, []string{l.what, l.measured.Spread(), figures.Verdict(l.most, l.measured.Median() > l.most)})
		}
	}
	writeSection(w, "Growth and memory", cells, "Figure", "Measured", "At most")
	if !everyRow {
		writeSection(w, "In brief", r.brief(), "Case", "Bytes or depth", "Faster peer", "fairmatch", "Speed-up", "Target")
	}
}

// brief has the loops between processes, and matching alone at its shallowest and deepest.
func (r *results) brief() (cells [][]string) {
	for _, e := range r.entries {
		c := processes
		if e.section == matching && (e.n == 0 || e.name == "anysource" && e.n == deepest) {
			c = goroutines
		} else if e.section != loops {
			continue
		}
		if s := r.speedUp(e.row, c); s != nil {
			cells = append(cells, []string{
				"`" + e.label() + "`", whole(e.n), r.best(e.row, openMPI, mpich).String(), r.best(e.row, c).String(),
				s.Spread(), figures.Verdict(e.target, s.Median() < e.target),
			})
		}
	}
	return cells
}

func writeSection(w io.Writer, title string, cells [][]string, header ...string) {
	if cells != nil {
		fmt.Fprintf(w, "## %s\n\n", title)
		figures.WriteTable(w, cells, header...)
	}
}

func (r *results) times(e entry) []string {
	time := func(columns ...column) string { return r.best(e.row, columns...).String() }
	cells := []string{"`" + e.label() + "`", whole(e.n), time(openMPI), time(mpich), time(openMPISingle, mpichSingle), time(bareNATS)}
	var target string // with no peer, it would read as met
	for _, c := range ours {
		speedUp := r.speedUp(e.row, c)
		text := speedUp.Spread()
		if speedUp != nil {
			if target = figures.Verdict(e.target, false); speedUp.Median() < e.target {
				text += " **missed**"
			}
		}
		cells = append(cells, time(c), text)
	}
	return append(cells, target, time(channel), time(mutexSlice), time(reflectSelect))
}

// sweepSummary has a line for each of our contenders. Neighbours are sizes one byte
// apart, so a rise between them is a cliff.
func (r *results) sweepSummary() (cells [][]string) {
	type point struct {
		size  int
		ratio float64
	}
	byRatio := func(a, b point) int { return cmp.Compare(a.ratio, b.ratio) }
	for _, c := range ours {
		var speedUps, rises []point
		var all figures.Series
		var under []string
		for _, at := range r.rows("sweep") {
			if s := r.speedUp(at, c); s != nil {
				speedUps, all = append(speedUps, point{at.n, s.Median()}), append(all, s.Median())
				if s.Median() < 1 {
					under = append(under, whole(at.n))
				}
			}
			if s := r.best(at, c).Over(r.best(row{name: at.name, n: at.n - 1}, c)); s != nil {
				rises = append(rises, point{at.n, s.Median()})
			}
		}
		if len(speedUps) < 2 {
			continue
		}
		show := func(p point) string { return figures.Number(p.ratio) + " at " + whole(p.size) }
		missed, steepest := fmt.Sprint(len(under), " of ", len(speedUps)), ""
		if n := len(under); n > 0 && n <= 6 {
			missed += ": " + strings.Join(under, "; ")
		}
		if rises != nil {
			steepest = show(slices.MaxFunc(rises, byRatio))
		}
		cells = append(cells, []string{string(c), all.String(), show(slices.MinFunc(speedUps, byRatio)), missed, steepest})
	}
	return cells
}

func whole(n int) string { return figures.Number(float64(n)) }
