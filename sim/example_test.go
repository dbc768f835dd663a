package sim_test

import (
	"context"
	"fmt"
	"log"

	"github.com/fairmatch/fairmatch/match"
	"github.com/fairmatch/fairmatch/policies"
	"github.com/fairmatch/fairmatch/sim"
)

func Example() {
	c := sim.DefaultConfig() // an incast of 256 ranks
	for _, c.Policy = range []match.Policy{policies.LowestRank(), policies.RoundRobin()} {
		r, err := sim.Run(context.Background(), c)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%s: rank 255 served %d times, %d starved\n", r.Policy, r.Served[255], len(r.Starved))
	}
	// Output:
	// lowest-rank: rank 255 served 0 times, 252 starved
	// round-robin: rank 255 served 40 times, 0 starved
}

// Two servers, each with every other client.
func ExampleWorkload() {
	c := sim.DefaultConfig()
	c.Ranks, c.Policy = 16, policies.LowestRank()
	c.Workload = sim.Workload{Program: func(r *sim.Rank) func(sim.Message) {
		if r.ID() < 2 {
			return r.Answer
		}
		r.Request(r.ID()%2, 0)
		return func(reply sim.Message) { r.Request(reply.Source, 0) }
	}}
	r, err := sim.Run(context.Background(), c)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("starved:", r.Starved)
	// Output: starved: [8 9 10 11 12 13 14 15]
}
