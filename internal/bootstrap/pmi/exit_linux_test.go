package pmi

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/fairmatch/fairmatch/internal/testkit/proctest"
)

// endVariable makes the test binary a rank that ends in the way that it names.
const endVariable = "PMI_TEST_END"

func TestMain(m *testing.M) {
	if end := os.Getenv(endVariable); end != "" {
		playRank(end)
	}
	os.Exit(m.Run())
}

// playRank prints whether a shell will speak for it on descriptor 3, and how many more descriptors it has for that.
func playRank(end string) {
	debug.SetGCPercent(-1) // or a finalizer may close what was forgotten
	fd := 3
	switch end {
	case "no socket":
		fd = 0
	case "no shell":
		_ = os.Setenv("TOO_LONG_FOR_EXEC", strings.Repeat("x", 32*os.Getpagesize()))
	}
	_ = unix.SetNonblock(fd, true) // as Open leaves it
	before := descriptors()
	panicked, ok := FinalizeAtExit(fd)
	flags, _ := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
	added := slices.DeleteFunc(descriptors(), func(fd int) bool { return slices.Contains(before, fd) })
	fmt.Print(ok, " ", len(added))
	if ok && flags&unix.O_NONBLOCK != 0 {
		fmt.Print(", but the shell cannot wait for the answer")
	}
	if slices.Contains(os.Args, "reaped") { // the shell's input stays open for as long as the rank's own
		holder := exec.Command("/bin/sh", "-c", "read -r _")
		holder.Stdin, holder.ExtraFiles = os.Stdin, []*os.File{os.NewFile(uintptr(added[0]), "pipe")}
		_ = holder.Start()
	}
	switch end {
	case "fail":
		os.Exit(3)
	case "panic":
		panicked()
		os.Exit(2)
	case "kill":
		_ = unix.Kill(0, unix.SIGKILL) // its whole group, as a launcher does
	}
	os.Exit(0)
}

// descriptors returns the open ones that FinalizeAtExit could have made.
func descriptors() (fds []int) {
	paths, _ := filepath.Glob("/proc/self/fd/*")
	for _, path := range paths {
		if target, _ := os.Readlink(path); regexp.MustCompile("pipe:|socket:|pidfd").MatchString(target) {
			fd, _ := strconv.Atoi(filepath.Base(path))
			fds = append(fds, fd)
		}
	}
	return fds
}

// prepareRank returns a rank's command, and the launcher's end of its socket.
func prepareRank(t *testing.T, end string, ownSession bool, command ...string) (cmd *exec.Cmd, launcher *os.File) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	require.NoError(t, err)
	launcher = os.NewFile(uintptr(fds[0]), "launcher")
	t.Cleanup(func() { _ = launcher.Close() })
	cmd = exec.CommandContext(t.Context(), command[0], command[1:]...)
	cmd.Env = append(os.Environ(), endVariable+"="+end, "GORACE=atexit_sleep_ms=0")
	cmd.ExtraFiles, cmd.SysProcAttr = []*os.File{os.NewFile(uintptr(fds[1]), "rank")}, &syscall.SysProcAttr{Setsid: ownSession, Setpgid: !ownSession}
	return cmd, launcher
}

// runRank returns what a rank has printed, and what was said for it to its launcher. It
// is reaped only after that, so its status can be read on any Linux.
func runRank(t *testing.T, end string, ownSession bool, command ...string) (printed, said string) {
	cmd, launcher := prepareRank(t, end, ownSession, command...)
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	require.NoError(t, cmd.ExtraFiles[0].Close())

	said, _ = bufio.NewReader(launcher).ReadString('\n')
	if said != "" {
		hangUp := []unix.PollFd{{Fd: int32(stdout.(*os.File).Fd())}}
		_, _ = unix.Poll(hangUp, 0)
		assert.Zero(t, hangUp[0].Revents, "Hydra would reap the rank now that its output is closed")
		fmt.Fprintln(launcher, "cmd=finalize_ack")
	}
	out, err := io.ReadAll(stdout)
	require.NoError(t, err)
	_ = cmd.Wait()
	return string(out), said
}

func TestAShellFinalizesForARankThatSucceedsAndAbortsForAnyOther(t *testing.T) {
	for end, want := range map[string]string{
		"succeed": "cmd=finalize\n",
		"fail":    "cmd=abort exitcode=3\n",
		"panic":   "cmd=abort exitcode=2\n",
		"kill":    "cmd=abort exitcode=137\n",
	} {
		printed, said := runRank(t, end, true, os.Args[0])
		assert.Equal(t, "true 1", printed, "%s: only the shell's input stays open", end)
		assert.Equal(t, want, said, end)
	}
}

func TestTheStatusOfARankThatHasBeenReapedIsAskedOfItsPidfdOrGuessed(t *testing.T) {
	// This perl stands for the real one, whose answer needs Linux 6.15.
	withPerl := t.TempDir()
	require.NoError(t, os.WriteFile(withPerl+"/perl", []byte("#!/bin/sh\nexec 6<&0; while read -r name _; do [ $name = Pid: ] && echo 768; done </proc/self/fdinfo/6"), 0o755))
	for _, c := range []struct{ end, path, want string }{
		{"succeed", t.TempDir(), "cmd=finalize\n"},
		{"panic", t.TempDir(), "cmd=abort exitcode=2\n"},
		{"fail", withPerl, "cmd=abort exitcode=3\n"},
	} {
		cmd, launcher := prepareRank(t, c.end, true, os.Args[0], "reaped")
		cmd.Env = append(cmd.Env, "PATH="+c.path)
		_, err := cmd.StdinPipe() // which Run closes once it has reaped
		require.NoError(t, err)
		_ = cmd.Run()
		require.NoError(t, cmd.ExtraFiles[0].Close())
		said, _ := bufio.NewReader(launcher).ReadString('\n')
		assert.Equal(t, c.want, said)
	}
}

func TestNoShellSpeaksForAProcessThatIsNotTheRankOrHasNoLauncherOrCannotStartOne(t *testing.T) {
	for end, ownSession := range map[string]bool{"fail": false, "no socket": true, "no shell": true} {
		printed, said := runRank(t, end, ownSession, os.Args[0])
		assert.Equal(t, "false 0", printed, end)
		assert.Empty(t, said, end)
	}
}

func TestNoShellEndsAJobThatIsMeantToOutliveFailures(t *testing.T) {
	if _, err := exec.LookPath("setsid"); err != nil {
		require.NotEqual(t, "true", os.Getenv("CI"), err)
		t.Skip("needs the setsid command")
	}
	const mpiexec = `sh -c 'setsid "$0"; :' "$0"; :` // which starts a proxy, and that the rank
	for flag, want := range map[string]string{"-disable-auto-cleanup": "false 0", "-disable-auto-cleanup.log": "true 1"} {
		printed, _ := runRank(t, "succeed", true, "sh", "-c", mpiexec, os.Args[0], flag)
		assert.Equal(t, want, printed, flag)
	}
}

func TestAShortageOfDescriptorsIsNamedAndStartsNoShell(t *testing.T) {
	if !proctest.Alone(t) {
		return
	}
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	require.NoError(t, err)
	_, err = unix.Setsid()
	require.NoError(t, err)
	proctest.UseUpDescriptors(t)
	_, ok := FinalizeAtExit(fds[0])
	assert.False(t, ok)
	_, err = Open(fds[0])
	assert.EqualError(t, err, "copy PMI_FD: too many open files")
}
