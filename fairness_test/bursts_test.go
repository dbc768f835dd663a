package fairness_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/fairmatch/fairmatch/match"
	"github.com/fairmatch/fairmatch/policies"
)

// meanPlaces has ranks 1 to n send one message each, in random order, to a server
// that drains each burst. It returns each one's mean place in a burst, from 1.
func meanPlaces(t *testing.T, policy match.Policy, n int) []float64 {
	const bursts = 8000 // 3% is then over four standard errors, whatever n is
	j, random := newJob(t, n, policy), rand.New(rand.NewPCG(1, uint64(n)))
	places := make([]float64, n)
	for burst := range bursts {
		for _, i := range random.Perm(n) {
			j.send(0, 1+i)
		}
		for place, source := range modes[burst%len(modes)].order(j, 0, n) {
			places[source-1] += float64(1+place) / bursts
		}
	}
	return places
}

func TestAServerThatDrainsEachBurstFavoursNoRank(t *testing.T) {
	for _, policy := range []match.Policy{policies.RoundRobin(), policies.Weighted(policies.Shares{})} {
		for _, n := range []int{2, 3, 6, 17, 64} {
			t.Run(fmt.Sprint(policy, "/", n), func(t *testing.T) {
				places := meanPlaces(t, policy, n)
				t.Logf("from %.3f to %.3f", slices.Min(places), slices.Max(places))
				assert.InEpsilonSlice(t, slices.Repeat([]float64{float64(n+1) / 2}, n), places, 0.03)
			})
		}
	}
}

func TestTheFormerRulesServeEachBurstInOrderOfRank(t *testing.T) {
	for _, policy := range []match.Policy{policies.RoundRobinFromZero(), policies.WeightedFromZero(policies.Shares{})} {
		assert.InEpsilonSlice(t, []float64{1, 2, 3, 4, 5, 6}, meanPlaces(t, policy, 6), 1e-9, "%v", policy)
	}
}
