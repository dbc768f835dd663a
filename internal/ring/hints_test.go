package ring

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyALongRecordThatAwaitsAnAnswerHasTheNextOnesLinesTaken(t *testing.T) {
	block, w, _ := newRing(4 << 10)
	// taken returns the lines that Prepare has stored to.
	taken := func(payload int, heard uint64) (lines []int) {
		copy(block[line:], bytes.Repeat([]byte{0xff}, len(w.data)))
		w.Prepare(payload, heard)
		for at := 0; at < len(w.data); at += line {
			if w.data[at] == 0 {
				lines = append(lines, at/line)
			}
		}
		return lines
	}
	w.Put(0, head{}, nil)
	assert.Empty(t, taken(480, 1), "it is short")
	assert.EqualValues(t, 1, w.heardShort, "so that another counts as a burst")
	assert.Equal(t, []int{2, 3, 4, 5, 6, 7, 8, 9}, taken(481, 2))
	assert.Empty(t, taken(481, 2), "it is part of a burst")
	fill(w)
	assert.Empty(t, taken(481, 3), "those lines are unread")
}

func TestAnAnswerIsExpectedOnlyOfAShortRecordInAConversation(t *testing.T) {
	_, w, _ := newRing(4 << 10)
	var seen uint64
	assert.Zero(t, w.Expect(&seen, 8), "nothing has been written")
	w.Put(0, head{}, nil)
	assert.Zero(t, w.Expect(&seen, 481))
	assert.Equal(t, Answer{w.at(64), 512}, w.Expect(&seen, 480))
	assert.Zero(t, w.Expect(&seen, 8), "nothing has been written since")
	w.Put(0, head{}, nil)
	assert.Equal(t, Answer{w.at(128), 40}, w.Expect(&seen, 8))
}
