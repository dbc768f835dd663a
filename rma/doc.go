// Package rma is one-sided communication: a rank reads and writes another's
// memory, and the program there takes no part.
//
// All ranks of a communicator call [New], each with a slice of its own, and get
// a [Window]. Any of them, as an origin, can then issue Put, Get, Accumulate and
// FetchAdd on the slice of any target. Issuing only starts an operation. It is
// complete after one of three flushes:
//
//   - [Window.Flush], for this rank's operations on one target;
//   - [Window.FlushAll], for this rank's operations on all targets;
//   - [Window.Fence], which is collective, for everyone's.
//
// A rank reaches its own slice through [Window.Local].
//
// # What holds
//
//   - Issuing does not wait for the target, up to [MaxBuffered] bytes.
//   - The target is passive. A goroutine of the window serves the origins in turn.
//   - Every operation is atomic for each element.
//   - Operations from one origin on one target apply in the order issued.
//   - A call that fails to issue, as for an access outside the window, changes
//     nothing.
//
// docs/rma.md has the costs, what happens on failure, and when a send is better.
package rma
