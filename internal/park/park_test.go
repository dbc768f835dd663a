package park

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestSleepEndsWithWakeOrTheContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var w Waiter
		slept := func(ctx context.Context) time.Duration {
			began := time.Now()
			w.Sleep(ctx)
			return time.Since(began)
		}
		for _, ctx := range []context.Context{context.Background(), t.Context()} {
			time.AfterFunc(time.Second, func() { w.Wake(); w.Wake() })
			require.Equal(t, time.Second, slept(ctx))
			require.True(t, w.Woken())
			require.Zero(t, slept(ctx), "it stays woken")
			synctest.Wait() // for the second Wake, which must not come after the Reset
			w.Reset()
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		require.Equal(t, time.Minute, slept(ctx))
		require.False(t, w.Woken())
	})
}

func TestAWakeThatRacesWithTheContextDoesNotOutliveItsUse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var w Waiter
		for range 2000 {
			ctx, cancel := context.WithCancel(t.Context())
			var sleeping sync.WaitGroup
			sleeping.Go(func() { w.Sleep(ctx) })
			synctest.Wait()
			cancel()
			w.Wake()
			sleeping.Wait()
			require.True(t, w.Woken())
			require.Empty(t, w.alarm)
			w.Reset()
		}
	})
}

func TestASpinIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		polls := 0
		never := func() bool { polls++; return false }
		var still Spin
		require.False(t, still.Until(10, never))
		require.Equal(t, 11*maxRounds, polls, "where the clock stands still")
		require.False(t, still.Until(10, func() bool { return true }), "the allowance is used up")

		polls = 0
		require.False(t, new(Spin).Until(1, func() bool { time.Sleep(spinTime / 10); return never() }))
		require.Equal(t, 12, polls, "the clock starts after the first round")

		polls = 0
		require.True(t, new(Spin).Until(10, func() bool { polls++; return polls == 25 }))
		require.Equal(t, 25, polls)
	})
}

func TestOnlyASpinsLastAnswerCountsAsComingInAYield(t *testing.T) {
	s, ready := Spin{hurried: true}, func() bool { return true }
	require.True(t, s.Until(1, ready))
	require.True(t, s.byYielding)
	require.True(t, s.Until(1, ready))
	require.False(t, s.byYielding)
}

const longestGap = 1 << (maxMisses - freeMisses)

func TestAnAdaptiveSpinDiesOutAndComesBack(t *testing.T) {
	var h adaptiveSpin
	spins := func(waits int, paid bool) (n int) {
		for range waits {
			if h.Spins(true) {
				h.Record(new(Spin), paid)
				n++
			}
		}
		return n
	}
	require.Equal(t, 100, spins(100, true))
	require.Equal(t, 1, spins(1, false))
	require.Equal(t, 100, spins(100, true), "one miss is forgiven")

	spins(4*longestGap, false)
	require.Equal(t, 10, spins(10*(longestGap+1), false))
	spins(longestGap, true)
	require.Equal(t, 100, spins(100, true))
}

func TestWithOneCoreOnlyAWaitThatFetchesItsAnswerSpins(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	require.True(t, new(adaptiveSpin).Spins(true))
	var h adaptiveSpin
	spinsAgain := func() bool {
		for range 2 * longestGap {
			if h.Spins(false) {
				return true
			}
		}
		return false
	}
	require.False(t, spinsAgain())
	runtime.GOMAXPROCS(2)
	require.True(t, spinsAgain(), "a second core has come")
}

func TestAnswersThatNeedThisCoreAreMisses(t *testing.T) {
	for _, c := range []struct {
		name           string
		cores, hogs    int
		wantSpinningOn bool
	}{
		{"one core", 1, 0, false},
		{"more goroutines than cores", 2, 8, false},
		{"cores to spare", 64, 0, true},
	} {
		t.Run(c.name, func(t *testing.T) {
			defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(c.cores))
			var stop atomic.Bool
			var hogs sync.WaitGroup
			for range c.hogs {
				hogs.Go(func() {
					for !stop.Load() {
						runtime.Gosched()
					}
				})
			}
			defer hogs.Wait()
			defer stop.Store(true)

			var h adaptiveSpin
			for range 100 {
				var s Spin
				polls := 0
				require.True(t, s.Until(1, func() bool { polls++; return polls == 2 })) // the poll after the yield
				h.Record(&s, true)
			}
			require.Equal(t, c.wantSpinningOn, h.Spins(true))
		})
	}
}

func TestSpinsYieldFirstWhileTheAnswerNeedsThisCore(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(64))
	const round = 10
	var h adaptiveSpin
	// wait is answered in the first yield, or else a few polls after it.
	wait := func(late int) (polls int) {
		s, answer := h.NewSpin(), round+1
		if s.hurried {
			answer = 1
		}
		require.True(t, s.Until(round, func() bool { polls++; return polls == answer+late }))
		h.Record(&s, true)
		return polls
	}
	for range suspectYields {
		require.Equal(t, round+1, wait(0))
	}
	for range hurriedSpins {
		require.Equal(t, 1, wait(0))
	}
	require.Equal(t, round+1, wait(0), "one spin finds out whether the core is still shared")
	require.Equal(t, 3, wait(2))
	require.False(t, h.NewSpin().hurried, "an answer that came by polling was from another core")
}
