package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// onTerminal returns all that a command line writes to a pseudo-terminal.
func onTerminal(t *testing.T, args ...string) string {
	t.Helper()
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		require.NotEqual(t, "true", os.Getenv("CI"), err)
		t.Skip("needs a pseudo-terminal:", err)
	}
	defer screen.Close()
	require.NoError(t, unix.IoctlSetPointerInt(int(screen.Fd()), unix.TIOCSPTLCK, 0))
	n, err := unix.IoctlGetUint32(int(screen.Fd()), unix.TIOCGPTN)
	require.NoError(t, err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", n), os.O_RDWR|unix.O_NOCTTY, 0)
	require.NoError(t, err)

	go func() {
		defer terminal.Close()
		execute(t.Context(), args, nil, terminal, terminal)
	}()
	shown, _ := io.ReadAll(screen) // it ends with EIO, when the terminal is closed
	require.NotEmpty(t, shown)
	return string(shown)
}

func TestOnlyACapableTerminalWithoutNoColorGetsColour(t *testing.T) {
	sim := strings.Fields("sim --ranks 16")
	t.Setenv("TERM", "xterm")
	t.Setenv("NO_COLOR", "")
	assert.Contains(t, onTerminal(t, sim...), "\x1b[32m")

	t.Setenv("NO_COLOR", "1")
	for _, args := range [][]string{
		sim,
		strings.Fields("sim --workload ray --ranks 16 --duration 1ms"),
		strings.Fields("sim --sweep ranks=3,16"),
		{"audit", tracePath("openmpi-two-tags")},
		{"replay", tracePath("openmpi-two-tags"), "--policy", "all"},
		{"run", "-n", "2", "sh", "-c", "echo out; echo err >&2; exit 3"},
		{"sim", "--rank"},
		{"help"},
	} {
		assert.NotContains(t, onTerminal(t, args...), "\x1b", args)
	}

	t.Setenv("NO_COLOR", "")
	t.Setenv("TERM", "dumb")
	assert.NotContains(t, onTerminal(t, sim...), "\x1b")
}
