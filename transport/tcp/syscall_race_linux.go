//go:build race

package tcp

import (
	"errors"

	"golang.org/x/sys/unix"
)

// The race detector sees nothing of a raw call. It would not know that a send comes
// before its receive, or that a read has written to the program's buffer.

func rawRead(fd int, b []byte) (int, unix.Errno) { return withErrno(unix.Read(fd, b)) }

func rawWrite(fd int, parts [3][]byte) (int, unix.Errno) { return withErrno(unix.Writev(fd, parts[:])) }

func withErrno(n int, err error) (int, unix.Errno) {
	errno, _ := errors.AsType[unix.Errno](err)
	return n, errno
}
