package htmlreport

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"gonum.org/v1/plot"

	"github.com/fairmatch/fairmatch/internal/sweep"
)

// ticksOf writes each tick's label, and its place unless the label says that.
func ticksOf(ticker plot.Ticker, low, high float64) string {
	var words []string
	for _, tick := range ticker.Ticks(low, high) {
		word := tick.Label
		if place := fmt.Sprintf("%.4g", tick.Value); place != word {
			word += "@" + place
		}
		if tick.Value < low || tick.Value > high {
			word += "(outside)"
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

func scaleOf(a plot.Axis) string {
	return fmt.Sprintf("%s from %.4g to %.4g: %s", a.Label.Text, a.Min, a.Max, ticksOf(a.Tick.Marker, a.Min, a.Max))
}

func TestTicksAreAboutFiveRoundNumbers(t *testing.T) {
	whole, fine := roundTicks(sweep.Number.Format), fineTicks(sweep.Number.Format)
	for want, got := range map[string]string{
		"0":                     ticksOf(whole, 0, 0.9),
		"0 1 2 3 4 5":           ticksOf(whole, 0, 5.5),
		"0 2 4":                 ticksOf(whole, 0, 5.6),
		"0 5 10":                ticksOf(whole, 0, 12),
		"0 10 20":               ticksOf(whole, 0, 28),
		"0 20 40":               ticksOf(whole, 0, 56),
		"0 1 2":                 ticksOf(whole, -3, 2),
		"102 104 106 108":       ticksOf(whole, 101, 109),
		"3 4 5":                 ticksOf(whole, 3+1e-9, 5-1e-9),
		"0.1 0.15 0.2 0.25 0.3": ticksOf(fine, 0.1, 0.3),
		"0.001 0.0015 0.002":    ticksOf(fine, 0.0008, 0.0021),
		"0 0.000000001@1e-09":   ticksOf(fine, 0, 1e-9),
		"3":                     ticksOf(rankTicks(3, 3), 0, 999),
		"1 2 3 4 5 6 7 8 9 10":  ticksOf(rankTicks(1, 10), 0, 999),
		"1 3 6 9 11":            ticksOf(rankTicks(1, 11), 0, 999),
		"0 64 128 192 255":      ticksOf(rankTicks(0, 255), 0, 999),
		"128 192 255":           ticksOf(rankTicks(128, 255), 0, 999),
	} {
		assert.Equal(t, want, got)
	}
	assert.Equal(t, "2ns", asDuration(1.6))
}

func TestALogarithmicAxisHasWholeDecadesAndNamesThoseWithRoom(t *testing.T) {
	for ends, want := range map[[2]float64]string{
		{1, 1}:      " from 0 to 1: 1@0 10@1",
		{0.2, 20}:   " from -1 to 2: 0.1@-1 1@0 10@1 100@2",
		{1e3, 1e4}:  " from 3 to 4: 1000@3 10000@4",
		{0.01, 0.1}: " from -2 to -1: 0.01@-2 0.1@-1",
		{999, 1001}: " from 2 to 4: 100@2 1000@3 10000@4",
		{2, 9e5}:    " from 0 to 6: 1@0 10@1 100@2 1000@3 10000@4 100000@5 1000000@6",
		{2, 1.1e6}:  " from 0 to 7: 1@0 @1 100@2 @3 10000@4 @5 1000000@6 @7",
	} {
		var axis plot.Axis
		decades(&axis, ends[0], ends[1], sweep.Number.Format)
		assert.Equal(t, want, scaleOf(axis))
	}
}
