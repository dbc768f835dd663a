package simcmd

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/fairmatch/fairmatch/internal/cli"
	"github.com/fairmatch/fairmatch/internal/policyname"
	"github.com/fairmatch/fairmatch/internal/report/simreport"
	"github.com/fairmatch/fairmatch/internal/workloadfile"
	"github.com/fairmatch/fairmatch/pml"
	"github.com/fairmatch/fairmatch/sim"
)

// The limits of a sweep, whose results stay in memory.
const maxRuns, maxRanksInAll = 5000, 1 << 24

// A plannedRun has its Run filled in but for the figures.
type plannedRun struct {
	config  sim.Config
	run     simreport.Run
	isLarge bool // no other should share the memory with it
}

// plan checks every run that the flags ask for, so that none starts if a later
// one would be refused. The job is nil unless this process is one of its ranks.
func (f *flags) plan(program string, job *pml.Comm) (report simreport.Report, plan []plannedRun, err error) {
	w, err := f.findWorkload()
	if err != nil {
		return report, nil, err
	}
	if !f.set.Changed("policy") {
		if f.policies = w.policies; w.policies == nil {
			f.policies = firstThreePolicies
		}
		f.policies = slices.Concat(f.catalog.Own(), f.policies)
	}
	policies, err := f.catalog.Parse(f.policies...)
	if err != nil {
		return report, nil, err
	}
	axes, err := f.axes(w)
	if err != nil {
		return report, nil, err
	}
	if axes == nil && slices.Contains(w.flags, "collect") && !f.set.Changed("collect") {
		axes = []axis{{name: "collect", values: collectors}}
	}
	var names []string
	runs, ranks := len(policies), 0
	for _, a := range axes {
		if names, runs = append(names, a.name), runs*len(a.values); runs > maxRuns {
			return report, nil, fmt.Errorf("the sweeps and the policies make over %d runs: take fewer values", maxRuns)
		}
	}
	report = simreport.Report{
		Name: f.name, Workload: w.name, About: w.about, Live: f.live, Sweep: strings.Join(names, ","), Command: f.command(program, job),
	}
	for _, values := range combinations(axes) {
		if err := f.choose(axes, values); err != nil {
			return report, nil, err
		}
		if err := f.checkTogether(w, job, runs); err != nil {
			return report, nil, err
		}
		more, err := f.planEach(policies, w, job, strings.Join(values, ","))
		if err != nil {
			return report, nil, err
		}
		if plan, ranks = append(plan, more...), ranks+len(more)*more[0].config.Ranks; ranks > maxRanksInAll {
			return report, nil, fmt.Errorf("the runs have over %d ranks in all: take fewer values", maxRanksInAll)
		}
	}
	return report, plan, nil
}

// planEach plans a run for each policy, with the flags as they now are.
func (f *flags) planEach(policies []policyname.Named, w Workload, job *pml.Comm, value string) (plan []plannedRun, err error) {
	var (
		c       sim.Config
		own     ownSettings
		file    *workloadfile.File
		weights map[int]int
	)
	if w.build != nil {
		c, own, err = f.configure(w, job)
	} else if c, file, err = f.load(w); err == nil {
		weights = file.Weights()
	}
	if err != nil {
		return nil, err
	}
	for _, p := range policies {
		if c.Policy = p.For(c.Seed, weights); file != nil {
			c.MatchCost, c.ScanCost = file.MatchCost.Of(p.Name), file.ScanCost.Of(p.Name)
		}
		if c, err = c.Resolve(); err != nil {
			return nil, err
		}
		run := simreport.Run{Value: value, Result: sim.Result{Policy: p.Name}, Settings: simreport.SettingsOf(c, own, file), File: file}
		plan = append(plan, plannedRun{c, run, isLarge(w, c.Ranks, file)})
	}
	return plan, nil
}

func (f *flags) configure(w Workload, job *pml.Comm) (c sim.Config, own ownSettings, err error) {
	mode, err := cli.FindName("receive mode", f.receive, receiveModes)
	if err != nil {
		return c, own, err
	}
	collector, err := cli.FindName("way to collect", f.collect, collectors)
	if err != nil {
		return c, own, err
	}
	c, f.collect = f.config, collectors[collector]
	if !f.set.Changed("ranks") {
		c.Ranks = cmp.Or(w.ranks, c.Ranks)
	}
	c.Workload, own = w.build(f)
	c.Receive, c.Live = sim.ReceiveMode(receiveModes[mode]), f.live
	if job != nil {
		c.Ranks = job.Size()
	}
	return c, own, nil
}

// isLarge goes by rough costs in memory, of a rank and of two that are in contact.
func isLarge(w Workload, ranks int, file *workloadfile.File) bool {
	const eachRank, eachPair, large = 5 << 10, 1 << 10, 128 << 20
	pairs := 0
	if file != nil {
		pairs = file.Pairs()
	} else if w.allToAll {
		pairs = ranks * ranks
	}
	return ranks*eachRank+pairs*eachPair > large
}

// checkTogether refuses flags that contradict each other, or would be ignored.
func (f *flags) checkTogether(w Workload, job *pml.Comm, runs int) error {
	for _, name := range sweepable {
		if w.build == nil && f.set.Changed(name) && !fileTakes(name) {
			return fmt.Errorf("--%s is not for a workload file, which has its own values: give the file a parameter, for --set or --sweep", name)
		}
	}
	for _, other := range builtIn {
		for _, name := range other.flags {
			if f.set.Changed(name) && !slices.Contains(w.flags, name) {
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
	case f.set.Changed("trace") && !cli.NamesFile(f.trace):
		return errors.New("--trace needs the name of a file")
	case w.build == nil && (sameFile(f.workload, f.trace) || sameFile(f.workload, f.html)):
		return fmt.Errorf("the output would overwrite the workload %s: name another file", f.workload)
	case f.live && (f.set.Changed("latency") || f.set.Changed("jitter")):
		return errors.New("--latency and --jitter model a network, and --live uses a real one: drop them, or use --think")
	case job != nil && f.set.Changed("ranks") && f.config.Ranks != job.Size():
		return fmt.Errorf("bad --ranks %d: this job has %d processes, and each is one rank", f.config.Ranks, job.Size())
	case job != nil && f.trace != "":
		return errors.New("--trace works in one process only: run without a launcher")
	case f.trace == "" && f.set.Changed("trace-rank"):
		return errors.New("--trace-rank needs --trace FILE")
	case f.trace != "" && runs > 1 && w.name == "pool":
		return fmt.Errorf("--trace records one run, but the flags ask for %d: name one --policy and --collect, and no --sweep", runs)
	case f.trace != "" && runs > 1:
		return fmt.Errorf("--trace records one run, but the flags ask for %d: name one --policy, and no --sweep", runs)
	}
	return nil
}
