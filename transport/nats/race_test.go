//go:build race

package nats_test

// The race detector makes each byte and message some twenty times as dear, and
// learns no more from the last than from the first.
func init() { shrink = 32 }
