package simreport

import (
	"slices"
	"strconv"
	"time"

	"github.com/fairmatch/fairmatch/internal/text/prose"
)

// A Figure is a column of the table of results.
type Figure struct {
	Heading string
	Path    string // in a run's JSON
	Of      func(Run) (value float64, text string)
}

// Glossary explains the figures whose names do not.
func (r Report) Glossary() string {
	text := "Jain's index is 1 if all senders got the same. Max bypass is the most times that one message was " +
		"passed over, and max wait the most messages received while it was its source's oldest."
	if r.waitsToCollect() {
		text += " Collect wait is the most messages picked up in a row while a source's lay in completed receives."
	}
	return text
}

func (r Report) waitsToCollect() bool {
	return slices.ContainsFunc(r.Runs, func(run Run) bool { return run.MaxCollectWait > 0 })
}

// Figures returns the columns that the terminal and the page share.
func (r Report) Figures() []Figure {
	figures := allFigures()
	last := len(figures) - 1
	if !r.waitsToCollect() {
		return figures[:last]
	}
	const afterMaxWait = 3
	return slices.Insert(figures[:last:last], afterMaxWait, figures[last])
}

// allFigures is in the order of the CSV's columns, which never move.
func allFigures() []Figure {
	count := func(n int) (float64, string) { return float64(n), prose.Int(n) }
	wait := func(d time.Duration) (float64, string) { return float64(d), prose.Duration(d) }
	return []Figure{
		{"Jain's index", "jain", func(r Run) (float64, string) { return r.Jain, strconv.FormatFloat(r.Jain, 'f', 3, 64) }},
		{"max bypass", "max_bypass", func(r Run) (float64, string) { return count(r.MaxBypass) }},
		{"max wait", "max_wait", func(r Run) (float64, string) { return count(r.MaxWait) }},
		{"median wait", "waits.median_ns", func(r Run) (float64, string) { return wait(r.Waits.Median) }},
		{"99% wait", "waits.p99_ns", func(r Run) (float64, string) { return wait(r.Waits.P99) }},
		{"worst wait", "waits.worst_ns", func(r Run) (float64, string) { return wait(r.Waits.Worst) }},
		{"peak queue", "max_depth", func(r Run) (float64, string) { return count(r.MaxDepth) }},
		{"answers /s", "throughput", func(r Run) (float64, string) { return r.Throughput, prose.Int(int(r.Throughput + 0.5)) }},
		{"collect wait", "max_collect_wait", func(r Run) (float64, string) { return count(r.MaxCollectWait) }},
	}
}
