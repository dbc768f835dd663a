package main

import (
	"bytes"
	"encoding/csv"
	"os"
	"slices"
	"strconv"

	"github.com/fairmatch/fairmatch/bench/internal/figures"
)

// writeCSV writes a line for each contender in each row, and then one for each figure that has a limit.
func (r *results) writeCSV(file string) error {
	records := [][]string{{"case", "n", "contender", "unit", "turns", "median", "min", "max", "speedup", "speedup_min", "speedup_max", "target"}}
	for _, e := range r.entries {
		unit := "ns"
		if !e.timed() {
			unit = "bytes"
		}
		for _, c := range e.columns {
			measured, target := r.best(e.row, c), ""
			var speedUp figures.Series
			if slices.Contains(ours, c) {
				if speedUp = r.speedUp(e.row, c); e.target > 0 {
					target = strconv.FormatFloat(e.target, 'f', -1, 64)
				}
			}
			records = append(records, slices.Concat(
				[]string{e.label(), strconv.Itoa(e.n), string(c), unit, strconv.Itoa(len(measured))},
				summary(measured, 1), summary(speedUp, 3), []string{target}))
		}
	}
	for _, l := range r.limits() {
		if l.measured != nil && l.most > 0 {
			records = append(records, slices.Concat([]string{l.what, "", string(goroutines), "at most", strconv.Itoa(len(l.measured))},
				summary(l.measured, 2), summary(nil, 0), []string{strconv.FormatFloat(l.most, 'f', -1, 64)}))
		}
	}
	var text bytes.Buffer
	if err := csv.NewWriter(&text).WriteAll(records); err != nil {
		return err
	}
	return os.WriteFile(file, text.Bytes(), 0o666)
}

// summary returns the median, the least and the most.
func summary(s figures.Series, decimals int) []string {
	cells := make([]string, 3)
	if s != nil {
		for i, x := range []float64{s.Median(), slices.Min(s), slices.Max(s)} {
			cells[i] = strconv.FormatFloat(x, 'f', decimals, 64)
		}
	}
	return cells
}
