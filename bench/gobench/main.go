// Gobench is the Go side of the comparison that package bench runs. Like
// mpibench.c, it prints a line for each case: its name, its depth, and the median
// nanoseconds for one operation.
//
//	gobench SUITE [PATTERN]
//
// PATTERN is a regular expression that selects cases by name.
package main

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
)

var suites = map[string]func() []Case{
	"fairmatch": func() []Case { return slices.Concat(matchingCases(), localCases(), scaleCases()) },
	"channel":   channelCases,
	"select":    selectCases,
	"slice":     sliceCases,
}

func main() {
	args := append(os.Args[1:], "", "")
	suite, wanted := args[0], regexp.MustCompile(args[1])
	switch {
	case suite == "job":
		runJob(wanted)
	case suite == "memory":
		for _, f := range footprints {
			if wanted.MatchString(f.name) {
				report(Key{Name: f.name}, f.bytes())
			}
		}
	case suites[suite] != nil:
		for _, c := range suites[suite]() {
			if wanted.MatchString(c.Name) {
				report(c.Key, c.measure())
			}
		}
	default:
		fmt.Fprintf(os.Stderr, "gobench: no suite %q: want job, memory or one of %v\n", suite, slices.Sorted(maps.Keys(suites)))
		os.Exit(2)
	}
}

func report(k Key, value float64) { fmt.Printf("%s %d %.1f\n", k.Name, k.Depth, value) }
