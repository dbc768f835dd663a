package graph

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// A parser turns the lines of an edge list into edges.
type parser struct {
	weighted bool
	columns  int    // in the first line; 0 before it
	named    bool   // the first line was a header
	place    [3]int // of from, to and weight
	edges    []Edge
}

const (
	from = iota
	to
	weight
)

var columnNames = [...][]string{
	from:   {"from", "source", "src", "fromnodeid"},
	to:     {"to", "target", "dst", "dest", "destination", "tonodeid"},
	weight: {"weight", "cost", "length", "distance"},
}

func (p *parser) line(line string) (err error) {
	if strings.HasPrefix(line, "%%MatrixMarket") {
		return errors.New("this is a Matrix Market file, whose line of sizes would pass for an edge: " +
			"delete that line and this one, and give -undirected if the matrix is symmetric")
	}
	fields := split(line)
	if len(fields) == 0 {
		return nil
	}
	if p.columns == 0 {
		p.columns, p.place = len(fields), [3]int{from, to, weight}
		if p.named = len(fields) > 1 && !slices.ContainsFunc(fields, looksNumeric); p.named {
			return p.header(fields)
		}
	}
	switch {
	case p.named && len(fields) > p.columns:
		return fmt.Errorf("%.60q has more fields than the first line, which was taken for a header", line)
	case len(fields) < 2 || !p.named && len(fields) > 3:
		return fmt.Errorf(`want "from to" or "from to weight", not %.60q`, line)
	}
	field := func(column int) string {
		if i := p.place[column]; i < len(fields) {
			return fields[i]
		}
		return ""
	}

	e := Edge{Weight: 1}
	if e.From, err = parseVertex(field(from)); err != nil {
		return err
	}
	if e.To, err = parseVertex(field(to)); err != nil {
		return err
	}
	// A default for some edges only would hide a damaged file.
	switch given, wanted := field(weight) != "", p.columns > 2; {
	case !p.weighted:
	case given && wanted:
		e.Weight, err = parseWeight(field(weight))
	case given:
		err = errors.New("a weight, though the first edge has none: give every edge one, or none")
	case wanted:
		err = errors.New("no weight, though the first line has a column for it: give every edge one, or none")
	}
	p.edges = append(p.edges, e)
	return err
}

// header finds the columns by name or, failing that, in their usual places.
func (p *parser) header(names []string) error {
	for column, known := range columnNames {
		if i := slices.IndexFunc(names, func(name string) bool { return slices.Contains(known, strings.ToLower(name)) }); i >= 0 {
			p.place[column] = i
		}
	}
	if at := p.place; at[from] == at[to] || at[weight] == at[from] || at[weight] == at[to] {
		return fmt.Errorf("cannot tell the columns from %.30q: name them from, to and weight", names)
	}
	return nil
}

func looksNumeric(field string) bool { return strings.IndexAny(field, "+-.0123456789") == 0 }

const separators = ",;|"

// split returns a line's fields, without a comment, quotes or empty ones at the end.
func split(line string) (fields []string) {
	for _, mark := range []string{"#", "%", "//"} {
		// Only after a blank, since "5%" is not 5.
		if i := strings.Index(line, mark); i == 0 || i > 0 && unicode.IsSpace(rune(line[i-1])) {
			line = line[:i]
		}
	}
	// The first separator decides, so that "1 2 0,5" is not taken for four fields.
	rest := strings.TrimSpace(strings.TrimLeftFunc(strings.TrimSpace(line), func(r rune) bool {
		return !unicode.IsSpace(r) && !strings.ContainsRune(separators, r)
	}))
	if strings.IndexAny(rest, separators) == 0 {
		fields = strings.Split(line, rest[:1])
	} else {
		fields = strings.Fields(line)
	}
	for i, field := range fields {
		fields[i] = strings.Trim(strings.TrimSpace(field), `"`)
	}
	for len(fields) > 0 && fields[len(fields)-1] == "" {
		fields = fields[:len(fields)-1]
	}
	return fields
}

func parseVertex(field string) (uint64, error) {
	if number, err := strconv.ParseUint(field, 10, 64); err == nil {
		return number, nil
	}
	// NumPy and pandas write 7 as 7.0 or 7.000000000000000000e+00.
	if f, err := strconv.ParseFloat(field, 64); err == nil && f >= 0 && f < 1<<53 && f == math.Trunc(f) {
		return uint64(f), nil
	}
	return 0, fmt.Errorf("bad vertex %.30q: want a whole number from 0 to 2^64-1", field)
}

func parseWeight(field string) (float64, error) {
	w, err := strconv.ParseFloat(field, 64)
	switch {
	case err != nil || math.IsNaN(w) || math.IsInf(w, 0):
		return 0, fmt.Errorf("bad weight %.30q: want a number such as 1250.5", field)
	case w < 0:
		return 0, fmt.Errorf("negative weight %s: a cycle of such edges would have no shortest path", field)
	}
	return w, nil
}
