package htmlreport

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/recorder"
)

// strokesOf returns the points of each line, as x, y, x, y and so on. A unit of the axes is a point.
func strokesOf(symbol string, m mark) (lines [][]vg.Length) {
	var canvas recorder.Canvas
	p := plot.New()
	p.X.Min, p.X.Max, p.Y.Min, p.Y.Max = 0, 128, 0, 128
	marks{look{symbol: symbol}, []mark{m}}.Plot(draw.NewCanvas(&canvas, 128, 128), p)
	for _, action := range canvas.Actions {
		if stroke, ok := action.(*recorder.Stroke); ok {
			var line []vg.Length
			for _, part := range stroke.Path {
				line = append(line, part.Pos.X, part.Pos.Y)
			}
			lines = append(lines, line)
		}
	}
	return lines
}

func TestAMarkHasItsIntervalAndThenItsArrow(t *testing.T) {
	assert.Equal(t, [][]vg.Length{
		{10, 15, 10, 30}, {8, 15, 12, 15}, {8, 30, 12, 30}, {7, 20, 13, 20}, {10, 30, 10, 36}, {8, 33.5, 10, 36, 12, 33.5},
	}, strokesOf("━", mark{x: 10, y: 20, low: 15, high: 30, arrow: "↑"}))
	assert.Equal(t, [][]vg.Length{{7, 20, 13, 20}, {10, 23, 10, 29}, {8, 26.5, 10, 29, 12, 26.5}},
		strokesOf("━", mark{x: 10, y: 20, arrow: "↑"}))
	assert.Equal(t, [][]vg.Length{{7, 20, 13, 20}, {13, 20, 19, 20}, {16.5, 18, 19, 20, 16.5, 22}},
		strokesOf("━", mark{x: 10, y: 20, arrow: "→"}))
}

func TestEachSymbolIsDrawnRoundItsValue(t *testing.T) {
	for symbol, want := range map[string][][]vg.Length{
		"○": {{13, 20, 10, 20}}, // where the arc starts, and its centre
		"□": {{7, 17, 13, 17, 13, 23, 7, 23, 7, 17}},
		"◇": {{7, 20, 10, 17, 13, 20, 10, 23, 7, 20}},
		"×": {{7, 17, 13, 23}, {7, 23, 13, 17}},
		"+": {{7, 20, 13, 20}, {10, 17, 10, 23}},
		"╌": {{7, 20, 9, 20}, {11, 20, 13, 20}},
	} {
		assert.Equal(t, want, strokesOf(symbol, mark{x: 10, y: 20}), symbol)
	}
}

func TestPoliciesLookApartAndTwoKeepTheirColours(t *testing.T) {
	long, dots, both := []vg.Length{5, 2.5}, []vg.Length{1.5, 2}, []vg.Length{6, 2, 1.5, 2}
	assert.Equal(t, looks{
		{"a", orange, "○", nil}, {"round-robin", blue, "□", long}, {"b", teal, "◇", dots}, {"lowest-rank", red, "×", both},
		{"c", purple, "+", nil}, {"d", ink, "○", long}, {"e", grey, "□", dots}, {"f", orange, "◇", both},
	}, looksOf([]string{"a", "round-robin", "b", "lowest-rank", "c", "d", "e", "f"}))
}
