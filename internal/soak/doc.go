// Package soak is a test that keeps jobs busy with every kind of operation, on
// each transport, and checks that nothing is lost and nothing piles up.
//
// It runs in rounds. In each, every rank sends to every other on three
// communicators at once, from a goroutine for each destination. The seed fixes
// the messages, so a receiver knows exactly which one each receive must get. How
// the goroutines interleave, and so which calls time out, is up to the machine.
//
// By default it runs a few rounds. For ten minutes on each transport:
//
//	go test -race -v -timeout 40m ./internal/soak -duration 10m -seed 1
package soak
