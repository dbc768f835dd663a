package figures

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

// WriteTable leaves out the columns that are empty.
func WriteTable(w io.Writer, rows [][]string, header ...string) {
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

// Verdict shows a target, unless it is 0.
func Verdict(target float64, missed bool) string {
	switch {
	case target == 0:
		return ""
	case missed:
		return Number(target) + " **missed**"
	}
	return Number(target)
}

// Number keeps two decimals of a small ratio, and none of anything larger.
func Number(x float64) string {
	if x < 10 {
		return strings.TrimSuffix(strings.TrimRight(fmt.Sprintf("%.2f", x), "0"), ".")
	}
	return message.NewPrinter(language.English).Sprintf("%.0f", x)
}
