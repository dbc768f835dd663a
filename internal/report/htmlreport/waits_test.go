package htmlreport

import (
	"image/color"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/recorder"

	"github.com/fairmatch/fairmatch/internal/report/simreport"
	"github.com/fairmatch/fairmatch/sim"
)

// A sketch is what a reader sees of a chart.
type sketch struct {
	texts                []string
	horizontal, vertical int // lines of the grid
	strokes              map[color.Color]int
}

func sketchOf(d drawing) sketch {
	var canvas recorder.Canvas
	d.plot.Draw(draw.NewCanvas(&canvas, d.width, d.height))
	s := sketch{strokes: map[color.Color]int{}}
	var pen color.Color
	for _, action := range canvas.Actions {
		switch a := action.(type) {
		case *recorder.SetColor:
			pen = a.Color
		case *recorder.FillString:
			s.texts = append(s.texts, a.String)
		case *recorder.Stroke:
			if s.strokes[pen]++; pen == mist && a.Path[0].Pos.Y == a.Path[1].Pos.Y {
				s.horizontal++
			} else if pen == mist {
				s.vertical++
			}
		}
	}
	return s
}

func TestTheChartOfWaitsCoversEveryRunInWholeDecades(t *testing.T) {
	for _, open := range []bool{false, true} {
		tail := []sim.TailPoint{{Wait: 20 * time.Microsecond, Share: 1}, {Wait: time.Millisecond, Share: 0.002}}
		runs := []simreport.Run{
			{Result: sim.Result{Policy: "nobody waits"}},
			{Result: sim.Result{Policy: "round-robin", Tail: tail[:1], Waits: sim.Waits{Worst: time.Millisecond, WorstAtLeast: open}}},
			{Result: sim.Result{Policy: "lowest-rank", Tail: tail, Waits: sim.Waits{Worst: 50 * time.Millisecond, WorstAtLeast: open}}},
		}
		looks := looksOf([]string{"nobody waits", "round-robin", "lowest-rank"})
		s, key := waitSection(runs, looks), looks.key()
		if open {
			key = append(key, keyEntry{ink, "→", atLeastKey.Text})
		}
		assert.Equal(t, key, s.Key)
		require.Len(t, s.Panels, 1)
		assert.Equal(t, open, s.Panels[0].isOpen)

		p, seen := s.Panels[0].Chart.plot, sketchOf(s.Panels[0].Chart)
		assert.InDeltaSlice(t, []float64{4, 8, -3, 0}, []float64{p.X.Min, p.X.Max, p.Y.Min, p.Y.Max}, 1e-9)
		assert.Subset(t, seen.texts, []string{"wait", "share of requests", "0.1%", "100%"})
		assert.Equal(t, []int{4, 5}, []int{seen.horizontal, seen.vertical}, "a line at each decade")
		assert.True(t, seen.strokes[red] > 0 && seen.strokes[blue] > 0 && seen.strokes[orange] == 0)
	}
}

func TestATailFallsJustAfterEachWait(t *testing.T) {
	want := plotter.XYs{{X: 0, Y: 0}, {X: 1, Y: 0}, {X: 1, Y: -1}, {X: 2, Y: -1}, {X: 2, Y: -1}, {X: 4, Y: -1}}
	got := steps([]sim.TailPoint{{Wait: 10, Share: 1}, {Wait: 100, Share: 0.1}}, 10_000)
	require.Len(t, got, len(want))
	for i, p := range got {
		assert.InDeltaSlice(t, []float64{want[i].X, want[i].Y}, []float64{p.X, p.Y}, 1e-9, "point %d", i)
	}
}

func TestThroughputIsOfAllRanksAndLeavesOutASliver(t *testing.T) {
	whole := plotter.XYs{{X: 1e9, Y: 15}, {X: 3e9, Y: 35}}
	for elapsed, want := range map[time.Duration]plotter.XYs{
		5 * time.Second:         whole,
		5500 * time.Millisecond: append(slices.Clone(whole), plotter.XY{X: 4.75e9, Y: 2}),
	} {
		run := simreport.Run{Result: sim.Result{Policy: "round-robin", Elapsed: elapsed}}
		run.Timeline = sim.Timeline{Step: 2 * time.Second, Served: [][]int{{10, 30, 1}, {20, 40, 2}}}
		assert.Equal(t, want, throughputOf(run))

		chart := throughputSection([]simreport.Run{run}, looksOf([]string{run.Policy})).Panels[0].Chart
		p, seen := chart.plot, sketchOf(chart)
		assert.Equal(t, []float64{0, float64(elapsed), 0, 35}, []float64{p.X.Min, p.X.Max, p.Y.Min, p.Y.Max})
		assert.Equal(t, []int{4, 0}, []int{seen.horizontal, seen.vertical}, "a line at each ten")
		assert.Positive(t, seen.strokes[blue])
	}
}

func TestTheChartOfWaitsShowsUpToSixDecades(t *testing.T) {
	for want, run := range map[string]sim.Result{
		"wait from 0 to 1: 1ns@0 10ns@1":                            {},
		"wait from 3 to 10: 1µs@3 @4 100µs@5 @6 10ms@7 @8 1s@9 @10": {Tail: []sim.TailPoint{{Wait: 1, Share: 1}}, Waits: sim.Waits{Worst: 2 * time.Second}},
	} {
		p := waitSection([]simreport.Run{{Result: run}}, looksOf([]string{""})).Panels[0].Chart.plot
		assert.Equal(t, want, scaleOf(p.X))
		assert.Equal(t, "share of requests from -2 to 0: 1%@-2 10%@-1 100%@0", scaleOf(p.Y))
	}
}

func TestARunOfNoLengthStillHasAChartOfThroughput(t *testing.T) {
	run := simreport.Run{Result: sim.Result{Timeline: sim.Timeline{Step: 10, Served: [][]int{{0}}}}}
	assert.Equal(t, plotter.XYs{{}}, throughputOf(run))
	p := throughputSection([]simreport.Run{run}, looksOf([]string{""})).Panels[0].Chart.plot
	assert.Equal(t, []string{"time from 0 to 1: 0s@0 1ns@1", "answers in a second from 0 to 1: 0 1"}, []string{scaleOf(p.X), scaleOf(p.Y)})
}

func TestTheMarksOfThroughputAreSpreadAlongTheLines(t *testing.T) {
	runs := []simreport.Run{runOf("lowest-rank"), runOf("round-robin")}
	for i := range runs {
		runs[i].Elapsed, runs[i].Timeline.Served = 12*time.Millisecond, [][]int{slices.Repeat([]int{1 + i}, 12)}
	}
	chart := throughputSection(runs, looksOf([]string{"lowest-rank", "round-robin"})).Panels[0].Chart
	var canvas recorder.Canvas
	c := draw.NewCanvas(&canvas, chart.width, chart.height)
	chart.plot.Draw(c)
	data := chart.plot.DataCanvas(c)
	var steps []int
	for _, action := range canvas.Actions {
		// A ring has an arc, and a square five points. Each starts beside its centre.
		if stroke, ok := action.(*recorder.Stroke); ok && (len(stroke.Path) == 5 || stroke.Path[len(stroke.Path)-1].Type == vg.ArcComp) {
			steps = append(steps, int(12*(stroke.Path[0].Pos.X-data.Min.X)/data.Size().X))
		}
	}
	assert.Equal(t, []int{3, 9}, steps)
}
