package shm

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fairmatch/fairmatch/internal/container/cacheline"
	"github.com/fairmatch/fairmatch/internal/container/fifo"
	"github.com/fairmatch/fairmatch/internal/ring"
	"github.com/fairmatch/fairmatch/pml"
)

// A link is what a rank keeps about another on its host. This file has the half that sends.
type link struct {
	t       *Transport
	rank    int
	index   int // among the host's ranks
	address address
	source  source

	// peer is its memory, once there has been contact and if that could be opened.
	peer atomic.Pointer[segment]
	// ended says why nothing more will come than what its ring holds.
	ended   atomic.Pointer[error]
	stalled atomic.Bool // there is a backlog

	mu        sync.Mutex // guards the rest
	contacted bool
	open      bool // packets can be written
	refusal   error
	writer    ring.Writer[pml.Header]
	inline    int // the longest payload that does not ask for a block
	lastBlock int
	backlog   fifo.Queue[packet] // behind first
	first     packet
	bell      bell
	rung      uint64 // the peer's armed, when the bell was last rung

	beats   uint64 // the peer's, at our last
	silence time.Duration
}

// A packet is one that waits for room in the ring, or what is left of it.
type packet struct {
	kind    label
	header  pml.Header
	payload []byte
}

// contact opens the peer's memory, if that has not been tried. It needs l.mu.
func (l *link) contact() {
	if l.contacted {
		return
	}
	l.contacted = true
	t := l.t
	peer, bell, err := t.home.openPeer(l.address, l.index, segmentBytes(t.size))
	if err != nil {
		l.end(err)
		return
	}
	l.writer = ring.NewWriter[pml.Header](peer.ring(t.index, len(t.links)))
	// Blocks are shared with other senders, so taking one costs a cache miss.
	l.inline = l.writer.MaxPayload() / 2
	l.bell, l.open = bell, true
	l.peer.Store(peer)
}

// end has the peer reported, after whatever it has written. The first cause holds.
func (l *link) end(cause error) {
	if l.ended.CompareAndSwap(nil, &cause) {
		l.t.callForChores()
	}
}

// send takes no notice of a peer that has gone until that has been reported, since only its
// ring can tell whether it left in order.
func (l *link) send(h pml.Header, payload []byte) error {
	if l.refusal == nil {
		l.contact()
	}
	if l.open {
		l.put(packetRecord, h, payload)
	}
	return l.refusal
}

func (l *link) put(kind label, h pml.Header, payload []byte) {
	if l.stalled.Load() {
		l.backlog.Push(packet{kind, h, slices.Clone(payload)})
	} else if rest, done := l.write(kind, h, payload); !done {
		l.first = packet{kind, h, slices.Clone(rest)}
		l.stalled.Store(true)
	} else {
		return
	}
	l.flush()
}

// write writes as much of a packet as there is room for.
func (l *link) write(kind label, h pml.Header, payload []byte) (rest []byte, done bool) {
	peer, w := l.peer.Load(), &l.writer
	for !done {
		n, block := min(len(payload), w.MaxPayload()), noBlock
		if len(payload) > l.inline && kind == packetRecord && w.Fits(0) {
			block = peer.takeBlock(l.lastBlock)
		}
		piece, in := payload[:n], kind
		if block != noBlock {
			n, l.lastBlock = cacheline.Copy(peer.block(block), payload), block
			piece, in = nil, inBlock(block, n)
		}
		if done = n == len(payload); !done {
			in |= more
		}
		if !w.Put(int(in), h, piece) {
			return payload, false
		}
		payload = payload[n:]
		l.announce()
	}
	return nil, true
}

// announce follows each record.
func (l *link) announce() {
	peer := l.peer.Load()
	peer.activate(l.t.index)
	if armed := peer.armed.Load(); armed != 0 && armed != l.rung {
		l.rung = armed
		l.bell.ring(forPacket)
	}
}

// flush writes the backlog. If some stays, the peer sends a record once it has made room.
func (l *link) flush() {
	for asked := false; l.stalled.Load(); {
		p := &l.first
		rest, done := l.write(p.kind, p.header, p.payload)
		switch {
		case done:
			var another bool
			if *p, another = l.backlog.Pop(); !another {
				l.stalled.Store(false)
			}
			asked = false
		case l.writer.Err() != nil:
			l.dropBacklog()
			l.end(l.writer.Err())
		case asked && len(rest) == len(p.payload):
			return
		default:
			p.payload, asked = rest, true
			l.writer.AskForRoom()
		}
	}
}

func (l *link) dropBacklog() {
	l.first, l.backlog = packet{}, fifo.Queue[packet]{}
	l.stalled.Store(false)
}

// signal writes a record ahead of the backlog, if it fits.
func (l *link) signal(kind label, text string) {
	if l.open && l.writer.Put(int(kind), pml.Header{}, []byte(text[:min(len(text), l.writer.MaxPayload())])) {
		l.announce()
	}
}

// errGoodbye ends the link to a peer that has left in order.
var errGoodbye = fmt.Errorf("the peer has %w", pml.ErrClosed)

// shut makes every later send fail, and lets go of what waits.
func (l *link) shut(refusal error) {
	if l.refusal == nil {
		l.refusal = refusal
	}
	l.open = false
	l.dropBacklog()
	l.bell.close()
}
