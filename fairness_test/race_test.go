//go:build race

package fairness_test

// The search has one goroutine, so the race detector only makes it ten times slower.
func init() { *depth = 1 }
