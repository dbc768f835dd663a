// Package policyname turns the value of a --policy flag into policies.
package policyname

import (
	"fmt"
	"slices"
	"strings"

	"github.com/fairmatch/fairmatch/internal/text/suggest"
	"github.com/fairmatch/fairmatch/match"
	"github.com/fairmatch/fairmatch/policies"
)

// A Named is a policy and the name that flags and reports give it.
type Named struct {
	Name   string
	Policy match.Policy
}

// All returns the policies that "all" stands for, in the order of reports.
func All() []Named {
	return []Named{
		{"lowest-rank", policies.LowestRank()},
		{"round-robin", policies.RoundRobin()},
		{"age-ordered", policies.AgeOrdered()},
		{"weighted", policies.Weighted(policies.Shares{})}, // equal weights, by messages
		{"shared-cursor", policies.SharedCursor()},
	}
}

// Former returns the rule that a policy had in the first release, if that was
// another. Such a rule has a name, but is not part of "all".
func Former(name string) (Named, bool) {
	switch name {
	case "round-robin":
		return Named{"round-robin-from-zero", policies.RoundRobinFromZero()}, true
	case "weighted":
		return Named{"weighted-from-zero", policies.WeightedFromZero(policies.Shares{})}, true
	}
	return Named{}, false
}

// every returns [All], and then their former rules.
func every() []Named {
	named := All()
	for _, p := range All() {
		if former, ok := Former(p.Name); ok {
			named = append(named, former)
		}
	}
	return named
}

// Allowed says what Parse accepts, for help texts and errors.
func Allowed() string {
	return strings.Join(Names(), ", ") + "; several of them with commas; or all, for the first five"
}

// Parse returns the policies that value names: one name, a list with commas,
// or "all". They keep the order of the list, and each appears once. Letter
// case, and spaces round a name, do not matter.
func Parse(value string) ([]Named, error) {
	var chosen []Named
	for word := range strings.SplitSeq(value, ",") {
		word = strings.TrimSpace(word)
		named := All()
		if !strings.EqualFold(word, "all") {
			named = slices.DeleteFunc(every(), func(p Named) bool { return !strings.EqualFold(word, p.Name) })
		}
		if len(named) == 0 {
			return nil, unknown(word, value)
		}
		for _, p := range named {
			if !slices.ContainsFunc(chosen, func(c Named) bool { return c.Name == p.Name }) {
				chosen = append(chosen, p)
			}
		}
	}
	return chosen, nil
}

// Names returns the name of each policy that Parse knows, those of [All] first.
func Names() []string {
	var names []string
	for _, p := range every() {
		names = append(names, p.Name)
	}
	return names
}

func unknown(word, value string) error {
	if word == "" {
		return fmt.Errorf("a policy's name is missing in %q: want %s", value, Allowed())
	}
	return suggest.Unknown("policy", word, append(Names(), "all"), Allowed())
}
