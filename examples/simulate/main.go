// Simulate tries a policy and a workload of its own in the simulator.
//
//	go run ./examples/simulate
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/fairmatch/fairmatch/match"
	"github.com/fairmatch/fairmatch/policies"
	"github.com/fairmatch/fairmatch/sim"
)

// twoServers is a workload: ranks 0 and 1 answer, and the rest ask either.
func twoServers(r *sim.Rank) func(sim.Message) {
	if r.ID() < 2 {
		return r.Answer
	}
	ask := func() { r.Request(r.Rand().IntN(2), 0) }
	ask()
	return func(sim.Message) { ask() }
}

// newestFirst is a policy that looks good for the cache: it takes the message
// that arrived last. Its Choose scans, which is fine for an experiment.
type newestFirst map[int]uint64 // the arrival of each source's candidate

func (newestFirst) String() string                    { return "newest-first" }
func (p newestFirst) NewScheduler() match.Scheduler   { return p }
func (newestFirst) Open(int) match.Chooser            { return newestFirst{} }
func (p newestFirst) Add(c match.Candidate)           { p[c.Source] = c.Arrival }
func (p newestFirst) Replace(_, next match.Candidate) { p.Add(next) }
func (p newestFirst) Remove(c match.Candidate)        { delete(p, c.Source) }

func (p newestFirst) Choose() (source int) {
	var newest uint64
	for s, arrival := range p {
		if arrival > newest {
			source, newest = s, arrival
		}
	}
	return source
}

func compare(ctx context.Context, w io.Writer) error {
	c := sim.DefaultConfig()
	c.Ranks = 64
	c.Workload = sim.Workload{Program: twoServers}
	for _, c.Policy = range []match.Policy{newestFirst{}, policies.RoundRobin()} {
		r, err := sim.Run(ctx, c)
		if err != nil {
			return err
		}
		fmt.Fprintf(w, "%-12s  %2d of %d senders starve, Jain's index %.2f\n", r.Policy, len(r.Starved), r.Senders, r.Jain)
	}
	return nil
}

func main() {
	if err := compare(context.Background(), os.Stdout); err != nil {
		log.Fatal(err)
	}
}
