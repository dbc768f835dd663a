package htmlreport

import (
	"fmt"
	"image/color"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/recorder"
)

// boxesOf returns the boxes of each colour, as "left..right × bottom..top" in the units of the axes.
func boxesOf(p *plot.Plot) map[rgb][]string {
	var canvas recorder.Canvas
	c := draw.NewCanvas(&canvas, 1e6, 1e6)
	p.Draw(c)
	data := p.DataCanvas(c)
	read := func(at vg.Length, from, to vg.Length, axis plot.Axis) float64 {
		return math.Round(100*(axis.Min+float64((at-from)/(to-from))*(axis.Max-axis.Min))) / 100
	}
	x := func(at vg.Point) float64 { return read(at.X, data.Min.X, data.Max.X, p.X) }
	y := func(at vg.Point) float64 { return read(at.Y, data.Min.Y, data.Max.Y, p.Y) }
	boxes := map[rgb][]string{}
	var pen color.Color
	for _, action := range canvas.Actions {
		switch a := action.(type) {
		case *recorder.SetColor:
			pen = a.Color
		case *recorder.Fill:
			for path := range slices.Chunk(a.Path, 5) {
				if shade, ok := pen.(rgb); ok {
					boxes[shade] = append(boxes[shade], fmt.Sprintf("%v..%v × %v..%v", x(path[0].Pos), x(path[2].Pos), y(path[0].Pos), y(path[2].Pos)))
				}
			}
		}
	}
	return boxes
}

func TestRanksHaveBarsWithGapsAndThenWithoutAndThenShareThem(t *testing.T) {
	for ranks, want := range map[int]map[rgb][]string{
		40:  {blue: {"0.6..1.4 × 0..1", "1.6..2.4 × 0..20", "2.6..3.4 × 0..20", "39.6..40.4 × 0..3"}, blush: {"4.5..6.5 × 0..21"}},
		41:  {blue: {"0.5..1.5 × 0..1", "1.5..3.5 × 0..20", "40.5..41.5 × 0..3"}, blush: {"4.5..6.5 × 0..21"}},
		256: {blue: {"0.5..1.5 × 0..1", "1.5..3.5 × 0..20", "255.5..256.5 × 0..3"}, blush: {"4.5..6.5 × 0..21"}},
		257: {blue: {"0.5..4.5 × 0..20", "256.5..257.5 × 0..3"}, blush: {"4.5..6.5 × 0..21"}},
	} {
		counts := make([]int, 1+ranks)
		counts[1], counts[2], counts[3], counts[ranks] = 1, 20, 20, 3
		assert.Equal(t, want, boxesOf(byRank{counts: counts, first: 1, starved: []int{5, 6}}.chart()), ranks)
	}
}

func TestAChartByRankHasRoomForTwiceAFairShare(t *testing.T) {
	for share, want := range map[float64][]float64{0: {1, 0}, 0.25: {1, 1}, 3: {6, 1}} {
		p := byRank{counts: []int{0, 0}, fairShare: share}.chart()
		assert.Equal(t, want, []float64{p.Y.Max, float64(sketchOf(drawn(p, 200, 200)).strokes[ink])}, "the top, and the lines")
	}
}

func TestOneRankInThousandsCanBeSeenButOnlyAWideShadeIsNamed(t *testing.T) {
	chart := func(starved ...int) string {
		counts := make([]int, 12)
		counts[0], counts[11] = 1, 100_000
		return svg(300, 100, func(c vg.Canvas) { byRank{counts: counts, starved: starved}.chart().Draw(draw.NewCanvas(c, 300, 100)) })
	}
	assert.NotContains(t, chart(1), "starved")
	assert.Regexp(t, `<text x="\S+" y="\S+"[^>]*fill:#C0392B">starved<`, chart(1, 2))

	var canvas recorder.Canvas
	p := plot.New()
	p.X.Min, p.X.Max, p.Y.Min, p.Y.Max = 0, 128, 0, 128
	(&fill{boxes: []box{{2, 2.01, 4, 4.01}}}).Plot(draw.NewCanvas(&canvas, 128, 128), p)
	assert.Equal(t, vg.Rectangle{Min: vg.Point{X: 2, Y: 4}, Max: vg.Point{X: 3, Y: 5}}.Path(), canvas.Actions[1].(*recorder.Fill).Path)
}

func TestABoxIsJoinedOnlyToOneThatItContinues(t *testing.T) {
	var f fill
	for _, b := range []box{{0, 1, 0, 2}, {1, 2, 0, 2}, {2, 3, 1, 2}, {3, 4, 1, 3}, {5, 6, 1, 3}} {
		f.add(b)
	}
	assert.Equal(t, []box{{0, 2, 0, 2}, {2, 3, 1, 2}, {3, 4, 1, 3}, {5, 6, 1, 3}}, f.boxes)
}

func TestAMapShadesEachCellByItsOwnFairShare(t *testing.T) {
	nothing, under, about, over := serviceMapKey[0].Color, serviceMapKey[1].Color, serviceMapKey[2].Color, serviceMapKey[3].Color
	// A fair share is 4 for each rank in a whole step. The first and the last row have one rank, and the last step is a half.
	m := serviceMap{first: 1, last: 4, ranksPerRow: 2, step: 10, end: 35, fairShare: 14, counts: [][]int{{1, 2, 8, 5}, {3, 4, 17, 0}, {9, 0, 0, 4, 1}}}
	assert.Equal(t, map[rgb][]string{
		nothing: {"0..35 × 0.5..4.5"},
		under:   {"0..10 × 0.5..1.5", "0..10 × 1.5..3.5"},
		about:   {"10..30 × 0.5..1.5", "10..20 × 1.5..3.5", "30..35 × 3.5..4.5"},
		over:    {"30..35 × 0.5..1.5", "20..30 × 1.5..3.5", "0..10 × 3.5..4.5"},
	}, boxesOf(m.chart()))

	m = serviceMap{first: 1, last: 1, ranksPerRow: 2, step: 1, end: 2, fairShare: 0.1, counts: [][]int{{1, 2, 1}}}
	assert.Equal(t, map[rgb][]string{nothing: {"0..2 × 0.5..1.5"}, about: {"0..1 × 0.5..1.5"}, over: {"1..2 × 0.5..1.5"}}, boxesOf(m.chart()))
	m.end = 0
	assert.Equal(t, map[rgb][]string{nothing: {"0..1 × 0.5..1.5"}}, boxesOf(m.chart()))
}
