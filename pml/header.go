package pml

import (
	"encoding/binary"
	"math"
)

// HeaderSize is the length of a [Header] on the wire.
const HeaderSize = 24

// A Header is the fixed part of a packet. A [Transport] carries it unchanged.
// Headers can be compared with ==.
type Header struct {
	// Three words travel in registers, which a byte array would not.
	comm  uint64
	tagID uint64 // id<<32 | tag
	word  uint64 // kind<<56 | size
}

// ParseHeader is the inverse of [Header.Append]. It panics if b is shorter than
// [HeaderSize]. Any bytes make a Header; the [Receiver] judges them.
func ParseHeader(b []byte) Header {
	le := binary.LittleEndian
	return Header{le.Uint64(b), le.Uint64(b[8:]), le.Uint64(b[16:])}
}

// Append appends the header's [HeaderSize] bytes to b.
func (h Header) Append(b []byte) []byte {
	le := binary.LittleEndian
	return le.AppendUint64(le.AppendUint64(le.AppendUint64(b, h.comm), h.tagID), h.word)
}

// Tag returns a message's tag, if this packet is the one that makes a message
// arrive. There is one such packet for each message. The others are the
// library's own traffic and the parts of large messages.
func (h Header) Tag() (tag int, isMessage bool) {
	if k := h.kind(); k == eagerPacket || k == announcePacket {
		return h.tag(), true
	}
	return 0, false
}

type packetKind uint8

// The kinds of packet, with the fields that each uses.
const (
	// A whole message: comm, tag, payload.
	eagerPacket packetKind = iota + 1
	// A message's envelope alone: comm, tag, size, and an id to pull it by.
	announcePacket
	// The receive has started, and wants size bytes of message id.
	pullPacket
	// Message id will never be pulled, because its communicator was freed.
	refusePacket
	// The next part of message id: payload.
	dataPacket
	// Size bytes of data packets have been delivered.
	ackPacket
	// Leave to send tag more envelopes and size more bytes. An id of 1 says
	// that the receiver's bytes are used up.
	creditPacket
	// First contact: the limits that the two sides must agree on.
	helloPacket
	// A step of collective number id on comm: flags in tag, a fault in size,
	// and payload.
	collectivePacket
)

const (
	maxSize = 1<<56 - 1 // that a header can hold
	// maxMessage is more than any machine could send, and less than make refuses.
	maxMessage = min(1<<46, math.MaxInt)
)

func header(kind packetKind, comm commID, tag int, id uint32, size int) Header {
	return Header{uint64(comm), uint64(id)<<32 | uint64(uint32(tag)), uint64(kind)<<56 | uint64(size)}
}

func (h Header) kind() packetKind { return packetKind(h.word >> 56) }
func (h Header) commID() commID   { return commID(h.comm) }
func (h Header) tag() int         { return int(int32(h.tagID)) }
func (h Header) id() uint32       { return uint32(h.tagID >> 32) }
func (h Header) size() int        { return int(h.word & maxSize) }
