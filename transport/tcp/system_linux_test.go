package tcp_test

import (
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/fairmatch/fairmatch/internal/bootstrap/secret"
	"github.com/fairmatch/fairmatch/internal/testkit/proctest"
	"github.com/fairmatch/fairmatch/pml"
	"github.com/fairmatch/fairmatch/transport/tcp"
)

const outOfDescriptors = "this rank has run out of file descriptors: raise ulimit -n"

func TestADialerWithoutDescriptorsSaysSo(t *testing.T) {
	if !proctest.Alone(t) {
		return
	}
	transport := listen(t, 0, 3)
	require.NoError(t, transport.SetPeers(slices.Repeat([]string{transport.Addr()}, 3)))
	in := start(t, transport)
	proctest.UseUpDescriptors(t)
	send := func(dst int) {
		if err := transport.Send(dst, pml.Header{}, nil); err != nil { // the dial has failed already
			assert.ErrorContains(t, err, outOfDescriptors)
		}
	}

	send(1)
	cause := in.next(t).cause
	assert.ErrorContains(t, cause, outOfDescriptors)
	assert.NotContains(t, cause.Error(), "died")
	_, err := tcp.Listen(0, 2, jobSecret)
	assert.ErrorContains(t, err, outOfDescriptors)

	send(2)
	err = transport.Close()
	assert.ErrorContains(t, err, "rank 1 was never connected: "+outOfDescriptors)
	assert.ErrorContains(t, err, "rank 2 was never connected: "+outOfDescriptors)
}

// dialWhenFull connects to a transport from sockets that were made before the
// descriptors were used up.
func dialWhenFull(t *testing.T, to *tcp.Transport, n int) (wires []wire, restore func()) {
	address := netip.MustParseAddrPort(to.Addr())
	var sockets []int
	for range n {
		fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_NONBLOCK, 0)
		require.NoError(t, err)
		sockets = append(sockets, fd)
	}
	restore = proctest.UseUpDescriptors(t)
	for _, fd := range sockets {
		require.ErrorIs(t, unix.Connect(fd, &unix.SockaddrInet4{Addr: address.Addr().As4(), Port: int(address.Port())}), unix.EINPROGRESS)
		wires = append(wires, newWire(t, fileConn{File: os.NewFile(uintptr(fd), "socket")}, nil))
	}
	return wires, restore
}

// A fileConn is net.FileConn without the second descriptor.
type fileConn struct{ *os.File }

func (fileConn) LocalAddr() net.Addr  { return nil }
func (fileConn) RemoteAddr() net.Addr { return nil }

func TestAListenerWithoutDescriptorsSaysSoAtBothEnds(t *testing.T) {
	if !proctest.Alone(t) {
		return
	}
	transport := listen(t, 0, 4, tcp.WithPeerTimeout(10*brief))
	require.NoError(t, transport.SetPeers(slices.Repeat([]string{transport.Addr()}, 4)))
	in := start(t, transport)
	wires, restore := dialWhenFull(t, transport, 2)
	for i, w := range wires {
		require.NoError(t, w.offer(jobSecret, 4, uint32(i+1), 0))
		require.Equal(t, exhausted, w.reply())
		e := in.next(t)
		assert.Equal(t, i+1, e.source)
		assert.ErrorContains(t, e.cause, outOfDescriptors)
	}
	restore()
	joinAs(t, 3, transport)
}

func TestADialerIsToldThatItsPeerHasNoDescriptors(t *testing.T) {
	t.Parallel()
	transport, accept := standIn(t, 0)
	in := start(t, transport)
	require.NoError(t, transport.Send(1, pml.Header{}, nil))
	w := accept()
	w.answer(w.read(28), exhausted)
	const want = "it has run out of file descriptors: raise its ulimit -n"
	assert.ErrorContains(t, in.next(t).cause, want)
	assert.ErrorContains(t, transport.Close(), want)
}

func TestAListenerOutwaitsABriefShortageOfDescriptors(t *testing.T) {
	if !proctest.Alone(t) {
		return
	}
	transport := listen(t, 0, 2, tcp.WithPeerTimeout(30*patience))
	wires, restore := dialWhenFull(t, transport, 1)
	time.Sleep(brief / 10)
	restore()
	require.NoError(t, wires[0].offer(jobSecret, 2, 1, 0))
	require.Equal(t, welcome, wires[0].reply())
}

func TestDialingAcceptingAndClosingOutlastASuspension(t *testing.T) {
	if !proctest.Alone(t) {
		return
	}
	const timeout = 2 * brief
	dialer, accept := standIn(t, 0, tcp.WithPeerTimeout(timeout))
	start(t, dialer)
	require.NoError(t, dialer.Send(1, pml.Header{}, []byte("last words")))
	dialed := accept()
	dialersOpening := dialed.read(28)
	closed := make(chan error, 1)
	go func() { closed <- dialer.Close() }()

	accepted := dial(t, listen(t, 0, 2, tcp.WithPeerTimeout(timeout)))
	opening := append(greeting(1), words(2, 1, 0)...)
	accepted.write(opening)
	opening = append(opening, accepted.read(16)...)

	proctest.Suspend(t, timeout+brief/10)
	time.Sleep(brief / 20) // for overdue timers

	require.NoError(t, secret.Offer(accepted, jobSecret, opening))
	require.Equal(t, welcome, accepted.reply())
	dialed.answer(dialersOpening, welcome)
	want := append(packetOf([]byte("last words")), words(goodbye)...)
	require.Equal(t, want, dialed.read(len(want)))
	require.NoError(t, dialed.Close())
	require.NoError(t, <-closed)
}

// The system needs minutes to give up, so this reads what it has been told.
func TestTheSystemDoesNotEndALinkBeforeItsTimeout(t *testing.T) {
	eachKind(t, func(t *testing.T, kind string) {
		job := newJob(t, 2, append(kinds[kind], tcp.WithPeerTimeout(time.Hour))...)
		for _, from := range []int{1, 0} {
			in := start(t, job[1-from])
			require.NoError(t, job[from].Send(1-from, pml.Header{}, nil))
			in.next(t)
		}

		open, err := os.ReadDir("/proc/self/fd")
		require.NoError(t, err)
		port, ends := int(netip.MustParseAddrPort(job[0].Addr()).Port()), 0
		for _, entry := range open {
			fd, _ := strconv.Atoi(entry.Name())
			own, _ := unix.Getsockname(fd)
			other, _ := unix.Getpeername(fd)
			if other == nil || portOf(own) != port && portOf(other) != port {
				continue
			}
			ends++
			keepAlive, err := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_KEEPALIVE)
			require.NoError(t, err)
			assert.Zero(t, keepAlive)
			limit, err := unix.GetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT)
			require.NoError(t, err)
			assert.Greater(t, time.Duration(limit)*time.Millisecond, time.Hour*5/4)
		}
		assert.Equal(t, 2, ends)
	})
}

func portOf(address unix.Sockaddr) int {
	if inet, ok := address.(*unix.SockaddrInet4); ok {
		return inet.Port
	}
	return 0
}
