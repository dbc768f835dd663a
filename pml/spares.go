package pml

import (
	"github.com/fairmatch/fairmatch/internal/cacheline"
	"github.com/fairmatch/fairmatch/internal/jointcopy"
)

const (
	// spareOps covers a posted receive for each of a thousand peers.
	spareOps = 1024
	// spareBytes covers an eager message of 4 KiB from each of 256.
	spareBytes = 1 << 20
	// spareWaiters covers as many goroutines blocked on one rank.
	spareWaiters = 256
	// spareWatches is the longest list of requests whose room a waiter keeps.
	spareWatches = 1024
	// sparePackets covers a grant of credit to each of 256 sources at once.
	sparePackets = 256
)

// spares holds a rank's objects that are between uses, so that steady traffic
// allocates nothing. Each kind is bounded.
type spares struct {
	ops        *op
	nOps       int
	opsMade    int
	waiters    *waiter
	nWaiters   int
	packets    *packet
	nPackets   int
	buffers    []*buffer // a list for each size class
	bytes      int
	idleCopier *jointcopy.Copier
}

func (s *spares) op() *op {
	o := s.ops
	if o == nil {
		o = cacheline.NewIfFew[op](s.opsMade)
		s.opsMade++
		return o
	}
	s.ops, o.next = o.next, nil
	s.nOps--
	return o
}

// putOp takes back an op that has completed and that nothing refers to.
func (s *spares) putOp(o *op) {
	if s.nOps < spareOps {
		o.comm, o.buf, o.err, o.state, o.requested = nil, nil, nil, inactive, false
		o.next, s.ops = s.ops, o
		s.nOps++
	}
}

func (s *spares) waiter() *waiter {
	w := s.waiters
	if w == nil {
		return cacheline.New[waiter]()
	}
	s.waiters, w.next = w.next, nil
	s.nWaiters--
	return w
}

func (s *spares) putWaiter(w *waiter) {
	if s.nWaiters < spareWaiters {
		if w.Reset(); cap(w.several) > spareWatches {
			w.several = nil
		}
		w.next, s.waiters = s.waiters, w
		s.nWaiters++
	}
}

func (s *spares) packet() *packet {
	k := s.packets
	if k == nil {
		return new(packet)
	}
	s.packets = k.next
	s.nPackets--
	return k
}

func (s *spares) putPacket(k *packet) {
	if s.nPackets < sparePackets {
		k.payload, k.next, s.packets = nil, s.packets, k
		s.nPackets++
	}
}

func (s *spares) buffer(size int) *buffer {
	class := sizeClass(size)
	if class >= len(s.buffers) || s.buffers[class] == nil {
		return &buffer{bytes: make([]byte, 1<<class)}
	}
	b := s.buffers[class]
	s.buffers[class], b.next = b.next, nil
	s.bytes -= len(b.bytes)
	return b
}

func (s *spares) putBuffer(b *buffer) {
	if s.bytes+len(b.bytes) > spareBytes {
		// Start afresh, or sizes that are no longer used would crowd out those
		// that are.
		clear(s.buffers)
		s.bytes = 0
	}
	class := sizeClass(len(b.bytes))
	for class >= len(s.buffers) {
		s.buffers = append(s.buffers, nil)
	}
	b.next, s.buffers[class] = s.buffers[class], b
	s.bytes += len(b.bytes)
}

func (s *spares) copier() *jointcopy.Copier {
	c := s.idleCopier
	if c == nil {
		return new(jointcopy.Copier)
	}
	s.idleCopier = nil
	return c
}

func (s *spares) putCopier(c *jointcopy.Copier) { s.idleCopier = c }
