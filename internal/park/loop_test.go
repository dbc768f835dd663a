package park

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestALoopOnAFreeCoreYieldsEverLessOften(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		l := Loop{yielded: true, shortcut: true, spins: backoff{skip: 1}}
		l.setGap(64)
		l.assume(spareThread)
		l.Miss(2)
		var gaps []int
		for polls := 2; len(gaps) < 6 && polls < 1e4; polls += 2 {
			if l.Miss(2); int(l.offers()) > len(gaps) {
				gaps, polls = append(gaps, polls), 0
			}
		}
		assert.Equal(t, []int{64, 128, 256, 512, 1024, 1024}, gaps)
		assert.False(t, l.hasCounted())
	})
}

func TestOnlyTheFirstYieldAfterAFullSpinCallsForACensus(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		var l Loop
		l.Miss(1)
		for _, want := range []bool{true, false} {
			l.assume(spareThread)
			l.Miss(mostOfTurn)
			assert.Equal(t, want, l.hasCounted())
			assert.True(t, l.Polling())
		}
	})
}

func TestProgressKeepsALongGapAndForgetsVainYields(t *testing.T) {
	l := Loop{yielded: true}
	l.setGap(3000)
	l.vain.Store(vainYields)
	l.Miss(1)
	assert.EqualValues(t, 3000, l.left.Load())
	assert.Zero(t, l.vain.Load())
}

func TestOnlyAShortSpinThatEndedInAYieldSaysNothingOfFullOnes(t *testing.T) {
	for _, c := range []struct {
		shortcut, yielded bool
		want              backoff
	}{
		{false, false, backoff{failures: 2}},
		{true, false, backoff{failures: 2}},
		{false, true, backoff{failures: 5, skip: 7}},
		{true, true, backoff{failures: 4, skip: 2}},
	} {
		l := Loop{shortcut: c.shortcut, yielded: c.yielded, spins: backoff{failures: 4, skip: 3}}
		l.Miss(1)
		assert.Equal(t, c.want, l.spins, "%+v", c)
	}
}

// idleLoop returns one that has just yielded, and will again at its next miss.
func idleLoop(d demand) *Loop {
	l := &Loop{yielded: true}
	l.assume(d)
	l.left.Store(1)
	l.naps.resumedAt.Store(int64(time.Since(epoch)))
	return l
}

func TestOnlyAnIdleLoopThatKeepsGoFromTheNetworkSleepsForIt(t *testing.T) {
	for name, c := range map[string]struct {
		unpolled   bool
		demand     demand
		work, want time.Duration
	}{
		"it sleeps":           {true, onlyThread, 1024 * 200 * time.Nanosecond, 2 * time.Microsecond},
		"it has work":         {true, onlyThread, 1024*200*time.Nanosecond + 1, 0},
		"it polls the rank's": {false, onlyThread, 0, 0},
		"a thread is spare":   {true, spareThread, 0, 0},
	} {
		inBubble(t, func(t *testing.T) {
			l := idleLoop(c.demand)
			l.Unpolled = c.unpolled
			time.Sleep(c.work)
			began := time.Now()
			l.Miss(1)
			assert.Equal(t, c.want, time.Since(began), name)
		})
	}
}
