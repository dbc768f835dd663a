package pml

import (
	"errors"
	"fmt"

	"github.com/fairmatch/fairmatch/internal/schedule"
	"github.com/fairmatch/fairmatch/pml/internal/contextid"
)

// ErrRevoked means that some rank has called [Comm.Revoke].
var ErrRevoked = errors.New("the communicator was revoked")

// Revoke ends all communication on c, at every rank, as in ULFM. A rank that has met a failure calls
// it before [Comm.Shrink], if others might be waiting to send to it or to receive from it.
//
// Calls on c that wait end with [ErrRevoked], as do later ones, and waiting messages are discarded.
// A message that has been matched still arrives. Shrink, [Comm.Departed] and [Comm.Free] go on working,
// and so do other communicators, c's children included.
//
// Revoke is not collective, and never blocks; any number of ranks may call it. The news goes round
// dead ranks and cut links, but a rank that has freed c does not pass it on. Each rank keeps a
// small record of c until it closes; see [Comm.Free].
func (c *Comm) Revoke() error {
	if c == nil {
		return errNilComm
	}
	c.ep.lock()
	defer c.ep.unlock()
	if !c.exists() {
		return fmt.Errorf("revoke: %w", c.unusable)
	}
	f := &schedule.Fault{Witness: c.rank, Text: fmt.Sprintf("%v by rank %d", ErrRevoked, c.rank), Void: true, Lasting: true}
	if gone := c.firstDeparture(); gone != nil {
		f.Text += fmt.Sprintf(", which found that %v", gone)
	}
	c.void(f)
	return nil
}

// A revocation is an ErrRevoked in the words of the rank that revoked.
type revocation string

func (r revocation) Error() string { return string(r) }
func (r revocation) Unwrap() error { return ErrRevoked }

// revokes tells a revocation from the other kind of void, which leaves nothing to shrink.
func revokes(f *schedule.Fault) bool { return f.Void && f.Lasting }

// exists reports whether c has been created, and neither freed nor closed. It may have been revoked.
func (c *Comm) exists() bool { return c.unusable == nil || c.unusable == c.revoked } //nolint:errorlint // a state

// revoke ends c at this rank, but for its Shrinks. To packets, it has now been freed.
func (c *Comm) revoke(f *schedule.Fault) {
	why := revocation(f.Text)
	c.unusable, c.revoked = why, why
	c.empty.Store(false)
	c.failPosted(func(*op) error { return why })
	c.failPending(why)
	c.abortCalls(f, why)
	for env := range c.engine.Unexpected(AnySource) {
		c.tellVoid([]int{env.Source})
	}
	c.ep.discarded += len(c.discardWaiting())
}

// failPending fails c's sends that wait for credit.
func (c *Comm) failPending(why error) {
	var sends []*op
	for p := range c.ep.peers.Values() {
		l := &p.lane
		if c.reserved {
			l = c.ep.existingLane(c.id, p)
		}
		if l == nil {
			continue
		}
		for o := range l.pending.All() {
			if o.comm == c {
				sends = append(sends, o)
			}
		}
	}
	for _, o := range sends {
		o.withdraw()
		o.fail(why)
	}
}

// tellRevoked comes before any refusal of a packet, so that its sender knows the cause.
func (p *peer) tellRevoked(context contextid.ID) {
	if c := p.ep.calls.retired[context]; c != nil && c.revoked != nil {
		if rank, member := c.rankOf(p.rank); member {
			c.tellVoid([]int{rank})
		}
	}
}
