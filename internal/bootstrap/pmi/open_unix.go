//go:build unix

package pmi

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// Open returns a connection on a copy of the inherited descriptor fd.
//
// The descriptor itself stays open. Were its number free for reuse, a second
// Open would write to whatever had taken it.
func Open(fd int) (Conn, error) {
	own, err := duplicate(fd)
	if err != nil {
		return nil, fmt.Errorf("PMI_FD is %d, but this process did not inherit it from the launcher: %w", fd, err)
	}
	return os.NewFile(uintptr(own), "PMI_FD"), nil
}

func duplicate(fd int) (int, error) {
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return 0, err
	}
	if stat.Mode&unix.S_IFMT != unix.S_IFSOCK {
		return 0, errors.New("it is not a socket")
	}
	unix.CloseOnExec(fd)
	// Only a descriptor that does not block can have a deadline.
	if err := unix.SetNonblock(fd, true); err != nil {
		return 0, err
	}
	return unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
}
