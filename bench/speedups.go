package main

import (
	"image/color"
	"math"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// A range that passes these is cut off there.
const leastDrawn, mostDrawn = 0.2, 16

func speedUpAt(x, y float64) plotter.XY {
	return plotter.XY{X: math.Log2(min(max(x, leastDrawn), mostDrawn)), Y: y}
}

// drawSpeedUps draws a line for each row in which our processes have a peer, but for the sweep.
func (r *results) drawSpeedUps(file string) error {
	var names []string
	var medians, local, targets plotter.XYs
	var ranges []plotter.XYs
	for _, e := range slices.Backward(r.entries) {
		s, y := r.speedUp(e.row, processes), float64(len(names))
		if s == nil || e.section == sweep {
			continue
		}
		names = append(names, e.label()+", "+whole(e.n)+" B")
		medians, ranges = append(medians, speedUpAt(s.Median(), y)), append(ranges, plotter.XYs{speedUpAt(slices.Min(s), y), speedUpAt(slices.Max(s), y)})
		if s := r.speedUp(e.row, goroutines); s != nil {
			local = append(local, speedUpAt(s.Median(), y))
		}
		if e.target > 0 {
			targets = append(targets, speedUpAt(e.target, y))
		}
	}
	if names == nil {
		return nil
	}

	p := plot.New()
	p.Title.Text, p.Title.Padding = "Speed-up over the faster of Open MPI and MPICH", vg.Points(8)
	p.X.Label.Text = "the peer's time over ours, on a log scale: right of 1, we are faster"
	p.X.Tick.Marker = plot.ConstantTicks{{Value: -2, Label: "¼"}, {Value: -1, Label: "½"}, {Label: "1"}, {Value: 1, Label: "2"}, {Value: 2, Label: "4"}, {Value: 3, Label: "8"}}
	p.NominalY(names...)
	p.Legend.Top, p.Legend.Padding = true, vg.Points(2)
	grid := plotter.NewGrid()
	grid.Vertical.Color, grid.Horizontal.Color = color.Gray{Y: 210}, color.Gray{Y: 235}
	top := float64(len(names))
	p.Add(grid, &plotter.Line{XYs: plotter.XYs{{Y: -1}, {Y: top}}, LineStyle: plotter.DefaultLineStyle})
	for _, ends := range ranges {
		p.Add(&plotter.Line{XYs: ends, LineStyle: draw.LineStyle{Color: blue, Width: vg.Points(1)}})
	}
	for _, marks := range []struct {
		label string
		at    plotter.XYs
		style draw.GlyphStyle
	}{
		{"target", targets, draw.GlyphStyle{Color: vermilion, Radius: vg.Points(3), Shape: draw.CrossGlyph{}}},
		{"goroutines", local, draw.GlyphStyle{Color: green, Radius: vg.Points(2.5), Shape: draw.RingGlyph{}}},
		{"processes, with their range", medians, draw.GlyphStyle{Color: blue, Radius: vg.Points(3), Shape: draw.CircleGlyph{}}},
	} {
		scatter := &plotter.Scatter{XYs: marks.at, GlyphStyle: marks.style}
		p.Add(scatter)
		p.Legend.Add(marks.label, scatter)
	}
	p.X.Min, p.X.Max = math.Log2(leastDrawn), math.Log2(mostDrawn)
	return p.Save(7*vg.Inch, vg.Inch+vg.Points(14*top), file)
}
