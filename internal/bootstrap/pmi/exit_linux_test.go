package pmi

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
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
	if end == "no socket" {
		fd = 0
	}
	_ = unix.SetNonblock(fd, true) // as Open leaves it
	before := descriptors("pipe:", "socket:", "pidfd")
	panicked, ok := FinalizeAtExit(fd)
	flags, _ := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
	fmt.Print(ok, " ", descriptors("pipe:", "socket:", "pidfd")-before)
	if ok && flags&unix.O_NONBLOCK != 0 {
		fmt.Print(", but the shell cannot wait for the answer")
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

func descriptors(kinds ...string) (n int) {
	paths, _ := filepath.Glob("/proc/self/fd/*")
	for _, path := range paths {
		target, _ := os.Readlink(path)
		for _, kind := range kinds {
			n += strings.Count(target, kind)
		}
	}
	return n
}

// runRank returns what a rank has printed, and what was said for it to its launcher. It
// is reaped only after that, so its status can be read on any Linux.
func runRank(t *testing.T, end string, ownSession bool, command ...string) (printed, said string) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	require.NoError(t, err)
	launcher, theirs := os.NewFile(uintptr(fds[0]), "launcher"), os.NewFile(uintptr(fds[1]), "rank")
	defer launcher.Close()
	cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
	cmd.Env = append(os.Environ(), endVariable+"="+end, "GORACE=atexit_sleep_ms=0")
	cmd.ExtraFiles, cmd.SysProcAttr = []*os.File{theirs}, &syscall.SysProcAttr{Setsid: ownSession, Setpgid: !ownSession}
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	require.NoError(t, theirs.Close())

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

func TestNoShellSpeaksForAProcessThatIsNotTheRankOrHasNoLauncher(t *testing.T) {
	for end, ownSession := range map[string]bool{"fail": false, "no socket": true} {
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

func TestOpenNamesAShortageOfDescriptors(t *testing.T) {
	if !proctest.Alone(t) {
		return
	}
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	require.NoError(t, err)
	proctest.UseUpDescriptors(t)
	_, err = Open(fds[0])
	assert.EqualError(t, err, "copy PMI_FD: too many open files")
}
