package simcmd

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fairmatch/fairmatch/internal/cli"
	"github.com/fairmatch/fairmatch/internal/sweep"
	"github.com/fairmatch/fairmatch/internal/workloadfile"
)

var sweepable = []string{
	"ranks", "receive", "seed", "service", "think", "latency", "jitter", "duration", "match-cost", "scan-cost",
	"share", "busy", "outstanding", "events", "pool", "collect",
}

// fileTakes reports whether one of the sweepable flags applies to a workload file.
func fileTakes(flag string) bool {
	return flag == "seed" || slices.Contains(workloadfile.Settings, flag)
}

// sweepableFor returns the parameters of w, and then the flags that it does not refuse.
func sweepableFor(w Workload) []string {
	return slices.Concat(w.parameters, slices.DeleteFunc(slices.Clone(sweepable), func(flag string) bool {
		if w.build == nil {
			return !fileTakes(flag)
		}
		owns := func(w Workload) bool { return slices.Contains(w.flags, flag) }
		return !owns(w) && slices.ContainsFunc(builtIn, owns) || w.name == "burst" && flag == "think"
	}))
}

// An axis is a flag, or a parameter of a workload file, and the values that it takes.
type axis struct {
	name        string
	isParameter bool
	values      []string
}

// axes reads each --sweep. A name that comes twice gets the values of both.
func (f *flags) axes(w Workload) (axes []axis, err error) {
	lists := map[string][]string{}
	for _, word := range f.sweeps {
		name, list, ok := strings.Cut(word, "=")
		if !ok {
			return nil, fmt.Errorf("bad --sweep %q: want a flag and its values, as in ranks=16,64,256 or seed=1..10", word)
		}
		a := axis{name: name, isParameter: slices.Contains(w.parameters, name)}
		if !a.isParameter {
			known := sweepableFor(w)
			if name = strings.TrimLeft(name, "-"); slices.Contains(sweepable, strings.ToLower(name)) {
				known = append(known, sweepable...) // checkTogether says why w refuses one
			}
			i, err := cli.FindName("flag to --sweep", name, known)
			if err != nil {
				return nil, err
			}
			a = axis{name: known[i], isParameter: i < len(w.parameters)}
		}
		if _, isSet := f.parameters[a.name]; isSet || f.set.Changed(a.name) {
			return nil, fmt.Errorf("%s is given, and swept too: choose one", a.name)
		}
		if lists[a.name] == nil {
			axes = append(axes, a)
		}
		lists[a.name] = append(lists[a.name], list)
	}
	for i, a := range axes {
		if axes[i].values, err = sweep.Values(strings.Join(lists[a.name], ",")); err != nil {
			return nil, err
		}
	}
	return axes, nil
}

// combinations returns each choice of a value for every axis. The last changes fastest.
func combinations(axes []axis) [][]string {
	all := [][]string{nil}
	for _, a := range axes {
		var longer [][]string
		for _, values := range all {
			for _, value := range a.values {
				longer = append(longer, append(slices.Clip(values), value))
			}
		}
		all = longer
	}
	return all
}

// choose gives each axis its value.
func (f *flags) choose(axes []axis, values []string) error {
	for i, a := range axes {
		if a.isParameter {
			f.parameters[a.name] = values[i]
		} else if err := f.set.Set(a.name, values[i]); err != nil {
			return fmt.Errorf("--sweep: %w", cli.ExplainBadValue(err))
		}
	}
	return nil
}

// completeSweep offers a flag and its "=", and then its values if they have names.
func completeSweep(_ *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	for prefix, names := range map[string][]string{"receive=": receiveModes, "collect=": collectors} {
		if list, ok := strings.CutPrefix(typed, prefix); ok {
			return cli.ExtendList(prefix, list, names), cli.WordGoesOn
		}
	}
	var words []string
	for _, flag := range sweepable {
		words = append(words, flag+"=")
	}
	return cli.StartingWith(typed, words), cli.WordGoesOn
}
