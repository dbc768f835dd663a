// Package figures reduces what the benchmarks measure, turn by turn, to medians and
// ratios, and writes them as Markdown.
package figures

import (
	"fmt"
	"slices"
)

// A Series has one figure for each turn. It is empty if nothing was measured.
type Series []float64

// Over returns the ratio in each turn.
func (s Series) Over(other Series) Series {
	return Pairwise(s, other, func(a, b float64) float64 { return a / b })
}

// Pairwise leaves out a turn that only one side finished.
func Pairwise(a, b Series, f func(a, b float64) float64) (s Series) {
	for i := range min(len(a), len(b)) {
		s = append(s, f(a[i], b[i]))
	}
	return s
}

// Median needs at least one figure.
func (s Series) Median() float64 {
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[len(sorted)/2] + sorted[(len(sorted)-1)/2]) / 2
}

// String gives the median.
func (s Series) String() string {
	if s == nil {
		return ""
	}
	return Number(s.Median())
}

// Spread gives the median, and the range if there is one.
func (s Series) Spread() string {
	if s == nil || Number(slices.Min(s)) == Number(slices.Max(s)) {
		return s.String()
	}
	return fmt.Sprintf("%s (%s–%s)", s, Number(slices.Min(s)), Number(slices.Max(s)))
}
