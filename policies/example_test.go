package policies_test

import (
	"fmt"
	"log"

	"github.com/fairmatch/fairmatch/match"
	"github.com/fairmatch/fairmatch/policies"
)

type engine = match.Engine[struct{}, struct{}]

// backlog queues twenty messages from source 2, then from 1 and from 3. Each has its
// source's rank for a tag.
func backlog(policy match.Policy) *engine {
	e := match.New[struct{}, struct{}](policy)
	for _, source := range []int{2, 1, 3} {
		for range 20 {
			if _, _, err := e.Arrive(match.Envelope{Source: source, Tag: source}, struct{}{}); err != nil {
				log.Fatal(err)
			}
		}
	}
	return e
}

// serve returns the sources of the next wildcard receives.
func serve(e *engine, receives int) (sources []int) {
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
		fmt.Println(policy, serve(backlog(policy), 6))
	}
	// Output:
	// round-robin [2 3 1 2 3 1]
	// age-ordered [2 2 2 2 2 2]
	// lowest-rank [1 1 1 1 1 1]
}

func ExampleWeighted() {
	policy := policies.Weighted(policies.Shares{Weights: map[int]int{2: 2, 3: 4}})
	fmt.Println(serve(backlog(policy), 14))
	// Output: [2 2 3 3 3 3 1 2 2 3 3 3 3 1]
}

func ExampleAdjustable() {
	policy, setWeight := policies.Adjustable(policies.Shares{Weights: map[int]int{3: 1}})
	e := backlog(policy)
	fmt.Println(serve(e, 6))
	if err := setWeight(3, 4); err != nil {
		log.Fatal(err)
	}
	fmt.Println(serve(e, 12))
	// Output:
	// [2 3 1 2 3 1]
	// [2 3 3 3 3 1 2 3 3 3 3 1]
}

// Ranks 1 and 2 are one tenant, and rank 3 is another, with twice its weight.
func ExampleGrouped() {
	tenants := [][]int{{1, 2}, {3}}
	policy := policies.Grouped(tenants, policies.Weighted(policies.Shares{Weights: map[int]int{1: 2}}))
	fmt.Println(serve(backlog(policy), 12))
	// Output: [2 3 3 1 3 3 2 3 3 1 3 3]
}

// Rank 3 floods with an urgent tag, and the others still get one receive in five.
func ExampleTagPriority() {
	const urgent = 3
	policy := policies.TagPriority(map[int]int{urgent: 4})
	fmt.Println(serve(backlog(policy), 15))
	// Output: [3 3 3 3 2 3 3 3 3 1 3 3 3 3 2]
}
