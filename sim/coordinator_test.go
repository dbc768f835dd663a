package sim

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/coll"
	"github.com/fairmatch/fairmatch/match"
	"github.com/fairmatch/fairmatch/pml"
)

// coordinate calls each function as one rank of a job, in virtual time. All give up after a minute.
func coordinate(t *testing.T, ranks ...func(coordinator)) {
	synctest.Test(t, func(t *testing.T) {
		world, err := pml.NewLocal(len(ranks))
		require.NoError(t, err)
		defer world.Close()
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		var group sync.WaitGroup
		for rank, f := range ranks {
			group.Go(func() { f(coordinator{ctx, world.Comm(rank)}) })
		}
		group.Wait()
	})
}

func TestAllStartWhenTheLastIsReady(t *testing.T) {
	after := func(delay time.Duration) func(coordinator) {
		return func(co coordinator) {
			want := time.Now().Add(3 * time.Second)
			time.Sleep(delay)
			start, err := co.agreeOnStart()
			assert.NoError(t, err)
			assert.Zero(t, start.Sub(want))
		}
	}
	coordinate(t, after(time.Second), after(0), after(3*time.Second))
}

func TestAClockIsCorrectedOnlyIfTheReadingsShowThatItIsOff(t *testing.T) {
	const ms = time.Millisecond
	// The quickest question takes 2ms and the quickest answer 8ms, so a correction is 3ms out.
	trips := [][2]time.Duration{{90 * ms, 40 * ms}, {2 * ms, 50 * ms}, {30 * ms, 8 * ms}}
	for ahead, want := range map[time.Duration]time.Duration{
		0: 0, 8 * ms: 8 * ms, -2 * ms: -2 * ms, 8*ms + 1: 3 * ms, -2*ms - 1: 3 * ms, time.Hour: 3 * ms, -time.Hour: 3 * ms,
	} {
		read := func() int64 { return time.Now().Add(ahead).UnixNano() }
		coordinate(t, func(root coordinator) {
			for _, trip := range trips {
				_, err := root.recv(1)
				assert.NoError(t, err)
				time.Sleep(trip[0])
				reading := read()
				time.Sleep(trip[1])
				assert.NoError(t, root.send(1, reading))
			}
			assert.NoError(t, coll.Bcast(root.ctx, root.comm, 0, []int64{read()}))
		}, func(co coordinator) {
			start, err := co.agreeOnStart()
			assert.NoError(t, err)
			assert.Equal(t, want, time.Until(start), "rank 0 is %v ahead", ahead)
		})
	}
}

func threeRanks() *Config {
	c := DefaultConfig()
	c.Ranks, c.Live, c.Duration, c.Interval = 3, true, 100, 10
	return &c
}

func TestGatheredFiguresAreThoseOfOneTally(t *testing.T) {
	count := func(t *tally, rank int) {
		now, next := time.Duration(10+20*rank), (rank+1)%3
		for range 1 + rank {
			t.requested(rank, now)
			t.answered(rank, next, now)
		}
		t.waited(newPayload(1, true), now, rank != 1)
		t.stalled(next, now)
		t.addFigures(match.Figures{MaxBypass: 1 + rank, MaxWait: 7 - rank, MaxDepth: 9 * next}, 5*next)
	}
	for name, tc := range map[string]struct {
		lastActive, stopped [3]time.Duration
		unanswered          int
		elapsed             time.Duration
		interrupted         bool
	}{
		"the time was up":       {[3]time.Duration{60, 80, 70}, [3]time.Duration{100, 100, 100}, 1, 100, false},
		"the workload finished": {[3]time.Duration{60, 80, 70}, [3]time.Duration{100, 100, 100}, 0, 80, false},
		"an answer overran":     {[3]time.Duration{120, 80, 70}, [3]time.Duration{100, 100, 100}, 0, 100, false},
		"one rank stopped":      {[3]time.Duration{60, 80, 70}, [3]time.Duration{100, 99, 100}, 0, 100, true},
		"all stopped":           {[3]time.Duration{60, 80, 70}, [3]time.Duration{85, 95, 90}, 0, 95, true},
	} {
		c := threeRanks()
		whole := newTally(c)
		for rank := range 3 {
			count(whole, rank)
		}
		want := []Result{whole.result(tc.elapsed, tc.interrupted), {Interrupted: tc.interrupted}, {Interrupted: tc.interrupted}}
		part := func(co coordinator) {
			rank := co.comm.Rank()
			mine := contribution{newTally(c), tc.lastActive[rank], tc.stopped[rank]}
			count(mine.Tally, rank)
			mine.Tally.Unanswered += rank * tc.unanswered
			got, err := co.gather(mine)
			assert.NoError(t, err, name)
			assert.Equal(t, want[rank], got, name)
		}
		coordinate(t, part, part, part)
	}
}

func TestARankThatFallsSilentFailsTheOthers(t *testing.T) {
	starts := func(co coordinator) {
		_, err := co.agreeOnStart()
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.ErrorContains(t, err, "recv from")
	}
	failsToGather := func(want string) func(coordinator) {
		return func(co coordinator) {
			_, err := co.gather(contribution{Tally: newTally(threeRanks())})
			assert.ErrorContains(t, err, want)
		}
	}
	silent := func(coordinator) {}
	coordinate(t, starts, silent)
	coordinate(t, silent, starts)
	coordinate(t, func(root coordinator) { assert.NoError(t, root.tellTime()) }, func(co coordinator) {
		_, err := co.agreeOnStart()
		assert.ErrorIs(t, err, context.DeadlineExceeded)
	})
	coordinate(t, failsToGather("deadline exceeded"), silent)
	coordinate(t, silent, failsToGather("deadline exceeded"))

	announces := func(co coordinator) { assert.NoError(t, coll.Gather(co.ctx, co.comm, 0, []int{3}, nil)) }
	coordinate(t, failsToGather("deadline exceeded"), announces)
	coordinate(t, failsToGather("those of rank 1: "), func(co coordinator) {
		announces(co)
		assert.NoError(t, coll.Gatherv(co.ctx, co.comm, 0, []byte("bad"), nil, nil))
	})
}

func TestTheFirstCallToFailIsTheOneReported(t *testing.T) {
	coordinate(t, func(root coordinator) {
		time.Sleep(time.Second)
		assert.ErrorContains(t, root.tellTime(), "send to")
	}, func(co coordinator) {
		assert.NoError(t, co.send(0, 0))
		assert.NoError(t, co.comm.Endpoint().Close())
		_, err := co.agreeOnStart()
		assert.ErrorContains(t, err, "send to")
		_, err = co.gather(contribution{Tally: newTally(threeRanks())})
		assert.Regexp(t, `^gather\b`, err)
	})
}
