package htmlreport

import (
	"fmt"
	"image/color"
	"math"
	"time"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/vg"

	"github.com/fairmatch/fairmatch/internal/text/prose"
)

// An rgb is a colour, as 0xRRGGBB.
type rgb uint32

// Blue, orange and red stay apart for readers who confuse red with green.
const (
	ink    rgb = 0x1f2933
	grey   rgb = 0x8793a0
	mist   rgb = 0xe1e5ea
	blue   rgb = 0x1f6fb2
	orange rgb = 0xdd8a0b
	red    rgb = 0xc0392b
	blush  rgb = 0xf8d9d4
	teal   rgb = 0x1a9985
	purple rgb = 0x7b4fa8
)

func (c rgb) RGBA() (r, g, b, a uint32) {
	return color.RGBA{R: uint8(c >> 16), G: uint8(c >> 8), B: uint8(c), A: 0xff}.RGBA()
}

// Hex is for the template.
func (c rgb) Hex() string { return fmt.Sprintf("#%06x", uint32(c)) }

func sans(size vg.Length) font.Font {
	return font.Font{Typeface: "Liberation", Variant: "Sans", Size: size}
}

// newChart returns empty axes whose ticks are counts.
func newChart(x, y string) *plot.Plot {
	p := plot.New()
	p.X.Label.Text, p.Y.Label.Text = x, y
	for _, axis := range []*plot.Axis{&p.X, &p.Y} {
		axis.Label.TextStyle.Font, axis.Label.TextStyle.Color = sans(9.5), ink
		axis.Tick.Label.Font, axis.Tick.Label.Color = sans(9), ink
		axis.Color, axis.Tick.Color = grey, grey
		axis.Padding, axis.Label.Padding, axis.Tick.Length = 3, 3, 3
		axis.Tick.Marker = roundTicks(func(n float64) string { return prose.Int(int(n)) })
	}
	return p
}

func asDuration(ns float64) string { return prose.Duration(time.Duration(math.Round(ns))) }

// roundTicks marks about five round whole numbers.
func roundTicks(label func(float64) string) plot.Ticker { return ticksFrom(1, label) }

// fineTicks is for an axis that has fractions.
func fineTicks(label func(float64) string) plot.Ticker { return ticksFrom(1e-9, label) }

func ticksFrom(finest float64, label func(float64) string) plot.Ticker {
	const rounding = 1e-6
	return plot.TickerFunc(func(low, high float64) (ticks []plot.Tick) {
		step := finest
		for i := 0; (high-low)/step > 5.5; i++ {
			step *= [...]float64{2, 2.5, 2}[i%3]
		}
		first := max(0, math.Ceil(low/step-rounding))
		for i := 0; i <= int(high/step+rounding-first); i++ {
			v := (first + float64(i)) * step
			ticks = append(ticks, plot.Tick{Value: min(max(v, low), high), Label: label(v)})
		}
		return ticks
	})
}

// logTicks marks sorted values at their logarithms, and names those that have room.
//
// A logarithmic axis is a linear one of logarithms, because under plot.LogScale the
// library keeps room for the axis's label in the wrong place.
func logTicks(axis *plot.Axis, values []float64, label func(float64) string) {
	const mostLabels = 6
	axis.Min, axis.Max = math.Log10(values[0]), math.Log10(values[len(values)-1])
	var ticks plot.ConstantTicks
	next := axis.Min
	for _, v := range values {
		tick := plot.Tick{Value: math.Log10(v)}
		if tick.Value >= next {
			tick.Label, next = label(v), tick.Value+0.99*(axis.Max-axis.Min)/mostLabels
		}
		ticks = append(ticks, tick)
	}
	axis.Tick.Marker = ticks
}

// rankTicks marks the first and the last rank, and the quarters between.
func rankTicks(first, last int) plot.Ticker {
	var ticks plot.ConstantTicks
	mark := func(rank int) {
		if len(ticks) == 0 || ticks[len(ticks)-1].Value < float64(rank) {
			ticks = append(ticks, plot.Tick{Value: float64(rank), Label: fmt.Sprint(rank)})
		}
	}
	const few = 10
	for rank := first; rank < last && last-first < few; rank++ {
		mark(rank)
	}
	mark(first)
	for quarter := 1; quarter < 4; quarter++ {
		mark((last + 1) * quarter / 4)
	}
	mark(last)
	return ticks
}

// decades makes a logarithmic axis that covers low to high.
func decades(axis *plot.Axis, low, high float64, label func(float64) string) {
	const rounding = 1e-9 // the logarithm of 0.1 comes out just over -1
	first, last := int(math.Floor(math.Log10(low))), int(math.Ceil(math.Log10(high)-rounding))
	var values []float64
	for i := first; i <= max(first+1, last); i++ {
		values = append(values, math.Pow10(i))
	}
	logTicks(axis, values, label)
}
