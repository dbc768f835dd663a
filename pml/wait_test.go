package pml_test

import (
	"context"
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/testkit/jobtest"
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

func TestAWaitDrivesAPollerEvenWithOneCore(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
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

func TestAWaitOnSeveralRanksTellsEachPollerThatItSleeps(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first, a := polledPair(t)
		second, b := polledPair(t)
		_, _, err := pml.WaitAny(briefly(t), must(a[0].Irecv(1, 5, nil)), must(b[0].Irecv(1, 5, nil)))
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.Equal(t, []int64{1, 1}, []int64{first.rests.Load(), second.rests.Load()})
	})
}

// WaitAny tests its list and then sleeps, and another goroutine may get between the two.
func TestWaitAnyDoesNotSleepOnARequestThatHasJustEnded(t *testing.T) {
	for name, tc := range map[string]struct {
		end         func(*pml.Request)
		otherActive bool
		want        error
	}{
		"completed": {func(r *pml.Request) { r.Cancel() }, true, pml.ErrCanceled},
		"collected": {func(r *pml.Request) { r.Cancel(); _, _, _ = r.Test() }, false, pml.ErrNoneActive},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c := jobtest.Local(t, 2)
				r, other := must(c[0].Irecv(1, 0, nil)), must(c[1].RecvInit(0, 0, nil))
				if tc.otherActive {
					require.NoError(t, other.Start())
				}
				tc.end(r)

				ctx := briefly(t)
				require.NoError(t, pml.AwaitOne(ctx, []*pml.Request{r, other}))
				_, _, err := pml.WaitAny(ctx, r, other)
				require.ErrorIs(t, err, tc.want)
				require.NoError(t, ctx.Err(), "it slept")
			})
		})
	}
}
