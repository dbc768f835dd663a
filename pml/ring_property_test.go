package pml_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/jobtest"
	"github.com/fairmatch/fairmatch/internal/policyname"
	"github.com/fairmatch/fairmatch/pml"
)

// transcript makes random calls from one goroutine, in which ranks 0 and 1 send to
// rank 2, and returns them with their results. Receives ask for one of sources.
func transcript(t *testing.T, world []*pml.Comm, seed uint64, sources []int) (lines []string) {
	say := func(format string, a ...any) { lines = append(lines, fmt.Sprintf(format, a...)) }
	random := rand.New(rand.NewPCG(seed, 0))
	comms := [][]*pml.Comm{world}
	var receives []*pml.Request
	source, tag := sources[0], 0
	for step := range 60 {
		c := comms[random.IntN(len(comms))]
		if random.IntN(3) == 0 { // seldom, since a run of like receives has a path of its own
			source, tag = sources[random.IntN(len(sources))], random.IntN(3)-1
		}
		switch n := random.IntN(40); {
		case n < 16:
			from, with, size := random.IntN(2), random.IntN(2), step%16
			if random.IntN(12) == 0 {
				size = []int{100, large}[random.IntN(2)] // too large for a ring
			}
			must(c[from].Isend(2, with, make([]byte, size)))
			say("rank %d sends %d bytes with tag %d", from, size, with)
		case n < 32:
			receives = append(receives, must(c[2].Irecv(source, tag, make([]byte, 200))))
			say("receive from %d with tag %d", source, tag)
		case n < 34 && len(receives) > 0:
			i := random.IntN(len(receives))
			say("cancel receive %d: %t", i, receives[i].Cancel())
		case n < 36:
			st, found, err := c[2].Iprobe(source, tag)
			say("probe %d for tag %d: %+v, %t, %v", source, tag, st, found, err)
		case n < 37 && len(comms) == 1 && seed%3 == 0:
			comms = append(comms, dupAll(t, world))
			say("duplicate the communicator")
		case n < 38:
			done, err := pml.TestSome(receives...)
			say("completed: %v, %v", done, err)
		}
	}
	done, err := pml.TestSome(receives...)
	say("completed: %v, %v", done, err)
	for i, r := range receives {
		st, err := r.Result()
		say("receive %d: %+v, %v", i, st, err)
	}
	return lines
}

func TestARingChangesNoResult(t *testing.T) {
	seeds := uint64(100)
	if jobtest.Race() {
		seeds = 10
	}
	for _, p := range policyname.All() {
		programs := map[string][]int{"directed": {0, 1}, "wildcard": {pml.AnySource}}
		// These two count a directed receive as a turn, but only if its message had to wait.
		if p.Name != "round-robin" && p.Name != "weighted" {
			programs["mixed"] = []int{0, 1, pml.AnySource}
		}
		for name, sources := range programs {
			t.Run(p.Name+"/"+name, func(t *testing.T) {
				for seed := range seeds {
					without := transcript(t, jobtest.Local(t, 3, pml.WithPolicy(p.Policy)), seed, sources)
					with := transcript(t, busyJob(t, 3, pml.WithPolicy(p.Policy)), seed, sources)
					require.Equal(t, without, with, "seed %d", seed)
				}
			})
		}
	}
}
