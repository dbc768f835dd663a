package nats

import (
	"fmt"
	"sync"

	"github.com/fairmatch/fairmatch/pml"
)

// A stream is a series of packets, each the payload's length, the header and the
// payload. Frames cut it anywhere.
const (
	lengthSize = 4
	prefixSize = lengthSize + pml.HeaderSize
)

func writePacket(out *backlog, h pml.Header, payload []byte) {
	var prefix [prefixSize]byte
	out.write(h.Append(le.AppendUint32(prefix[:0], uint32(len(payload)))))
	out.write(payload)
}

type packetBuffer = [prefixSize + pml.MaxPayload]byte

var packetBuffers = sync.Pool{New: func() any { return new(packetBuffer) }}

// An unpacker finds the packets in a stream. It copies only those that a frame
// has cut.
type unpacker struct {
	rest    []byte // of the frame in hand
	partial *packetBuffer
	filled  int // bytes of partial
}

// next returns the next packet, which is valid until the next call, or nil when
// it needs another frame.
func (u *unpacker) next() (packet []byte, err error) {
	if u.filled == 0 {
		u.recycle()
		if len(u.rest) == 0 {
			u.rest = nil
			return nil, nil
		}
		if n, err := packetSize(u.rest); err != nil {
			return nil, err
		} else if n <= len(u.rest) {
			packet, u.rest = u.rest[:n], u.rest[n:]
			return packet, nil
		}
		u.partial = packetBuffers.Get().(*packetBuffer)
	}
	for {
		n, err := packetSize(u.partial[:u.filled])
		switch {
		case err != nil:
			return nil, err
		case n == u.filled:
			u.filled = 0
			return u.partial[:n], nil
		case len(u.rest) == 0:
			u.rest = nil
			return nil, nil
		}
		copied := copy(u.partial[u.filled:n], u.rest)
		u.filled += copied
		u.rest = u.rest[copied:]
	}
}

func (u *unpacker) recycle() {
	if u.partial != nil {
		packetBuffers.Put(u.partial)
		u.partial, u.filled = nil, 0
	}
}

// packetSize returns the size of the packet that b starts, or the least that it
// could be if b is too short to tell.
func packetSize(b []byte) (int, error) {
	if len(b) < lengthSize {
		return prefixSize, nil
	}
	n := le.Uint32(b)
	if n > pml.MaxPayload {
		return 0, fmt.Errorf("it broke the protocol: it sent a packet of %d bytes", n)
	}
	return prefixSize + int(n), nil
}
