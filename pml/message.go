package pml

import (
	"encoding/binary"
	"math/bits"

	"github.com/fairmatch/fairmatch/internal/container/cacheline"
	"github.com/fairmatch/fairmatch/internal/container/freelist"
	"github.com/fairmatch/fairmatch/pml/internal/wire"
)

// inlineBytes is the size of the largest payload that a message holds itself.
const inlineBytes = 16

// A message is what waits in the unexpected queue, beside its envelope. It has
// four words, the most that the compiler keeps in registers. Its payload is in
// one of three places: in head and tail, in kept, or still at the sender.
type message struct {
	from       *account
	kept       *[]byte
	head, tail uint64 // the payload's first and last 8 bytes, which may overlap
}

// atSender in message.kept marks an RTS. Its id is the low half of head, and the rest is its
// offer, or zeros.
var atSender = new([]byte)

func (m message) isRTS() bool { return m.kept == atSender }
func (m message) id() uint32  { return uint32(m.head) }

func (m message) hasOffer() bool { return m.tail != 0 }

func (m message) copyOffer(to []byte) {
	binary.LittleEndian.PutUint64(to, m.tail)
	binary.LittleEndian.PutUint32(to[8:], uint32(m.head>>32))
}

// keep returns an eager message or an RTS in a form that can wait.
func (a *account) keep(h wire.Header, payload []byte) message {
	m := message{from: a}
	switch n := len(payload); {
	case h.Kind() == wire.KindRTS:
		if m.kept, m.head = atSender, uint64(h.ID()); n > 0 {
			m.tail = binary.LittleEndian.Uint64(payload)
			m.head |= uint64(binary.LittleEndian.Uint32(payload[8:])) << 32
		}
	case n > inlineBytes:
		m.kept = a.ep.free.buffers.get(n)
		cacheline.Copy(*m.kept, payload)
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
func (m message) consume(size int, buf []byte) (n int) {
	ep, le := m.from.ep, binary.LittleEndian
	switch {
	case m.kept != nil:
		n = copy(buf, (*m.kept)[:size])
		ep.free.buffers.put(m.kept)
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
	ep.loop.Progress()
	ep.recent = m.from.peer // which is likely to be answered
	ep.pool.Release(&m.from.Account, storage(size))
	return n
}

// discard gives up a message that will never be received.
func (m message) discard(size int) {
	if m.isRTS() {
		m.from.ep.pool.Release(&m.from.Account, 0)
		m.from.peer.sendControl(wire.Reject(m.id()), nil)
	} else {
		m.consume(size, nil)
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

// freeBytes covers an eager message of 4 KiB from each of 256 sources.
const freeBytes = 1 << 20

// buffers has a free list for each length of buffer, which is a power of two.
type buffers struct {
	byClass []freelist.List[[]byte]
	bytes   int
}

func (s *buffers) get(size int) *[]byte {
	class := sizeClass(size)
	if class < len(s.byClass) {
		if b := s.byClass[class].Get(); b != nil {
			s.bytes -= len(*b)
			return b
		}
	}
	return new(make([]byte, 1<<class))
}

func (s *buffers) put(b *[]byte) {
	if s.bytes+len(*b) > freeBytes {
		*s = buffers{} // or sizes that are no longer used would crowd out those that are
	}
	class := sizeClass(len(*b))
	for class >= len(s.byClass) {
		s.byClass = append(s.byClass, freelist.List[[]byte]{})
	}
	s.byClass[class].Put(b, freeBytes)
	s.bytes += len(*b)
}
