package shm

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/fairmatch/fairmatch/internal/descriptors"
	"github.com/fairmatch/fairmatch/internal/testkit/proctest"
)

// onRestrictedThread calls f on a thread that has given up some right, and that nothing uses afterwards.
func onRestrictedThread(t *testing.T, restrict func() error, f func()) {
	failed := make(chan error)
	go func() {
		runtime.LockOSThread()
		err := restrict()
		if err == nil {
			f()
		}
		failed <- err
	}()
	if err := <-failed; err != nil {
		t.Skipf("a thread cannot be restricted here: %v", err)
	}
}

// withFailing calls f where a system call fails, as it may under a container's filter.
func withFailing(t *testing.T, call uint32, errno unix.Errno, f func()) {
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS},
		{Code: unix.BPF_JMP | unix.BPF_JEQ, K: call, Jf: 1},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(errno)},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW},
	}
	onRestrictedThread(t, func() error {
		if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
			return err
		}
		program := &unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
		if _, _, errno := unix.Syscall(unix.SYS_PRCTL, unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER, uintptr(unsafe.Pointer(program))); errno != 0 {
			return errno
		}
		return nil
	}, f)
}

func openAndClose() error {
	t, err := Open(0, 2)
	if err != nil {
		return err
	}
	return t.Close()
}

func TestASystemThatForbidsTheMemoryIsUnsupported(t *testing.T) {
	if !proctest.Alone(t) {
		return
	}
	unsupported := func(t *testing.T, why string) {
		err := openAndClose()
		assert.EqualError(t, err, "open shared memory: unsupported operation: "+why)
		assert.ErrorIs(t, err, errors.ErrUnsupported)
	}
	require.NoError(t, openAndClose())
	for what, call := range map[string]uint32{
		"open /proc/sys/kernel/random/boot_id": unix.SYS_OPENAT,
		"memfd_create":                         unix.SYS_MEMFD_CREATE,
		"chmod memfd":                          unix.SYS_FCHMOD,
		"pipe2":                                unix.SYS_PIPE2,
		"truncate memfd":                       unix.SYS_FTRUNCATE,
		"fcntl":                                unix.SYS_FCNTL,
		"epoll_create1":                        unix.SYS_EPOLL_CREATE1,
		"file type does not support deadline\nepoll_ctl": unix.SYS_EPOLL_CTL,
	} {
		t.Run(what, func(t *testing.T) {
			withFailing(t, call, unix.EPERM, func() { unsupported(t, what+": operation not permitted") })
		})
	}
	require.NoError(t, unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0))
	unsupported(t, "the process is not dumpable, so its peers could not open its memory")
}

func TestAShortageOfDescriptorsIsNamedAndLeavesNoneOpen(t *testing.T) {
	if !proctest.Alone(t) {
		return
	}
	errs := proctest.Shortages(t, openAndClose)
	assert.Len(t, errs, 6)
	for _, err := range errs {
		assert.ErrorIs(t, err, unix.EMFILE)
		assert.NotErrorIs(t, err, errors.ErrUnsupported, "no other transport would fare better")
	}

	a, b := newPair(t)
	openPeer := func() error {
		_, bell, err := a.home.openPeer(b.address, 1, segmentBytes(2))
		bell.close()
		return err
	}
	errs = proctest.Shortages(t, openPeer)
	assert.Len(t, errs, 2)
	for _, err := range errs {
		assert.ErrorIs(t, err, descriptors.ErrExhausted)
	}
	t.Run("epoll takes no more", func(t *testing.T) {
		proctest.Shortages(t, func() (err error) {
			withFailing(t, unix.SYS_EPOLL_CTL, unix.ENOSPC, func() { err = openPeer() })
			if errors.Is(err, unix.EMFILE) {
				return err
			}
			assert.EqualError(t, err, "epoll_ctl: no space left on device")
			return nil
		})
	})
}

func TestWhyAPeerCannotBeOpenedIsExplained(t *testing.T) {
	for errno, want := range map[unix.Errno]string{
		unix.ENOENT: "it has closed or died",
		unix.ENXIO:  "it has closed or died",
		unix.ESRCH:  "it has closed or died",
		unix.EACCES: "it has died, or the system forbids this process to open its memory, and the job needs FAIRMATCH_TRANSPORT=tcp: permission denied",
	} {
		assert.EqualError(t, explainOpen(errno), want)
	}
	_, _, err := open(t, 0, 2).home.openPeer(open(t, 1, 3).address, 1, segmentBytes(2))
	assert.EqualError(t, err, "its memory cannot be opened: it is of a job of another size")
}

func TestAFileOnDiskIsNeverOpenedInPlaceOfAPeersMemory(t *testing.T) {
	f, err := os.Create(filepath.Join(t.TempDir(), "results"))
	require.NoError(t, err)
	defer f.Close()
	_, err = reopen(os.Getpid(), describe(f), unix.O_RDWR)
	assert.EqualError(t, err, fmt.Sprintf("open /proc/%d/fd/%d: no such file or directory", os.Getpid(), describe(f).fd))
}

func TestTheMemoryIsPrivateAndSealedAndNoChildInheritsADescriptor(t *testing.T) {
	a, _ := newPair(t)
	send(t, a, 1, 0)
	fcntl := func(fd, command int) int {
		result, err := unix.FcntlInt(uintptr(fd), command, 0)
		require.NoError(t, err)
		return result
	}
	for _, fd := range []int{a.address.memory.fd, describe(a.home.events).fd, a.byRank[1].bell.fd} {
		assert.Equal(t, unix.FD_CLOEXEC, fcntl(fd, unix.F_GETFD))
	}
	assert.Equal(t, unix.O_WRONLY|unix.O_NONBLOCK, fcntl(a.byRank[1].bell.fd, unix.F_GETFL)&(unix.O_ACCMODE|unix.O_NONBLOCK))
	const seals = unix.F_SEAL_SHRINK | unix.F_SEAL_GROW | unix.F_SEAL_SEAL
	assert.Equal(t, seals, fcntl(a.address.memory.fd, unix.F_GET_SEALS)&seals)
	info, err := a.home.memory.Stat()
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode())
}

func TestABellThatHasClosedLeavesItsDescriptorsNextUserAlone(t *testing.T) {
	a, b := newPair(t)
	send(t, a, 1, 0)
	stale := bell{fd: a.byRank[1].bell.fd}
	stale.ring(forPacket)
	stale.close()
	a.Shared().Nudge(1)
	assert.Equal(t, []byte{forNudge}, rings(b))
}

func TestMemoryIsUnmappedOnceNothingUsesIt(t *testing.T) {
	transport, err := Open(0, 2)
	require.NoError(t, err)
	inode := fmt.Sprintf(" %d ", transport.address.memory.inode)
	mapped := func() bool {
		maps, _ := os.ReadFile("/proc/self/maps")
		for line := range strings.Lines(string(maps)) {
			if strings.Contains(line, inode) && strings.Contains(line, "memfd:fairmatch") {
				return true
			}
		}
		return false
	}
	require.True(t, mapped())
	require.NoError(t, transport.Close())
	assert.Eventually(t, func() bool { runtime.GC(); return !mapped() }, 20*time.Second, 5*time.Millisecond)
}

func TestARankWithOtherCapabilitiesOrAnotherNetworkCountsAsOnAnotherHost(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can change those")
	}
	if !proctest.Alone(t) {
		return
	}
	own := open(t, 0, 2)
	for name, restrict := range map[string]func() error{
		"network": func() error { return unix.Unshare(unix.CLONE_NEWNET) },
		"capabilities": func() error {
			return unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &new([2]unix.CapUserData)[0])
		},
	} {
		t.Run(name, func(t *testing.T) {
			onRestrictedThread(t, restrict, func() {
				host, err := hostID()
				assert.NoError(t, err)
				assert.NotEqual(t, own.address.host, host)
			})
		})
	}
}

func TestMemoryThatCannotBeMappedIsAnError(t *testing.T) {
	a := open(t, 0, 1).address
	fd, err := unix.MemfdCreate("empty", unix.MFD_CLOEXEC)
	require.NoError(t, err)
	defer func() { _ = unix.Close(fd) }()
	var stat unix.Stat_t
	require.NoError(t, unix.Fstat(fd, &stat))
	a.memory = file{fd, stat.Ino}
	_, err = mapSegment(a, 0)
	assert.EqualError(t, err, "mmap: invalid argument")
}
