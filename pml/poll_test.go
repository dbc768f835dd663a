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
