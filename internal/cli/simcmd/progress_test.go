package simcmd

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestProgressIsLoggedAfterASecondAndThenEveryFive(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		p := newProgress(&log, "sim", 4)
		for i, step := range []struct {
			after time.Duration
			run   int
			done  float64
			want  string
		}{
			{time.Second - 1, 0, 0.2, ""},
			{1, 1, 1, ""}, // only the earliest that is under way speaks
			{0, 0, 0.4, "sim: 35% done, running a\n"},
			{5*time.Second - 1, 0, 0.6, ""},
			{1, 0, 1, ""},
			{0, 2, 0.4, "sim: 60% done, running c\n"},
			{time.Hour, 3, 1, ""},
			{0, 2, 1, ""},
		} {
			time.Sleep(step.after)
			log.Reset()
			p.update(step.run, string(rune('a'+step.run)), step.done)
			assert.Equal(t, step.want, log.String(), "step %d", i)
		}
		p.clear()
		assert.Empty(t, log.String())
	})
}

func TestATerminalGetsABarTenTimesASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var screen strings.Builder
		p := newProgress(&screen, "sim", 1)
		p.terminal = true
		show := func(after time.Duration, label string, done float64) string {
			time.Sleep(after)
			screen.Reset()
			p.show(label, done)
			return screen.String()
		}
		assert.Regexp(t, `\ra  50% \|█{12} {12}\|[^\r]*$`, show(time.Second, "a", 0.5))
		bar := p.bar
		assert.Empty(t, show(100*time.Millisecond-1, "a", 0.6))
		assert.Regexp(t, `\rb  99% \|█{23} \|[^\r]*$`, show(1, "b", 1), "a full bar could not be wiped out")
		assert.Same(t, bar, p.bar)
	})
}
