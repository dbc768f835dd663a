//go:build unix

package pmi

import (
	"context"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func TestOpenRefusesWhatIsNotTheLaunchersSocket(t *testing.T) {
	file, err := os.Create(t.TempDir() + "/data")
	require.NoError(t, err)
	defer file.Close()
	_, err = Open(int(file.Fd()))
	assert.ErrorContains(t, err, "not a socket")

	_, err = Open(1 << 20)
	assert.ErrorContains(t, err, "did not inherit")
}

func TestOpenGivesDeadlinesAndLeavesTheDescriptorOpen(t *testing.T) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	require.NoError(t, err)
	conn, err := Open(fds[0])
	require.NoError(t, err)

	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	_, err = Init(ctx, conn, 0, 2)
	assert.ErrorIs(t, err, context.DeadlineExceeded)

	require.NoError(t, conn.Close())
	assert.NoError(t, unix.Close(fds[0]))
	assert.NoError(t, unix.Close(fds[1]))
}
