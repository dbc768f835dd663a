package tcp

import (
	"bytes"
	"sync"
)

// A buffer is a queue of bytes that holds no memory while it is empty, so that
// idle peers cost little however many there are. The zero buffer is empty.
type buffer struct{ b *bytes.Buffer }

var bufferPool = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func (q *buffer) bytes() []byte {
	if q.b == nil {
		return nil
	}
	return q.b.Bytes()
}

// room returns n bytes at the end of the queue. Pushing a prefix of them, once
// it is filled, copies nothing.
func (q *buffer) room(n int) []byte {
	q.borrow().Grow(n)
	return q.b.AvailableBuffer()[:n]
}

func (q *buffer) push(b []byte) {
	if len(b) > 0 {
		q.borrow().Write(b)
	}
}

// drop removes up to n bytes from the front, and returns how many it lacked.
func (q *buffer) drop(n int) int {
	if q.b == nil {
		return n
	}
	n -= len(q.b.Next(n))
	if q.b.Len() == 0 {
		q.b.Reset()
		bufferPool.Put(q.b)
		q.b = nil
	}
	return n
}

func (q *buffer) borrow() *bytes.Buffer {
	if q.b == nil {
		q.b = bufferPool.Get().(*bytes.Buffer)
	}
	return q.b
}
