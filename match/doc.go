// Package match is the matching engine of one communicator at one rank: its
// queue of posted receives and its queue of unexpected messages.
//
// An [Engine] is a plain state machine. It has no lock, goroutine or clock,
// and never looks inside the values that it holds, so a runtime can drive it
// from its own event loop or under its own lock. Package probe adds the lock
// and the waiting, and package pml is a whole messaging layer.
//
// The engine decides what is legal: messages from one source that fit a
// receive are matched in the order in which they arrived, and an arrival goes
// to the earliest posted receive that fits it. A [Policy] decides only which
// source is next when a wildcard leaves a choice. Package policies has the
// ready-made ones.
//
// Every operation costs the same at any queue depth, plus what the policy
// costs, and none allocates in steady state. Memory follows what is waiting,
// apart from a bounded cache and a record of figures for each source that the
// engine has met.
package match
