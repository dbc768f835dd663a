// Package simreport puts the runs of one "fairmatch sim" together, says what they
// show, and writes them as text, JSON or CSV.
package simreport

import (
	"fmt"
	"slices"
	"time"

	"github.com/fairmatch/fairmatch/internal/text/prose"
	"github.com/fairmatch/fairmatch/sim"
)

// A Report has at least one run. Its JSON is the command's.
type Report struct {
	Name     string `json:"name,omitzero"`
	Workload string `json:"workload"`
	About    string `json:"-"` // what the workload does, in a sentence or two
	Live     bool   `json:"live"`
	// Sweep is the flag that was varied, if any.
	Sweep       string `json:"sweep,omitzero"`
	Command     string `json:"command"` // that repeats the runs
	Interrupted bool   `json:"interrupted"`
	Runs        []Run  `json:"runs"`
}

// A Run is one policy with one value of the swept flag.
type Run struct {
	Value string `json:"sweep_value,omitzero"`
	sim.Result
	Settings Settings `json:"settings"`
}

// Settings are those that a run had, defaults included.
type Settings struct {
	Ranks    int             `json:"ranks"`
	Receive  sim.ReceiveMode `json:"receive"`
	Seed     uint64          `json:"seed"`
	Service  time.Duration   `json:"service_ns"`
	Think    time.Duration   `json:"think_ns"`
	Latency  time.Duration   `json:"latency_ns"`
	Jitter   time.Duration   `json:"jitter_ns"`
	Duration time.Duration   `json:"duration_ns"`
	Interval time.Duration   `json:"interval_ns,omitzero"`

	Workload WorkloadSettings `json:"workload,omitzero"`
}

// WorkloadSettings are the flags that only one workload takes. Those of the other
// workloads are zero; a flag for which zero is a value has a pointer.
type WorkloadSettings struct {
	Busy        int      `json:"busy,omitzero"`
	Share       *float64 `json:"share,omitzero"`
	Outstanding int      `json:"outstanding,omitzero"`
	ByIndex     *bool    `json:"by_index,omitzero"`
	Events      int      `json:"events,omitzero"`
	Pool        int      `json:"pool,omitzero"`
	Collect     string   `json:"collect,omitzero"`
}

func (w WorkloadSettings) byIndex() bool { return w.ByIndex != nil && *w.ByIndex }

func (w WorkloadSettings) phrases() []string {
	switch {
	case w.Share != nil:
		return []string{fmt.Sprint("busy ", w.Busy), fmt.Sprint("share ", *w.Share)}
	case w.Pool > 0:
		return []string{fmt.Sprint("pool ", w.Pool), "collect " + w.Collect, fmt.Sprint("outstanding ", w.Outstanding)}
	case w.Outstanding > 0:
		return []string{fmt.Sprint("outstanding ", w.Outstanding)}
	case w.byIndex():
		return []string{"by-index"}
	case w.Events > 0:
		return []string{fmt.Sprint("events ", w.Events)}
	}
	return nil
}

// SettingsOf returns those of a resolved configuration.
func SettingsOf(c sim.Config, own WorkloadSettings) Settings {
	if c.Live {
		c.Latency, c.Jitter = 0, 0
	}
	return Settings{c.Ranks, c.Receive, c.Seed, c.Service, c.Think, c.Latency, c.Jitter, c.Duration, c.Interval, own}
}

func (s Settings) phrases() []string {
	phrases := append([]string{prose.Count(s.Ranks, "rank"), string(s.Receive)}, s.Workload.phrases()...)
	for _, d := range []struct {
		name  string
		value time.Duration
	}{{"service", s.Service}, {"think", s.Think}, {"latency", s.Latency}, {"jitter", s.Jitter}} {
		if d.value != 0 {
			phrases = append(phrases, fmt.Sprint(d.name, " ", d.value))
		}
	}
	return append(phrases, fmt.Sprint("seed ", s.Seed))
}

// Setup lists the settings that all the runs share.
func (r Report) Setup() []string {
	shared := r.Runs[0].Settings.phrases()
	for _, run := range r.Runs {
		theirs := run.Settings.phrases()
		shared = slices.DeleteFunc(shared, func(p string) bool { return !slices.Contains(theirs, p) })
	}
	clock := "virtual time"
	if r.Live {
		clock = "live"
	}
	return append(shared, clock)
}

// Label names a run among the others of the report.
func (r Report) Label(run Run) string {
	if r.Sweep == "" {
		return run.Policy
	}
	return fmt.Sprintf("%s, %s %s", run.Policy, r.Sweep, run.Value)
}

// Unswept returns r, unless its sweep compares ways to collect. Those are shown side
// by side, as policies are, so the result has no sweep and names its runs by both.
func (r Report) Unswept() Report {
	if r.Sweep == "collect" {
		r.Sweep, r.Runs = "", slices.Clone(r.Runs)
		for i, run := range r.Runs {
			r.Runs[i].Policy += " with " + run.Settings.Workload.Collect
		}
	}
	return r
}

// ByPolicy returns the runs of each policy, in order.
func (r Report) ByPolicy() [][]Run {
	var groups [][]Run
	for _, run := range r.Runs {
		i := slices.IndexFunc(groups, func(g []Run) bool { return g[0].Policy == run.Policy })
		if i < 0 {
			i, groups = len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], run)
	}
	return groups
}

// Total returns the number of requests answered.
func (run Run) Total() int { return sum(run.Served) }

// FirstSender returns 1 if rank 0 is only a server, and otherwise 0.
func (run Run) FirstSender() int {
	if run.Served[0] == 0 && run.Senders < len(run.Served) {
		return 1
	}
	return 0
}

// FairShare returns what each sender would have got if all had got the same.
func (run Run) FairShare() float64 { return float64(run.Total()) / float64(max(1, run.Senders)) }

// FairPlace returns each sender's mean place in a burst if none is favoured.
func (run Run) FairPlace() float64 { return float64(run.Senders+1) / 2 }

func sum(counts []int) (total int) {
	for _, n := range counts {
		total += n
	}
	return total
}
