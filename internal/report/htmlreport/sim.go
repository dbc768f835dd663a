package htmlreport

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/fairmatch/fairmatch/internal/report/simreport"
	"github.com/fairmatch/fairmatch/internal/text/prose"
	"github.com/fairmatch/fairmatch/sim"
)

// WriteSim writes the page of a simulation. The command is the one that made it.
func WriteSim(w io.Writer, r simreport.Report, command string) error {
	r = r.Unswept()
	p := page{
		Name: r.Name, Subject: "fairmatch sim: " + r.Workload, Headline: r.Headline(), Warning: r.InterruptionNote(),
		About:   []string{r.About, "Settings: " + strings.Join(r.Setup(), ", ") + "."},
		Command: command,
	}
	for _, f := range r.Findings() {
		p.Findings = append(p.Findings, finding{f.Verdict.String(), f.Policy, f.Text})
	}
	runs, which := r.Runs, ""
	if r.Sweep != "" {
		p.Sections = append(p.Sections, sweepSection(r))
		runs = worstOfSweep(r)
		which = fmt.Sprintf(", with --%s %s", r.Sweep, runs[0].Value)
	}
	detail := []section{serviceSection(runs), mapSection(runs), waitSection(runs)}
	if r.Workload == "ray" {
		detail = slices.Insert(detail, 1, raySection(runs))
	}
	if r.Workload == "keep-up" {
		detail = slices.Insert(detail, 0, placeSection(runs))
	}
	for _, s := range detail {
		s.Title += which
		p.Sections = append(p.Sections, s)
	}
	p.Table = figureTable(r)
	return p.write(w)
}

func figureTable(r simreport.Report) table {
	t := table{Title: "Figures", Headings: []string{"policy", "starved"},
		Note: r.Glossary() + " A sender has starved if it had a message waiting through the second half of the run, " +
			"at a receiver that took none of its messages in that half."}
	for _, f := range r.Figures() {
		t.Headings = append(t.Headings, f.Heading)
	}
	for _, run := range r.Runs {
		cells := []cell{{prose.Int(len(run.Starved)), "starved.length", float64(len(run.Starved))}}
		for _, f := range r.Figures() {
			value, text := f.Of(run)
			cells = append(cells, cell{text, f.Path, value})
		}
		t.Rows = append(t.Rows, row{run.Verdict().String(), r.Label(run), cells})
	}
	return t
}

func starvation(run simreport.Run) string {
	if len(run.Starved) == 0 {
		return "nobody starves"
	}
	return fmt.Sprintf("%s of %s starve", prose.Int(len(run.Starved)), prose.Int(run.Senders))
}

func panelsOf(runs []simreport.Run, height vg.Length, chart func(simreport.Run) *plot.Plot) (panels []panel) {
	for _, run := range runs {
		panels = append(panels, panel{run.Verdict().String(), run.Policy, starvation(run), inline(chart(run), panelWidth(len(runs)), height)})
	}
	return panels
}

func serviceSection(runs []simreport.Run) section {
	return section{
		Title: "Who was served", Note: "The requests of each rank that were answered. Each chart has its own scale.",
		Key: byRankKey, Panels: panelsOf(runs, panelHeight, serviceChart),
	}
}

func serviceChart(run simreport.Run) *plot.Plot {
	return byRank{"rank", "requests answered", run.Served, run.FirstSender(), run.Starved, run.FairShare()}.chart()
}

func placeSection(runs []simreport.Run) section {
	return section{
		Title: "Who was served first", Note: "Each rank's mean place in a burst. Lower is sooner.",
		Key: []keyEntry{{ink, "╌", "the middle"}}, Panels: panelsOf(runs, panelHeight, placeChart),
	}
}

func placeChart(run simreport.Run) *plot.Plot {
	last := len(run.Served) - 1
	left, right, middle := 0.5, float64(last)+0.5, run.FairPlace()
	bars := &fill{color: blue}
	for rank, place := range run.Places {
		if place > 0 {
			bars.add(box{float64(rank) - 0.4, float64(rank) + 0.4, 0, place})
		}
	}
	fair := line(plotter.XYs{{X: left, Y: middle}, {X: right, Y: middle}}, ink, 0.75)
	fair.Dashes = []vg.Length{4, 3}
	p := newChart("rank", "mean place")
	p.Add(bars, fair)
	p.X.Min, p.X.Max, p.Y.Min, p.Y.Max, p.X.Tick.Marker = left, right, 0, float64(last), rankTicks(1, last)
	return p
}

func mapSection(runs []simreport.Run) section {
	return section{
		Title: "Who was served when", Note: "The answers that each rank got, as the run went on.",
		Key: serviceMapKey, Panels: panelsOf(runs, 1.25*panelHeight, mapChart),
	}
}

func mapChart(run simreport.Run) *plot.Plot {
	t := run.Timeline
	p := serviceMap{
		rankLabel: "rank", timeLabel: "time", counts: t.Served, first: run.FirstSender(), last: len(run.Served) - 1,
		ranksPerRow: t.RanksPerRow, step: float64(t.Step), end: float64(run.Elapsed), fairShare: run.FairShare(),
	}.chart()
	p.X.Tick.Marker = roundTicks(asDuration)
	return p
}

func waitSection(runs []simreport.Run) section {
	// A logarithmic axis has no 0, so it starts well below one service time.
	floor, top := max(1, runs[0].Settings.Service/10), time.Duration(0)
	var median, p99, worst plotter.XYs
	var names plot.ConstantTicks
	p := newChart("wait", "")
	p.Add(grid(true))
	for i, run := range runs {
		y := float64(len(runs) - i)
		at := func(d time.Duration) plotter.XY { return plotter.XY{X: float64(max(floor, d)), Y: y} }
		median, p99, worst = append(median, at(run.Waits.Median)), append(p99, at(run.Waits.P99)), append(worst, at(run.Waits.Worst))
		names, top = append(names, plot.Tick{Value: y, Label: run.Policy}), max(top, run.Waits.Worst)
		p.Y.Padding = max(p.Y.Padding, p.Y.Tick.Label.Width(run.Policy)/6) // the browser's font is wider
		p.Add(line(plotter.XYs{median[i], worst[i]}, grey, 1.5))
	}
	// The marks nest, so that equal figures all stay in sight.
	p.Add(dots(worst, red, draw.CircleGlyph{}, 8), dots(p99, orange, draw.CircleGlyph{}, 5.75), dots(median, ink, draw.CircleGlyph{}, 3))
	decades(&p.X, floor, top)
	p.Y.Min, p.Y.Max, p.Y.Tick.Marker = 0.5, float64(len(runs))+0.5, names
	return section{
		Title: "How long requests waited",
		Note: "Until they were picked up, on a logarithmic scale. One that never was counts with its wait at the end, " +
			"so a low median can hide starvation. Waits under " + prose.Duration(floor) + " are drawn at that.",
		Key:    []keyEntry{{ink, "●", "median"}, {orange, "●", "99th percentile"}, {red, "●", "worst"}},
		Panels: []panel{{SVG: inline(p, pageWidth, vg.Length(40+28*len(runs)))}},
	}
}

func raySection(runs []simreport.Run) section {
	s := section{
		Title: fmt.Sprintf("Rank %d, beside Ray's log of 2011", runs[0].Settings.Ranks-1),
		Note: "A starved rank still answers others, but starts no request of its own, because its last is never picked up. " +
			simreport.RayCaveat + " " + simreport.RayCredit,
		Key: []keyEntry{{red, "━", "own requests started"}, {blue, "━", "replies to others"}},
	}
	modelTop, logTop := simreport.RayPeaks(runs)
	add := func(run simreport.Run, remark string, intervals []sim.Interval, length time.Duration, top int) {
		p := newChart("intervals of "+prose.Duration(length), "in each interval")
		own, replies := simreport.Series(intervals)
		p.Add(grid(false), line(series(replies), blue, 1.25), line(series(own), red, 1.75))
		p.X.Min, p.X.Max, p.Y.Min, p.Y.Max = 0, float64(max(1, len(intervals))), 0, 1.05*float64(max(1, top))
		s.Panels = append(s.Panels, panel{run.Verdict().String(), run.Policy, remark, inline(p, panelWidth(2), 0.85*panelHeight)})
	}
	// Policies that have a log come first, so that each makes a row with it.
	for _, logged := range []bool{true, false} {
		for _, run := range runs {
			if log := simreport.RayLog(run.Policy); (log != nil) == logged {
				if add(run, "in this run", run.Intervals, run.Settings.Interval, modelTop); logged {
					add(run, "in Ray's log", log, simreport.RayInterval, logTop)
				}
			}
		}
	}
	return s
}

func series(counts []int) plotter.XYs {
	points := plotter.XYs{{X: 1}} // a line needs one
	if len(counts) > 0 {
		points = make(plotter.XYs, len(counts))
	}
	for i, n := range counts {
		points[i] = plotter.XY{X: float64(i + 1), Y: float64(n)}
	}
	return points
}
