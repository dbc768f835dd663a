//go:build unix

package supervise

import (
	"io"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func newPipe(t *testing.T) (r, w *os.File) {
	r, w, err := os.Pipe()
	require.NoError(t, err)
	t.Cleanup(func() { _, _ = r.Close(), w.Close() })
	return r, w
}

func newFile(t *testing.T) *os.File {
	file, err := os.Create(t.TempDir() + "/file")
	require.NoError(t, err)
	t.Cleanup(func() { _ = file.Close() })
	return file
}

func TestAnOpenLinesTimeRunsFromItsStart(t *testing.T) {
	r, w := newPipe(t)
	p, buf, later := &pipe{file: r, prompts: true}, make([]byte, 10), time.Now().Add(time.Hour)
	for _, c := range []struct {
		prompts, open bool
		text          string
		want          time.Time
	}{
		{true, true, "more", later},
		{true, true, "\nnext", time.Time{}},
		{true, false, "new", time.Time{}},
		{false, true, "more", time.Time{}},
	} {
		_, err := w.WriteString(c.text)
		require.NoError(t, err)
		p.prompts, p.promptDue = c.prompts, later
		n, err := p.read(buf, c.open)
		require.NoError(t, err)
		assert.Equal(t, c.text, string(buf[:n]))
		assert.Equal(t, c.want, p.promptDue, c)
	}

	began := time.Now()
	p.prompts = true
	_, err := p.read(buf, true)
	assert.Equal(t, errPrompt, err)
	assert.GreaterOrEqual(t, time.Since(began), 50*time.Millisecond)
}

func TestADrainedPipeIsWaitedForOnlyASecondInAll(t *testing.T) {
	r, w := newPipe(t)
	p, buf := &pipe{file: r, waited: lingerTime - 10*time.Millisecond}, make([]byte, 10)
	time.AfterFunc(10*time.Millisecond, p.drain)
	_, err := p.read(buf, false)
	require.ErrorIs(t, err, os.ErrDeadlineExceeded)
	assert.GreaterOrEqual(t, p.waited, lingerTime)
	_, err = w.WriteString("too late")
	require.NoError(t, err)
	_, err = p.read(buf, false)
	assert.ErrorIs(t, err, os.ErrDeadlineExceeded)
}

// A reader may see that the pipe is draining before drain has interrupted it.
func TestALateInterruptionByDrainLosesNoOutput(t *testing.T) {
	r, w := newPipe(t)
	p, buf := &pipe{file: r, waited: -time.Hour}, make([]byte, 10)
	p.draining.Store(true)
	time.AfterFunc(20*time.Millisecond, func() {
		p.drain()
		time.Sleep(20 * time.Millisecond)
		_, _ = w.WriteString("last")
	})
	n, err := p.read(buf, false)
	require.NoError(t, err)
	assert.Equal(t, "last", string(buf[:n]))
}

func TestWhatEachKindOfStreamIsTakenFor(t *testing.T) {
	master, terminal, err := pty.Open()
	require.NoError(t, err)
	null, err := os.Open(os.DevNull)
	require.NoError(t, err)
	fd, err := syscall.Socket(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	require.NoError(t, err)
	socket := os.NewFile(uintptr(fd), "socket")
	defer func() { _, _, _, _ = master.Close(), terminal.Close(), null.Close(), socket.Close() }()
	pipe, _ := newPipe(t)

	type kind struct{ terminal, mayAnswer, file bool }
	for f, want := range map[*os.File]kind{
		terminal: {terminal: true, mayAnswer: true}, pipe: {mayAnswer: true}, socket: {mayAnswer: true}, newFile(t): {file: true}, null: {}, nil: {},
	} {
		assert.Equal(t, want, kind{isTerminal(f), mayAnswer(f), isFile(f)})
	}
	assert.False(t, isTerminal(io.Discard) || isFile(io.Discard))
}

func TestALineStaysWholeWhereNobodyCouldAnswerIt(t *testing.T) {
	t.Parallel()
	answers, _ := newPipe(t)
	for rank, stdin := range []*os.File{newFile(t), answers} {
		var writes []string
		job := shellJob(2, `[ $R = $1 ] || exit 0; printf 'working... '; sleep 0.2; echo done`)
		job.Command, job.Labels = append(job.Command, "sh", []string{"0", "1"}[rank]), false
		job.Stdin, job.Stdout = stdin, writerFunc(func(b []byte) (int, error) { writes = append(writes, string(b)); return len(b), nil })
		_, err := job.Run(t.Context())
		require.NoError(t, err)
		assert.Equal(t, []string{"working... done\n"}, writes)
	}

	file := newFile(t)
	job := shellJob(1, `printf 'working... '; sleep 0.2; ! [ -s "$0" ]`)
	job.Command, job.Stdin, job.Stdout, job.Stderr = append(job.Command, file.Name()), answers, file, io.Discard
	status, err := job.Run(t.Context())
	require.NoError(t, err)
	assert.Zero(t, status, "part of the line was in the file")
}

func TestWithNoStdinRankZeroReadsAnEmptyFile(t *testing.T) {
	status, stdout, stderr := run(t, shellJob(1, "cat"))
	assert.Zero(t, status)
	assert.Empty(t, stdout+stderr)
}
