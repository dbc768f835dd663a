package tcp

import (
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/fairmatch/fairmatch/pml"
)

const (
	// turnBytes is the most that a connection's turn reads, unless it is for one
	// large packet.
	turnBytes = 32 << 10

	// A payload that lacks directBytes or more is read straight into the
	// receiver's buffer. For less, the copy is cheaper than the system calls.
	directBytes = 32 << 10
)

// A source is a connection as a [reader] sees it. Its Read may return nothing.
type source interface {
	io.Reader
	// holds reports whether n bytes can be read without delaying other peers.
	canRead(n int) bool
}

// A reader turns one connection's bytes into calls of the receiver. It keeps
// turnBytes and one frame at most, and is for one goroutine at a time.
type reader struct {
	link   *link
	source source
	heard  atomic.Bool

	unread  buffer // the beginning of a frame
	missing int    // what that frame lacks, if its head is whole
	inBulk  bool   // the last packet was read directly, so the next may well be
	payload payload

	unwanted bool // the receiver has returned an error, and packets are skipped
}

// turn reads once, or reads one large packet, and delivers what is then whole.
// After an error the connection is of no more use.
func (r *reader) turn() error {
	if r.awaitsBulk() && r.source.canRead(r.missing) {
		return r.deliverDirectly()
	}
	size := max(turnBytes, r.missing)
	if r.inBulk {
		size, r.inBulk = packetHead, false
	}
	room := r.unread.room(size)
	n, err := r.read(room)
	r.unread.push(room[:n])
	if err := r.deliverWhole(); err != nil {
		return err
	}
	return r.explain(err)
}

func (r *reader) awaitsBulk() bool { return r.missing >= directBytes }

func (r *reader) read(b []byte) (int, error) {
	n, err := r.source.Read(b)
	if n > 0 {
		r.heard.Store(true)
	}
	return n, err
}

func (r *reader) deliverWhole() error {
	b := r.unread.bytes()
	for rest := b; ; {
		f, size, err := parseHead(rest)
		if err != nil {
			return err
		}
		if size == 0 || len(rest) < size+f.length {
			r.missing = max(0, size+f.length-len(rest))
			r.unread.drop(len(b) - len(rest))
			return nil
		}
		body := rest[size : size+f.length]
		rest = rest[size+f.length:]
		switch {
		case f.kind == goodbyeFrame && f.length == 0:
			return errGoodbye
		case f.kind == goodbyeFrame:
			return fmt.Errorf("it has given this rank up, saying %q", body)
		case f.kind == packetFrame && !r.unwanted:
			r.checkDelivery(r.receiver().Deliver(r.link.rank, f.header, body))
		}
	}
}

func (r *reader) deliverDirectly() error {
	b := r.unread.bytes()
	f, size, _ := parseHead(b) // deliverWhole has checked it
	p := &r.payload
	*p = payload{reader: r, begun: b[size:]}
	var deliveryErr error
	if !r.unwanted {
		deliveryErr = r.receiver().DeliverFrom(r.link.rank, f.header, f.length, p)
	}
	if r.missing > 0 {
		_, _ = io.Copy(io.Discard, p)
	}
	if r.missing > 0 {
		return r.explain(p.err)
	}
	r.checkDelivery(deliveryErr)
	p.begun = nil
	r.unread.drop(len(b))
	r.inBulk = true
	return nil
}

func (r *reader) receiver() pml.Receiver { return *r.link.t.receiver.Load() }

// checkDelivery stops deliveries from a peer once the receiver returns an error.
func (r *reader) checkDelivery(err error) {
	if err == nil {
		return
	}
	r.unwanted = true
	// If this rank has closed, its goodbye is about to follow.
	if !errors.Is(err, pml.ErrClosed) {
		r.link.reject(err)
	}
}

// explain turns an error of the connection into the cause of the peer's failure.
func (r *reader) explain(err error) error {
	if err == nil {
		return nil
	}
	when := ""
	if len(r.unread.bytes()) > 0 {
		when = " in the middle of a packet"
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("its connection ended%s, without a goodbye", when)
	}
	return fmt.Errorf("its connection broke%s: %w", when, err)
}

// A payload reads the rest of the reader's unfinished frame, and no further.
type payload struct {
	*reader
	begun []byte // what came with the head
	err   error
}

func (p *payload) Read(b []byte) (n int, err error) {
	switch {
	case len(p.begun) > 0:
		n = copy(b, p.begun)
		p.begun = p.begun[n:]
		return n, nil
	case p.missing == 0:
		return 0, io.EOF
	case p.err == nil:
		n, p.err = p.read(b[:min(len(b), p.missing)])
		p.missing -= n
	}
	if p.missing == 0 {
		return n, nil // the next turn finds any error again
	}
	return n, p.explain(p.err)
}
