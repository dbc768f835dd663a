package policies_test

import (
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/match"
	"github.com/fairmatch/fairmatch/policies"
)

func TestAChangeOfWeightActsOnTheTurnInHand(t *testing.T) {
	for weight, want := range map[int][]int{
		1: {1, 2, 1, 2, 1, 2},
		4: {1, 1, 2, 1, 1, 1},
		7: {1, 1, 1, 1, 1, 2},
	} {
		policy, setWeight := policies.Adjustable(policies.Shares{Weights: map[int]int{1: 5}})
		r := newReceiver(t, policy)
		r.arrive(1, 0, 0, 20)
		r.arrive(2, 0, 0, 20)
		require.Equal(t, []int{1, 1}, r.order(0, 2))
		require.NoError(t, setWeight(1, weight))
		assert.Equal(t, want, r.order(0, 6), "weight %d", weight)
	}
}

func TestABadChangeOfWeightChangesNothing(t *testing.T) {
	policy, setWeight := policies.Adjustable(policies.Shares{Weights: map[int]int{1: 2}})
	require.EqualError(t, setWeight(2, 3), "rank 2 has no weight to change: list it in Shares.Weights")
	require.EqualError(t, setWeight(1, 0), "bad weight 0 for rank 1: want 1 to 1000000")
	r := newReceiver(t, policy)
	r.arrive(1, 0, 0, 5)
	r.arrive(2, 0, 0, 5)
	assert.Equal(t, []int{1, 1, 2, 1, 1, 2}, r.order(0, 6))
}

func TestWeightsChangeWhileOtherGoroutinesReceive(t *testing.T) {
	policy, setWeight := policies.Adjustable(policies.Shares{Weights: map[int]int{1: 1}})
	var all sync.WaitGroup
	for range 2 {
		r := newReceiver(t, policy)
		r.arrive(1, 0, 0, 2000)
		r.arrive(2, 0, 0, 2000)
		all.Go(func() {
			var served [3]int
			for range 2000 {
				_, env, _, err := r.Take(match.AnySource, 0)
				assert.NoError(t, err)
				served[env.Source]++
			}
			assert.GreaterOrEqual(t, served[1], 2000/2)
			assert.GreaterOrEqual(t, served[2], 2000/4)
		})
		all.Go(func() {
			for i := range 2000 {
				assert.NoError(t, setWeight(1, 1+i%3))
			}
		})
	}
	all.Wait()
}

func TestASchedulerThatGoesByOtherStateIsNotMemoryless(t *testing.T) {
	memoryless := func(p match.Policy) bool {
		_, is := p.NewScheduler().(match.Memoryless)
		return is
	}
	fixed := policies.Weighted(policies.Shares{})
	changing, _ := policies.Adjustable(policies.Shares{})
	assert.True(t, memoryless(fixed))
	assert.True(t, memoryless(policies.Grouped(nil, fixed)))
	assert.False(t, memoryless(changing))
	assert.False(t, memoryless(policies.Grouped(nil, changing)))
}
