package sim

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// counts says how many requests waited so long. A negative wait is unfinished.
type counts map[time.Duration]int

func logOf(waits counts) *waitLog {
	l := new(waitLog)
	for wait, n := range waits {
		for range n {
			l.record(7, 7+wait.Abs(), time.Second, wait >= 0)
		}
	}
	return l
}

func TestUnfinishedWaitsMarkOnlyTheFiguresThatTheyCouldMove(t *testing.T) {
	for name, tc := range map[string]struct {
		waits counts
		want  Waits
	}{
		"no request":                  {nil, Waits{}},
		"nobody waits":                {counts{0: 5}, Waits{}},
		"all finished":                {counts{1: 49, 2: 1, 3: 48, 4: 1, 5: 1}, Waits{2, 4, 5, 0, false, false, false}},
		"percentiles are good to 1%":  {counts{1000: 1, 2001: 1}, Waits{1003, 2001, 2001, 0, false, false, false}},
		"none finished":               {counts{-1: 3}, Waits{1, 1, 1, 3, true, true, true}},
		"one was under way":           {counts{10: 198, -20: 1, 30: 1}, Waits{10, 10, 30, 1, false, false, false}},
		"the worst is unfinished":     {counts{10: 99, -20: 1}, Waits{10, 10, 20, 1, false, false, true}},
		"the 99th could be higher":    {counts{10: 97, -20: 2, 90: 1}, Waits{10, 20, 90, 2, false, true, true}},
		"the median could be 2% off":  {counts{-1: 2, 100: 48, 102: 50}, Waits{100, 102, 102, 2, false, false, false}},
		"the median could be 3% off":  {counts{-1: 1, 100: 49, 103: 50}, Waits{100, 103, 103, 1, true, false, false}},
		"the backlog grows":           {counts{-1: 2, 100: 48, 103: 50}, Waits{100, 103, 103, 2, true, true, true}},
		"it grows just over 1%":       {counts{-1: 2, 100: 98, 103: 99}, Waits{100, 103, 103, 2, true, true, true}},
		"the only wait is unfinished": {counts{0: 199, -1: 1}, Waits{0, 0, 1, 1, false, false, true}},
		"half did not wait":           {counts{0: 2, 9: 2}, Waits{0, 9, 9, 0, false, false, false}},
	} {
		assert.Equal(t, tc.want, logOf(tc.waits).summary(), name)
	}
}

func TestAWaitLiesWithinTheRun(t *testing.T) {
	var l waitLog
	l.record(10, 500, 100, true)
	l.record(60, 50, 100, true) // a live rank's clock may be behind the sender's
	assert.Equal(t, Waits{Median: 0, P99: 90, Worst: 90}, l.summary())
}

func TestATailHasAPointWhereItMovesByATenth(t *testing.T) {
	assert.Nil(t, logOf(nil).tail())
	assert.Equal(t, []TailPoint{{1, 0.91}, {100, 0.9}, {111, 0.87}, {113, 0.8}, {114, 0.4}},
		logOf(counts{0: 9, 1: 1, 100: 1, 105: 1, 110: 1, 111: 1, 112: 6, 113: 40, -114: 40}).tail())
	assert.Equal(t, []TailPoint{{10, 1}, {12, 0.98}}, logOf(counts{10: 1, 11: 1, 12: 98}).tail(), "the wait grows by just a tenth")
	assert.Equal(t, []TailPoint{{100, 1}, {102, 20.0 / 22}}, logOf(counts{100: 1, 101: 1, 102: 20}).tail(), "or the share falls by that")
}

func TestLogsAddUp(t *testing.T) {
	sum := new(waitLog)
	for _, part := range []*waitLog{logOf(counts{10: 150, -50: 1}), logOf(nil), logOf(counts{10: 150, 30: 1, -5: 1})} {
		part.pack()
		sum.add(part, time.Second)
	}
	assert.Equal(t, Waits{10, 10, 50, 2, false, false, true}, sum.summary())
	assert.Equal(t, logOf(counts{10: 300, 30: 1, -5: 1, -50: 1}).tail(), sum.tail())
}
