package pml

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestOnlyASlowServerPollsForItsChoices(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var pace pollPace
		polls := func(service time.Duration, choices int) (n int) {
			for i := range 1100 {
				time.Sleep(service)
				for range choices {
					if pace.due() && i >= 100 { // once it has settled
						n++
					}
				}
			}
			return n
		}
		assert.Zero(t, polls(time.Microsecond, 1))
		assert.Equal(t, 1000, polls(100*time.Microsecond, 1))
		assert.Equal(t, 1000, polls(100*time.Microsecond, 2), "a probe and a receive")
		assert.Equal(t, 200, polls(10*time.Microsecond, 1))
	})
}

func TestAFastServerReadsTheClockEverMoreSeldom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var pace pollPace
		var readings []int
		assert.True(t, pace.due())
		for choice := 1; choice < 256; choice++ {
			time.Sleep(1999 * time.Nanosecond)
			if assert.False(t, pace.due()); pace.readAt.Equal(time.Now()) {
				readings = append(readings, choice)
			}
		}
		assert.Equal(t, []int{1, 3, 7, 15, 31, 63, 127, 191, 255}, readings)

		var polls []int
		for choice := 1; choice < 120; choice++ {
			if time.Sleep(2 * time.Microsecond); pace.due() {
				polls = append(polls, choice)
			}
		}
		assert.Equal(t, []int{64, 89, 114}, polls, "one that is no longer fast polls every 50 µs")
	})
}
