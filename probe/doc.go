// Package probe is a mailbox that goroutines can share: the matching engine of
// package match, with a lock and with waits that sleep.
//
// It is the layer for a runtime that has its own message type and its own
// network. The network's readers call [Mailbox.Deliver], and the program probes
// and takes by source and tag, with MPI's ordering and a fair choice among
// sources. A mailbox holds whatever it is given, so flow control is the
// runtime's job; package pml has it built in.
package probe
