package policies_test

import (
	"fmt"
	"log"

	"github.com/fairmatch/fairmatch/match"
	"github.com/fairmatch/fairmatch/policies"
)

// firstServed queues ten messages from source 2, then from 1 and from 3, and
// returns the sources of the first wildcard receives.
func firstServed(policy match.Policy, receives int) (sources []int) {
	e := match.New[struct{}, struct{}](policy)
	for _, source := range []int{2, 1, 3} {
		for range 10 {
			if _, _, err := e.Arrive(match.Envelope{Source: source}, struct{}{}); err != nil {
				log.Fatal(err)
			}
		}
	}
	for range receives {
		_, env, _, err := e.Take(match.AnySource, match.AnyTag)
		if err != nil {
			log.Fatal(err)
		}
		sources = append(sources, env.Source)
	}
	return sources
}

func Example() {
	for _, policy := range []match.Policy{policies.RoundRobin(), policies.AgeOrdered(), policies.LowestRank()} {
		fmt.Println(policy, firstServed(policy, 6))
	}
	// Output:
	// round-robin [2 3 1 2 3 1]
	// age-ordered [2 2 2 2 2 2]
	// lowest-rank [1 1 1 1 1 1]
}

func ExampleWeighted() {
	policy := policies.Weighted(policies.Shares{Weights: map[int]int{2: 2, 3: 4}})
	fmt.Println(firstServed(policy, 14))
	// Output: [2 2 3 3 3 3 1 2 2 3 3 3 3 1]
}
