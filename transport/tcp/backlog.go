package tcp

import (
	"io"
	"slices"
	"sync"

	"github.com/fairmatch/fairmatch/pml"
)

// A backlog is the receiver of a transport that has not started. With it a peer
// can send and close without waiting for this rank. It stays small, because a
// peer gets no more credit until this rank starts.
type backlog struct {
	mu       sync.Mutex
	events   []func(pml.Receiver)
	receiver pml.Receiver
}

func (b *backlog) Deliver(src int, h pml.Header, payload []byte) error {
	payload = slices.Clone(payload)
	// A receiver that refuses this packet will refuse the next one too.
	b.add(func(r pml.Receiver) { _ = r.Deliver(src, h, payload) })
	return nil
}

func (b *backlog) DeliverFrom(src int, h pml.Header, n int, r io.Reader) error {
	payload := make([]byte, n)
	if _, err := io.ReadFull(r, payload); err != nil {
		return err
	}
	return b.Deliver(src, h, payload)
}

func (b *backlog) Left(peer int, cause error) {
	b.add(func(r pml.Receiver) { r.Left(peer, cause) })
}

func (b *backlog) add(event func(pml.Receiver)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.receiver != nil {
		event(b.receiver)
	} else {
		b.events = append(b.events, event)
	}
}

// handOver gives r all that has come, and whatever is still to be added.
func (b *backlog) handOver(r pml.Receiver) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, event := range b.events {
		event(r)
	}
	b.events, b.receiver = nil, r
}
