// Package fairness_test holds the promises of docs/policies.md as black-box
// tests. They use only what a program can: packages pml and sim, and for the
// exhaustive search, package match.
package fairness_test

import (
	"flag"
	"testing"

	"go.uber.org/goleak"
)

// TestMain makes rapid repeatable. -rapid.seed=0 gives it a fresh seed.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	goleak.VerifyTestMain(m)
}
