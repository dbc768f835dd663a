// Package active is active messages: a rank sends a value, and a handler is
// called with it at the destination. It is for work such as graph search, in
// which nobody knows beforehand what will come, or when it will stop coming.
//
// Make handlers with [NewHandler], and call [Run] on every rank. Run calls the
// rank's program, serves its messages, and returns when no work is left
// anywhere. Both the program and the handlers send with [Handler.Send].
//
// An [Exchanger] is for work that goes in rounds instead.
//
// # What holds
//
//   - Nobody polls, and sources take turns.
//   - Small messages are batched, but a lone one leaves at once.
//   - A send from the program waits while its destination is full.
//   - A send from a handler never waits, so handlers cannot deadlock. The price
//     is memory at the sender, without limit, if they outrun the destination.
//   - A failure at one rank ends the run at all of them, with its cause.
//
// docs/active.md has the rules, and what happens on failure.
package active
