package fairness_test

import (
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/match"
	"github.com/fairmatch/fairmatch/pml"
	"github.com/fairmatch/fairmatch/policies"
)

// An outcome is how a loop of 120 laps treats six senders with a backlog. Those
// of shared-cursor are Open MPI's, from testdata/traces.
type outcome struct {
	policy             match.Policy
	taken              []int // from senders 1 to 6
	maxBypass, maxWait int
}

const laps = 120

var twentyEach = []int{20, 20, 20, 20, 20, 20}

func (want outcome) holds(t *testing.T, j *job, lap func() pml.Status) {
	taken := make([]int, 6)
	for range laps {
		taken[lap().Source-1]++
	}
	assert.Equal(t, want.taken, taken)
	assert.Equal(t, want.maxBypass, j.figures().MaxBypass, "max_bypass")
	assert.Equal(t, want.maxWait, j.figures().MaxWait, "max_wait")
}

func TestLoopOverTwoTags(t *testing.T) {
	for _, want := range []outcome{
		{policies.RoundRobin(), twentyEach, 5, 11},
		{policies.AgeOrdered(), twentyEach, 5, 11},
		{policies.SharedCursor(), []int{1, 0, 0, 119, 0, 0}, 120, 240},
	} {
		inEachMode(t, 6, want.policy, func(t *testing.T, j *job, m mode) {
			for range laps {
				j.send(1, 1, 2, 3, 4, 5, 6)
				j.send(2, 3)
			}
			want.holds(t, j, func() pml.Status {
				st := m.receive(j, 1)
				require.Equal(t, 3, m.receive(j, 2).Source)
				return st
			})
		})
	}
}

func TestLoopOfWildcardProbeThenWildcardReceive(t *testing.T) {
	for _, want := range []outcome{
		{policies.RoundRobin(), twentyEach, 5, 5},
		{policies.AgeOrdered(), twentyEach, 5, 5},
		{policies.SharedCursor(), []int{0, 40, 0, 40, 0, 40}, 200, 120},
	} {
		inEachMode(t, 6, want.policy, func(t *testing.T, j *job, m mode) {
			for range laps {
				j.send(1, 1, 2, 3, 4, 5, 6)
			}
			want.holds(t, j, func() pml.Status {
				j.probe(1)
				return m.receive(j, 1)
			})
		})
	}
}

// Each rank sends its next request once the last is served, and that takes as
// long as it takes rank 0 to serve eight more.
func TestRank255(t *testing.T) {
	const senders, rounds, delay = 255, 8, 8
	serve := func(j *job, m mode) []int {
		for source := 1; source <= senders; source++ {
			j.send(0, source)
		}
		served := make([]int, 1+senders)
		var away []int
		for range rounds * senders {
			source := m.receive(j, 0).Source
			served[source]++
			if away = append(away, source); len(away) > delay {
				j.send(0, away[0])
				away = away[1:]
			}
		}
		return served
	}
	inEachMode(t, senders, policies.LowestRank(), func(t *testing.T, j *job, m mode) {
		assert.Zero(t, serve(j, m)[255])
		assert.Equal(t, rounds*senders, j.figures().MaxBypass)
	})
	for _, policy := range []match.Policy{nil, policies.AgeOrdered(), policies.Weighted(policies.Shares{})} {
		inEachMode(t, senders, policy, func(t *testing.T, j *job, m mode) {
			assert.Equal(t, slices.Repeat([]int{rounds}, senders), serve(j, m)[1:])
			assert.Equal(t, senders-1, j.figures().MaxBypass)
		})
	}
}

// Here the scheduler decides who has a message waiting, and the bound must hold
// whatever it does.
func TestBoundHoldsAmongGoroutines(t *testing.T) {
	const senders, each = 12, 300
	inEachMode(t, senders, policies.RoundRobin(), func(t *testing.T, j *job, m mode) {
		var wg sync.WaitGroup
		for source := 1; source <= senders; source++ {
			wg.Go(func() {
				for i := range each {
					assert.NoError(t, j.world.Comm(source).Send(j.ctx, 0, i%2, nil))
				}
			})
		}
		for i := range senders * each {
			j.must(j.root.Probe(j.ctx, pml.AnySource, i%2))
			m.receive(j, i%2)
		}
		wg.Wait()
		assert.LessOrEqual(t, j.figures().MaxBypass, senders-1)
	})
}
