package simreport

import (
	"encoding/csv"
	"io"
	"strconv"
	"strings"
	"unicode"
)

// WriteCSV writes a header and a row for each run.
func (r Report) WriteCSV(w io.Writer) error {
	rows := make([][]string, 1+len(r.Runs))
	for i, run := range r.Runs {
		add := func(column, value string) {
			if i == 0 {
				rows[0] = append(rows[0], column)
			}
			rows[1+i] = append(rows[1+i], value)
		}
		number := func(column string, n float64) { add(column, strconv.FormatFloat(n, 'f', -1, 64)) }
		s := run.Settings

		add("name", asText(r.Name))
		add("workload", asText(r.Workload))
		add("policy", asText(run.Policy))
		add("sweep", asText(r.Sweep))
		add("sweep_value", asText(run.Value))
		number("ranks", float64(s.Ranks))
		add("receive", asText(string(s.Receive)))
		add("seed", strconv.FormatUint(s.Seed, 10))
		add("live", strconv.FormatBool(r.Live))
		number("elapsed_ns", float64(run.Elapsed))
		add("interrupted", strconv.FormatBool(run.Interrupted))
		number("senders", float64(run.Senders))
		number("starved", float64(len(run.Starved)))
		number("served", float64(run.Total()))
		for _, f := range allFigures() {
			value, _ := f.Of(run)
			number(strings.Replace(f.Path, "waits.", "wait_", 1), value)
		}
	}
	return csv.NewWriter(w).WriteAll(rows)
}

// asText keeps a spreadsheet from reading s as a formula. Quoting does not.
func asText(s string) string {
	if strings.IndexAny(strings.TrimLeftFunc(s, unicode.IsSpace), "=+-@") == 0 || strings.IndexAny(s, "\t\r\n") == 0 {
		return "'" + s
	}
	return s
}
