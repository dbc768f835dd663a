package main

import (
	"bufio"
	"io"
	"strings"
	"testing"

	"github.com/creack/pty"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/testkit/proctest"
)

func TestWatchRedrawsWhatFitsOnTheScreen(t *testing.T) {
	user, terminal, err := pty.Open()
	require.NoError(t, err)
	defer user.Close()
	defer terminal.Close()
	line := func(width int) string { return strings.Repeat("x", width) + "\n" }
	for _, c := range []struct {
		size       pty.Winsize
		text, want string
	}{
		{pty.Winsize{Rows: 5, Cols: 10}, "a\n\nc\n", "a\n\nc\n"},
		{pty.Winsize{Rows: 5, Cols: 10}, "a\n\nc\nd\ne\n", "a\n\nc\n...\n"},
		{pty.Winsize{Rows: 5, Cols: 10}, line(10) + line(20), line(10) + line(20)},
		{pty.Winsize{Rows: 5, Cols: 10}, line(11) + line(11), line(11) + "...\n"},
		{pty.Winsize{Rows: 4, Cols: 1}, "\n\n\n", "\n\n...\n"},
		{pty.Winsize{}, line(22*80) + "a\n", line(22*80) + "...\n"},
		{pty.Winsize{}, line(22*80 + 1), "...\n"},
	} {
		require.NoError(t, pty.Setsize(user, &c.size))
		assert.Equal(t, c.want, fitScreen(terminal, c.text))
	}

	t.Setenv("TERM", "xterm")
	shown := bufio.NewReader(user)
	for in, want := range map[inspection]string{
		{}:            `^all is well\r\n\$$`,
		{watch: true}: `^\x1b\[H\x1b\[2Jring, job 0badcafe, at \d\d:\d\d:\d\d\r\nall is well\r\n\$$`,
	} {
		require.NoError(t, in.show(ringJob, calmReport, terminal))
		_, err := io.WriteString(terminal, "$")
		require.NoError(t, err)
		text, err := shown.ReadString('$')
		require.NoError(t, err)
		assert.Regexp(t, want, text)
	}
}

func TestInspectAndRunNameAShortageOfDescriptors(t *testing.T) {
	if !proctest.Alone(t) {
		return
	}
	_, _, _ = fairmatch(t, "", "run", "-n", "1", "true") // so that the runtime has its own
	proctest.ForbidDescriptors(t)
	for line, want := range map[string]string{"inspect none": "look for jobs", "run -n 1 true": "open the meeting point"} {
		status, _, stderr := fairmatch(t, "", strings.Fields(line)...)
		assert.Equal(t, 2, status)
		assert.Regexp(t, "^fairmatch: "+want+": .*too many open files\n$", stderr)
	}
	assert.ErrorContains(t, inspection{watch: true}.run(t.Context(), ringJob, io.Discard, io.Discard), "look for jobs")
}
