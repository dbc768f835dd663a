package policytest_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/fairmatch/fairmatch/internal/testkit/golden"
	"github.com/fairmatch/fairmatch/match"
	"github.com/fairmatch/fairmatch/policies"
	"github.com/fairmatch/fairmatch/policies/policytest"
)

// A metered is a policy that counts its schedulers and choices. It does so in a closure,
// which the kit does not take for shared state.
type metered struct {
	match.Policy
	meter func(match.Scheduler) match.Scheduler
}

func (m metered) String() string                { return "mine" }
func (m metered) NewScheduler() match.Scheduler { return m.meter(m.Policy.NewScheduler()) }

// A story stands for all that led to it, and the calls for the time that a user waits. Both
// follow from the seed. Run these tests with -update after a deliberate change, and read what that does.
type story struct {
	name     string
	policy   match.Policy
	promises policytest.Promises
	programs int
}

func assertStories(t *testing.T, file string, stories ...story) {
	longSearch(t)
	var got strings.Builder
	for _, s := range stories {
		schedulers, calls := 0, new(tally)
		meter := func(inner match.Scheduler) match.Scheduler {
			schedulers++
			outer := opening(func(tag int) match.Chooser { return tallied{inner.Open(tag), calls} })
			if _, ok := inner.(match.Memoryless); ok {
				return forgetful{outer}
			}
			return outer
		}
		err := policytest.Verify(metered{s.policy, meter}, s.promises, policytest.WithPrograms(s.programs), policytest.WithMaxSize(4096))
		fmt.Fprintf(&got, "== %s: %d schedulers, %d choices\n%v\n\n", s.name, schedulers, calls.chosen, err)
	}
	golden.Equal(t, file, got.String())
}

func TestStoriesOfBrokenPromises(t *testing.T) {
	crowded := func(limit int, spares func([]match.Candidate) bool) policytest.Promises {
		return policytest.Promises{Invariant: func(a policytest.Answer) error {
			if len(a.Candidates) >= limit && !spares(a.Candidates) {
				return errors.New("a crowd")
			}
			return nil
		}}
	}
	oneSize := func(all []match.Candidate) bool {
		return !slices.ContainsFunc(all, func(c match.Candidate) bool { return c.Size != all[0].Size })
	}
	fewOfOneSize := func(all []match.Candidate) bool { return oneSize(all) && len(all) <= 12 }
	assertStories(t, "broken.txt",
		story{"a source starves", movesOnEvery, bound, 150},
		story{"a source is only late", policies.Weighted(policies.Shares{Weights: map[int]int{0: 2}}), bound, 150},
		story{"probes disagree", policies.SharedCursor(), agree, 150},
		story{"an illegal answer", neverForgets, safety, 150},
		story{"eight steps are few enough", policies.RoundRobin(), crowded(7, fewOfOneSize), 150},
		story{"a later program has fewer", policies.RoundRobin(), crowded(8, fewOfOneSize), 150},
		story{"no later program has fewer", policies.RoundRobin(), crowded(8, oneSize), 200},
	)
}

func TestStoriesOfSharedState(t *testing.T) {
	hidden := textbook{family: leastRecent, shared: newMemory()}.NewScheduler()
	claims := func(p match.Policy) match.Policy {
		return building(func() match.Scheduler { return forgetful{p.NewScheduler()} })
	}
	assertStories(t, "shared.txt",
		story{"in a closure", building(func() match.Scheduler { return opening(hidden.Open) }), safety, 300},
		story{"in a field", textbook{family: lottery, shared: newMemory()}, safety, 300},
		story{"chance that is not shared", new(seeded), safety, 120},
		story{"chance is not memoryless", claims(new(seeded)), safety, 120},
		story{"nor is one cursor", claims(oneCursor), safety, 150},
	)
}

func TestEachPromiseBringsOnlyItsOwnSearches(t *testing.T) {
	slow := policies.Weighted(policies.Shares{Weights: map[int]int{0: 50}})
	weight := func(source int) int { return map[bool]int{true: 50, false: 1}[source == 0] }
	adjustable, setWeight := policies.Adjustable(policies.Shares{Weights: map[int]int{0: 1}})
	assertStories(t, "kept.txt",
		story{"safety", slow, safety, 120},
		story{"no starvation", slow, noStarvation, 120},
		story{"a bound", slow, policytest.Promises{MaxBypass: func(senders int) int { return 100 + 2*senders }}, 120},
		story{"shares", slow, policytest.Promises{Shares: &policytest.Shares{Weight: weight}}, 120},
		story{"weights that change", adjustable, policytest.Promises{Shares: &policytest.Shares{}, SetWeight: setWeight}, 120},
	)
}
