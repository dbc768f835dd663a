package pml_test

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/pml"
)

// A polledRank gets its packets only when it polls.
type polledRank struct {
	*steppedRank
	polls, rests atomic.Int64
}

func (r *polledRank) Poll() { r.polls.Add(1); r.net.flush(1-r.rank, r.rank) }
func (r *polledRank) Rest() { r.rests.Add(1) }

func polledPair(t *testing.T) (*polledRank, []*pml.Comm) {
	net := &steppedNetwork{queues: map[[2]int][]packet{}}
	net.ranks = []*steppedRank{{net: net, rank: 0}, {net: net, rank: 1}}
	polled := &polledRank{steppedRank: net.ranks[0]}
	return polled, jobOn(t, []pml.Transport{polled, net.ranks[1]})
}

func TestAWaitDrivesAPoller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		polled, c := polledPair(t)
		must(c[1].Isend(0, 5, nil))
		must(c[0].Recv(t.Context(), 1, 5, nil))
		require.Zero(t, polled.rests.Load())
	})
}

func TestSpinningDiesOutWhenItDoesNotPay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const waits = 200
		polled, c := polledPair(t)
		spun := 0
		for range waits {
			before := polled.polls.Load()
			require.ErrorIs(t, errOf(c[0].Probe(briefly(t), 1, 5)), context.DeadlineExceeded)
			if polled.polls.Load() > before+1 {
				spun++
			}
		}
		require.Positive(t, spun)
		require.Less(t, spun, waits/10)
		require.EqualValues(t, waits, polled.rests.Load(), "each wait says that it sleeps")
	})
}
