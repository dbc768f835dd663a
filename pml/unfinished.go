package pml

import (
	"cmp"
	"slices"

	"github.com/fairmatch/fairmatch/internal/engines"
	"github.com/fairmatch/fairmatch/internal/trace"
	"github.com/fairmatch/fairmatch/match"
)

// An unfinished message is one whose RecvNew returned while its data was coming. To the
// engine, the policy and the trace it has been received. So it waits beside the engine, and
// while there is one, every receive and probe asks chooseUnfinished first.
type unfinished struct {
	transfer *op // which goes on, into data
	data     []byte
	env      match.Envelope
	place    place
	taken    bool // by a matched probe or a RecvNew, which has yet to receive it
	// due puts it before the engine's messages, for a wildcard. That is not at once, or a
	// sender that has stopped would hold up the others.
	due bool
}

// A place orders a message that has left the engine among the others from its source.
type place struct {
	arrival uint64 // it comes before those in the engine with this number or a later one
	taken   uint64 // Endpoint.clock, which breaks ties
}

// placeOf is for the message that is about to be taken from the engine, or has just passed it by.
func (c *Comm) placeOf(source, tag int) place {
	return place{engines.Of(c.engine).Arrival(source, tag), c.ep.clock.tick()}
}

// message returns what stands for u: an RTS from nobody.
func (u *unfinished) message() message { return message{kept: atSender, head: u.place.taken} }

func (m message) isUnfinished() bool { return m.isRTS() && m.from == nil }

func (c *Comm) findUnfinished(m message) *unfinished {
	return c.unfinished[slices.IndexFunc(c.unfinished, func(u *unfinished) bool { return u.message() == m })]
}

func (c *Comm) forgetUnfinished(u *unfinished) {
	if c.unfinished = slices.DeleteFunc(c.unfinished, func(v *unfinished) bool { return v == u }); len(c.unfinished) == 0 {
		c.unfinished = nil
	}
}

func (u *unfinished) fits(source, tag int) bool {
	return !u.taken && (source == AnySource || source == u.env.Source) && (tag == AnyTag || tag == u.env.Tag)
}

// putBack gives u to the earliest posted receive that fits, or leaves it waiting.
func (c *Comm) putBack(u *unfinished) {
	u.taken, u.due = false, false
	c.unfinished = append(c.unfinished, u)
	slices.SortFunc(c.unfinished, func(a, b *unfinished) int {
		return cmp.Or(cmp.Compare(a.place.arrival, b.place.arrival), cmp.Compare(a.place.taken, b.place.taken))
	})
	for _, r := range c.engine.Posted() {
		if u.fits(r.Source, r.Tag) {
			u.taken = true
			r.Value.withdraw()
			r.Value.take(u.env, u.message())
			return
		}
	}
	c.noteWaiting(u.env)
}

// chooseUnfinished returns the unfinished message that answers a receive or probe. If none
// does, it returns the source to ask the engine for, since the policy may have chosen already.
func (c *Comm) chooseUnfinished(source, tag int, take bool) (u *unfinished, from int) {
	if from = source; source == AnySource {
		u, from = c.anyUnfinished(tag)
	} else {
		u = c.nextUnfinished(source, tag)
	}
	if u != nil {
		u.taken, u.due = take, u.due || source == AnySource
	}
	if take { // and not on a probe, with which the receive that follows must agree
		for _, other := range c.unfinished {
			other.due = other.due || !other.transfer.pending()
		}
	}
	return u, from
}

// nextUnfinished returns source's oldest message that fits tag, if that is an unfinished one.
func (c *Comm) nextUnfinished(source, tag int) *unfinished {
	for _, u := range c.unfinished {
		if u.fits(source, tag) && u.place.arrival <= engines.Of(c.engine).Arrival(source, tag) {
			return u
		}
	}
	return nil
}

func (c *Comm) anyUnfinished(tag int) (best *unfinished, from int) {
	for _, u := range c.unfinished {
		switch {
		case c.nextUnfinished(u.env.Source, tag) != u:
		case u.due:
			return u, AnySource
		case best == nil || best.transfer.pending() && !u.transfer.pending():
			best = u
		}
	}
	if best != nil {
		if _, env, found, _ := c.engine.Probe(AnySource, tag); found {
			u := c.nextUnfinished(env.Source, tag)
			if u != nil && c.ep.recorder != nil { // no other line will show that the policy chose
				c.recordAnswer(trace.Probe, AnySource, tag, false, env, true)
			}
			return u, env.Source
		}
	}
	return best, AnySource
}

// waitingUnfinished returns the unfinished messages that nothing has taken.
func (c *Comm) waitingUnfinished() (all []Status) {
	for _, u := range c.unfinished {
		if !u.taken {
			all = append(all, statusOf(u.env, u.env.Size))
		}
	}
	return all
}

// discardUnfinished forgets those, and returns them. Their transfers go on, so that the sends end.
func (c *Comm) discardUnfinished() []Status {
	all := c.waitingUnfinished()
	for _, u := range slices.Clone(c.unfinished) {
		if !u.taken {
			c.forgetUnfinished(u)
		}
	}
	return all
}

// A follower is a receive that has taken an unfinished message, and waits for its transfer.
type follower struct {
	receive *op
	message *unfinished
	hook    hook
}

func (o *op) follow(m message) {
	c := o.comm
	u := c.findUnfinished(m)
	c.forgetUnfinished(u)
	o.state, o.status, o.decided = receivingData, statusOf(u.env, 0), c.ep.clock.tick()
	o.moved, o.wanted = u.transfer.moved, u.env.Size
	o.reach(matched)
	if f := (&follower{receive: o, message: u}); u.transfer.pending() {
		u.transfer.attach(&f.hook, f)
	} else {
		f.Wake()
	}
}

// Wake copies under the lock, however long the message is, since this is rare.
func (f *follower) Wake() {
	if o, u := f.receive, f.message; u.transfer.err != nil {
		o.complete(u.transfer.err)
	} else {
		o.received(u.env, copy(o.buf, u.data[:u.env.Size]))
	}
}
