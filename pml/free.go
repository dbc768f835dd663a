package pml

import (
	"errors"
	"fmt"

	"github.com/fairmatch/fairmatch/internal/engines"
)

// Free releases c at this rank, and returns the messages that were waiting on
// it, in order of arrival. They are discarded, as is any that comes later; none
// can ever turn up on another communicator.
//
// Posted receives and blocked probes end with [ErrClosed]. Sends in progress go
// on, but one that waits for a receive on a communicator that its receiver has
// freed ends with ErrClosed too.
//
// Free is not collective, and never blocks. It refuses the world communicator,
// and one on which this rank is in a collective call.
//
// A communicator that was revoked or shrunk, or whose creation failed, leaves a small record
// until the rank closes, so that it can answer a rank that is late. Each departure looks
// through these records. Other communicators leave nothing.
func (c *Comm) Free() (left []Status, err error) {
	if c == nil {
		return nil, errNilComm
	}
	ep := c.ep
	ep.lock()
	defer ep.unlock()
	switch {
	case c == ep.world:
		return nil, errors.New("free: the world communicator cannot be freed; close the rank instead")
	case c.unusable == errCommNotReady: //nolint:errorlint // a state, never wrapped
		c.unusable = errCommFreed
		return nil, nil
	case !c.exists():
		return nil, fmt.Errorf("free: %w", c.unusable)
	case c.inCollective():
		return nil, errors.New("free: a collective call is in progress on the communicator; wait for it first")
	}
	if c.collectives.shrinks.entered > 0 {
		c.retire() // a rank that is late to the Shrink may yet ask how it went
	}
	return c.release(errCommFreed), nil
}

// release ends c at this rank, and discards its messages.
func (c *Comm) release(why error) (left []Status) {
	ep := c.ep
	c.shutDown(why)
	delete(ep.comms, c.id)
	left = c.discardWaiting()
	if engines.Of(c.engine).UseCache(nil); c.probes != nil {
		engines.Of(c.probes).UseCache(nil)
	}
	// A retired communicator stays, so it must keep nothing that has grown with its use.
	c.engine, c.probes, c.waits, c.sight.oldest = nil, nil, collectWaits{}, nil
	c.collectives.mail.Shrink()
	ep.recorder.Forget(c.number)
	return left
}

// discardWaiting is for a communicator that takes no more messages.
func (c *Comm) discardWaiting() (left []Status) {
	for env, m := range c.engine.Unexpected(AnySource) {
		left = append(left, statusOf(env, env.Size))
		m.discard(env.Size)
	}
	for _, st := range left {
		// An op's old ticket may keep the engine alive, but must not keep these.
		_, _, _, _ = c.engine.Take(st.Source, st.Tag)
	}
	c.ep.closeLanes(c.id)
	return append(c.discardUnfinished(), left...)
}
