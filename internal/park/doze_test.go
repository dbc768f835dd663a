package park

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestOnlyAnIdleLoopAmongVeryManyRanksDozes(t *testing.T) {
	const ms = time.Millisecond
	for name, c := range map[string]struct {
		ranks, cores int
		vain         int64
		work, packet time.Duration
		want         []time.Duration
	}{
		"it dozes":             {64, 2, vainYields, 0, 0, []time.Duration{4 * ms, 8 * ms, 16 * ms, 16 * ms}},
		"a packet comes":       {64, 2, vainYields, 0, ms, []time.Duration{ms, 4 * ms}},
		"there are few ranks":  {31, 2, vainYields, 0, 0, []time.Duration{0}},
		"it is pinned":         {64, 1, vainYields, 0, 0, []time.Duration{0}},
		"its yields have paid": {64, 2, 3, 0, 0, []time.Duration{0}},
		"it has work":          {64, 2, vainYields, 2 * fullSpin * idlePoll, 0, []time.Duration{0}},
	} {
		inBubble(t, func(t *testing.T) {
			var l Loop
			rests := 0
			l.Share(c.ranks, c.cores, func() { rests++ })
			l.Miss(1)
			l.vain.Store(c.vain)
			l.naps.resumedAt.Store(int64(time.Since(epoch) - c.work))
			if c.packet > 0 {
				time.AfterFunc(c.packet, l.Rouse)
			}
			for i, want := range c.want {
				began := time.Now()
				assert.Equal(t, want > 0, l.doze(fullSpin), name)
				assert.Equal(t, want, time.Since(began), name)
				assert.Equal(t, want > 0, rests == i+1, "%s: nothing would wake it", name)
			}
		})
	}
}

func TestADozeTakesThePlaceOfAYieldUnlessGoroutinesWait(t *testing.T) {
	for d, want := range map[demand]struct {
		slept time.Duration
		polls int32
	}{spareThread: {4 * time.Millisecond, 1024}, moreThreads: {0, 8}} {
		inBubble(t, func(t *testing.T) {
			l, began := idleLoop(d), time.Now()
			l.Share(32, 2, func() {})
			l.vain.Store(4)
			l.setGap(8)
			l.Miss(1)
			assert.Equal(t, want.slept, time.Since(began))
			assert.Equal(t, want.polls, l.left.Load())
			assert.Zero(t, l.offers())
		})
	}
}

func TestDozesShortenWhilePacketsEndThem(t *testing.T) {
	const ms = time.Millisecond
	inBubble(t, func(t *testing.T) {
		l := idleLoop(spareThread)
		rest := func() {}
		l.Share(64, 2, func() { rest() })
		l.vain.Store(vainYields)
		dozed := func(meanwhile func()) time.Duration {
			began := time.Now()
			rest = meanwhile
			assert.True(t, l.doze(fullSpin))
			return time.Since(began)
		}
		l.Rouse()
		assert.Equal(t, 4*ms, dozed(func() {}), "it was awake when it was roused")
		assert.Zero(t, dozed(func() { l.Rouse(); l.Rouse() }))
		assert.Equal(t, 6*ms, dozed(func() { assert.False(t, l.doze(fullSpin), "one goroutine dozes at a time") }))
		assert.Zero(t, dozed(l.Progress), "a message has come since the last poll")
	})
	new(Loop).Rouse() // which has no dozer
}

func TestRanksPerCoreRoundsUp(t *testing.T) {
	for given, want := range map[[2]int]int{{1, 4}: 1, {4, 4}: 1, {5, 4}: 2, {8, 4}: 2, {9, 4}: 3, {9, 1}: 1} {
		assert.Equal(t, want, RanksPerCore(given[0], given[1]), "%v", given)
	}
}
