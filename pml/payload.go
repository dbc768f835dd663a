package pml

import (
	"encoding/binary"
	"math/bits"
)

// inlineBytes is the size of the largest payload that a message holds itself.
const inlineBytes = 16

// A message is what waits in the unexpected queue, beside its envelope. It has
// four words, the most that the compiler keeps in registers. Its payload is in
// one of three places: in head and tail, in kept, or still at the sender.
type message struct {
	from       *peer
	kept       *buffer
	head, tail uint64 // the payload's first and last 8 bytes, which may overlap
}

// A buffer holds a payload that has to wait. Its length is a power of two.
type buffer struct {
	bytes []byte
	next  *buffer // among the spares
}

// atSender in message.kept marks a message whose head is an id to pull it by.
var atSender = new(buffer)

func announcement(from *peer, id uint32) message {
	return message{from: from, kept: atSender, head: uint64(id)}
}

func (m message) announced() bool { return m.kept == atSender }
func (m message) id() uint32      { return uint32(m.head) }

// keep copies an eager message's payload, so that it can wait.
func (ep *Endpoint) keep(from *peer, payload []byte) message {
	m := message{from: from}
	switch n := len(payload); {
	case n > inlineBytes:
		m.kept = ep.spare.buffer(n)
		copy(m.kept.bytes, payload)
	case n >= 8:
		m.head, m.tail = binary.LittleEndian.Uint64(payload), binary.LittleEndian.Uint64(payload[n-8:])
	default:
		for i, b := range payload {
			m.head |= uint64(b) << (8 * i)
		}
	}
	return m
}

// consume copies as much of an eager message as fits into buf, and returns its
// room to the budget.
func (ep *Endpoint) consume(m message, size int, buf []byte) (n int) {
	le := binary.LittleEndian
	switch {
	case m.kept != nil:
		n = copy(buf, m.kept.bytes[:size])
		ep.spare.putBuffer(m.kept)
	case size >= 8 && len(buf) >= size:
		le.PutUint64(buf, m.head)
		le.PutUint64(buf[size-8:], m.tail)
		n = size
	default:
		var whole [inlineBytes]byte
		le.PutUint64(whole[max(size-8, 0):], m.tail)
		le.PutUint64(whole[:], m.head)
		n = copy(buf, whole[:size])
	}
	ep.recent = m.from // which is likely to be answered
	ep.release(m.from, storage(size))
	return n
}

// discard gives up a message that will never be received.
func (ep *Endpoint) discard(m message, size int) {
	if m.announced() {
		ep.release(m.from, 0)
		ep.queue(m.from, header(refusePacket, 0, 0, m.id(), 0), nil)
	} else {
		ep.consume(m, size, nil)
	}
}

// storage returns the bytes that an eager message of this size takes from the
// budget: the length of its buffer.
func storage(size int) int {
	if size <= inlineBytes {
		return 0
	}
	return 1 << sizeClass(size)
}

func sizeClass(size int) int { return bits.Len(uint(size - 1)) }
