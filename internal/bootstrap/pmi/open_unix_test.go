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
	assert.ErrorIs(t, err, unix.EBADF)
}

func TestOnlyAnUnusedSocketThatSurvivesExecIsInherited(t *testing.T) {
	sockets, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	require.NoError(t, err)
	pipe := make([]int, 2)
	require.NoError(t, unix.Pipe(pipe))
	for _, fd := range append(pipe, sockets[:]...) {
		t.Cleanup(func() { _ = unix.Close(fd) })
	}
	assert.False(t, Inherited(pipe[0]))
	assert.False(t, Inherited(1<<20))
	assert.True(t, Inherited(sockets[0]))

	conn, err := Open(sockets[0])
	require.NoError(t, err)
	defer conn.Close()
	assert.False(t, Inherited(sockets[0]))
	assert.False(t, Inherited(int(conn.(*os.File).Fd())))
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
