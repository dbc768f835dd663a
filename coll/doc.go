// Package coll has MPI's collective calls, over slices of numbers. A wildcard never sees their
// messages, and no backlog holds them up.
//
// Every rank of a communicator must make the same collective calls on it, in the same order, with
// the same type, counts, root and operation. Buffers must not overlap, except where a call says so.
// Calls on one communicator are ordered as they are entered, so goroutines that share it must agree
// on an order; or give each a duplicate.
//
// Each call has a form that never blocks, whose name starts with I. Its request makes progress
// whether or not anyone waits, and cannot be cancelled. The library owns the buffers until that
// completes, but not the counts.
//
// # Failure
//
// A call ends at every rank, with the result or with an error that names the cause. Some ranks may
// get one and some the other. After an error, the buffers that it fills may hold anything.
//
//   - If a rank has left, or two have lost each other, the error is a [*pml.PeerError]. Later calls
//     fail too, and [pml.Comm.Shrink] gives a communicator that works. If ranks also send to each
//     other, call [pml.Comm.Revoke] first.
//   - If ranks differ in their calls, types, counts or roots, the error names both sides. Different
//     operations go unnoticed, as in MPI.
//   - If a rank has bad arguments, or the context of a blocking call ends, the call counts as
//     entered and given up. The ranks that needed it get an error.
//
// docs/collectives.md has the algorithms and their costs.
package coll
