package main

import (
	"errors"
	"image/color"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/fairmatch/fairmatch/bench/internal/figures"
)

const charted = "anysource"

// drawChart plots one case against depth.
func (r *results) drawChart(file string) error {
	plot.DefaultFont = font.Font{Typeface: "Liberation", Variant: "Sans"}
	p := plot.New()
	p.Title.Text = "A send and its wildcard receive, behind unrelated messages"
	p.Title.Padding = vg.Points(8)
	p.X.Label.Text, p.Y.Label.Text = "messages waiting", "time, on a log scale"
	p.Y.Scale = plot.LogScale{}
	p.Y.Tick.Marker = plot.ConstantTicks{
		{Value: 10, Label: "10 ns"}, {Value: 1e2, Label: "100 ns"}, {Value: 1e3, Label: "1 µs"},
		{Value: 1e4, Label: "10 µs"}, {Value: 1e5, Label: "100 µs"}, {Value: 1e6, Label: "1 ms"},
	}
	p.Y.Min, p.Y.Max = 10, 1e6
	p.Legend.Top, p.Legend.Left, p.Legend.XOffs = true, true, vg.Points(10)
	grid := plotter.NewGrid()
	grid.Vertical.Color, grid.Horizontal.Color = nil, color.Gray{Y: 225}
	p.Add(grid)

	var rows []row
	var depths []string
	for _, at := range r.rows {
		if at.name == charted {
			rows, depths = append(rows, at), append(depths, figures.Number(float64(at.depth)))
		}
	}
	if rows == nil {
		return errors.New("no chart: " + charted + " was not measured")
	}
	p.NominalX(depths...)
	for _, line := range []struct {
		column column
		label  string
		color  color.Color
		shape  draw.GlyphDrawer
	}{
		{openMPI, string(openMPI), color.RGBA{R: 213, G: 94, A: 255}, draw.BoxGlyph{}},
		{mpich, string(mpich), color.RGBA{R: 230, G: 159, A: 255}, draw.PyramidGlyph{}},
		{mutexSlice, "a slice under a mutex", color.Gray{Y: 140}, draw.RingGlyph{}},
		{ours, string(ours), color.RGBA{G: 114, B: 178, A: 255}, draw.CircleGlyph{}},
	} {
		var points plotter.XYs
		for i, at := range rows {
			if s := r.best(at, line.column); s != nil {
				points = append(points, plotter.XY{X: float64(i), Y: s.Median()})
			}
		}
		if points == nil {
			continue
		}
		path, marks, err := plotter.NewLinePoints(points)
		if err != nil {
			return err
		}
		path.Color, path.Width, marks.Color, marks.Shape = line.color, vg.Points(1.5), line.color, line.shape
		p.Add(path, marks)
		p.Legend.Add(line.label, path, marks)
	}
	return p.Save(7*vg.Inch, 3.6*vg.Inch, file)
}
