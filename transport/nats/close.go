package nats

import (
	"errors"
	"fmt"
	"slices"
)

// Close delivers what Send has accepted, tells every rank that this one has
// left, and disconnects. It gives up on a peer that takes nothing for the peer
// timeout, and returns an error if that peer may have missed packets. Closing
// again returns the same result.
func (t *Transport) Close() error { return t.close() }

func (t *Transport) leave() error {
	t.mu.Lock()
	t.closing = true
	t.toDeliver.wake.Signal()
	err := t.finishLinks()
	t.finished = true
	t.toPublish.wake.Signal()
	t.mu.Unlock()

	close(t.stopClock)
	t.workers.Wait()
	t.deliverer.Wait()
	t.disconnect()
	return err
}

// finishLinks ends every stream, and waits for the peers in contact to have it
// all. The others get one frame, in case they come to wait for this rank.
func (t *Transport) finishLinks() error {
	awaited := slices.Clone(t.contacts)
	var withPackets []*peer
	for _, p := range awaited {
		if !p.out.empty() {
			withPackets = append(withPackets, p)
		}
		p.wantsAck = !p.gone()
		p.discard()
	}
	t.others(func(p *peer) {
		if !p.gone() {
			p.closing, p.frameDue, p.stalled = true, true, 0
			t.schedule(p)
		}
	})
	for _, p := range awaited {
		for !p.gone() && !p.finAcked {
			t.settled.Wait()
		}
	}
	var errs []error
	for _, p := range withPackets {
		if p.failure != nil {
			errs = append(errs, fmt.Errorf("close: rank %d may have missed the last packets: %w", p.rank, p.failure))
		}
	}
	return errors.Join(errs...)
}
