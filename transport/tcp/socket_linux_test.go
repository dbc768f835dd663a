package tcp

import (
	"math"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// awaitInput waits until a descriptor can be read.
func awaitInput(t *testing.T, fd int) {
	require.Eventually(t, func() bool {
		n, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
		return n > 0
	}, 20*time.Second, 100*time.Microsecond)
}

// newSocket returns one whose reactor has no event loop, and a function that has a packet come.
func newSocket(t *testing.T) (c *socket, got *collector, arrive func()) {
	r := &reactor{byFD: map[int32]*socket{}}
	require.NoError(t, r.open())
	t.Cleanup(r.stop)
	near, far := socketPair(t)
	got = new(collector)
	c = r.newConnection(bareLink(&Transport{config: config{burstGap: defaultBurstGap}}, got), session{socket: near}).(*socket)
	t.Cleanup(c.stop)
	return c, got, func() {
		_, err := far.Write(frameHead{kind: packetFrame}.append(nil))
		require.NoError(t, err)
		awaitInput(t, c.fd)
	}
}

// masks reports whether the event loop would sleep through a packet that is waiting.
func (r *reactor) masks() bool {
	var events [2]unix.EpollEvent
	_, _ = unix.EpollWait(r.outer, events[:], 0)
	return int(events[0].Fd) != r.sockets && int(events[1].Fd) != r.sockets
}

func (r *reactor) alarm() (spec unix.ItimerSpec) {
	_ = unix.TimerfdGettime(r.ticker, &spec)
	return spec
}

func TestSocketsAreMaskedFromAPollThatFindsSomethingUntilARest(t *testing.T) {
	c, got, arrive := newSocket(t)
	r := c.reactor
	r.poll()
	arrive()
	assert.False(t, r.masks())
	assert.True(t, c.canRead(packetHead) && !c.canRead(packetHead+1))
	r.poll()
	assert.Len(t, got.packets, 1)
	assert.Equal(t, unix.NsecToTimespec(1e6), r.alarm().Interval)
	r.rest()
	assert.Zero(t, r.alarm())
	assert.False(t, r.ticked())

	arrive()
	r.poll()
	arrive()
	assert.True(t, r.masks())
	r.rest()
	assert.False(t, r.masks())
	assert.Zero(t, r.alarm().Interval)
	awaitInput(t, r.ticker) // which wakes the event loop for that packet
}

func TestTheEventLoopUnmasksTheSocketsAfterAWholeTickWithNoPoll(t *testing.T) {
	c, got, arrive := newSocket(t)
	r := c.reactor
	arrive()
	r.poll()
	awaitInput(t, r.ticker)
	arrive()
	r.mu.Lock()
	assert.False(t, r.loopOnce(), "it leaves the round to the goroutine that polls")
	r.mu.Unlock()
	assert.True(t, r.masks())

	require.NoError(t, unix.TimerfdSettime(r.ticker, 0, new(unix.ItimerSpec), nil))
	assert.True(t, r.loopOnce())
	assert.True(t, r.masked.Load(), "there has been no tick")
	assert.Len(t, got.packets, 2)

	r.poll() // which sets the ticker going again
	for _, masked := range []bool{true, false} {
		awaitInput(t, r.ticker)
		assert.False(t, r.loopOnce())
		assert.Equal(t, masked, r.masked.Load())
	}
}

func TestAReactorThatHasStoppedLeavesItsDescriptorsAlone(t *testing.T) {
	r, err := startReactor(true)
	require.NoError(t, err)
	r.setMasked(true)
	var ended atomic.Bool
	r.eventLoop.Go(func() { time.Sleep(10 * time.Millisecond); ended.Store(true) })
	r.stop()
	assert.False(t, r.masked.Load(), "or a Rest would unmask them")
	assert.True(t, ended.Load(), "it waits for its event loop")

	r, _ = startReactor(false)
	assert.NotPanics(t, func() { r.poll(); r.rest(); r.stop() }, "without one there is nothing to do")
}

func TestWhichFramesArePartOfABurst(t *testing.T) {
	const gap = 20 * time.Microsecond
	for name, c := range map[string]struct {
		after                           time.Duration
		round, watched, wasLong, masked bool
		want                            bool
	}{
		"soon after a write":               {after: gap - 1, want: true},
		"later":                            {after: gap},
		"after a round":                    {round: true},
		"behind a queue":                   {after: gap, watched: true, want: true},
		"after a long burst, while polled": {after: gap, wasLong: true, masked: true, want: true},
		"after a long burst":               {after: gap, wasLong: true},
		"while polled":                     {after: gap, masked: true},
	} {
		synctest.Test(t, func(t *testing.T) {
			settings, err := configure(0, 2, "secret", nil)
			require.NoError(t, err)
			s := socket{reactor: new(reactor), link: &link{t: &Transport{config: settings}}, watched: c.watched, wasLong: c.wasLong, wroteAt: time.Now()}
			s.reactor.masked.Store(c.masked)
			if time.Sleep(c.after); c.round {
				s.reactor.round.Add(1)
			}
			assert.Equal(t, c.want, s.inBurst(), name)
		})
	}
}

func TestTheSystemRetransmitsForADayOrTwiceALongTimeout(t *testing.T) {
	for timeout, want := range map[time.Duration]time.Duration{
		100 * time.Second: 0, // its default
		101 * time.Second: 24 * time.Hour,
		13 * time.Hour:    26 * time.Hour,
		1000 * time.Hour:  math.MaxInt32 * time.Millisecond,
	} {
		socket, _ := socketPair(t)
		persist(socket, timeout)
		raw, err := socket.SyscallConn()
		require.NoError(t, err)
		require.NoError(t, raw.Control(func(fd uintptr) {
			limit, err := unix.GetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT)
			assert.NoError(t, err)
			assert.Equal(t, want, time.Duration(limit)*time.Millisecond)
		}))
	}
}
