package policies_test

import (
	"cmp"
	"testing"

	"github.com/fairmatch/fairmatch/match"
	"github.com/fairmatch/fairmatch/policies"
	"github.com/fairmatch/fairmatch/policies/policytest"
)

var weights = map[int]int{1: 2, 2: 4, 3: 3}

func weight(source int) int { return cmp.Or(weights[source], 1) }

var builtins = []struct {
	name     string
	policy   match.Policy
	promises policytest.Promises
}{
	{"lowest-rank", policies.LowestRank(), policytest.Promises{ProbesAgree: true}},
	{"shared-cursor", policies.SharedCursor(), policytest.Promises{}},
	{"round-robin", policies.RoundRobin(), policytest.Promises{
		MaxBypass:                 func(senders int) int { return senders - 1 },
		Shares:                    &policytest.Shares{},
		ProbesAgreeAcrossArrivals: true,
	}},
	{"age-ordered", policies.AgeOrdered(), policytest.Promises{OldestFirst: true, ProbesAgreeAcrossArrivals: true}},
	{"weighted", policies.Weighted(policies.Shares{Weights: weights}), policytest.Promises{
		// Two rounds, if the source owes a turn; the weights add 6 to each.
		MaxBypass:                 func(senders int) int { return 2 * (senders - 1 + 6) },
		Shares:                    &policytest.Shares{Weight: weight},
		ProbesAgreeAcrossArrivals: true,
	}},
	{"weighted-bytes", policies.Weighted(policies.Shares{Weights: weights, ByBytes: true}), policytest.Promises{
		Shares:                    &policytest.Shares{Weight: weight, Cost: func(size int) int { return max(size, 64) }, Quantum: 1024},
		ProbesAgreeAcrossArrivals: true,
	}},
}

func TestEachPolicyKeepsItsPromises(t *testing.T) {
	for _, c := range builtins {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			policytest.Check(t, c.policy, c.promises)
		})
	}
}

func BenchmarkPolicies(b *testing.B) {
	for _, c := range builtins {
		b.Run(c.name, func(b *testing.B) { policytest.Benchmark(b, c.policy) })
	}
}
