package policytest

import (
	"reflect"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// What a policy remembers may do harm only after its queues have emptied, or only if they have not.
func TestSomeProgramsDrainTheQueuesBeforeTheyGoOn(t *testing.T) {
	g := newGenerator(Promises{}, config{seed: 1, ranks: 1024, maxSize: hugeSize}, 0)
	drains := func(l loop) bool { return reflect.DeepEqual(l, cast{}.drain(2*longLoop)) }
	for name, draw := range map[string]func() program{
		"short":   func() program { return g.short(tinyPrograms, []int{0}) },
		"history": g.history,
	} {
		drained := 0
		for range 400 {
			p := draw()
			require.False(t, drains(p[0]) || drains(p[len(p)-1]), name)
			if slices.ContainsFunc(p, drains) {
				drained++
			}
		}
		assert.InDelta(t, 100, drained, 60, name)
	}
}
