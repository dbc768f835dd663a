package pml

import (
	"errors"

	"github.com/fairmatch/fairmatch/internal/fifo"
)

// The outbox holds what is to be sent once the lock can be let go.
//
// One goroutine at a time empties it. That keeps its packets in order, and it
// keeps two ranks that answer each other by direct call from recursing: the
// inner call only queues, and the outer loop sends.
type outbox struct {
	pending  bool // something is queued
	flushing bool
	control  fifo.Queue[packet] // the library's own traffic, which goes first
	ready    fifo.Queue[*peer]  // peers with held sends or data, served in turn
}

type packet struct {
	to      *peer
	header  Header
	payload []byte
}

func (ep *Endpoint) queue(to *peer, h Header, payload []byte) {
	ep.outbox.control.Push(packet{to, h, payload})
	ep.outbox.pending = true
}

// schedule gives p a turn, in case it has something that can now leave.
func (ep *Endpoint) schedule(p *peer) {
	if !p.scheduled {
		p.scheduled = true
		ep.outbox.ready.Push(p)
		ep.outbox.pending = true
	}
}

// flush empties the outbox, unless another goroutine is doing so.
func (ep *Endpoint) flush() {
	out := &ep.outbox
	if out.flushing {
		return
	}
	out.flushing = true
	defer func() {
		out.flushing = false
		ep.quiet.Broadcast()
	}()
	for out.pending {
		if next, ok := out.control.Pop(); ok {
			// If the peer has left, the transport reports that, and whatever
			// depended on this packet fails then.
			_ = ep.transmit(next.to, next.header, next.payload)
			if next.header.kind() == helloPacket {
				next.to.leading = false
				ep.schedule(next.to)
			}
		} else if p, ok := out.ready.Pop(); ok {
			p.scheduled = false
			released := ep.releaseHeld(p)
			if streamed := ep.stream(p); released || streamed {
				ep.schedule(p)
			}
		} else {
			out.pending = false
		}
	}
}

// transmit sends one packet, with the lock let go meanwhile.
func (ep *Endpoint) transmit(to *peer, h Header, payload []byte) error {
	ep.mu.Unlock()
	defer ep.mu.Lock()
	if to.rank == ep.rank {
		return ep.deliver(ep.rank, h, payload)
	}
	return ep.transport.Send(to.rank, h, payload)
}

// unreachable explains the transport's refusal to send to a rank of c.
func (c *Comm) unreachable(rank int, err error) error {
	if c.ep.closed || c.ep.local != nil && c.ep.local.world.closing.Load() {
		return errRankClosed
	}
	if cause, known := c.ep.departed[c.worldRank(rank)]; known {
		err = cause
	} else if errors.Is(err, ErrClosed) {
		err = nil
	}
	return &PeerError{Rank: rank, Err: err}
}
