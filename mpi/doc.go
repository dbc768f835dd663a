// Package mpi puts the matching engine under a program that runs on Open MPI or
// MPICH. Most users need none of its Go: they run
//
//	make -C mpi install MPICC=mpicc PREFIX=DIR
//	mpirun -n 4 DIR/bin/fairmatch mpi ./app
//
// which docs/mpi.md describes. Import it to run such a program under a policy of
// your own; see [Use].
//
// The folder shim has the C of libfairmatch.so, which stands between the program
// and its MPI library. It moves the messages that wait in the library into the
// engine, by matched probes, and asks the engine before it asks the library.
// engine.h is all that passes between the two. The Go needs cgo and Linux, but
// no MPI.
//
// The C calls Go only when the rules leave a choice, and a call that names its
// source moves messages only if MPI's own search has become slow. MPI reads the
// network only when a call finds nothing, so while backlogs keep a list of
// MPI_Waitany busy, the shim has it read once in 64 laps of the list. If
// MPI_Waitany must wait, it returns the next request in turn, without the policy.
package mpi
