package main

import (
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/fairmatch/fairmatch/bench/internal/figures"
)

// A row is one figure of one job on one library.
type row struct{ library, job, figure string }

type results struct {
	rows   []row // in the order first seen
	series map[row]map[way]figures.Series
}

func (r *results) add(library, job string, w way, measured []figure) {
	if r.series == nil {
		r.series = map[row]map[way]figures.Series{}
	}
	for _, f := range measured {
		at := row{library, job, f.name}
		if r.series[at] == nil {
			r.rows, r.series[at] = append(r.rows, at), map[way]figures.Series{}
		}
		r.series[at][w] = append(r.series[at][w], f.value)
	}
}

// A table has the rows whose "JOB FIGURE" matches a regular expression.
type table struct {
	title, rows string
	label       func(row) string
	target      float64 // of the cured run's ratio, or 0
	speedUp     bool    // ratios are alone over ours, and the target is their least; otherwise it is their most
}

func byJob(at row) string    { return at.job }
func byFigure(at row) string { return at.figure }
func byBoth(at row) string   { return at.job + "/" + at.figure }

var tables = []table{
	{"Loops with no wildcard, in ns for each message", `^loops (recv|rate)/`, byFigure, 1.05, false},
	{"Loops with wildcards, in ns for each message, or each request of `crowd`", ` (iprobe|test|crowd)/`, byFigure, 1.3, false},
	{"A receive behind 20,000 unrelated messages, in µs", ` steady$`, byJob, 50, true},
	{"The first such receive, and the first 1,000 together, in µs", ` first`, byBoth, 0, false},
	{"A flooded receiver's peak resident memory, in MiB", ` memory$`, byJob, 1.5, false},
	{"Its longest call, in ms", ` longest$`, byJob, 0, false},
	{"Its whole time, in ms", ` whole$`, byJob, 0, false},
	{"Ray's run time, in seconds", ` seconds$`, byJob, 0, false},
	{"Ray's audit", ` (max_bypass|starved)$`, byBoth, 0, false},
}

func (r *results) write(w io.Writer) {
	for _, t := range tables {
		var cells [][]string
		wanted := regexp.MustCompile(t.rows)
		for _, at := range r.rows {
			if wanted.MatchString(at.job + " " + at.figure) {
				cells = append(cells, t.cells(at, r.series[at]))
			}
		}
		if cells == nil {
			continue
		}
		header := "Case,Library,Alone,Cured,Observed,Cured over alone,At most,Observed over alone"
		if t.speedUp {
			header = "Case,Library,Alone,Cured,Observed,Alone over cured,At least,Alone over observed"
		}
		fmt.Fprintf(w, "%s:\n\n", t.title)
		figures.WriteTable(w, cells, strings.Split(header, ",")...)
	}
}

func (t table) cells(at row, s map[way]figures.Series) []string {
	ratio := func(w way) figures.Series {
		if t.speedUp {
			return s[alone].Over(s[w])
		}
		return s[w].Over(s[alone])
	}
	var verdict string
	if ratios := ratio(cured); ratios != nil {
		median := ratios.Median()
		verdict = figures.Verdict(t.target, t.speedUp && median < t.target || !t.speedUp && median > t.target)
	}
	return []string{"`" + t.label(at) + "`", at.library, s[alone].String(), s[cured].String(), s[observed].String(),
		ratio(cured).Spread(), verdict, ratio(observed).Spread()}
}
