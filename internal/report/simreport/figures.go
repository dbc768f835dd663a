package simreport

import (
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/fairmatch/fairmatch/internal/text/prose"
	"github.com/fairmatch/fairmatch/sim"
)

// A Figure is a column of the table of results.
type Figure struct {
	Heading string
	Path    string // in a run's JSON
	Column  string // in the CSV, and in a summary
	Kind    Kind
	// Of also reports whether the true value may be higher, as a wait had not ended.
	Of func(Run) (value float64, atLeast bool)
}

// A Kind says how a figure is written and drawn.
type Kind int

// The kinds.
const (
	Count    Kind = iota
	Wait          // in nanoseconds
	Fraction      // from 0 to 1
	Load
)

// Text writes a value for a table.
func (k Kind) Text(value float64, atLeast bool) string {
	var text string
	switch {
	case k == Wait:
		text = prose.Duration(time.Duration(value))
	case k == Fraction:
		text = strconv.FormatFloat(value, 'f', 3, 64)
	case value < 100 && value != math.Round(value):
		text = strconv.FormatFloat(value, 'g', 3, 64)
	default:
		text = prose.Int(int(value + 0.5))
	}
	if atLeast {
		return "≥" + text
	}
	return text
}

func exact(heading, path, column string, kind Kind, of func(Run) float64) Figure {
	return Figure{heading, path, column, kind, func(r Run) (float64, bool) { return of(r), false }}
}

// inMessages is a wait that the engine counts. That of a starved rank grows with the run.
func inMessages(heading, path string, of func(Run) int) Figure {
	return Figure{heading, path, path, Count, func(r Run) (float64, bool) {
		return float64(of(r)), of(r) > 0 && r.Waits.WorstAtLeast && (len(r.Starved) > 0 || r.neverAnswers())
	}}
}

// waitFigures returns the median, the 99th percentile and the worst.
func waitFigures(path, column string, of func(Run) sim.Waits) []Figure {
	wait := func(heading, name string, pick func(sim.Waits) (time.Duration, bool)) Figure {
		return Figure{heading, path + "waits." + name, column + "wait_" + name, Wait, func(r Run) (float64, bool) {
			d, atLeast := pick(of(r))
			return float64(d), atLeast
		}}
	}
	return []Figure{
		wait("median wait", "median_ns", func(w sim.Waits) (time.Duration, bool) { return w.Median, w.MedianAtLeast }),
		wait("99% wait", "p99_ns", func(w sim.Waits) (time.Duration, bool) { return w.P99, w.P99AtLeast }),
		wait("worst wait", "worst_ns", func(w sim.Waits) (time.Duration, bool) { return w.Worst, w.WorstAtLeast }),
	}
}

// The figures of a whole run.
var (
	Starved     = exact("starved", "starved.length", "starved", Count, func(r Run) float64 { return float64(len(r.Starved)) })
	Jain        = exact("Jain's index", "jain", "jain", Fraction, func(r Run) float64 { return r.Jain })
	Throughput  = exact("answers /s", "throughput", "throughput", Count, func(r Run) float64 { return r.Throughput })
	OfferedLoad = exact("offered load", "offered_load", "offered_load", Load, func(r Run) float64 { return r.OfferedLoad })

	MedianWait = ofWholeRun[0]
	P99Wait    = ofWholeRun[1]
	WorstWait  = ofWholeRun[2]
	ofWholeRun = waitFigures("", "", func(r Run) sim.Waits { return r.Waits })

	// The means of the highest rank's intervals, in ray.
	OwnRequests = exact("own requests", "", "own_requests", Count, func(r Run) float64 { own, _ := Series(r.Intervals); return mean(own) })
	Replies     = exact("replies", "", "replies", Count, func(r Run) float64 { _, replies := Series(r.Intervals); return mean(replies) })

	maxBypass   = inMessages("max bypass", "max_bypass", func(r Run) int { return r.MaxBypass })
	maxWait     = inMessages("max wait", "max_wait", func(r Run) int { return r.MaxWait })
	collectWait = inMessages("collect wait", "max_collect_wait", func(r Run) int { return r.MaxCollectWait })
	matchCost   = exact("match cost", "", "match_cost_ns", Wait, func(r Run) float64 { return float64(r.Settings.MatchCost) })
	scanCost    = exact("scan cost", "", "scan_cost_ns", Wait, func(r Run) float64 { return float64(r.Settings.ScanCost) })
	peakQueue   = exact("peak queue", "max_depth", "max_depth", Count, func(r Run) float64 { return float64(r.MaxDepth) })
)

func mean(counts []int) float64 { return float64(sum(counts)) / float64(max(1, len(counts))) }

// A Table is figures that the terminal and the page show together.
type Table struct {
	Stream  string // that they are of, if not of the whole run
	Figures []Figure
}

// Tables returns that of the runs, and one for each stream if there are several.
func (r Report) Tables() []Table {
	var figures []Figure
	add := func(shown bool, more ...Figure) {
		if shown {
			figures = append(figures, more...)
		}
	}
	add(r.LoadVaries(), OfferedLoad)
	add(r.varies(matchCost) && !slices.Contains(r.Axes(), "match-cost"), matchCost)
	add(r.varies(scanCost) && !slices.Contains(r.Axes(), "scan-cost"), scanCost)
	add(r.Sweep != "", Starved)
	add(true, Jain)
	add(!r.HasSeeds(), maxBypass, maxWait) // intervals take their room
	add(r.waitsToCollect(), collectWait)
	add(true, MedianWait, P99Wait, WorstWait)
	add(!r.HasSeeds(), peakQueue)
	add(true, Throughput)
	add(r.Sweep != "" && r.Workload == "ray", OwnRequests, Replies)
	if streams := r.streamTables(); len(streams) > 1 {
		return append([]Table{{Figures: figures}}, streams...)
	}
	return []Table{{Figures: figures}}
}

func (r Report) streamTables() (tables []Table) {
	for i, s := range r.Runs[0].Streams {
		share := func(heading, column string, of func(sim.Stream) float64) Figure {
			return exact(heading, "", s.Name+"."+column, Fraction, func(run Run) float64 {
				total := 0.0
				for _, other := range run.Streams {
					total += of(other)
				}
				return of(run.Streams[i]) / max(1, total)
			})
		}
		waits := waitFigures("streams."+strconv.Itoa(i)+".", s.Name+".", func(run Run) sim.Waits { return run.Streams[i].Waits })
		tables = append(tables, Table{s.Name, append([]Figure{
			share("share of answers", "share_of_answers", func(s sim.Stream) float64 { return float64(s.Served) }),
			share("share of bytes", "share_of_bytes", func(s sim.Stream) float64 { return float64(s.Bytes) }),
		}, waits...)})
	}
	return tables
}

// LoadVaries reports whether the runs differ in their offered load.
func (r Report) LoadVaries() bool { return r.varies(OfferedLoad) }

func (r Report) varies(f Figure) bool {
	first, _ := f.Of(r.Runs[0])
	return slices.ContainsFunc(r.Runs, func(run Run) bool { value, _ := f.Of(run); return value != first })
}

func (r Report) waitsToCollect() bool {
	return slices.ContainsFunc(r.Runs, func(run Run) bool { return run.MaxCollectWait > 0 })
}

// AtLeastMeans explains the mark on a wait that had not ended.
const AtLeastMeans = `≥ is "at least": the run ended before the wait did.`

// Glossary explains the figures whose names do not.
func (r Report) Glossary() string {
	text := "Jain's index is 1 if all senders got the same."
	if !r.HasSeeds() {
		text += " Max bypass is the most times that one message was passed over, and max wait the most messages received while it was its source's oldest."
	}
	if r.waitsToCollect() {
		text += " Collect wait is the most messages picked up in a row while a source's lay in completed receives."
	}
	if r.LoadVaries() {
		text += " The offered load is the share of the busiest rank's time that the senders would take if none had to wait." +
			" It leaves out matching and rendezvous."
	}
	if r.Sweep != "" && r.Workload == "ray" {
		text += " Own requests and replies are the highest rank's, in a mean interval."
	}
	if r.hasOpenWaits() {
		text += " " + AtLeastMeans
	}
	if r.HasSeeds() {
		text += " " + r.SeedNote()
	}
	return text
}

func (r Report) hasOpenWaits() bool {
	for _, table := range r.Tables() {
		for _, f := range table.Figures {
			if slices.ContainsFunc(r.Runs, func(run Run) bool { _, atLeast := f.Of(run); return atLeast }) {
				return true
			}
		}
	}
	return false
}
