package park

import (
	"context"
	"sync"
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

const longestGap = 1 << (maxFailures - freeFailures)

func TestRouseEndsOnlyASleep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var w Waiter
		w.Rouse()
		time.AfterFunc(time.Second, w.Rouse)
		began := time.Now()
		w.Sleep(t.Context())
		require.Equal(t, time.Second, time.Since(began))
		require.False(t, w.Woken())
	})
}

func TestABackoffDiesOutAndComesBack(t *testing.T) {
	var b backoff
	tries := func(chances int, paid bool) (n int) {
		for range chances {
			if b.try() {
				b.record(paid)
				n++
			}
		}
		return n
	}
	require.Equal(t, 100, tries(100, true))
	require.Equal(t, 1, tries(1, false))
	require.Equal(t, 100, tries(100, true), "one failure is forgiven")

	tries(4*longestGap, false)
	require.Equal(t, 10, tries(10*(longestGap+1), false))
	require.EqualValues(t, 12, b.failures)
	b.record(true)
	require.Equal(t, backoff{failures: 6}, b, "a success halves them")
	tries(longestGap, true)
	require.Equal(t, 100, tries(100, true))
}

func TestOnlyAShortSleepAmongRivalsMakesTheNextSpinsLonger(t *testing.T) {
	for _, c := range []struct {
		ranks, cores int
		slept, want  time.Duration
	}{
		{4, 2, 2*time.Millisecond - 1, 2 * time.Millisecond},
		{6, 2, time.Millisecond, 4 * time.Millisecond},
		{3, 2, time.Millisecond, rivalsTurn},
		{24, 2, time.Millisecond, 8 * time.Millisecond},
		{4, 2, rivalsTurn, 0},
		{2, 2, 0, 0},
		{64, 1, 0, 0},
		{64, 2, 0, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			var l Loop
			var w Waiter
			l.Share(c.ranks, c.cores, nil)
			w.ShareWith(&l)
			for _, slept := range []time.Duration{0, c.slept} {
				time.AfterFunc(slept, w.Wake)
				w.Sleep(t.Context())
				synctest.Wait()
				w.Reset()
			}
			require.Equal(t, c.want, w.patience, "%+v", c)
		})
	}
}

// Or a loop of waits with a short timeout would never sleep again.
func TestASleepThatTheContextEndsEarnsNoLongerSpin(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var w Waiter
		w.mayWait, w.patience = mostPatience, mostPatience
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		w.Sleep(ctx)
		require.Zero(t, w.patience)
	})
}
