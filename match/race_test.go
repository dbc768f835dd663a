//go:build race

package match_test

// Each engine has one goroutine, so the race detector can only find state that
// engines share through a policy. A few programs in parallel show that.
func init() { sampleOnly = true }
