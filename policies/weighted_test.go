package policies_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/match"
	"github.com/fairmatch/fairmatch/policies"
)

// A receiver drives an engine whose calls must all succeed.
type receiver struct {
	t *testing.T
	*match.Engine[int, int]
}

func newReceiver(t *testing.T, p match.Policy) receiver { return receiver{t, match.New[int, int](p)} }

func (r receiver) arrive(source, tag, size, times int) {
	for range times {
		_, _, err := r.Arrive(match.Envelope{Source: source, Tag: tag, Size: size}, 0)
		require.NoError(r.t, err)
	}
}

func (r receiver) probe(tag int) int {
	_, env, found, err := r.Probe(match.AnySource, tag)
	require.NoError(r.t, err)
	require.True(r.t, found)
	return env.Source
}

func (r receiver) take(source, tag int) match.Envelope {
	_, env, found, err := r.Take(source, tag)
	require.NoError(r.t, err)
	require.True(r.t, found)
	return env
}

// order returns the sources of the next n wildcard receives.
func (r receiver) order(tag, n int) (sources []int) {
	for range n {
		sources = append(sources, r.take(match.AnySource, tag).Source)
	}
	return sources
}

func TestWeightedShares(t *testing.T) {
	receives := map[string]func(r receiver, i int) match.Envelope{
		"one tag":                func(r receiver, _ int) match.Envelope { return r.take(match.AnySource, 0) },
		"any tag":                func(r receiver, _ int) match.Envelope { return r.take(match.AnySource, match.AnyTag) },
		"both in turn":           func(r receiver, i int) match.Envelope { return r.take(match.AnySource, -(i % 2)) },
		"probe, then its source": func(r receiver, _ int) match.Envelope { return r.take(r.probe(match.AnyTag), 0) },
		"beside another tag": func(r receiver, _ int) match.Envelope {
			r.arrive(2, 9, 5000, 1)
			r.take(match.AnySource, 9)
			return r.take(match.AnySource, 0)
		},
	}
	weights := map[int]int{2: 2, 3: 4} // and 1 for rank 1
	size := func(source, i int) int { return 64 + i*7919%(3000/source) }
	for unit, byBytes := range map[string]bool{"messages": false, "bytes": true} {
		for name, receive := range receives {
			t.Run(unit+"/"+name, func(t *testing.T) {
				r := newReceiver(t, policies.Weighted(policies.Shares{Weights: weights, ByBytes: byBytes}))
				for source := 1; source <= 3; source++ {
					r.arrive(source, 0, size(source, 0), 2)
				}
				var got [4]float64
				for i := range 10_000 {
					env := receive(r, i)
					r.arrive(env.Source, 0, size(env.Source, i), 1)
					if byBytes {
						got[env.Source] += float64(env.Size)
					} else {
						got[env.Source]++
					}
				}
				seventh := (got[1] + got[2] + got[3]) / 7
				assert.InEpsilonSlice(t, []float64{seventh, 2 * seventh, 4 * seventh}, got[1:], 0.01)
			})
		}
	}
}

func TestWeightedChargesForEmptyMessages(t *testing.T) {
	r := newReceiver(t, policies.Weighted(policies.Shares{ByBytes: true, Quantum: 128}))
	r.arrive(1, 0, 0, 1000)
	r.arrive(2, 0, 256, 1000)
	assert.Equal(t, []int{1, 1, 1, 1, 2, 1, 1, 1, 1, 2}, r.order(0, 10))
}

// Going round the ring once for each quantum would take centuries here, and the
// count of rounds wraps several times.
func TestWeightedSkipsEmptyRounds(t *testing.T) {
	r := newReceiver(t, policies.Weighted(policies.Shares{Weights: map[int]int{2: 2}, ByBytes: true, Quantum: 1}))
	r.arrive(1, 0, math.MaxInt-1, 100)
	r.arrive(2, 0, math.MaxInt-1, 100)
	for range 20 {
		require.Equal(t, []int{2, 1, 2}, r.order(0, 3))
	}
}

func TestWeightedHoldsItsChoice(t *testing.T) {
	r := newReceiver(t, policies.Weighted(policies.Shares{Weights: map[int]int{0: 1000, 7: 1000}, ByBytes: true}))
	r.arrive(5, 0, 1<<20, 1)
	require.Equal(t, 5, r.probe(0))
	r.arrive(0, 0, 0, 1)
	r.arrive(7, 0, 0, 2)
	r.take(7, 0)
	assert.Equal(t, 5, r.probe(0))
	assert.Equal(t, []int{5, 7, 0}, r.order(0, 3))
}

func TestWeightedChargesAtMostOneTurnForReceivesOutOfTurn(t *testing.T) {
	for directed, want := range map[int][]int{
		0:    {1, 2, 2, 2, 1, 2, 2, 2},
		1:    {1, 2, 2, 1, 2, 2, 2, 1},
		1000: {1, 1, 2, 2, 2, 1, 2, 2},
	} {
		r := newReceiver(t, policies.Weighted(policies.Shares{Weights: map[int]int{2: 3}}))
		r.arrive(1, 0, 0, 10)
		r.arrive(2, 0, 0, 2000)
		for range directed {
			r.take(2, 0)
		}
		assert.Equal(t, want, r.order(0, 8), "after %d receives from source 2", directed)
	}
}

func TestWeightedChargesASourceWhoseTurnHasJustEnded(t *testing.T) {
	r := newReceiver(t, policies.Weighted(policies.Shares{}))
	r.arrive(1, 0, 0, 10)
	r.arrive(2, 0, 0, 10)
	require.Equal(t, []int{1}, r.order(0, 1))
	r.take(1, 0)
	assert.Equal(t, []int{2, 2, 1, 2}, r.order(0, 4))
}

func TestWeightedChargesTheSameForNamingTheSourceThatIsNext(t *testing.T) {
	backlog := func() receiver {
		r := newReceiver(t, policies.Weighted(policies.Shares{Weights: map[int]int{2: 2, 3: 3}, ByBytes: true, Quantum: 100}))
		for i := range 60 {
			r.arrive(1+i%3, 0, 64+i*97%400, 1)
		}
		return r
	}
	want := backlog().order(0, 60)
	for named := range want {
		r := backlog()
		for _, source := range want[:named] {
			r.take(source, 0)
		}
		require.Equal(t, want[named:], r.order(0, len(want)-named), "after %d receives that named their source", named)
	}
}

func TestWeightedCopiesItsWeights(t *testing.T) {
	weights := map[int]int{1: 2}
	p := policies.Weighted(policies.Shares{Weights: weights})
	weights[1] = 0
	r := newReceiver(t, p)
	r.arrive(1, 0, 0, 5)
	r.arrive(2, 0, 0, 5)
	assert.Equal(t, []int{1, 1, 2}, r.order(0, 3))
}

// requireRefused holds that a policy names its bad setting, and loses no message.
func requireRefused(t *testing.T, p match.Policy, want string) {
	t.Helper()
	require.ErrorContains(t, p.(interface{ Validate() error }).Validate(), want)
	r := newReceiver(t, p)
	r.arrive(1, 0, 0, 1)
	r.arrive(0, 0, 0, 2)
	_, _, _, err := r.Take(match.AnySource, 0)
	require.ErrorContains(t, err, want)
	r.take(1, 0)
	r.take(0, 0)
}

func TestWeightedRefusesBadShares(t *testing.T) {
	for want, shares := range map[string]policies.Shares{
		"bad weight 0 for rank 2: want 1 to 1000000":       {Weights: map[int]int{1: 1, 2: 0, 3: -1}},
		"bad weight -1 for rank 0":                         {Weights: map[int]int{0: -1}},
		"bad weight 1000001 for rank 0":                    {Weights: map[int]int{0: 1_000_001}},
		"bad rank -1 among the weights":                    {Weights: map[int]int{match.AnySource: 1}},
		fmt.Sprint("bad rank ", pastMaxTag):                {Weights: map[int]int{pastMaxTag: 1}},
		"bad quantum -1: want 1 to 1073741824, or 0 for t": {Quantum: -1},
		"bad quantum 1073741825":                           {Quantum: 1<<30 + 1},
	} {
		require.ErrorContains(t, shares.Validate(), want)
		adjustable, setWeight := policies.Adjustable(shares)
		require.ErrorContains(t, setWeight(1, 1), want)
		for _, p := range []match.Policy{policies.Weighted(shares), policies.WeightedFromZero(shares), adjustable} {
			requireRefused(t, p, want)
		}
	}
	assert.NoError(t, policies.Shares{Weights: map[int]int{0: 1_000_000, match.MaxTag: 1}, Quantum: 1 << 30}.Validate())
}

// pastMaxTag is not a constant, so that this file compiles where int has 32 bits.
var pastMaxTag = func(n int) int { return n + 1 }(match.MaxTag)

func TestAPolicyWithBadSettingsKeepsItsName(t *testing.T) {
	bad := policies.Shares{Weights: map[int]int{1: 0}}
	changing, _ := policies.Adjustable(bad)
	for name, p := range map[string]match.Policy{
		"weighted": policies.Weighted(bad), "weighted-from-zero": policies.WeightedFromZero(bad), "adjustable": changing,
	} {
		const cause = "bad weight 0 for rank 1: want 1 to 1000000"
		assert.EqualError(t, p.(interface{ Validate() error }).Validate(), "policy "+name+": "+cause)
		assert.Equal(t, name+" ("+cause+")", fmt.Sprint(p))
	}
}

func TestAQuantumOfBytesIs1024AndAMessageCostsAtLeast64(t *testing.T) {
	for size, turn := range map[int]int{0: 16, 64: 16, 65: 15, 205: 4, 512: 2, 1024: 1} {
		r := newReceiver(t, policies.Weighted(policies.Shares{ByBytes: true}))
		r.arrive(1, 0, size, 20)
		r.arrive(2, 0, 0, 1)
		assert.Equal(t, turn, slices.Index(r.order(0, 20), 2), "size %d", size)
	}
}

func TestOnlyTheFormerRulesStartEachBurstAtRankZero(t *testing.T) {
	for first, all := range map[int][]match.Policy{
		2: {policies.RoundRobin(), policies.Weighted(policies.Shares{})},
		1: {policies.RoundRobinFromZero(), policies.WeightedFromZero(policies.Shares{})},
	} {
		for _, p := range all {
			r := newReceiver(t, p)
			for range 2 {
				r.arrive(2, 0, 0, 1)
				r.arrive(1, 0, 0, 1)
				assert.Equal(t, []int{first, 3 - first}, r.order(0, 2), "%v", p)
			}
		}
	}
}
