package tcp

import (
	"cmp"
	"io"
	"net"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// A frame that follows a write within the burst gap, with no round in between,
	// is part of a burst. It waits for the next round, or until batchBytes have
	// gathered. Other frames are written by their sender, at once.
	batchBytes = 32 << 10

	// After a batch of longBurst frames, the next frame probably begins another.
	// If a goroutine is polling, that frame waits as well, which saves a write.
	longBurst = 8
)

// A socket is the connection that a [reactor] serves. Nothing that it does blocks.
type socket struct {
	reactor *reactor
	link    *link
	fd      int

	// Under the reactor's lock.
	reader   reader
	lowWater int

	// Under the link's lock.
	queue      buffer
	gathered   int  // bytes queued since the last write
	frames     int  // likewise
	wasLong    bool // the last write was of a long burst
	watched    bool // for room to write
	wroteAt    time.Time
	wroteRound uint32

	lastWaiting int // for heard
}

// newConnection moves a session's socket from Go's poller to the reactor, if it can.
func (r *reactor) newConnection(l *link, s session) connection {
	if r == nil {
		return startStream(l, s)
	}
	c := &socket{reactor: r, link: l, lowWater: 1}
	c.reader.link, c.reader.source = l, c
	if err := r.add(c, s.socket); err != nil {
		return startStream(l, s) // which needs no more descriptors
	}
	_ = s.socket.Close()
	return c
}

func (r *reactor) add(c *socket, conn *net.TCPConn) error {
	raw, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	var dupErr error
	err = raw.Control(func(fd uintptr) { c.fd, dupErr = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 3) })
	if err = cmp.Or(err, dupErr); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := watch(r.sockets, unix.EPOLL_CTL_ADD, c.fd, unix.EPOLLIN); err != nil {
		_ = unix.Close(c.fd)
		return err
	}
	r.byFD[int32(c.fd)] = c
	return nil
}

// serve is the socket's turn in a round.
func (c *socket) serve(events uint32) {
	if events&^unix.EPOLLOUT != 0 {
		if err := c.receive(); err != nil {
			c.remove()
			c.link.end(err)
			return
		}
	}
	// This also sends the answers that the receiver has just made.
	c.link.mu.Lock()
	defer c.link.mu.Unlock()
	if c.gathered > 0 || events&unix.EPOLLOUT != 0 {
		c.write(nil, nil)
	}
}

// receive leaves a large payload with the system until all of it has come. So it
// is copied only once, and yet a peer that stalls delays no other.
func (c *socket) receive() error {
	if err := c.reader.turn(); err != nil {
		return err
	}
	lowWater := 1
	if c.reader.awaitsBulk() {
		lowWater = c.reader.missing
	}
	if lowWater == c.lowWater {
		return nil
	}
	// If the system cannot hold that much, it reports the socket ready anyway.
	c.lowWater = lowWater
	return unix.SetsockoptInt(c.fd, unix.SOL_SOCKET, unix.SO_RCVLOWAT, lowWater)
}

func (c *socket) Read(b []byte) (int, error) {
	n, err := rawRead(c.fd, b)
	switch {
	case err == unix.EAGAIN || err == unix.EINTR:
		return 0, nil
	case err != 0:
		return 0, err
	case n == 0 && len(b) > 0:
		return 0, io.EOF
	}
	return n, nil
}

func (c *socket) canRead(n int) bool { return c.waiting() >= n }

// waiting returns the number of bytes that have come and not been read.
func (c *socket) waiting() int {
	n, _ := unix.IoctlGetUint32(c.fd, unix.SIOCINQ)
	return int(n)
}

func (c *socket) heard() bool {
	before := c.lastWaiting
	c.lastWaiting = c.waiting()
	return c.reader.heard.Swap(false) || c.lastWaiting != before
}

func (c *socket) send(head, body []byte) {
	size := len(head) + len(body)
	if c.gathered+size >= batchBytes || !c.inBurst() {
		c.write(head, body)
		return
	}
	c.gathered += size
	c.frames++
	c.queue.push(head)
	c.queue.push(body)
	c.watchForRoom(true)
}

func (c *socket) inBurst() bool {
	if c.watched || c.wasLong && c.reactor.masked.Load() {
		return true
	}
	return c.wroteRound == c.reactor.round.Load() && time.Since(c.wroteAt) < c.link.t.burstGap
}

// write writes the queue, head and body, and queues what does not fit.
func (c *socket) write(head, body []byte) {
	queued := c.queue.bytes()
	n, err := rawWrite(c.fd, [...][]byte{queued, head, body})
	if err == unix.EAGAIN || err == unix.EINTR {
		n = 0
	} else if err != 0 {
		// Nothing may follow the gap, and the peer must not wait for it.
		_ = unix.Shutdown(c.fd, unix.SHUT_WR)
		n = len(queued) + len(head) + len(body)
	}
	n = c.queue.drop(n)
	c.queue.push(head[min(n, len(head)):])
	c.queue.push(body[max(0, n-len(head)):])
	c.gathered, c.frames, c.wasLong = 0, 0, c.frames >= longBurst
	c.wroteAt, c.wroteRound = time.Now(), c.reactor.round.Load()
	c.watchForRoom(len(c.queue.bytes()) > 0)
}

// watchForRoom has the socket served as soon as it can be written to.
func (c *socket) watchForRoom(on bool) {
	if on == c.watched {
		return
	}
	c.watched = on
	var events uint32 = unix.EPOLLIN
	if on {
		events |= unix.EPOLLOUT
	}
	_ = watch(c.reactor.sockets, unix.EPOLL_CTL_MOD, c.fd, events) // it fails only after remove
}

// remove needs the reactor's lock, and may be repeated.
func (c *socket) remove() {
	_ = watch(c.reactor.sockets, unix.EPOLL_CTL_DEL, c.fd, 0)
	delete(c.reactor.byFD, int32(c.fd))
}

func (c *socket) stop() {
	c.reactor.mu.Lock()
	c.remove()
	c.reactor.mu.Unlock()
	_ = unix.Close(c.fd)
}
