package proctest

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const aloneVariable = "PROCTEST_ALONE"

// Alone reports whether this process runs t and no other test. If not, it has
// run t in one that does, and the caller has only to return.
func Alone(t *testing.T) bool {
	t.Helper()
	if os.Getenv(aloneVariable) == t.Name() {
		return true
	}
	t.Parallel()
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.timeout=2m", "-test.run=^"+regexp.QuoteMeta(t.Name())+"$")
	cmd.Env = append(os.Environ(), aloneVariable+"="+t.Name(), "GORACE=atexit_sleep_ms=0")
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	require.Contains(t, string(out), "--- PASS: "+t.Name())
	return false
}

// Suspend stops this process for d, as Ctrl-Z and fg would.
func Suspend(t *testing.T, d time.Duration) {
	t.Helper()
	const script = `kill -STOP $PPID; sleep "$1"; kill -CONT $PPID`
	require.NoError(t, exec.Command("sh", "-c", script, "-", fmt.Sprint(d.Seconds())).Run())
}

// ForbidDescriptors lets this process open nothing until the test ends, even after
// it has closed something.
func ForbidDescriptors(t *testing.T) { limitDescriptors(t, 0) }

func limitDescriptors(t *testing.T, limit uint64) (restore func()) {
	t.Helper()
	var before syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &before))
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: limit, Max: before.Max}))
	restore = func() { require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &before)) }
	t.Cleanup(restore)
	return restore
}

// UseUpDescriptors opens all that this process may, until the test ends or the
// function that it returns is called.
func UseUpDescriptors(t *testing.T) (restore func()) {
	t.Helper()
	restore = limitDescriptors(t, 64)
	// An accept holds a descriptor for a moment, even if it finds nobody.
	for misses := 0; misses < 5; {
		fd, err := syscall.Dup(2)
		if err == nil {
			t.Cleanup(func() { _ = syscall.Close(fd) })
			continue
		}
		require.ErrorIs(t, err, syscall.EMFILE)
		misses++
		time.Sleep(5 * time.Millisecond)
	}
	return restore
}
