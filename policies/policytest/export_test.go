package policytest

import "testing"

// Racing is set under the race detector.
var Racing bool

// LongSearch marks a test that the race detector would only slow down.
func LongSearch(t *testing.T) {
	if Racing {
		t.Skip("one goroutine, and slow under the race detector")
	}
	t.Parallel()
}
