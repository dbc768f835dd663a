package supervise

import (
	"fmt"
	"io"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

// A timeline has each write with its time, in a synctest bubble.
type timeline struct {
	began  time.Time
	mu     sync.Mutex
	writes []string
}

func newTimeline() *timeline { return &timeline{began: time.Now()} }

func (l *timeline) Write(b []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.writes = append(l.writes, fmt.Sprint(time.Since(l.began), " ", string(b)))
	return len(b), nil
}

func TestWhatEndsAnOpenLine(t *testing.T) {
	const open, other = "0s [0] wait", " [1] a\n[1] b\n"
	nothing := func(*console, *stream) {}
	write := func(text string) func(*console, *stream) {
		return func(c *console, s *stream) { c.write(s, []byte(text)) }
	}
	for name, c := range map[string]struct {
		label    string
		terminal bool
		step     func(*console, *stream) // at 300ms
		want     []string
	}{
		"its end":                   {"[0] ", false, write("ed\nnext\n"), []string{open, "300ms ed\n[0] next\n", "300ms" + other}},
		"a second":                  {"[0] ", false, nothing, []string{open, "1s \n", "1s" + other}},
		"a second from its start":   {"[0] ", false, write("ing"), []string{open, "300ms ing", "1s \n", "1s" + other}},
		"with no label, no newline": {"", false, nothing, []string{"0s wait", "1s" + other}},
		"the end of its stream":     {"[0] ", false, (*console).close, []string{open, "300ms \n", "300ms" + other}},
		"not that of another":       {"[0] ", false, func(c *console, _ *stream) { c.close(new(stream)) }, []string{open, "1s \n", "1s" + other}},
		"not Enter, in a file":      {"[0] ", false, func(c *console, _ *stream) { c.entered() }, []string{open, "1s \n", "1s" + other}},
		"the supervisor's words": {"[0] ", false, func(c *console, s *stream) { c.say(s.to, "%d%%", 5) },
			[]string{open, "300ms \n", "300ms fairmatch: 5%\n", "300ms" + other}},
		"at a terminal, any output": {"[0] ", true, write("ed\n"), []string{open, "0s \n", "0s" + other, "300ms [0] ed\n"}},
	} {
		synctest.Test(t, func(t *testing.T) {
			var out console
			got := newTimeline()
			first := &stream{got, c.label, c.terminal}
			out.write(first, []byte("wait"))
			go out.write(&stream{got, "[1] ", c.terminal}, []byte("a\nb\n"))
			time.Sleep(300 * time.Millisecond)
			c.step(&out, first)
			time.Sleep(time.Hour)
			synctest.Wait()
			assert.Equal(t, c.want, got.writes, name)
		})
	}
}

func TestTheEchoOfEnterEndsAPrompt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out console
		got := newTimeline()
		s := &stream{got, "[0] ", true}
		out.entered()
		out.write(s, []byte("name? "))
		out.entered()
		out.write(s, []byte("hello\n"))
		assert.Equal(t, []string{"0s [0] name? ", "0s [0] hello\n"}, got.writes)
	})
}

func TestTheFirstErrorOfAWriteIsKept(t *testing.T) {
	var out console
	for _, err := range []error{nil, io.ErrShortWrite, io.ErrClosedPipe, nil} {
		out.write(&stream{to: writerFunc(func([]byte) (int, error) { return 0, err })}, []byte("line\n"))
	}
	assert.Equal(t, io.ErrShortWrite, out.err)
}
