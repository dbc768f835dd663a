package htmlreport

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"

	"github.com/fairmatch/fairmatch/internal/report/simreport"
	"github.com/fairmatch/fairmatch/internal/sweep"
)

// worstOfSweep returns the runs with the values that were least fair, over all policies.
func worstOfSweep(r simreport.Report) []simreport.Run {
	unfairness := map[string]float64{}
	for _, run := range r.Runs {
		unfairness[run.Value] += 1 - run.Jain
	}
	worst := slices.MaxFunc(r.Runs, func(a, b simreport.Run) int { return cmp.Compare(unfairness[a.Value], unfairness[b.Value]) })
	return slices.DeleteFunc(slices.Clone(r.Runs), func(run simreport.Run) bool { return run.Value != worst.Value })
}

// A sweepPlot draws figures against one axis of a sweep.
type sweepPlot struct {
	name   string
	axis   int               // in a point's values
	points []simreport.Point // all of them, so that a figure's charts share a scale
	looks  looks
}

// sweepSections draws the figures against the first axis that has quantities. It has a
// section for each combination of the other axes.
func sweepSections(r simreport.Report) (sections []section) {
	const mostSections = 12
	s, axes, note := sweepPlot{points: r.Points()}, r.Axes(), ""
	if len(axes) == 0 { // only the seed is swept, so show each
		s.points, axes = nil, []string{"seed"}
		for _, run := range r.Runs {
			s.points = append(s.points, simreport.Point{Policy: run.Policy, Values: []string{run.Value}, Runs: []simreport.Run{run}})
		}
	} else if r.HasSeeds() {
		note = r.SeedNote()
	}
	s.axis = max(0, slices.IndexFunc(s.points[0].Values, func(value string) bool { _, _, ok := sweep.Quantity(value); return ok }))
	s.name = axes[s.axis]
	s.looks = looksOf(policiesIn(r))

	var wheres []string
	groups, others := map[string][]simreport.Point{}, slices.Delete(slices.Clone(axes), s.axis, s.axis+1)
	for _, p := range s.points {
		where := simreport.Where(others, slices.Delete(slices.Clone(p.Values), s.axis, s.axis+1))
		if groups[where] = append(groups[where], p); len(groups[where]) == 1 {
			wheres = append(wheres, where)
		}
	}
	if len(wheres) > mostSections {
		note += fmt.Sprintf(" Only the first %d of %d combinations are drawn; the table has them all.", mostSections, len(wheres))
	}
	figures := sweptFigures(r)
	for _, where := range wheres[:min(len(wheres), mostSections)] {
		one := section{Title: "As " + r.Spelled(s.name) + " varies", Note: note, Key: s.looks.key()}
		if where != "" {
			one.Title += ", with " + where
		}
		for _, f := range figures {
			chart, isOpen := s.chart(groups[where], f.Figure)
			if isOpen && len(one.Key) == len(s.looks) {
				one.Key = append(one.Key, atLeastKey)
			}
			one.Panels = append(one.Panels, panel{Caption: f.caption, Chart: drawn(chart, panelWidth(3), panelHeight), isOpen: isOpen})
		}
		sections = append(sections, one)
	}
	return sections
}

func policiesIn(r simreport.Report) (policies []string) {
	for _, points := range r.ByPolicy() {
		policies = append(policies, points[0].Policy)
	}
	return policies
}

type captioned struct {
	simreport.Figure
	caption string
}

func sweptFigures(r simreport.Report) []captioned {
	var figures []captioned
	if r.Workload == "ray" {
		figures = []captioned{{simreport.OwnRequests, "Last rank's own requests per interval"}, {simreport.Replies, "Last rank's replies per interval"}}
	}
	figures = append(figures, captioned{simreport.Starved, "Senders that starved"}, captioned{simreport.Jain, "Jain's index"},
		captioned{simreport.Throughput, "Answers in a second"})
	if r.LoadVaries() {
		figures = append(figures, captioned{simreport.OfferedLoad, "Offered load"})
	}
	figures = append(figures, captioned{simreport.P99Wait, "99th percentile of the waits"}, captioned{simreport.WorstWait, "Worst wait"})
	for _, table := range r.Tables()[1:] {
		for _, f := range table.Figures {
			if f.Heading != simreport.WorstWait.Heading && f.Heading != "share of answers" {
				figures = append(figures, captioned{f, table.Stream + ": " + f.Heading})
			}
		}
	}
	return figures
}

// chart sorts the points along the axis. It also reports whether a value is only a lower bound.
func (s sweepPlot) chart(points []simreport.Point, f simreport.Figure) (p *plot.Plot, isOpen bool) {
	p = newChart(s.name, f.Heading)
	x, isQuantity := s.across(&p.X)
	y := s.up(&p.Y, f)
	p.Add(grid(false))
	slices.SortStableFunc(points, func(a, b simreport.Point) int { return cmp.Compare(x(a), x(b)) })
	series := map[string][]mark{}
	for _, point := range points {
		e := point.Estimate(f)
		m := mark{x: x(point), y: y(e.Median), low: y(e.Low), high: y(e.High)}
		if e.AtLeast || e.HighAtLeast {
			m.arrow, isOpen = "↑", true
		}
		series[point.Policy] = append(series[point.Policy], m)
	}
	for _, l := range s.looks {
		var path plotter.XYs
		for _, m := range series[l.policy] {
			path = append(path, plotter.XY{X: m.x, Y: m.y})
		}
		if isQuantity && s.name != "seed" && len(path) > 1 {
			p.Add(l.line(path))
		}
		p.Add(marks{l, series[l.policy]})
	}
	return p, isOpen
}

// across sets up the swept axis, and returns a point's place on it. Names are evenly
// spaced. Quantities are true to scale, which is logarithmic if that spreads them better.
func (s sweepPlot) across(axis *plot.Axis) (place func(simreport.Point) float64, isQuantity bool) {
	var names []string
	var values []float64
	unit := sweep.Number
	for _, p := range s.points {
		if name := p.Values[s.axis]; !slices.Contains(names, name) {
			names = append(names, name)
			if x, u, ok := sweep.Quantity(name); ok {
				values, unit = append(values, x), max(unit, u)
			}
		}
	}
	if len(values) < len(names) || len(values) == 1 {
		var ticks plot.ConstantTicks
		for i, name := range names {
			ticks = append(ticks, plot.Tick{Value: float64(i), Label: name})
		}
		axis.Min, axis.Max, axis.Tick.Marker = -0.5, float64(len(names))-0.5, ticks
		return func(p simreport.Point) float64 { return float64(slices.Index(names, p.Values[s.axis])) }, false
	}

	slices.Sort(values)
	label := func(x float64) string { return strings.Replace(unit.Format(x), "us", "µs", 1) }
	low, middle, high := values[0], values[(len(values)-1)/2], values[len(values)-1]
	axis.Min, axis.Max, axis.Padding, axis.Tick.Marker = low, high, 6, fineTicks(label)
	quantity := func(p simreport.Point) float64 { x, _, _ := sweep.Quantity(p.Values[s.axis]); return x }
	if low <= 0 || high < 16*low || middle >= (low+high)/4 {
		return quantity, true
	}
	logTicks(axis, values, label)
	axis.Label.Text += " (log scale)"
	return func(p simreport.Point) float64 { return math.Log10(quantity(p)) }, true
}

// up sets up a figure's axis, and returns a value's place on it. It starts at 0, unless the
// values need a logarithmic scale; then 0 has a tick of its own below the others.
func (s sweepPlot) up(axis *plot.Axis, f simreport.Figure) (place func(float64) float64) {
	least, most, hasZero := math.Inf(1), 0.0, false
	for _, p := range s.points {
		e := p.Estimate(f)
		for _, value := range []float64{e.Low, e.Median, e.High} {
			if most, hasZero = max(most, value), hasZero || value == 0; value > 0 {
				least = min(least, value)
			}
		}
	}
	label := func(value float64) string { return f.Kind.Text(value, false) }
	if f.Kind == simreport.Fraction {
		most, label = 1, sweep.Number.Format
	}
	axis.Min, axis.Max, axis.Padding, axis.Tick.Marker = 0, max(1, most), 6, roundTicks(label)
	switch {
	case f.Kind != simreport.Fraction && f.Column != simreport.Starved.Column && most > 30*least:
		if decades(axis, least, most, label); hasZero {
			axis.Min--
			axis.Tick.Marker = append(axis.Tick.Marker.(plot.ConstantTicks), plot.Tick{Value: axis.Min, Label: "0"})
		}
		axis.Label.Text += " (log scale)"
		floor := axis.Min
		return func(value float64) float64 { return max(floor, math.Log10(value)) }
	case f.Kind == simreport.Fraction || f.Kind == simreport.Load:
		axis.Tick.Marker = fineTicks(label)
	}
	return func(value float64) float64 { return value }
}
