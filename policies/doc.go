// Package policies has the ready-made answers to "which source is next?".
//
// [RoundRobin] is the default, and the one to use unless you know better.
// [AgeOrdered] serves messages rather than sources equally. [Weighted] gives
// sources unequal shares, of messages or of bytes, and [Adjustable] lets those
// change while the program runs. [Grouped] gives shares to groups of ranks.
// [TagPriority] serves urgent tags first. [LowestRank] and [SharedCursor] can
// starve a source, and are here for comparison.
//
// All of them use only the public [match.Policy] interface, allocate nothing in
// steady state, and cost at most the logarithm of the number of waiting
// sources. A policy value holds only settings, so any number of ranks,
// communicators and goroutines may share one.
//
// Package policytest checks a policy of your own. docs/policies.md compares
// these, argues round-robin's bound, and says what no policy can promise.
package policies
