package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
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
			"`" + at.name + "`", number(float64(at.depth)), time(ours), time(openMPI), time(mpich), time(openMPISingle, mpichSingle),
			speedUp.spread(), verdict(target, target > 0 && speedUp.median() < target),
			time(channel), time(mutexSlice), time(reflectSelect), time(bareNATS),
		})
	}
	writeTable(w, cells, "Case", "Depth", string(ours), string(openMPI), string(mpich), "Best single-threaded",
		"Speed-up", "Target", string(channel), string(mutexSlice), string(reflectSelect), string(bareNATS))
}

func (r *results) writeLimits(w io.Writer) {
	var cells [][]string
	for _, l := range r.limits() {
		if l.figures != nil {
			cells = append(cells, []string{l.what, l.figures.spread(), verdict(l.most, l.figures.median() > l.most)})
		}
	}
	writeTable(w, cells, "Figure", "Measured", "At most")
}

// writeTable leaves out the columns that are empty.
func writeTable(w io.Writer, rows [][]string, header ...string) {
	if rows == nil {
		return
	}
	rule := slices.Repeat([]string{"--:"}, len(header))
	rule[0] = "---"
	aligned := tabwriter.NewWriter(w, 0, 0, 1, ' ', 0)
	for _, cells := range slices.Concat([][]string{header, rule}, rows) {
		for i, cell := range cells {
			if slices.ContainsFunc(rows, func(row []string) bool { return row[i] != "" }) {
				fmt.Fprintf(aligned, "| %s\t", cell)
			}
		}
		fmt.Fprintln(aligned, "|")
	}
	fmt.Fprintln(aligned)
	_ = aligned.Flush()
}

func verdict(target float64, missed bool) string {
	switch {
	case target == 0:
		return ""
	case missed:
		return number(target) + " **missed**"
	}
	return number(target)
}

// String gives the median.
func (s series) String() string {
	if s == nil {
		return ""
	}
	return number(s.median())
}

// spread gives the median, and the range if there is one.
func (s series) spread() string {
	if s == nil || number(slices.Min(s)) == number(slices.Max(s)) {
		return s.String()
	}
	return fmt.Sprintf("%s (%s–%s)", s, number(slices.Min(s)), number(slices.Max(s)))
}

// number keeps two decimals of a small ratio, and none of anything larger.
func number(x float64) string {
	if x < 10 {
		return strings.TrimSuffix(strings.TrimRight(fmt.Sprintf("%.2f", x), "0"), ".")
	}
	return message.NewPrinter(language.English).Sprintf("%.0f", x)
}
