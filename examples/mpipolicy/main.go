// Mpipolicy puts a policy of your own under an MPI program:
//
//	go build -buildmode=c-shared -ldflags=-X=runtime.godebugDefault=asyncpreemptoff=1 -o mine.so ./examples/mpipolicy
//	mpirun -n 4 fairmatch mpi --policy ./mine.so ./app
//
// Any [match.Policy] will do. This one gives world rank 1 three turns in each round.
// examples/policy shows how to write one from nothing, and how to test it.
package main

import (
	"github.com/fairmatch/fairmatch/mpi"
	"github.com/fairmatch/fairmatch/policies"
)

func init() {
	mpi.Use(policies.Weighted(policies.Shares{Weights: map[int]int{1: 3}}))
}

// A shared library needs a main, which never runs.
func main() {}
