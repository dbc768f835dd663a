package pml

import "github.com/fairmatch/fairmatch/pml/internal/wire"

// HeaderSize is the length of a [Header] on the wire.
const HeaderSize = wire.HeaderSize

// A Header is the fixed part of a packet. A [Transport] carries it unchanged.
// Headers can be compared with ==.
type Header wire.Header

// ParseHeader is the inverse of [Header.Append]. It panics if b is shorter than
// [HeaderSize]. Any bytes make a Header; the [Receiver] judges them.
func ParseHeader(b []byte) Header { return Header(wire.Parse(b)) }

// Append appends the header's [HeaderSize] bytes to b.
func (h Header) Append(b []byte) []byte { return wire.Header(h).Append(b) }

// Tag returns a message's tag, if this packet is the one that makes a message
// arrive. There is one such packet for each message. The others are the
// library's own traffic and the parts of large messages.
func (h Header) Tag() (tag int, isMessage bool) {
	if h := wire.Header(h); h.Kind() == wire.KindEager || h.Kind() == wire.KindRTS {
		return h.Envelope(0).Tag, true
	}
	return 0, false
}
