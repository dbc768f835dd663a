package tcp

import (
	"fmt"

	"github.com/fairmatch/fairmatch/pml"
)

// After the handshake, a connection carries frames. Each begins with a word of
// four bytes: kind<<24 | length.
type frameKind uint8

const (
	// A pml.Header, and then length bytes of payload.
	packetFrame frameKind = iota + 1
	// Nothing but a sign of life.
	heartbeatFrame
	// The last frame. Without text, the sender has closed in order. With length
	// bytes of it, the sender has given the receiver up, and that is why.
	goodbyeFrame
)

const (
	wordSize   = 4
	packetHead = wordSize + pml.HeaderSize
	maxReason  = 1 << 10
)

// A frameHead is all of a frame but its last length bytes.
type frameHead struct {
	kind   frameKind
	length int
	header pml.Header // of a packet
}

func (f frameHead) append(b []byte) []byte {
	b = le.AppendUint32(b, uint32(f.kind)<<24|uint32(f.length))
	if f.kind == packetFrame {
		b = f.header.Append(b)
	}
	return b
}

// parseHead returns the head that b begins with, and its size. Both are zero if
// more bytes are needed.
func parseHead(b []byte) (f frameHead, size int, err error) {
	if len(b) < wordSize {
		return f, 0, nil
	}
	word := le.Uint32(b)
	f.kind, f.length = frameKind(word>>24), int(word&(1<<24-1))
	var limit int
	switch f.kind {
	case packetFrame:
		limit = pml.MaxPayload
	case goodbyeFrame:
		limit = maxReason
	case heartbeatFrame:
	default:
		return f, 0, fmt.Errorf("it broke the protocol: it sent a frame of unknown kind %d", f.kind)
	}
	switch {
	case f.length > limit:
		return f, 0, fmt.Errorf("it broke the protocol: it sent a frame of %d bytes, over the limit of %d", f.length, limit)
	case f.kind != packetFrame:
		return f, wordSize, nil
	case len(b) < packetHead:
		return frameHead{}, 0, nil
	}
	f.header = pml.ParseHeader(b[wordSize:])
	return f, packetHead, nil
}
