// Package policyname turns the value of a --policy flag into policies.
package policyname

import (
	"fmt"
	"slices"
	"strings"

	"github.com/fairmatch/fairmatch/internal/suggest"
	"github.com/fairmatch/fairmatch/match"
	"github.com/fairmatch/fairmatch/policies"
)

// A Named is a policy and the name that flags and reports give it.
type Named struct {
	Name   string
	Policy match.Policy
}

// All returns every policy that has a name, in the order of reports.
func All() []Named {
	return []Named{
		{"lowest-rank", policies.LowestRank()},
		{"round-robin", policies.RoundRobin()},
		{"age-ordered", policies.AgeOrdered()},
		{"weighted", policies.Weighted(policies.Shares{})}, // equal weights, by messages
		{"shared-cursor", policies.SharedCursor()},
	}
}

// Allowed says what Parse accepts, for help texts and errors.
func Allowed() string {
	return strings.Join(Names(), ", ") + "; several of them with commas; or all"
}

// Parse returns the policies that value names: one name, a list with commas,
// or "all". They keep the order of the list, and each appears once. Letter
// case, and spaces round a name, do not matter.
func Parse(value string) ([]Named, error) {
	all := All()
	var chosen []Named
	for word := range strings.SplitSeq(value, ",") {
		word = strings.TrimSpace(word)
		known := false
		for _, p := range all {
			if !strings.EqualFold(word, p.Name) && !strings.EqualFold(word, "all") {
				continue
			}
			known = true
			if !slices.ContainsFunc(chosen, func(c Named) bool { return c.Name == p.Name }) {
				chosen = append(chosen, p)
			}
		}
		if !known {
			return nil, unknown(word, value)
		}
	}
	return chosen, nil
}

// Names returns the names of [All].
func Names() []string {
	var names []string
	for _, p := range All() {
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
