package policies_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/match"
	"github.com/fairmatch/fairmatch/policies"
)

func TestSettingsMustNameRanksThatExist(t *testing.T) {
	shares := policies.Shares{Weights: map[int]int{1: 2, 4: 2, 2: 2}}
	changing, _ := policies.Adjustable(shares)
	for want, p := range map[string]match.Policy{
		"weighted has a weight":           policies.Weighted(shares),
		"weighted-from-zero has a weight": policies.WeightedFromZero(shares),
		"adjustable has a weight":         changing,
		"grouped has a group":             policies.Grouped([][]int{{4, 1}, {2}}, policies.RoundRobin()),
	} {
		assert.NoError(t, p.(match.Ranked).ValidateSize(5))
		assert.EqualError(t, p.(match.Ranked).ValidateSize(4), "policy "+want+" for rank 4, which does not exist: want 0 to 3")
	}
	assert.NoError(t, policies.Weighted(policies.Shares{}).(match.Ranked).ValidateSize(0))
}

func TestASettingFollowsItsProcessToItsNewRank(t *testing.T) {
	order := func(p match.Policy) []int {
		r := newReceiver(t, p)
		for source := range 3 {
			r.arrive(source, 0, 0, 9)
		}
		return r.order(0, 8)
	}
	old := []int{5, 7, 0}

	changing, setWeight := policies.Adjustable(policies.Shares{Weights: map[int]int{0: 2, 5: 1, 9: 4}})
	renumbered := changing.(match.Ranked).Renumber(old)
	require.NoError(t, renumbered.(match.Ranked).ValidateSize(3))
	require.NoError(t, setWeight(5, 3))
	assert.Equal(t, []int{0, 0, 0, 1, 2, 2, 0, 0}, order(renumbered))
	assert.Equal(t, []int{0, 0, 1, 2, 0, 0, 1, 2}, order(changing))

	tenants := policies.Grouped([][]int{{0, 5, 9}}, policies.RoundRobin())
	assert.Equal(t, []int{0, 1, 2, 1, 0, 1, 2, 1}, order(tenants.(match.Ranked).Renumber(old)))
	assert.Equal(t, []int{0, 1, 0, 2, 0, 1, 0, 2}, order(tenants))
}
