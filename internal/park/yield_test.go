package park

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// inBubble runs a test where the clock stands still, as it might an hour after the process began.
func inBubble(t *testing.T, test func(*testing.T)) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(epoch) + time.Hour)
		test(t)
	})
}

// assume puts off the next census for good, and gives the result of the last.
func (y *yielder) assume(d demand) {
	y.untilNew.Store(1 << 30)
	y.demand.Store(d)
}

// hasCounted reports whether there has been a census all the same.
func (y *yielder) hasCounted() bool { return y.untilNew.Load() <= yieldsPerCensus }

// offers returns how often the core has been yielded, where the clock stands still.
func (y *yielder) offers() int32 { return y.naps.lonely.Load() }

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
	assert.EqualValues(t, 8, after(1, spareThread, 500*time.Microsecond-1))
	assert.EqualValues(t, 250, after(1, spareThread, 500*time.Microsecond), "that was a time slice")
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
		{8*time.Microsecond - 1, 10 * time.Nanosecond, 31, false},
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
		"yields are ignored":      {3, 16, timeSlice, 20 * time.Millisecond, napSpin * idlePoll, true},
		"too seldom":              {2, ignoredYields, timeSlice, 0, 0, false},
		"too far apart":           {10, ignoredYields, timeSlice, 20*time.Millisecond + 1, 0, false},
		"yields are heeded":       {10, 15, timeSlice, 0, 0, false},
		"others run for a moment": {10, ignoredYields, timeSlice - 1, 0, 0, false},
		"the loop has work":       {10, ignoredYields, timeSlice, 0, napSpin*idlePoll + 1, false},
	} {
		var n napper
		now := time.Second
		for range c.slices {
			for range c.ignored {
				n.note(false, lonelyYield, now)
			}
			now += c.pause + c.slice
			n.note(false, c.slice, now)
		}
		assert.Equal(t, c.naps, n.nap(now+c.run, napSpin), name)
		if c.naps {
			assert.EqualValues(t, 8191, n.left.Load())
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

func TestTheCoreIsCrowdedWhileMostOfTheLastEightYieldsRanSomething(t *testing.T) {
	var s spin
	crowded := func(yields int, took time.Duration) (after []bool) {
		for range yields {
			s.yielder.learn(spareThread, false, took)
			after = append(after, s.Crowded())
		}
		return after
	}
	const lonely = 4 * time.Microsecond
	crowded(20, lonely)
	assert.Equal(t, []bool{false, false, false, false, true}, crowded(5, lonely+1))
	crowded(20, lonely+1)
	assert.Equal(t, []bool{true, true, true, false}, crowded(4, lonely))
}

func TestACensusTellsHowManyThreadsAreWanted(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	for _, c := range []struct {
		threads, others int
		want            demand
		waiting         int32
	}{
		{1, 0, onlyThread, 0},
		{1, 1, moreThreads, 1},
		{2, 0, spareThread, 0},
		{2, 1, allThreads, 0},
		{2, 2, allThreads, 1},
		{2, 3, moreThreads, 2},
		{3, 4, moreThreads, 2},
	} {
		runtime.GOMAXPROCS(c.threads)
		var others sync.WaitGroup
		var stop atomic.Bool
		for range c.others {
			others.Go(func() {
				for !stop.Load() { //nolint:revive // it only takes up a thread
				}
			})
		}
		// The runtime's own goroutines come and go.
		var y yielder
		for began, agreed := time.Now(), 0; agreed < 100 && assert.Less(t, time.Since(began), 30*time.Second, "%+v", c); {
			y.untilNew.Store(0)
			if d, _ := y.census(); d == c.want && y.demand.Load() == d && y.rivals.Load() == c.waiting {
				agreed++
			} else {
				agreed = 0
			}
		}
		stop.Store(true)
		others.Wait()
	}
}

func TestACensusHoldsForSixteenYieldsAndAllocatesOnlyOnce(t *testing.T) {
	var y yielder
	for i := range 40 {
		y.demand.Store(-1)
		d, fresh := y.census()
		require.Equal(t, i%16 == 0, fresh, "yield %d", i)
		require.Equal(t, fresh, d != -1)
	}
	assert.Zero(t, testing.AllocsPerRun(20, func() {
		y.untilNew.Store(0)
		y.census()
	}))
}

func TestAYieldGoesToProcessesOrToGoroutinesAsTheyNeedIt(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	for _, c := range []struct {
		demand       demand
		fresh        bool
		rivals       int32
		core, thread bool
	}{
		{spareThread, true, 1, true, false},
		{allThreads, false, 0, true, false},
		{allThreads, true, 0, true, true},
		{allThreads, false, 1, true, true},
		{onlyThread, false, 0, true, true},
		{moreThreads, false, 1, false, true},
		{moreThreads, true, 1, true, true},
	} {
		inBubble(t, func(t *testing.T) {
			// Now and then the scheduler has ideas of its own.
			const tries = 21
			turns := 0
			for range tries {
				var y yielder
				var ran atomic.Bool
				y.rivals.Store(c.rivals)
				go ran.Store(true)
				if y.yield(c.demand, c.fresh); ran.Load() {
					turns++
				}
				synctest.Wait()
				assert.Equal(t, c.core, y.offers() == 1, "%+v", c)
				assert.Zero(t, y.vain.Load(), "it ran no other process")
			}
			assert.Equal(t, c.thread, turns > tries/2, "%+v", c)
		})
	}
}

func TestWhileGoroutinesWaitTheCoreIsOfferedOnlyOnceWhatItEarnedIsSpent(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		var y yielder
		y.earned.Store(3 * 128)
		for _, want := range [][2]int32{{0, 256}, {0, 128}, {1, 8}, {2, 8}} {
			y.yield(moreThreads, true)
			assert.Equal(t, want, [2]int32{y.offers(), y.earned.Load()})
		}
	})
}

func TestBetweenCensusesATurnIsTimedOnlyAfterALongOne(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		var y yielder
		y.yield(moreThreads, false)
		assert.EqualValues(t, 1024, y.gap())

		y.longTurns.Store(true)
		y.yield(moreThreads, false)
		assert.EqualValues(t, 8, y.gap())
		assert.EqualValues(t, time.Since(epoch), y.backAt.Load())
		assert.Zero(t, y.offers())
	})
}

func TestATurnIsSharedAmongTheRivalsAndWeighedAgainstTheLoopsOwnPolls(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	// afterTurn yields to a goroutine that computes for a millisecond at least.
	afterTurn := func(rivals int32, ran time.Duration) *yielder {
		var y yielder
		var rival sync.WaitGroup
		defer rival.Wait()
		y.rivals.Store(rivals)
		y.longTurns.Store(true)
		y.backAt.Store(int64(time.Since(epoch) - ran))
		rival.Go(func() {
			for began := time.Now(); time.Since(began) < time.Millisecond; { //nolint:revive // the condition does the work
			}
		})
		y.yield(moreThreads, false)
		return &y
	}
	// Now and then the scheduler passes the rival over.
	assert.Eventually(t, func() bool { return afterTurn(1, -time.Hour).gap() >= 4000 }, 20*time.Second, time.Millisecond)
	assert.EqualValues(t, 8, afterTurn(1, 100*time.Hour).gap(), "its polls are far apart")
	assert.EqualValues(t, 8, afterTurn(1<<30, -time.Hour).gap(), "each had but a moment")
}

func TestANapTakesThePlaceOfAYieldAndIsNoEvidence(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		y := &idleLoop(spareThread).yielder
		y.naps.left.Store(2)
		for _, want := range [][3]int32{{1, 0, 64}, {0, 0, 64}, {0, 1, 128}} {
			y.yield(spareThread, false)
			assert.Equal(t, want, [3]int32{y.naps.left.Load(), y.offers(), y.gap()})
		}
	})
}
