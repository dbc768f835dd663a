package supervise

import (
	"context"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/fairmatch/fairmatch/internal/testkit/proctest"
)

// A desk is a terminal with its user's end.
type desk struct {
	t              *testing.T
	user, terminal *os.File
}

func newDesk(t *testing.T) desk {
	user, terminal, err := pty.Open()
	require.NoError(t, err)
	t.Cleanup(func() { _, _ = user.Close(), terminal.Close() })
	require.NoError(t, pty.Setsize(user, &pty.Winsize{Rows: 30, Cols: 99}))
	return desk{t, user, terminal}
}

// ownDesk makes this process, which must be [proctest.Alone], the job in the foreground of a new terminal.
func ownDesk(t *testing.T) desk {
	signal.Ignore(syscall.SIGHUP, syscall.SIGTTOU)
	_, err := unix.Setsid()
	require.NoError(t, err)
	d := newDesk(t)
	require.NoError(t, unix.IoctlSetInt(int(d.terminal.Fd()), unix.TIOCSCTTY, 0))
	return d
}

// keyboard returns one that does nothing until it is told to.
func (d desk) keyboard() *keyboard {
	k := new(keyboard)
	var err error
	k.real, err = unix.Open(d.terminal.Name(), unix.O_RDWR|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	require.NoError(d.t, err)
	k.master, k.slave, err = openTerminal(d.terminal)
	require.NoError(d.t, err)
	d.t.Cleanup(func() { _, _, _ = unix.Close(k.real), k.master.Close(), k.slave.Close() })
	return k
}

// background gives the terminal to another job, until fg is called.
func (d desk) background() (fg func()) {
	other := exec.CommandContext(d.t.Context(), "sleep", "600")
	other.SysProcAttr = &syscall.SysProcAttr{Foreground: true, Ctty: int(d.terminal.Fd()), Pdeathsig: syscall.SIGKILL}
	require.NoError(d.t, other.Start())
	return func() {
		require.NoError(d.t, unix.IoctlSetPointerInt(int(d.terminal.Fd()), unix.TIOCSPGRP, os.Getpid()))
		_, _ = other.Process.Kill(), other.Wait()
	}
}

func (d desk) modes(f *os.File) *unix.Termios {
	modes, err := unix.IoctlGetTermios(int(f.Fd()), unix.TCGETS)
	require.NoError(d.t, err)
	return modes
}

func (d desk) stty(f *os.File, change func(*unix.Termios)) {
	modes := d.modes(f)
	change(modes)
	require.NoError(d.t, unix.IoctlSetTermios(int(f.Fd()), unix.TCSETS, modes))
}

// mark gives a terminal modes that differ by a letter, and whose returns that letter.
func (d desk) mark(f *os.File, who byte) { d.stty(f, func(m *unix.Termios) { m.Cc[unix.VKILL] = who }) }
func (d desk) whose(f *os.File) string   { return string(rune(d.modes(f).Cc[unix.VKILL])) }

func byKey(m *unix.Termios) { m.Lflag &^= unix.ICANON }

func readOnce(f *os.File) string {
	buf := make([]byte, 100)
	n, _ := f.Read(buf)
	return string(buf[:n])
}

func readUntil(t *testing.T, f *os.File, end string) (text string) {
	for !strings.HasSuffix(text, end) {
		more := readOnce(f)
		require.NotEmpty(t, more, "after %q", text)
		text += more
	}
	return text
}

// The modes are marked S by the shell, P by a pager, and with digits by rank 0.
func TestRankZerosModesHoldOnlyWhileTheTerminalIsTheJobs(t *testing.T) {
	if !proctest.Alone(t) {
		return
	}
	d := ownDesk(t)
	k := d.keyboard()
	s := &supervisor{keyboard: k}
	check := func(ours bool, modes, when string) {
		t.Helper()
		assert.Equal(t, ours, k.glance(), when)
		assert.Equal(t, modes, d.whose(d.terminal), when)
	}
	d.mark(d.terminal, 'S')
	d.mark(k.slave, 'S')
	check(true, "S", "at first")
	d.mark(d.terminal, 'P')
	k.pause(false)
	assert.Equal(t, "P", d.whose(d.terminal), "the job has nothing to undo")
	d.mark(d.terminal, 'S')

	d.mark(k.slave, '1')
	check(true, "1", "rank 0 has set modes")
	d.mark(k.slave, '2')
	check(true, "2", "and others")
	d.mark(d.terminal, 'P')
	check(false, "P", "a pager has set its own")
	d.mark(d.terminal, '2')
	check(true, "2", "the pager has ended")

	shell := exec.Command("sh", "-c", `until grep -q '^State:.T' /proc/$PPID/status; do sleep 0.01; done; kill -CONT $PPID`)
	require.NoError(t, shell.Start())
	s.signaled(syscall.SIGTSTP)
	require.NoError(t, shell.Wait())
	assert.Nil(t, k.given)
	check(false, "S", "after Ctrl-Z")
	s.signaled(syscall.SIGCONT)
	check(true, "2", "after fg")

	fg := d.background()
	d.mark(d.terminal, 'S')
	check(false, "S", "in the background")
	fg()
	check(true, "2", "in the foreground again")

	require.NoError(t, k.slave.Close())
	check(true, "2", "with no modes to copy")

	fg = d.background()
	d.mark(d.terminal, 'P')
	k.pause(true)
	assert.Equal(t, "P", d.whose(d.terminal), "another job's modes are not undone")
	fg()
}

func TestAKeyboardIsOnlyForAnOwnTerminalThatNobodyElseHasTaken(t *testing.T) {
	if !proctest.Alone(t) {
		return
	}
	assert.Nil(t, newKeyboard(nil, nil))
	d := ownDesk(t)
	assert.Nil(t, newKeyboard(newDesk(t).terminal, nil))
	before := openFiles()

	d.mark(d.terminal, 'S')
	k := newKeyboard(d.terminal, nil)
	assert.Equal(t, "S", d.whose(k.input()))
	k.mu.Lock()
	assert.NotNil(t, k.found, "before rank 0 can change them")
	k.mu.Unlock()
	d.mark(k.input(), '1')
	assert.True(t, k.glance())
	k.close()
	assert.Equal(t, "S", d.whose(d.terminal))
	assert.True(t, k.paused, "or a last glance would take the terminal again")

	d.stty(d.terminal, byKey)
	assert.Nil(t, newKeyboard(d.terminal, nil), "a pager has it")

	fg := d.background()
	k = newKeyboard(d.terminal, nil)
	assert.NotEqual(t, "S", d.whose(k.input()), "the modes of the shell's line editor are not for rank 0")
	k.close()
	fg()
	assert.Equal(t, before, openFiles())
}

// openFiles turns the collector off, since it would close what was forgotten.
func openFiles() (targets []string) {
	debug.SetGCPercent(-1)
	paths, _ := filepath.Glob("/proc/self/fd/*")
	for _, path := range paths {
		if target, _ := os.Readlink(path); strings.HasPrefix(target, "/dev/") || strings.HasPrefix(target, "pipe:") {
			targets = append(targets, target)
		}
	}
	return targets
}

func TestAJobAtATerminalLeavesNothingBehind(t *testing.T) {
	if !proctest.Alone(t) {
		return
	}
	d := ownDesk(t)
	before := openFiles()
	job := shellJob(2, `
		[ $R = 0 ] || exec test ! -t 0
		read -r _ _ _ _ _ session _ </proc/$$/stat; [ $session = $$ ] && echo apart
		[ -t 0 ] && [ -t 1 ] && ! [ -t 2 ] && printf 'name? '; read name; echo "hello $name"`)
	job.Stdin, job.Stdout, job.Stderr = d.terminal, d.terminal, d.terminal
	done := make(chan error)
	go func() { status, err := job.Run(t.Context()); assert.Zero(t, status); done <- err }()
	assert.Equal(t, "[0] apart\r\n[0] name? ", readUntil(t, d.user, "? "))
	_, err := d.user.WriteString("Ada\n")
	require.NoError(t, err)
	assert.Equal(t, "Ada\r\n[0] hello Ada\r\n", readUntil(t, d.user, "hello Ada\r\n"))
	require.NoError(t, <-done)

	assert.Equal(t, before, openFiles())
	_, err = unix.Wait4(-1, nil, unix.WNOHANG, nil)
	assert.Equal(t, unix.ECHILD, err)
}

func TestAnOpenLineIsShownAtATerminalThoughNobodyCanAnswerIt(t *testing.T) {
	t.Parallel()
	d, job := newDesk(t), shellJob(1, `printf 'working... '; exec sleep 600`)
	job.Stdout, job.Stderr = d.terminal, io.Discard
	ctx, stop := context.WithCancel(t.Context())
	go func() { defer stop(); assert.Equal(t, "[0] working... ", readOnce(d.user)) }()
	status, err := job.Run(ctx)
	require.NoError(t, err)
	assert.Equal(t, 128+15, status)
}

// To read in the background would stop the job, or fail.
func TestAKeyboardWaitsInTheBackgroundAndEndsWithRankZerosTerminal(t *testing.T) {
	if !proctest.Alone(t) {
		return
	}
	d := ownDesk(t)
	k, fg, ended := d.keyboard(), d.background(), make(chan struct{})
	k.entered = func() {}
	go func() { k.relay(); close(ended) }()
	select {
	case <-ended:
		require.Fail(t, "it has read in the background")
	case <-time.After(3 * glanceTime):
	}
	fg()
	_, err := d.user.WriteString("one\n")
	require.NoError(t, err)
	assert.Equal(t, "one\n", readOnce(k.slave))

	require.NoError(t, k.master.Close())
	_, err = d.user.WriteString("two\n")
	require.NoError(t, err)
	<-ended
}

func TestWithNoTerminalRanksStayInTheSupervisorsSession(t *testing.T) {
	if !proctest.Alone(t) {
		return
	}
	_, err := unix.Setsid()
	require.NoError(t, err)
	assert.Equal(t, &syscall.SysProcAttr{Setpgid: true}, apart())
}

func TestTheLengthOfAnEchoIsWhatTheSystemWrites(t *testing.T) {
	const typed = "a ~\t\x01\x1f\x7f\xe9\n"
	for name, change := range map[string]func(*unix.Termios){
		"as usual": func(*unix.Termios) {},
		"-echo":    func(m *unix.Termios) { m.Lflag &^= unix.ECHO },
		"-echoctl": func(m *unix.Termios) { m.Lflag &^= unix.ECHOCTL },
		"-onlcr":   func(m *unix.Termios) { m.Oflag &^= unix.ONLCR },
		"-opost":   func(m *unix.Termios) { m.Oflag &^= unix.OPOST },
	} {
		d := newDesk(t)
		d.stty(d.terminal, func(m *unix.Termios) { m.Cc[unix.VERASE] = 0; change(m) })
		_, err := d.user.WriteString(typed)
		require.NoError(t, err)
		require.Equal(t, typed, readOnce(d.terminal))
		_, err = d.terminal.WriteString("$")
		require.NoError(t, err)
		assert.EqualValues(t, len(readUntil(t, d.user, "$"))-1, (&keyboard{slave: d.terminal}).echoLength([]byte(typed)), name)
	}
}

func TestRankZeroReadsWhatIsTypedAsItWouldFromTheTerminal(t *testing.T) {
	d := newDesk(t)
	k, lines, buf := d.keyboard(), 0, make([]byte, 100)
	k.entered = func() { lines++ }
	types := func(keys string) bool {
		_, err := d.user.WriteString(keys)
		require.NoError(t, err)
		for n := 0; n <= 0; {
			n, _ = unix.Poll([]unix.PollFd{{Fd: int32(k.real), Events: unix.POLLIN}}, -1)
		}
		return k.pass(buf)
	}
	assert.True(t, k.pass(buf), "something else has read it first")
	for _, c := range [][2]string{{"line\n", "line\n"}, {"\n", "\n"}, {"part\x04", "part"}, {"\x04", ""}} {
		assert.True(t, types(c[0]))
		assert.Equal(t, c[1], readOnce(k.slave))
	}
	assert.Equal(t, 2, lines)
	assert.EqualValues(t, len("line\r\n\r\npart"), k.echo.Load())

	d.stty(d.terminal, byKey)
	d.stty(k.slave, byKey)
	assert.True(t, types("y"))
	assert.Equal(t, "y", readOnce(k.slave))

	require.NoError(t, k.master.Close())
	assert.False(t, types("n"))
	gone := &keyboard{real: -1}
	assert.False(t, gone.pass(buf))
	_, byLine := gone.endOfFile()
	assert.False(t, byLine)
}

func TestOnlyWhatFollowsTheEchoIsShown(t *testing.T) {
	r, w, err := os.Pipe()
	require.NoError(t, err)
	defer r.Close()
	k, shown := &keyboard{master: r}, make(chan string)
	k.echo.Store(5)
	go func() {
		defer close(shown)
		k.show(writerFunc(func(b []byte) (int, error) { shown <- string(b); return len(b), nil }))
	}()
	for _, c := range [][2]string{{"abc", ""}, {"de> ", "> "}, {"more", "more"}} {
		_, err := io.WriteString(w, c[0])
		require.NoError(t, err)
		assert.Equal(t, c[1], <-shown)
	}
	require.NoError(t, w.Close())
	assert.Empty(t, <-shown)
}

func TestTheRanksTerminalsFollowTheSizeOfTheUsers(t *testing.T) {
	d := newDesk(t)
	s := &supervisor{Job: Job{Size: 256, Stdin: d.terminal, Stdout: d.terminal}, keyboard: d.keyboard()}
	r, w, err := s.openOutput(true)
	require.NoError(t, err)
	defer r.Close()
	defer w.Close()
	assertSize := func(want pty.Winsize) {
		for _, f := range []*os.File{w, s.keyboard.input()} {
			got, err := pty.GetsizeFull(f)
			require.NoError(t, err)
			assert.Equal(t, want, *got)
		}
	}
	assertSize(pty.Winsize{Rows: 30, Cols: 99})
	require.NoError(t, pty.Setsize(d.user, &pty.Winsize{Rows: 50, Cols: 120}))
	s.signaled(syscall.SIGWINCH)
	assertSize(pty.Winsize{Rows: 50, Cols: 120})
	resize(r, newFile(t)) // which has no size
	assertSize(pty.Winsize{Rows: 50, Cols: 120})

	s.Size++
	r, w, err = s.openOutput(true)
	require.NoError(t, err)
	defer r.Close()
	defer w.Close()
	assert.False(t, isTerminal(w), "a larger job would use up the system's terminals")
}

func TestAShortageOfDescriptorsStartsNoRank(t *testing.T) {
	if !proctest.Alone(t) {
		return
	}
	d := newDesk(t)
	job := shellJob(2, "echo started")
	job.Stdout, job.Stderr = d.terminal, d.terminal
	errs := proctest.Shortages(t, func() error {
		master, slave, err := openTerminal(d.terminal)
		_, _ = master.Close(), slave.Close()
		return err
	})
	assert.Len(t, errs, 3, "the two ends of a terminal, and a copy of one")
	for _, err := range errs {
		assert.ErrorIs(t, err, syscall.EMFILE)
	}
	proctest.ForbidDescriptors(t)
	_, err := job.Run(t.Context())
	assert.EqualError(t, err, "start rank 0: pipe2: too many open files")
}
