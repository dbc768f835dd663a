package policytest

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/policies"
)

func TestLoopsThatRunOnShareOneAllowanceAndAMarathonHasItsOwn(t *testing.T) {
	newSearcher := func(tried, overtime int) *searcher {
		return &searcher{generator: newGenerator(Promises{}, config{seed: 1, ranks: 8}, 0), tried: tried, overtime: overtime}
	}
	s, left := newSearcher(0, 1000), 10
	require.Nil(t, s.next(newTrial(policies.RoundRobin(), Promises{}), &left))
	assert.Equal(t, []int{0, 10, 2000}, []int{left, s.tried, s.overtime})

	s, left = newSearcher(0, 1000), 10
	starving := newTrial(policies.LowestRank(), Promises{MaxBypass: always(maxBound)})
	runs := starving.keepRuns()
	require.Nil(t, s.next(starving, &left))
	assert.Equal(t, (*runs)[9].overtime+100, s.overtime)
	assert.Less(t, s.overtime, 1000)
	assert.NotEmpty(t, s.suspects)

	s, left = newSearcher(599, 1000), 10
	r := s.next(newTrial(script("9"), Promises{}), &left)
	assert.Equal(t, []int{9, 600_000, 1100}, []int{left, r.overtime, s.overtime})
}

func TestALaterSearchDoesNotReplaceAFault(t *testing.T) {
	want := Verify(script("7"), Promises{}, WithPrograms(5))
	require.ErrorContains(t, want, "Choose returned source 7")
	for _, promises := range []Promises{{NoStarvation: true}, {MaxBypass: always(9)}, {NoRankFavoured: true}} {
		assert.EqualError(t, Verify(script("7"), promises, WithPrograms(5)), want.Error())
	}
}

func TestALoopThatLeavesAMessageWaitingIsPursuedIfABoundIsPromised(t *testing.T) {
	for _, promises := range []Promises{{}, {MaxBypass: always(1 << 20)}} {
		under := newTrial(policies.LowestRank(), promises)
		runs := under.keepRuns()
		require.Nil(t, search(under, config{seed: 1, ranks: 8, programs: 10}))
		assert.Equal(t, promises.MaxBypass != nil, slices.ContainsFunc(*runs, func(r *run) bool { return r.haste == lastHaste }))
	}
}
