package htmlreport

import (
	"cmp"
	"slices"
	"time"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg/draw"

	"github.com/fairmatch/fairmatch/internal/report/simreport"
)

var policyColors = []rgb{red, blue, orange, teal, purple}

// worstOfSweep returns the runs with the value that was least fair, over all policies.
func worstOfSweep(r simreport.Report) []simreport.Run {
	unfairness := map[string]float64{}
	for _, run := range r.Runs {
		unfairness[run.Value] += 1 - run.Jain
	}
	worst := slices.MaxFunc(r.Runs, func(a, b simreport.Run) int { return cmp.Compare(unfairness[a.Value], unfairness[b.Value]) })
	return slices.DeleteFunc(slices.Clone(r.Runs), func(run simreport.Run) bool { return run.Value != worst.Value })
}

func sweepSection(r simreport.Report) section {
	s := section{
		Title: "As --" + r.Sweep + " varies",
		Note:  "The values are evenly spaced, whatever their size. The charts further down are of the one that was least fair.",
	}
	for i, runs := range r.ByPolicy() {
		s.Key = append(s.Key, keyEntry{policyColors[i%len(policyColors)], "●", runs[0].Policy})
	}
	add := func(caption string, p *plot.Plot) {
		s.Panels = append(s.Panels, panel{Caption: caption, SVG: inline(p, panelWidth(3), panelHeight)})
	}

	starved := sweepChart(r, func(run simreport.Run) float64 { return float64(len(run.Starved)) })
	starved.Y.Min, starved.Y.Max = 0, max(1, starved.Y.Max)
	add("Senders that starved", starved)

	jain := sweepChart(r, func(run simreport.Run) float64 { return run.Jain })
	jain.Y.Min, jain.Y.Max = 0, 1
	jain.Y.Tick.Marker = plot.ConstantTicks{{Label: "0"}, {Value: 0.5, Label: "0.5"}, {Value: 1, Label: "1"}}
	add("Jain's index", jain)

	wait := sweepChart(r, func(run simreport.Run) float64 { return float64(max(1, run.Waits.Worst)) })
	decades(&wait.Y, time.Duration(wait.Y.Min), time.Duration(wait.Y.Max))
	add("Worst wait", wait)
	return s
}

func sweepChart(r simreport.Report, figure func(simreport.Run) float64) *plot.Plot {
	p := newChart(r.Sweep, "")
	p.Add(grid(false))
	groups := r.ByPolicy()
	var marks []plot.Plotter
	for i, runs := range groups {
		// Policies stand a little apart, so that equal ones stay in sight.
		aside := 0.4 * (float64(i) - float64(len(groups)-1)/2) / float64(len(groups))
		var points plotter.XYs
		for j, run := range runs {
			points = append(points, plotter.XY{X: float64(j) + aside, Y: figure(run)})
		}
		color := policyColors[i%len(policyColors)]
		p.Add(line(points, color, 1))
		marks = append(marks, dots(points, color, draw.CircleGlyph{}, 3))
	}
	p.Add(marks...)

	const mostLabels = 6
	values := groups[0]
	var ticks plot.ConstantTicks
	for j := 0; j < len(values); j += (len(values)-1)/mostLabels + 1 {
		ticks = append(ticks, plot.Tick{Value: float64(j), Label: values[j].Value})
	}
	p.X.Min, p.X.Max, p.X.Tick.Marker = -0.25, float64(len(values))-0.75, ticks
	return p
}
