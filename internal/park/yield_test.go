package park

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestALoopIsNotStarvedByAGoroutineThatComputes(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	var rival sync.WaitGroup
	var stop, ran atomic.Bool
	rival.Go(func() {
		for !stop.Load() {
			ran.Store(true)
		}
	})
	defer rival.Wait()
	defer stop.Store(true)

	var l Loop
	for polls, turns := 0, 0; polls < 20*fullSpin; polls++ {
		if l.Miss(1); ran.Swap(false) {
			turns++
			require.Less(t, turns, 100, "after %d polls", polls)
		}
	}
}

func TestTheGapFollowsWhatYieldsShow(t *testing.T) {
	var y yielder
	after := func(yields int, d demand, took time.Duration) int32 {
		for range yields {
			y.learn(d, false, took)
		}
		return y.gap()
	}
	assert.EqualValues(t, 1024, after(1, spareThread, time.Microsecond), "nobody wants the core")
	assert.EqualValues(t, 8, after(1, spareThread, 10*time.Microsecond), "others poll on it")
	assert.False(t, y.crowded(), "after one yield")
	assert.EqualValues(t, 8, after(1, spareThread, 300*time.Microsecond), "many others do")
	assert.EqualValues(t, 1500, after(10, spareThread, 3*time.Millisecond), "something computes on it")
	assert.True(t, y.crowded())
	assert.EqualValues(t, 4096, after(1, spareThread, time.Hour), "the job was suspended")
	assert.EqualValues(t, 8, after(1, moreThreads, time.Microsecond), "goroutines want the thread")
	assert.EqualValues(t, 1024, after(7, spareThread, time.Microsecond), "it is free again")
	assert.False(t, y.crowded())
}

func TestLoopsThatWaitForEachOtherComeBackToShortTurns(t *testing.T) {
	for _, poll := range []time.Duration{10 * time.Nanosecond, 300 * time.Nanosecond, 10 * time.Microsecond} {
		var y yielder
		turn := time.Hour
		for range 20 { // its rival does as it does
			y.learnFromTurn(turn, poll)
			turn = time.Duration(y.gap()) * poll
		}
		assert.EqualValues(t, leastSpin, y.gap(), "polls of %v", poll)
	}
}

func TestALongTurnEarnsPollsAndHasEveryYieldTimed(t *testing.T) {
	var y yielder
	for _, c := range []struct {
		turn, poll time.Duration
		gap        int32
		timed      bool
	}{
		{time.Microsecond, 10 * time.Nanosecond, 8, false},
		{8 * time.Microsecond, 10 * time.Nanosecond, 32, true},
		{time.Millisecond, 10 * time.Nanosecond, 4000, true},
		{time.Millisecond, time.Microsecond, 500, true},
		{time.Hour, 10 * time.Nanosecond, 65536, true},
		{7 * time.Microsecond, 10 * time.Nanosecond, 28, false},
	} {
		y.learnFromTurn(c.turn, c.poll)
		assert.Equal(t, c.gap, y.gap(), "a turn of %v, and polls of %v", c.turn, c.poll)
		assert.Equal(t, c.timed, y.longTurns.Load(), "a turn of %v", c.turn)
	}
}

func TestOnlyAnIdleLoopWhoseYieldsAreIgnoredNaps(t *testing.T) {
	for name, c := range map[string]struct {
		slices, ignored   int
		slice, pause, run time.Duration
		naps              bool
	}{
		"yields are ignored":      {sightings, ignoredYields, timeSlice, 0, 0, true},
		"too seldom":              {sightings - 1, ignoredYields, timeSlice, 0, 0, false},
		"too far apart":           {10, ignoredYields, timeSlice, 2 * sightingGap, 0, false},
		"yields are heeded":       {10, ignoredYields - 1, timeSlice, 0, 0, false},
		"others run for a moment": {10, ignoredYields, timeSlice / 2, 0, 0, false},
		"the loop has work":       {10, ignoredYields, timeSlice, 0, 2 * napSpin * idlePoll, false},
	} {
		var n napper
		now := time.Second
		for range c.slices {
			for range c.ignored {
				n.note(false, time.Microsecond, now)
			}
			now += c.pause + c.slice
			n.note(false, c.slice, now)
		}
		assert.Equal(t, c.naps, n.nap(now+c.run, napSpin), name)
		if c.naps {
			n.left.Store(1)
			assert.True(t, n.nap(now, napSpin) && !n.nap(now, napSpin), "naps run out")
		}
	}
}

func TestALoopSpinsInFullAfterProgressOnlyWhileThatPays(t *testing.T) {
	var l Loop
	// allowed is the polls that it would make after a message, on a core that others poll on.
	allowed := func(answered bool) int32 {
		l.setGap(leastSpin)
		l.Progress()
		require.False(t, l.Polling())
		l.Miss(1)
		require.True(t, l.Polling())
		polls := l.left.Load()
		if !answered {
			l.Miss(polls)
		}
		return polls
	}
	full := func(answered bool) (n int) {
		for range 100 {
			if allowed(answered) == fullSpin {
				n++
			}
		}
		return n
	}
	assert.Equal(t, 100, full(true))
	assert.Less(t, full(false), 12)
	full(true)
	assert.Equal(t, 100, full(true))
}
