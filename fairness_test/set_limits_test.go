package fairness_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/pml"
	"github.com/fairmatch/fairmatch/policies"
)

// These tests hold the figures that docs/servers.md gives for the limits of a set.

type pattern struct{ source, tag int }

// serveThroughSet posts a receive at rank 0 for each pattern, and sends each request.
// A sender repeats a request when it is answered. It returns the answers to each rank.
func serveThroughSet(t *testing.T, receives, requests []pattern, answers int, options ...pml.Option) []int {
	world, err := pml.NewLocal(7, options...)
	require.NoError(t, err)
	t.Cleanup(func() { _ = world.Close() })
	pool := make([]*pml.Request, len(receives))
	for i, p := range receives {
		pool[i], err = world.Comm(0).RecvInit(p.source, p.tag, nil)
		require.NoError(t, err)
	}
	require.NoError(t, pml.StartAll(pool...))
	for _, p := range requests {
		require.NoError(t, world.Comm(p.source).Send(t.Context(), 0, p.tag, nil))
	}
	set, served := pml.NewRequestSet(pool...), make([]int, world.Size())
	for range answers {
		i, st, err := set.Wait(t.Context())
		require.NoError(t, err)
		served[st.Source]++
		require.NoError(t, world.Comm(st.Source).Send(t.Context(), 0, st.Tag, nil))
		require.NoError(t, pool[i].Start())
	}
	return served
}

func TestSetLimitsWithAPoolForEachTag(t *testing.T) {
	pool := func(tag, size int) []pattern { return slices.Repeat([]pattern{{pml.AnySource, tag}}, size) }
	requests := append([]pattern{{2, 0}, {3, 0}, {4, 0}, {5, 0}, {6, 0}}, slices.Repeat([]pattern{{1, 0}, {1, 1}}, 500)...)
	flooder := func(pools ...[]pattern) int { return serveThroughSet(t, slices.Concat(pools...), requests, 6000)[1] }

	assert.Equal(t, 1707, flooder(pool(0, 256), pool(1, 256)))
	assert.Equal(t, 5560, flooder(pool(0, 4), pool(1, 256)))
	assert.Equal(t, 1000, flooder(pool(pml.AnyTag, 256)))
}

func TestSetLimitsWithAReceiveForEachSource(t *testing.T) {
	weights := pml.WithPolicy(policies.Weighted(policies.Shares{Weights: map[int]int{2: 2, 3: 4}}))
	each := []pattern{{1, 0}, {2, 0}, {3, 0}}
	shares := func(receives int) []int {
		return serveThroughSet(t, slices.Repeat(each, receives), slices.Repeat(each, 10), 2100, weights)[1:4]
	}
	assert.Equal(t, []int{700, 700, 700}, shares(1))
	assert.Equal(t, []int{300, 600, 1200}, shares(2))
}
