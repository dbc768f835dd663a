package simreport

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/fairmatch/fairmatch/internal/sweep"
	"github.com/fairmatch/fairmatch/internal/text/prose"
)

// Spelled returns the name of an axis as a flag, unless it is a file's parameter.
func (r Report) Spelled(axis string) string {
	if _, ok := r.Runs[0].Settings.Parameters[axis]; ok {
		return axis
	}
	return "--" + axis
}

// sweepOutcome says where a policy did its worst.
func (r Report) sweepOutcome(points []Point, verdict Verdict) string {
	var hit []Point
	var runs, hitRuns int
	for _, p := range points {
		if p.Verdict() == verdict {
			hit, runs = append(hit, p), runs+len(p.Runs)
			for _, run := range p.Runs {
				if run.Verdict() == verdict {
					hitRuns++
				}
			}
		}
	}
	text := [...]string{Fair: "is fair", Unfair: "is unfair", Starves: "starves senders"}[verdict]
	if verdict == Fair && r.Runs[0].Streams != nil {
		text = "starves nobody" // what is fair between classes is for the reader to say
	}
	everywhere := len(hit) == len(points) && len(points) > 1 && r.Omitted == 0
	switch axes := r.Axes(); {
	case len(axes) == 0:
		return fmt.Sprintf("%s with %d of %s.", text, hitRuns, prose.Count(runs, "seed"))
	case len(axes) > 1:
		if text += fmt.Sprintf(" with %s of %s", prose.Int(len(hit)), prose.Count(len(points), "setting")); len(hit) < len(points) {
			text += " (first with " + Where(axes, hit[0].Values) + ")"
		}
	case everywhere && text == "starves nobody":
		text += " at any value of " + r.Spelled(axes[0])
	case everywhere:
		text += " at every value of " + r.Spelled(axes[0])
	default:
		text += " with " + r.Spelled(axes[0]) + " " + listValues(hit, points)
	}
	if hitRuns < runs {
		text += fmt.Sprintf(", in %d of those %d runs", hitRuns, runs)
	}
	text += "."
	if onset := onset(points); onset != "" {
		text += " That begins " + onset + "."
	}
	return text
}

// listValues names only the ends of a long stretch.
func listValues(some, all []Point) string {
	const long = 4
	var values []string
	for _, p := range some {
		values = append(values, p.Values[0])
	}
	first := slices.IndexFunc(all, func(p Point) bool { return p.Values[0] == values[0] })
	if last := len(values) - 1; last >= long && all[first+last].Values[0] == values[last] {
		return values[0] + " to " + values[last]
	}
	return prose.List(values)
}

// onset returns the offered loads between which starvation begins, if one load parts the
// points that have any from those that have none.
func onset(points []Point) string {
	var with, without []float64
	for _, p := range points {
		if p.Verdict() == Starves {
			with = append(with, p.Runs[0].OfferedLoad)
		} else {
			without = append(without, p.Runs[0].OfferedLoad)
		}
	}
	if with == nil || without == nil || slices.Max(without) >= slices.Min(with) {
		return ""
	}
	return fmt.Sprintf("between offered loads of %s and %s", Load.Text(slices.Max(without), false), Load.Text(slices.Min(with), false))
}

// growth compares the worst wait at the two ends of a single axis of quantities.
func (r Report) growth(points []Point) string {
	place := func(p Point) float64 { x, _, _ := sweep.Quantity(p.Values[0]); return x }
	if len(r.Axes()) != 1 {
		return ""
	}
	byPlace := func(a, b Point) int { return cmp.Compare(place(a), place(b)) }
	first, last := slices.MinFunc(points, byPlace), slices.MaxFunc(points, byPlace)
	if inWords(first.Estimate(WorstWait)) == inWords(last.Estimate(WorstWait)) {
		return ""
	}
	return fmt.Sprintf("Its worst wait is %s with %s %s, and %s with %s.",
		inWords(first.Estimate(WorstWait)), r.Spelled(r.Axes()[0]), first.Values[0], inWords(last.Estimate(WorstWait)), last.Values[0])
}

func inWords(wait Estimate) string {
	return strings.Replace(Wait.Text(wait.Median, wait.AtLeast), "≥", "at least ", 1)
}
