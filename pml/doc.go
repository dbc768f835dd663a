// Package pml is a point-to-point messaging layer with MPI's matching rules, in
// which no sender starves.
//
// [NewLocal] makes ranks that live in one process. Package launch joins a job
// of processes, and [New] puts one rank on any [Transport]. Either way the
// program works with a [Comm]: it sends, receives and probes by rank and tag,
// blocking or through a [Request].
//
// # What holds
//
//   - Two messages from one sender that both fit a receive are matched in the
//     order sent. An arrival goes to the earliest posted receive that fits.
//   - When a wildcard leaves a choice of sources, the policy makes it. The
//     default is round-robin; see [WithPolicy].
//   - Matching costs the same at any queue depth.
//   - A receiver's memory is bounded. Senders are slowed, and nothing is
//     dropped; see [Limits].
//   - A send and a receive that fit each other complete whether or not anyone
//     waits for them.
//
// Everything here is safe for goroutines, and a loop of polls gives way to other
// goroutines and processes by itself. The package starts no goroutine, but for a long
// copy out of another process, and the clock decides only when to poll or yield. So a
// program that uses only non-blocking calls, from one goroutine, on a transport that
// delivers by direct call, is deterministic.
//
// docs/messaging.md has all the rules, docs/flow-control.md the limits on memory, and
// docs/failures.md what happens when a rank leaves.
package pml
