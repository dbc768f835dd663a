package fairness_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/match"
	"github.com/fairmatch/fairmatch/pml"
	"github.com/fairmatch/fairmatch/policies"
	"github.com/fairmatch/fairmatch/sim"
)

func TestWeightsOfOneTwoFour(t *testing.T) {
	// The lightest source sends the largest messages, a few of them by rendezvous.
	size := func(source, i int) int {
		if source == 1 && i%100 == 0 {
			return largest
		}
		return 64 + i*7919%(3000/source)
	}
	for unit, byBytes := range map[string]bool{"messages": false, "bytes": true} {
		policy := policies.Weighted(policies.Shares{Weights: map[int]int{1: 1, 2: 2, 3: 4}, ByBytes: byBytes})
		t.Run(unit, func(t *testing.T) {
			inEachMode(t, 3, policy, func(t *testing.T, j *job, m mode) {
				var sent [4]int
				send := func(source int) {
					j.sendSized(source, 0, size(source, sent[source]))
					sent[source]++
				}
				for i := range 6 {
					send(1 + i%3)
				}
				var got [4]float64
				for range 10_000 {
					st := m.receive(j, 0)
					send(st.Source)
					if byBytes {
						got[st.Source] += float64(st.Count)
					} else {
						got[st.Source]++
					}
				}
				seventh := (got[1] + got[2] + got[3]) / 7
				t.Logf("%.4f : %.4f : %.4f", got[1]/seventh, got[2]/seventh, got[3]/seventh)
				assert.InEpsilonSlice(t, []float64{seventh, 2 * seventh, 4 * seventh}, got[1:], 0.01)
			})
		})
	}
}

// Rank 1 sends two empty messages for each that is taken. Ranks 2 and 3 keep one
// of 4 KiB waiting.
func TestFloodOfEmptyMessagesStarvesNobody(t *testing.T) {
	const receives = 2000
	for _, c := range []struct {
		policy match.Policy
		round  int // the receives in which everyone has a turn
	}{
		{policies.RoundRobin(), 3},
		{policies.Weighted(policies.Shares{Weights: map[int]int{1: 4}}), 4 + 2},
		{policies.Weighted(policies.Shares{ByBytes: true}), 4096/64 + 2},
	} {
		inEachMode(t, 3, c.policy, func(t *testing.T, j *job, m mode) {
			for range 500 {
				j.sendSized(1, 0, 0)
			}
			j.sendSized(2, 0, 4096)
			j.sendSized(3, 0, 4096)
			var served [4]int
			for range receives {
				st := m.receive(j, 0)
				served[st.Source]++
				if j.sendSized(st.Source, 0, st.Count); st.Source == 1 {
					j.sendSized(1, 0, 0)
				}
			}
			for _, source := range []int{2, 3} {
				assert.InDelta(t, receives/c.round, served[source], 1, "source %d", source)
			}
			assert.Less(t, j.figures().MaxBypass, c.round)
		})
	}
}

func TestWeightedProbesAreFree(t *testing.T) {
	policy := policies.Weighted(policies.Shares{Weights: map[int]int{2: 2}})
	inEachMode(t, 2, policy, func(t *testing.T, j *job, m mode) {
		blocked := j.blockProbe(0)
		j.send(0, 2, 2, 2, 2, 1, 1)
		require.Equal(t, 2, blocked().Source)
		for _, want := range []int{2, 2, 1, 2, 2, 1} {
			for range 5 {
				require.Equal(t, want, j.probe(0))
			}
			require.Equal(t, want, m.receive(j, 0).Source)
		}
	})
}

// Only the envelope of a large message waits at the receiver.
func TestWeightedChargesALargeMessageInFull(t *testing.T) {
	j := newJob(t, 2, policies.Weighted(policies.Shares{ByBytes: true, Quantum: 1000}))
	for range 2 * largest / 1000 {
		j.sendSized(1, 0, 1000)
	}
	j.sendSized(2, 0, largest)
	for range largest / 1000 {
		require.Equal(t, 1, j.recv(pml.AnySource, 0).Source)
	}
	assert.Equal(t, 2, j.recv(pml.AnySource, 0).Source)
}

func TestBadWeightsAreRefusedBeforeAnyMessageIsSent(t *testing.T) {
	_, err := pml.NewLocal(2, pml.WithPolicy(policies.Weighted(policies.Shares{Weights: map[int]int{1: 0}})))
	assert.ErrorContains(t, err, "bad weight 0 for rank 1")
}

func TestTheSimulatorRefusesAWeightForARankThatDoesNotExist(t *testing.T) {
	c := sim.DefaultConfig()
	c.Policy = policies.Weighted(policies.Shares{Weights: map[int]int{c.Ranks: 2}})
	_, err := c.Resolve()
	assert.ErrorContains(t, err, "a weight for rank 256, which does not exist")
}
