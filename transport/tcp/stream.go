package tcp

import (
	"io"
	"runtime"
	"sync"
)

// A stream is a connection over any net.Conn: one goroutine reads, and
// another writes. Frames coalesce while the writer wakes or is busy.
type stream struct {
	io.Reader
	link       *link
	session    session
	reader     reader
	queue      buffer        // under the link's lock
	queued     chan struct{} // wakes the writer
	goroutines sync.WaitGroup
}

func startStream(l *link, s session) *stream {
	c := &stream{Reader: s.stream, link: l, session: s, queued: make(chan struct{}, 1)}
	c.reader.link, c.reader.source = l, c
	c.goroutines.Go(c.read)
	c.goroutines.Go(c.write)
	return c
}

func (c *stream) read() {
	for {
		if err := c.reader.turn(); err != nil {
			c.link.end(err)
			return
		}
		// A reader that always has more to read would keep its core for milliseconds.
		if c.reader.inBulk || len(c.reader.unread.bytes()) > 0 {
			runtime.Gosched()
		}
	}
}

func (c *stream) write() {
	for {
		select {
		case <-c.link.life.Done():
			return
		case <-c.queued:
		}
		c.link.mu.Lock()
		batch := c.queue
		c.queue = buffer{}
		c.link.mu.Unlock()
		_, _ = c.session.stream.Write(batch.bytes())
		batch.drop(len(batch.bytes()))
	}
}

func (c *stream) send(head, body []byte) {
	if len(c.queue.bytes()) == 0 {
		c.queued <- struct{}{} // it has room: the writer takes this before the queue
	}
	c.queue.push(head)
	c.queue.push(body)
}

// canRead is always true, since no other peer waits for this goroutine.
func (c *stream) canRead(int) bool { return true }

func (c *stream) heard() bool { return c.reader.heard.Swap(false) }

func (c *stream) stop() {
	_ = c.session.socket.Close() // not the TLS layer, whose close_notify could block
	c.goroutines.Wait()
}
