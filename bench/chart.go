package main

import (
	"errors"
	"image/color"
	"math"
	"path/filepath"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// A chart plots one case against its size or depth. Both axes are linear in the
// logarithm, since plot.LogScale leaves wide margins for an axis's label.
type chart struct {
	file, name, title string
	x, y              string
	xTicks, yTicks    plot.ConstantTicks
	value             func(n int, nanoseconds float64) float64
	local             string // the label of the column goroutines
	legendBelow       bool   // and to the right
}

// drawCharts draws those whose case was measured.
func (r *results) drawCharts(folder string) (err error) {
	plot.DefaultFont = font.Font{Typeface: "Liberation", Variant: "Sans"}
	times := ticks(10, 10, "10 ns", "100 ns", "1 µs", "10 µs", "100 µs", "1 ms", "10 ms", "100 ms")
	sizes := ticks(1, 16, "1 B", "16 B", "256 B", "4 KiB", "64 KiB", "1 MiB", "16 MiB")
	time := func(_ int, nanoseconds float64) float64 { return nanoseconds }
	const size, local = "size of the message", "fairmatch, goroutines"
	for _, c := range []chart{
		{
			"speed.png", "anysource", "A send and its wildcard receive, behind unrelated messages", "messages waiting", "time",
			append(ticks(zero, 1, "0"), ticks(1, 10, "1", "10", "100", "1,000", "10,000", "100,000")...), times, time, "fairmatch", false,
		},
		{
			"latency.png", "sweep", "Latency: a message is written, sent, received and read", size, "half a round trip",
			append(ticks(zero, 1, "0"), sizes...), times, time, local, false,
		},
		{
			"bandwidth.png", "sweep", "Bandwidth: one message at a time is written, sent, received and read", size, "bandwidth",
			sizes, ticks(1e4, 10, "10 kB/s", "100 kB/s", "1 MB/s", "10 MB/s", "100 MB/s", "1 GB/s", "10 GB/s", "100 GB/s"),
			func(n int, nanoseconds float64) float64 { return float64(n) / nanoseconds * 1e9 }, local, true,
		},
	} {
		err = errors.Join(err, r.draw(c, filepath.Join(folder, c.file)))
	}
	return errors.Join(err, r.drawSpeedUps(filepath.Join(folder, "speedups.png")))
}

var (
	vermilion = color.RGBA{R: 213, G: 94, A: 255}
	green     = color.RGBA{G: 158, B: 115, A: 255}
	blue      = color.RGBA{G: 114, B: 178, A: 255}
)

// zero is where 0 is drawn, since a logarithmic axis has no place for it.
const zero = 0.25

func ticks(first, ratio float64, labels ...string) (all plot.ConstantTicks) {
	for i, label := range labels {
		all = append(all, plot.Tick{Value: math.Log10(first * math.Pow(ratio, float64(i))), Label: label})
	}
	return all
}

func (r *results) draw(c chart, file string) error {
	p := plot.New()
	p.Title.Text, p.Title.Padding = c.title, vg.Points(8)
	p.X.Label.Text, p.Y.Label.Text = c.x+", on a log scale", c.y+", on a log scale"
	p.X.Tick.Marker, p.Y.Tick.Marker = c.xTicks, c.yTicks
	p.Legend.Padding, p.Legend.XOffs, p.Legend.YOffs = vg.Points(2), vg.Points(-25), vg.Points(10)
	if !c.legendBelow {
		p.Legend.Top, p.Legend.Left, p.Legend.XOffs, p.Legend.YOffs = true, true, vg.Points(10), 0
	}
	grid := plotter.NewGrid()
	grid.Vertical.Color, grid.Horizontal.Color = color.Gray{Y: 210}, color.Gray{Y: 210}
	p.Add(grid)

	for _, line := range []struct {
		column column
		label  string
		color  color.Color
		shape  draw.GlyphDrawer
	}{
		{openMPI, "Open MPI", vermilion, draw.BoxGlyph{}},
		{mpich, "MPICH", color.RGBA{R: 230, G: 159, A: 255}, draw.PyramidGlyph{}},
		{mutexSlice, "a slice under a mutex", color.Gray{Y: 140}, draw.RingGlyph{}},
		{goroutines, c.local, green, draw.RingGlyph{}},
		{processes, "fairmatch, processes", blue, draw.CircleGlyph{}},
	} {
		var points plotter.XYs
		for _, at := range r.rows(c.name) {
			if s := r.best(at, line.column); s != nil && c.value(at.n, s.Median()) > 0 {
				points = append(points, plotter.XY{X: math.Log10(max(float64(at.n), zero)), Y: math.Log10(c.value(at.n, s.Median()))})
			}
		}
		if len(points) < 2 {
			continue
		}
		path, marks, err := plotter.NewLinePoints(points)
		if err != nil {
			return err
		}
		path.Color, path.Width = line.color, vg.Points(1.2)
		marks.Color, marks.Shape, marks.Radius = line.color, line.shape, vg.Points(2)
		p.Add(path, marks)
		p.Legend.Add(line.label, path, marks)
	}
	if p.Y.Min > p.Y.Max {
		return nil // it has no line
	}
	p.Y.Min, p.Y.Max = math.Floor(p.Y.Min)-0.1, p.Y.Max+0.3
	return p.Save(7*vg.Inch, 4*vg.Inch, file)
}
