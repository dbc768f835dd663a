package transporttest

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"sync"

	"github.com/fairmatch/fairmatch/pml"
)

// A packet is the record of one Send. Its header and payload follow from its
// link and number, so the receiving end can check every byte.
type packet struct {
	src, dst int
	number   int // on its link, in the order in which the Sends began
	size     int

	// began and returned are times on the job's clock; 0 is not yet.
	began, returned int
	delivered       bool
}

func (p *packet) String() string {
	return fmt.Sprintf("packet %d from rank %d to rank %d (%d bytes)", p.number, p.src, p.dst, p.size)
}

// noise is what packets are cut from, each at an offset of its own.
var noise = sync.OnceValue(func() []byte {
	b := make([]byte, 2*pml.MaxPayload)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b) // it never fails
	return b
})

// content returns n bytes that must not be changed.
func (p *packet) content(n int) []byte {
	return noise()[(p.number*31+p.src*40_009+p.dst*9_001)%pml.MaxPayload:][:n]
}

func (p *packet) payload() []byte { return p.content(p.size) }

// header is the packet's number and then noise, since a transport must carry
// any header, whether or not it would mean something to pml.
func (p *packet) header() pml.Header {
	b := bytes.Clone(p.content(pml.HeaderSize))
	binary.LittleEndian.PutUint32(b, uint32(p.number))
	return pml.ParseHeader(b)
}

func numberOf(h pml.Header) uint64 { return uint64(binary.LittleEndian.Uint32(h.Append(nil))) }

// A link is the packets from one rank to another.
type link struct {
	packets []*packet
	oldest  int // all before it have been delivered
	// latest is the delivered packet whose Send began last.
	latest *packet
}

// missing returns the oldest packet that has not been delivered, or nil.
func (l *link) missing() *packet {
	for ; l.oldest < len(l.packets); l.oldest++ {
		if p := l.packets[l.oldest]; !p.delivered {
			return p
		}
	}
	return nil
}

// deliver returns the packet with this header, if it may arrive now.
func (l *link) deliver(h pml.Header) (*packet, error) {
	if numberOf(h) >= uint64(len(l.packets)) || l.packets[numberOf(h)].header() != h {
		return nil, fmt.Errorf("a header that was not sent between them: %x", h.Append(nil))
	}
	p := l.packets[numberOf(h)]
	switch {
	case p.delivered:
		return nil, fmt.Errorf("packet %d twice", p.number)
	case l.latest != nil && p.returned != 0 && p.returned < l.latest.began:
		return nil, fmt.Errorf("packets out of order: %d came after %d, whose Send began after its own had returned",
			p.number, l.latest.number)
	case l.latest == nil || l.latest.began < p.began:
		l.latest = p
	}
	p.delivered = true
	return p, nil
}
