//go:build !race

package tcp

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// These calls never block, so the scheduler is not told of them. If it were, it
// would take a copy of 256 KiB for a wait, and wake threads to take over, which
// need the cores that the ranks are using.

func rawRead(fd int, b []byte) (int, unix.Errno) {
	n, _, errno := unix.RawSyscall(unix.SYS_READ, uintptr(fd), uintptr(unsafe.Pointer(unsafe.SliceData(b))), uintptr(len(b)))
	return int(n), errno
}

func rawWrite(fd int, parts [3][]byte) (int, unix.Errno) {
	var vectors [len(parts)]unix.Iovec
	for i, part := range parts {
		vectors[i].Base = unsafe.SliceData(part)
		vectors[i].SetLen(len(part))
	}
	n, _, errno := unix.RawSyscall(unix.SYS_WRITEV, uintptr(fd), uintptr(unsafe.Pointer(&vectors)), uintptr(len(vectors)))
	return int(n), errno
}
