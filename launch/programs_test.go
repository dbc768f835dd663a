//go:build unix

package launch_test

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// binVariable hands the built programs to a test that runs itself again.
const binVariable = "LAUNCH_TEST_BIN"

var build = sync.OnceValues(func() (string, error) {
	if dir := os.Getenv(binVariable); dir != "" {
		return dir, nil
	}
	dir, err := os.MkdirTemp("", "fairmatch-launch")
	if err != nil {
		return "", err
	}
	atExit = append(atExit, func() { _ = os.RemoveAll(dir) })
	if out, err := exec.Command("go", "build", "-buildvcs=false", "-o", dir, "../cmd/fairmatch", "../examples/ring").CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w: %s", err, out)
	}
	return dir, nil
})

// program returns the path of fairmatch or ring.
func program(t *testing.T, name string) string {
	dir, err := build()
	require.NoError(t, err)
	return filepath.Join(dir, name)
}

type result struct {
	status         int
	stdout, stderr string
}

// run runs a command, which may begin with NAME=value, and is safe for goroutines.
// The developer's own FAIRMATCH_ settings must not send it anywhere.
func run(t *testing.T, args ...string) result {
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, "env", args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "FAIRMATCH_") && !strings.Contains(v, "MPI")
	})
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, 10*time.Second
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		return result{-1, "", err.Error()}
	}
	return result{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

// assertRing checks the output of examples/ring. The label is a format for the rank.
func assertRing(t *testing.T, r result, size int, label string) {
	t.Helper()
	var want []string
	token := "0"
	for i := 1; i <= size; i++ {
		line := fmt.Sprintf(label+"rank %[1]d of %[2]d got the token: %[3]s\n", i%size, size, token)
		want, token = append(want, line), fmt.Sprint(token, " ", i)
	}
	assert.Zero(t, r.status, r.stderr)
	assert.ElementsMatch(t, want, slices.Collect(strings.Lines(r.stdout)))
}

// lacking skips a test, except in CI, which must have everything.
func lacking(t *testing.T, what string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatal("needs", what)
	}
	t.Skip("needs", what)
}

// findMPI returns a launcher from the prefix in variable, or else from PATH. MPICH
// and Open MPI install the same names, so its version must mention brand.
func findMPI(t *testing.T, variable, brand string, names ...string) string {
	for _, name := range names {
		if prefix := os.Getenv(variable); prefix != "" {
			name = filepath.Join(prefix, "bin", name)
		}
		if version, _ := exec.CommandContext(t.Context(), name, "--version").Output(); strings.Contains(string(version), brand) {
			return name
		}
	}
	lacking(t, fmt.Sprintf("%s of %s, under $%s (%s) or else on PATH", names[0], brand, variable, cmp.Or(os.Getenv(variable), "not set")))
	return ""
}

// isolated reports whether the test is in a network namespace of its own. If not,
// it runs the test again in one, where launchers may listen on every interface,
// and any port is free.
func isolated(t *testing.T) bool {
	if os.Getenv(binVariable) != "" {
		return true
	}
	t.Parallel()
	if run(t, "unshare", "-n", "ip", "link", "set", "lo", "up").status != 0 {
		lacking(t, "root on Linux, with unshare and ip")
	}
	r := run(t, binVariable+"="+program(t, ""), "unshare", "-n", "sh", "-c", `ip link set lo up && exec "$@"`, "sh",
		os.Args[0], "-test.run=^"+t.Name()+"$", "-test.v")
	assert.Zero(t, r.status, "%s%s", r.stdout, r.stderr)
	assert.Contains(t, r.stdout, "--- PASS: "+t.Name())
	return false
}
