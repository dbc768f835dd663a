package transporttest

import (
	"bytes"
	"errors"
	"io"
	"slices"

	"github.com/fairmatch/fairmatch/pml"
)

// A rank is one transport, and the [pml.Receiver] that judges what it brings.
type rank struct {
	job       *job
	id        int
	transport pml.Transport

	// These are set before Start. The hooks run with no lock held.
	onPacket func(*packet)
	onLeft   func(peer int)
	unwanted []int // sources whose packets get an error

	from            []link // by source
	heardLeft       []bool // by peer
	orderly         []int  // the peers that Left gave no cause for
	refused         int
	closing, closed bool
}

var errUnwanted = errors.New("nothing more is wanted from this source")

func (r *rank) refuses(src int) bool      { return slices.Contains(r.unwanted, src) }
func (r *rank) toldOfClose(peer int) bool { return slices.Contains(r.orderly, peer) }

func (r *rank) Deliver(src int, h pml.Header, payload []byte) error {
	return r.DeliverFrom(src, h, len(payload), bytes.NewReader(payload))
}

func (r *rank) DeliverFrom(src int, h pml.Header, n int, from io.Reader) error {
	defer r.mustBeOpen("was still being given a packet")
	r.mustBeOpen("was given a packet")
	p := r.admit(src, h, n)
	if p == nil {
		return errUnwanted
	}
	payload := make([]byte, n)
	_, err := io.ReadFull(from, payload)
	intact := bytes.Equal(payload, p.payload())
	j := r.job
	j.locked(func() {
		switch {
		case err != nil && !r.closing && !j.ranks[src].closing:
			j.fail("the payload of %v was cut off: %w", p, err)
		case err == nil && !intact:
			j.fail("the payload of %v was changed: did Send keep the caller's buffer?", p)
		}
	})
	if err == nil && r.onPacket != nil {
		r.onPacket(p)
	}
	return err
}

// admit returns the record of a packet, or nil if it is not wanted.
func (r *rank) admit(src int, h pml.Header, n int) *packet {
	j := r.job
	j.mu.Lock()
	defer j.mu.Unlock()
	j.tick()
	if !r.isPeer(src, "a packet from") {
		return nil
	}
	if r.refuses(src) {
		r.refused++
		return nil
	}
	p, err := r.from[src].deliver(h)
	switch {
	case err != nil:
		j.fail("rank %d was given, from rank %d, %w", r.id, src, err)
	case r.heardLeft[src]:
		j.fail("%v was delivered after Left had reported its source", p)
	case n != p.size:
		j.fail("%v was delivered with %d bytes", p, n)
	default:
		return p
	}
	return nil
}

func (r *rank) Left(peer int, cause error) {
	defer r.mustBeOpen("was still in Left")
	r.mustBeOpen("was given a call of Left")
	if r.noteLeft(peer, cause) && r.onLeft != nil {
		r.onLeft(peer)
	}
}

// noteLeft reports whether this is news.
func (r *rank) noteLeft(peer int, cause error) bool {
	j := r.job
	j.mu.Lock()
	defer j.mu.Unlock()
	j.tick()
	if !r.isPeer(peer, "the departure of") || r.heardLeft[peer] {
		return false
	}
	if other := j.ranks[peer]; !other.closing && !r.closing && !r.refuses(peer) && !other.refuses(r.id) {
		j.fail("Left told rank %d that rank %d was gone, which it was not (cause: %v)", r.id, peer, cause)
	}
	if r.heardLeft[peer] = true; cause == nil {
		r.orderly = append(r.orderly, peer)
	}
	return true
}

func (r *rank) isPeer(peer int, what string) bool {
	ok := peer >= 0 && peer < len(r.from) && peer != r.id
	if !ok {
		r.job.fail("rank %d was given %s rank %d, which is not a peer", r.id, what, peer)
	}
	return ok
}

func (r *rank) mustBeOpen(what string) {
	r.job.locked(func() {
		if r.closed {
			r.job.fail("the Receiver of rank %d %s after Close had returned", r.id, what)
		}
	})
}
