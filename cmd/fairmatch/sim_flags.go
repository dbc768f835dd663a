package main

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/fairmatch/fairmatch/internal/policyname"
	"github.com/fairmatch/fairmatch/internal/simreport"
	"github.com/fairmatch/fairmatch/pml"
	"github.com/fairmatch/fairmatch/sim"
)

type simFlags struct {
	set    *pflag.FlagSet
	config sim.Config

	workload, policy, receive, sweep, name string
	html, trace                            string
	live, json, csv, byIndex               bool
	outstanding, events, busy              int
	share                                  float64
}

var (
	receiveModes = []string{string(sim.Iprobe), string(sim.Recv), string(sim.Mprobe), string(sim.Persistent)}
	sweepable    = []string{
		"ranks", "receive", "seed", "service", "think", "latency", "jitter", "duration",
		"share", "busy", "outstanding", "events",
	}
	// outputFlags change no figure.
	outputFlags = []string{"json", "csv", "html", "trace", "trace-rank"}
)

const maxSweepValues = 100

func (f *simFlags) declare(set *pflag.FlagSet) {
	f.set, f.config, set.SortFlags = set, sim.DefaultConfig(), false
	c := &f.config
	set.StringVar(&f.workload, "workload", "incast", "the `name` of the workload")
	set.StringVar(&f.policy, "policy", "", "`names`: "+policyname.Allowed()+"\n(default the first three, and for two-tags shared-cursor too)")
	set.IntVar(&c.Ranks, "ranks", c.Ranks, "the number of ranks")
	set.StringVar(&f.receive, "receive", string(c.Receive), "the receive `mode`: "+strings.Join(receiveModes, ", "))
	set.Uint64Var(&c.Seed, "seed", c.Seed, "the seed of the jitter and of ray's destinations")
	set.DurationVar(&c.Service, "service", 0, "the time to answer a request (default 10µs, and longer with --live)")
	set.DurationVar(&c.Think, "think", 0, "the time that a rank computes before its next request")
	set.DurationVar(&c.Latency, "latency", c.Latency, "the time that a packet travels")
	set.DurationVar(&c.Jitter, "jitter", c.Jitter, "the most that is added to the latency, at random")
	set.DurationVar(&c.Duration, "duration", 0, "the length of each run (default 40 turns for each sender; ray: 60 intervals)")
	set.BoolVar(&f.live, "live", false, "use goroutines and the real clock")
	set.StringVar(&f.sweep, "sweep", "", "vary one flag, as `flag=values`: ranks=16,64,256 or seed=1..10")

	set.Float64Var(&f.share, "share", 0.15, "ray: the share of requests that goes to busy ranks")
	set.IntVar(&f.busy, "busy", 1, "ray: the number of busy ranks")
	set.DurationVar(&c.Interval, "interval", 0, "ray: the length of an interval (default 2,000 service times)")
	set.IntVar(&f.outstanding, "outstanding", 1000, "flood: the requests that rank 1 keeps outstanding")
	set.BoolVar(&f.byIndex, "by-index", false, "waitany: take the first completed request in the list")
	set.IntVar(&f.events, "events", 60_000, "burst: the number of requests")

	set.BoolVar(&f.json, "json", false, "print the results as JSON")
	set.BoolVar(&f.csv, "csv", false, "print the results as CSV, a row for each run")
	set.StringVar(&f.html, "html", "", "also write a report with charts to `file`")
	set.StringVar(&f.name, "name", "", "a `title` for the results")
	set.StringVar(&f.trace, "trace", "", "write one rank's trace to `file`, for audit and replay")
	set.IntVar(&c.TraceRank, "trace-rank", 0, "the rank to trace")
}

// explainBadValue says what a flag allows, where pflag names the parser that
// failed. It returns any other error as it is.
func explainBadValue(err error) error {
	bad, ok := errors.AsType[*pflag.InvalidValueError](err)
	if !ok {
		return err
	}
	want := map[string]string{
		"int":      "a whole number",
		"uint64":   "a whole number, 0 or more",
		"float64":  "a number, such as 0.15",
		"duration": "a time with a unit, such as 10us, 2ms or 1s",
		"bool":     "true or false",
	}[bad.GetFlag().Value.Type()]
	if errors.Is(err, strconv.ErrRange) {
		want = "a smaller number"
	}
	return fmt.Errorf("bad --%s %q: want %s", bad.GetFlag().Name, bad.GetValue(), want)
}

// A plannedRun has its Run filled in but for the figures.
type plannedRun struct {
	config sim.Config
	run    simreport.Run
}

// plan checks every run that the flags ask for, so that none starts if a later
// one would be refused. The job is nil unless this process is one of its ranks.
func (f *simFlags) plan(job *pml.Comm) (report simreport.Report, plan []plannedRun, err error) {
	w, err := findWorkload(f.workload)
	if err != nil {
		return report, nil, err
	}
	if !f.set.Changed("policy") {
		f.policy = cmp.Or(w.policies, firstThreePolicies)
	}
	policies, err := policyname.Parse(f.policy)
	if err != nil {
		return report, nil, err
	}
	report = simreport.Report{Name: f.name, Workload: w.name, About: w.about, Live: f.live, Command: f.command(job)}
	values := []string{""}
	if f.set.Changed("sweep") {
		if report.Sweep, values, err = f.parseSweep(); err != nil {
			return report, nil, err
		}
	}
	for _, value := range values {
		if report.Sweep != "" {
			if err := f.set.Set(report.Sweep, value); err != nil {
				return report, nil, fmt.Errorf("--sweep: %w", explainBadValue(err))
			}
		}
		if err := f.checkTogether(w, job, len(values)*len(policies)); err != nil {
			return report, nil, err
		}
		c, settings, err := f.resolve(w, job)
		if err != nil {
			return report, nil, err
		}
		for _, p := range policies {
			c.Policy = p.Policy
			plan = append(plan, plannedRun{c, simreport.Run{Value: value, Result: sim.Result{Policy: p.Name}, Settings: settings}})
		}
	}
	return report, plan, nil
}

func (f *simFlags) resolve(w simWorkload, job *pml.Comm) (c sim.Config, s simreport.Settings, err error) {
	mode, err := findName("receive mode", f.receive, receiveModes)
	if err != nil {
		return c, s, err
	}
	c = f.config
	c.Workload, c.Receive, c.Live = w.build(f), sim.ReceiveMode(receiveModes[mode]), f.live
	if job != nil {
		c.Ranks = job.Size()
	}
	if c, err = c.Resolve(); err != nil {
		return c, s, err
	}
	own := map[string]string{}
	for _, name := range w.flags {
		own[name] = f.set.Lookup(name).Value.String()
	}
	delete(own, "interval") // it has a field of its own
	return c, simreport.SettingsOf(c, own), nil
}

// checkTogether refuses flags that contradict each other, or would be ignored.
func (f *simFlags) checkTogether(w simWorkload, job *pml.Comm, runs int) error {
	for _, other := range simWorkloads {
		for _, name := range other.flags {
			if f.set.Changed(name) && other.name != w.name {
				return fmt.Errorf("--%s is for --workload %s, not %s", name, other.name, w.name)
			}
		}
	}
	// To package sim, zero means the default.
	for _, name := range []string{"service", "duration", "interval"} {
		if d, _ := f.set.GetDuration(name); f.set.Changed(name) && d <= 0 {
			return fmt.Errorf("bad --%s %v: want more than 0", name, d)
		}
	}
	switch {
	case f.json && f.csv:
		return errors.New("--json and --csv both print to standard output: choose one")
	case w.name == "burst" && f.set.Changed("think"):
		return errors.New("--think does nothing in burst, which sends all its requests at the start: drop it")
	case f.set.Changed("trace") && !namesFile(f.trace):
		return errors.New("--trace needs the name of a file")
	case f.live && (f.set.Changed("latency") || f.set.Changed("jitter")):
		return errors.New("--latency and --jitter model a network, and --live uses a real one: drop them, or use --think")
	case job != nil && f.set.Changed("ranks") && f.config.Ranks != job.Size():
		return fmt.Errorf("bad --ranks %d: this job has %d processes, and each is one rank", f.config.Ranks, job.Size())
	case job != nil && f.trace != "":
		return errors.New("--trace works in one process only: run without a launcher")
	case f.trace == "" && f.set.Changed("trace-rank"):
		return errors.New("--trace-rank needs --trace FILE")
	case f.trace != "" && runs > 1:
		return fmt.Errorf("--trace records one run, but the flags ask for %d: name one --policy, and no --sweep", runs)
	}
	return nil
}

func (f *simFlags) parseSweep() (flag string, values []string, err error) {
	flag, list, ok := strings.Cut(f.sweep, "=")
	if !ok {
		return "", nil, fmt.Errorf("bad --sweep %q: want a flag and its values, as in ranks=16,64,256 or seed=1..10", f.sweep)
	}
	i, err := findName("flag to --sweep", strings.TrimLeft(flag, "-"), sweepable)
	if err != nil {
		return "", nil, err
	}
	if flag = sweepable[i]; f.set.Changed(flag) {
		return "", nil, fmt.Errorf("--%s is given, and swept too: choose one", flag)
	}
	for word := range strings.SplitSeq(list, ",") {
		from, to, isRange := strings.Cut(strings.TrimSpace(word), "..")
		if !isRange {
			values = append(values, from)
			continue
		}
		first, err1 := strconv.ParseUint(from, 10, 63)
		last, err2 := strconv.ParseUint(to, 10, 63)
		if err1 != nil || err2 != nil || first > last {
			return "", nil, fmt.Errorf("bad range %q in --sweep: want whole numbers, the lower first, as in 1..10", word)
		}
		for n := first; n <= last && len(values) <= maxSweepValues; n++ {
			values = append(values, strconv.FormatUint(n, 10))
		}
	}
	if len(values) > maxSweepValues {
		return "", nil, fmt.Errorf("bad --sweep %q: want at most %d values", f.sweep, maxSweepValues)
	}
	return flag, values, nil
}

// command returns the command line that repeats the runs.
func (f *simFlags) command(job *pml.Comm) string {
	line := "fairmatch sim"
	if job != nil {
		line = fmt.Sprintf("fairmatch run -n %d %s", job.Size(), line)
	}
	f.set.VisitAll(func(flag *pflag.Flag) {
		switch value := flag.Value.String(); {
		case !flag.Changed || slices.Contains(outputFlags, flag.Name):
		case flag.Value.Type() == "duration":
			line += " --" + flag.Name + " " + strings.Replace(value, "µ", "u", 1)
		case flag.NoOptDefVal == "":
			line += " --" + flag.Name + " " + shellWord(value)
		case value == flag.NoOptDefVal:
			line += " --" + flag.Name
		}
	})
	return line
}

var plainWord = regexp.MustCompile(`^[\w./:,+-][\w./:,+=-]*$`)

// shellWord quotes s for a POSIX shell, if it needs that.
func shellWord(s string) string {
	if plainWord.MatchString(s) {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}
