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
	// New, unless nil, makes the policy for a simulation's seed and weights.
	New func(seed uint64, weights map[int]int) match.Policy
}

// For returns the policy for one simulation.
func (n Named) For(seed uint64, weights map[int]int) match.Policy {
	if n.New == nil {
		return n.Policy
	}
	return n.New(seed, weights)
}

// All returns the policies that "all" stands for, in the order of reports.
func All() []Named {
	return []Named{
		{Name: "lowest-rank", Policy: policies.LowestRank()},
		{Name: "round-robin", Policy: policies.RoundRobin()},
		{Name: "age-ordered", Policy: policies.AgeOrdered()},
		weighted("weighted", policies.Weighted, false),
		{Name: "shared-cursor", Policy: policies.SharedCursor()},
	}
}

// weighted has equal weights, unless a simulation gives others.
func weighted(name string, rule func(policies.Shares) match.Policy, byBytes bool) Named {
	build := func(_ uint64, weights map[int]int) match.Policy {
		return rule(policies.Shares{Weights: weights, ByBytes: byBytes})
	}
	return Named{name, build(0, nil), build}
}

// Former returns the rule that a policy had in the first release, if that was
// another. Such a rule has a name, but is not part of "all".
func Former(name string) (Named, bool) {
	switch name {
	case "round-robin":
		return Named{Name: "round-robin-from-zero", Policy: policies.RoundRobinFromZero()}, true
	case "weighted":
		return weighted("weighted-from-zero", policies.WeightedFromZero, false), true
	}
	return Named{}, false
}

// A Catalog has the policies that a command knows.
type Catalog struct {
	own    []Named // a user's, which come first in "all"
	others []Named // that "all" leaves out
}

// Parse is [Catalog.Parse] for [All] alone.
func Parse(value string) ([]Named, error) { return Catalog{}.Parse(value) }

// Names is [Catalog.Names] for the same.
func Names() []string { return Catalog{}.Names() }

// NewCatalog returns the policies of sim and replay, with a user's own.
func NewCatalog(own ...Named) Catalog {
	c := Catalog{own: own}
	for _, p := range All() {
		if former, ok := Former(p.Name); ok {
			c.others = append(c.others, former)
		}
	}
	c.others = append(c.others, weighted("weighted-bytes", policies.Weighted, true))
	return c
}

// Own returns the names of the user's policies.
func (c Catalog) Own() []string { return namesOf(c.own) }

// Names returns the name of each policy, those of "all" first.
func (c Catalog) Names() []string { return namesOf(c.every()) }

func (c Catalog) every() []Named { return slices.Concat(c.own, All(), c.others) }

func namesOf(named []Named) (names []string) {
	for _, p := range named {
		names = append(names, p.Name)
	}
	return names
}

// Allowed says what Parse accepts, for help texts and errors.
func (c Catalog) Allowed() string {
	all := "the first five"
	if len(c.own) > 0 {
		all = fmt.Sprint("the first ", len(c.own)+len(All()))
	}
	return strings.Join(c.Names(), ", ") + "; several of them with commas; or all, for " + all
}

// Parse returns the policies that the values name: one name, a list with commas,
// or "all". They keep the order of the list, and each appears once. Letter
// case, and spaces round a name, do not matter.
func (c Catalog) Parse(values ...string) ([]Named, error) {
	var chosen []Named
	value := strings.Join(values, ",")
	for word := range strings.SplitSeq(value, ",") {
		word = strings.TrimSpace(word)
		named := slices.Concat(c.own, All())
		if !strings.EqualFold(word, "all") {
			named = slices.DeleteFunc(c.every(), func(p Named) bool { return !strings.EqualFold(word, p.Name) })
		}
		switch {
		case word == "":
			return nil, fmt.Errorf("a policy's name is missing in %q: want %s", value, c.Allowed())
		case len(named) == 0:
			return nil, suggest.Unknown("policy", word, append(c.Names(), "all"), c.Allowed())
		}
		for _, p := range named {
			if !slices.Contains(namesOf(chosen), p.Name) {
				chosen = append(chosen, p)
			}
		}
	}
	return chosen, nil
}
