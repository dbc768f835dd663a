//go:build unix

// Package mpitest finds MPI libraries for tests, and runs their launchers where
// no other machine can reach them.
package mpitest

import (
	"context"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// A Result is how a command ended. Its status is -1 if a signal ended it, or it
// did not start.
type Result struct {
	Status         int
	Stdout, Stderr string
}

// Command prepares a command, which may begin with NAME=value, and is sent
// SIGTERM when ctx ends. It does not see the developer's own FAIRMATCH_ settings,
// which might send it anywhere.
func Command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "env", args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool {
		name, _, _ := strings.Cut(v, "=")
		return strings.HasPrefix(name, "FAIRMATCH_") && name != OpenMPI.variable && name != MPICH.variable
	})
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, 10*time.Second
	return cmd
}

// Run runs a [Command] for three minutes at most, and is safe for goroutines.
func Run(t testing.TB, args ...string) Result {
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	cmd := Command(ctx, args...)
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		return Result{-1, "", err.Error()}
	}
	if ctx.Err() != nil {
		return Result{-1, stdout.String(), stderr.String() + "\nthe test ran out of time, and ended it"}
	}
	return Result{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

// Lacking skips a test, except in CI, which must have everything.
func Lacking(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatal("needs", what)
	}
	t.Skip("needs", what)
}

var tryNamespace = sync.OnceValue(exec.Command("unshare", "-n", "ip", "link", "set", "lo", "up").Run)

// Isolated wraps a command, which may begin with NAME=value, so that it runs in a
// network namespace of its own. There a launcher may listen on every interface,
// and any port is free.
func Isolated(t testing.TB, args ...string) []string {
	t.Helper()
	if tryNamespace() != nil {
		Lacking(t, "root on Linux, with unshare and ip")
	}
	return append([]string{"unshare", "-n", "sh", "-c", `ip link set lo up && exec env "$@"`, "sh"}, args...)
}
