// Package receives is the workload whose statements flat_cost_test.go counts.
package receives

import (
	"flag"
	"testing"

	"github.com/fairmatch/fairmatch/pml"
)

var (
	depth  = flag.Int("depth", 0, "unrelated messages that wait, and unrelated receives")
	rounds = flag.Int("rounds", 0, "times to receive by every pattern")
)

func TestReceives(t *testing.T) {
	check := func(_ any, err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	world, err := pml.NewLocal(3)
	check(nil, err)
	defer world.Close()
	c, sender, tag := world.Comm(0), world.Comm(1), 2**depth

	// Rank 1 has nothing waiting, so that AnyTag does not take from the pile.
	for i := range *depth {
		check(world.Comm(2).Isend(0, i, nil))
		check(c.Irecv(1, *depth+i, nil))
	}
	for range *rounds {
		for _, p := range [][2]int{{1, tag}, {pml.AnySource, tag}, {1, pml.AnyTag}} {
			check(sender.Isend(0, tag, nil))
			check(c.Probe(t.Context(), p[0], p[1]))
			check(c.Recv(t.Context(), p[0], p[1], nil))

			r, err := c.Irecv(p[0], p[1], nil)
			check(nil, err)
			check(sender.Isend(0, tag, nil))
			check(r.Wait(t.Context()))
		}
	}
}
