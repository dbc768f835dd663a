package pml

import (
	"context"

	"github.com/fairmatch/fairmatch/match"
)

// Iprobe reports the message that a receive with the same arguments would
// take, with its full size, and leaves it in place. It never blocks.
//
// If source has left and has nothing that fits, the error is a [*PeerError].
func (c *Comm) Iprobe(source, tag int) (st Status, found bool, err error) {
	if c.vacancy.covers(source, tag) {
		return emptyStatus(), false, nil
	}
	return c.iprobe(source, tag)
}

func (c *Comm) iprobe(source, tag int) (st Status, found bool, err error) {
	ep := c.ep
	ep.mu.Lock()
	defer ep.unlock()
	c.pollBeforeChoice(source)
	if !c.canReceive(source, tag) {
		return c.refuseProbe(source, tag)
	}
	ep.drain()
	// This repeats c.probe, since the call would add a tenth to a miss.
	_, env, found, err := c.engine.Probe(source, tag)
	if ep.recorder != nil && err == nil {
		ep.recorder.probe(c, source, tag, env, found)
	}
	switch {
	case found:
		return statusOf(env, env.Size), true, nil
	case err != nil || source != AnySource || ep.worthPolling():
		return c.probeAgain(source, tag, err)
	}
	c.noteVacancy(tag)
	return emptyStatus(), false, nil
}

// probeAgain is the rest of an Iprobe that has found nothing.
func (c *Comm) probeAgain(source, tag int, err error) (st Status, found bool, _ error) {
	st = emptyStatus()
	if err == nil && c.ep.poll() {
		if !c.canReceive(source, tag) {
			return c.refuseProbe(source, tag)
		}
		if st, found, err = c.probe(source, tag); found {
			return st, true, nil
		}
	}
	return st, false, c.missed(probeOp, source, tag, err)
}

func (c *Comm) refuseProbe(source, tag int) (Status, bool, error) {
	st, err := c.refuse(probeOp, source, tag)
	return st, err == nil, err
}

// Probe is Iprobe, but waits for a message until ctx ends. Another goroutine
// may receive the message before this one does; Mprobe has no such race.
func (c *Comm) Probe(ctx context.Context, source, tag int) (Status, error) {
	if err := ctx.Err(); err != nil {
		return emptyStatus(), failure(probeOp, source, tag, err)
	}
	ep := c.ep
	ep.mu.Lock()
	defer ep.unlock()
	c.pollBeforeChoice(source)
	if !c.canReceive(source, tag) {
		return c.refuse(probeOp, source, tag)
	}
	ep.drain()
	st, found, err := c.probe(source, tag)
	if found {
		return st, nil
	}
	if err == nil {
		err = c.expect(source)
	}
	if err != nil {
		return st, failure(probeOp, source, tag, err)
	}
	o := c.newOp(probeOp, source, tag, nil)
	o.state = posted
	_, _, o.ticket, _ = c.probeQueue().Post(source, tag, o) // the arguments are good, and nothing waits there
	return c.finishReceive(ctx, o)
}

func (c *Comm) probe(source, tag int) (Status, bool, error) {
	_, env, found, err := c.engine.Probe(source, tag)
	if c.ep.recorder != nil && err == nil {
		c.ep.recorder.probe(c, source, tag, env, found)
	}
	if !found {
		return emptyStatus(), false, err
	}
	return statusOf(env, env.Size), true, nil
}

// missed returns the error, if any, of a non-blocking probe that found nothing.
// A wildcard finds nothing without error even when every peer has left, so that
// a loop can drain what they sent.
func (c *Comm) missed(kind opKind, source, tag int, err error) error {
	if err == nil && source != AnySource {
		err = c.expect(source)
	}
	if err != nil {
		return failure(kind, source, tag, err)
	}
	if source == AnySource {
		c.noteVacancy(tag)
	}
	return nil
}

// probing reports whether any probe is blocked.
func (c *Comm) probing() bool {
	if c.probes == nil {
		return false
	}
	_, blocked := c.probes.Len()
	return blocked > 0
}

// wakeProbes answers the blocked probes that a newly waiting message fits.
func (c *Comm) wakeProbes(env match.Envelope) {
	for {
		o, fits, _ := c.probes.Claim(env)
		if !fits {
			return
		}
		// The policy is asked even now, so that the receive agrees with the probe.
		var err error
		if o.status, _, err = c.probe(o.rank, o.tag); err != nil {
			c.ep.fail(o, err)
		} else {
			c.ep.complete(o, nil)
		}
	}
}
