package pml

import "github.com/fairmatch/fairmatch/pml/internal/wire"

// A link carries packets to one peer, as [Transport.Send] does. Each peer has its own,
// which contact chooses.
type link interface {
	Send(dst int, h Header, payload []byte) error
}

// A singleCopy is a link that can copy straight from a peer's buffer. It takes the place
// of the CTS and the fragments. So each call pays for its own messages, and several can
// copy at once.
type singleCopy interface {
	// get fills buf from the start of the message that src offered under id, and
	// completes its send. No lock is held.
	get(src int, id uint32, buf []byte) error
}

// loopback is a rank's link to itself.
type loopback Endpoint

func (l *loopback) Send(_ int, h Header, payload []byte) error {
	return (*inbound)(l).deliver(l.rank, wire.Header(h), payload)
}

func (l *loopback) get(_ int, id uint32, buf []byte) error {
	return (*Endpoint)(l).give(l.rank, id, buf)
}
