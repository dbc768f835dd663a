package park

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

// pollsUntilYield spins until the first yield, which ends a spin where the clock stands still.
func pollsUntilYield(t *testing.T, s *spin, cost int32) int {
	polls := 1
	for polls < 1e5 && s.Spin(t.Context(), cost) {
		polls++
	}
	return polls
}

func TestASpinYieldsAfterItsPolls(t *testing.T) {
	for name, c := range map[string]struct {
		gap, cost int32
		shortcut  bool
		want      int
	}{
		"in full":                  {8, 1, false, 1024},
		"of system calls":          {8, SystemCall, false, 32},
		"full ones have not paid":  {8, 1, true, 8},
		"something computes there": {3000, 1, false, 3000},
	} {
		inBubble(t, func(t *testing.T) {
			var s spin
			if c.shortcut {
				s.spins.skip = 1
			}
			s.yielder.setGap(c.gap)
			assert.True(t, s.StartSpin(false))
			for range 2 {
				s.yielder.assume(spareThread)
				assert.Equal(t, c.want, pollsUntilYield(t, &s, c.cost), name)
				assert.Equal(t, !c.shortcut, s.yielder.hasCounted(), "%s: a full spin in vain calls for a census", name)
				s.yielder.setGap(c.gap)
				s.RenewSpin()
				assert.False(t, s.over)
			}
		})
	}
}

func TestASpinEndsWithItsTime(t *testing.T) {
	const usual, patience = 500 * time.Microsecond, time.Millisecond
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for _, c := range []struct {
		ctx               context.Context
		patience, longest time.Duration
	}{
		{t.Context(), 0, usual},
		{t.Context(), patience, usual + patience},
		{ended, patience, usual},
	} {
		inBubble(t, func(t *testing.T) {
			s := spin{patience: c.patience, shortcut: true}
			s.yielder.assume(spareThread)
			s.yielder.setGap(8)
			s.Spin(c.ctx, 1)
			time.Sleep(time.Nanosecond)
			assert.True(t, s.Spin(c.ctx, 16))
			time.Sleep(c.longest - 1)
			assert.True(t, s.Spin(c.ctx, 32))
			assert.EqualValues(t, 3, s.yielder.offers())
			assert.EqualValues(t, 64, s.left, "each yield that runs nothing doubles the gap")
			time.Sleep(time.Nanosecond)
			assert.False(t, s.Spin(c.ctx, 64))
			assert.True(t, s.over)
		})
	}
}

func TestASpinEndsAtOnceIfGoroutinesWait(t *testing.T) {
	s := spin{shortcut: true}
	s.yielder.assume(moreThreads)
	assert.False(t, s.Spin(t.Context(), 1))
	assert.True(t, s.over)
	assert.EqualValues(t, 8, s.yielder.gap())
}

func TestWaitsLearnWhetherToSpinAndWhetherInFull(t *testing.T) {
	const atOnce, afterAYield, never = 0, 1, 2
	// waits returns a letter for each: F if it spun in full, s if it took the shortcut, and a dot if it slept.
	waits := func(s *spin, expectant bool, answered int) (how string) {
		for range 12 {
			if !s.StartSpin(expectant) {
				how += "."
				continue
			}
			how += map[bool]string{false: "F", true: "s"}[s.shortcut]
			s.yields, s.over = int32(answered), answered == never
			s.EndSpin()
		}
		return how
	}
	assert.Equal(t, "FFFFFFFFFFFF", waits(new(spin), false, atOnce))
	assert.Equal(t, "FF.s..F....s", waits(new(spin), false, never))
	assert.Equal(t, "FFsFssFssssF", waits(new(spin), true, never))
	var s spin
	assert.Equal(t, "FFsFssFssssF", waits(&s, false, afterAYield))
	assert.Equal(t, "sFFFFFFFFFFF", waits(&s, false, atOnce))
}

func TestAWaitSpinsThenSleepsAndLearnsFromThat(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		var w Waiter
		waited := func(d time.Duration) {
			began := time.Now()
			if w.Reset(); d == 0 {
				w.Wake()
			} else {
				time.AfterFunc(d, w.Wake)
			}
			w.Wait(t.Context())
			assert.Equal(t, d, time.Since(began))
			synctest.Wait()
		}
		waited(0)
		assert.Zero(t, w.awake)
		waited(time.Second)
		waited(time.Second)
		assert.Equal(t, backoff{failures: 2, skip: 1}, w.awake)
		waited(time.Second)
		assert.Equal(t, backoff{failures: 2}, w.awake, "that one did not spin")

		w.mayWait = time.Minute
		waited(time.Second)
		assert.Zero(t, w.awake, "a longer spin would have paid")
	})
}
