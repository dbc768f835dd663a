package mpi

import "github.com/fairmatch/fairmatch/match"

// own is the policy that this engine was built with, if any.
var own match.Policy

// Use builds a policy into an engine. Call it from an init function of a main
// package, and give the result to --policy:
//
//	go build -buildmode=c-shared -ldflags=-X=runtime.godebugDefault=asyncpreemptoff=1 -o mine.so .
//	mpirun -n 4 fairmatch mpi --policy ./mine.so ./app
//
// Without those linker flags Go preempts its goroutines with SIGURG, which a program
// that handles that signal would see.
//
// Each communicator gets a scheduler of its own, in which a source is a rank of
// that communicator. The settings of a [match.Ranked] policy, such as weights, name
// ranks of MPI_COMM_WORLD, and follow those processes into other communicators.
//
// Different threads of the program may be in different
// schedulers at once. A policy that panics, or chooses a source that has no
// message, aborts the job with the cause.
func Use(policy match.Policy) { own = policy }
