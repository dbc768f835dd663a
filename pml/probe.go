package pml

import (
	"context"

	"github.com/fairmatch/fairmatch/internal/trace"
	"github.com/fairmatch/fairmatch/match"
)

// Iprobe reports the message that a receive with the same arguments would
// take, with its full size, and leaves it in place. It never blocks.
//
// If source has left and has nothing that fits, the error is a [*PeerError].
func (c *Comm) Iprobe(source, tag int) (st Status, found bool, err error) {
	if st, _, found, err = c.look(probeOp, source, tag); !found && err == nil && c.ep.poll() {
		st, _, found, err = c.look(probeOp, source, tag)
	}
	return st, found, err
}

// look is a probe or a matched probe that neither blocks nor polls. It takes the lock,
// unless no message waits: a loop of probes must leave the lock to the senders.
func (c *Comm) look(kind opKind, source, tag int) (st Status, m message, found bool, err error) {
	if c.empty.Load() && source == AnySource && validPattern(tag) {
		return emptyStatus(), m, false, nil
	}
	c.lockToChoose(source)
	defer c.ep.unlock()
	if !c.canReceive(source, tag) {
		st, err = c.answerAtOnce(kind, source, tag)
		return st, m, err == nil, err
	}
	if st, m, found, err = c.ask(kind, source, tag); found {
		return st, m, true, nil
	}
	// A wildcard finds nothing without error even when every peer has left, so that
	// a loop can drain what they sent.
	if err == nil && source != AnySource {
		err = c.expect(source)
	}
	if err != nil {
		return st, m, false, failure(kind, source, tag, err)
	}
	if waiting, _ := c.engine.Len(); waiting == 0 && source == AnySource && c.ep.recorder == nil {
		c.empty.Store(true)
	}
	return st, m, false, nil
}

// ask puts a probe or a matched probe to the engine.
func (c *Comm) ask(kind opKind, source, tag int) (st Status, m message, found bool, err error) {
	var env match.Envelope
	line := trace.Probe
	if kind == probeOp {
		m, env, found, err = c.engine.Probe(source, tag)
	} else {
		line = trace.Mprobe
		m, env, found, err = c.engine.Take(source, tag)
	}
	if err == nil {
		c.recordAnswer(line, source, tag, false, env, found)
	}
	if !found {
		return emptyStatus(), m, false, err
	}
	if kind == mprobeOp {
		c.waits.collected++
	}
	return statusOf(env, env.Size), m, true, nil
}

// Probe is Iprobe, but waits for a message until ctx ends. Another goroutine
// may receive the message before this one does; Mprobe has no such race.
func (c *Comm) Probe(ctx context.Context, source, tag int) (Status, error) {
	if err := ctx.Err(); err != nil {
		return emptyStatus(), failure(probeOp, source, tag, err)
	}
	c.lockToChoose(source)
	defer c.ep.unlock()
	if !c.canReceive(source, tag) {
		return c.answerAtOnce(probeOp, source, tag)
	}
	st, _, found, err := c.ask(probeOp, source, tag)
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
	return o.finishReceive(ctx).recycle()
}

// noteWaiting shows probes a message that has begun to wait.
func (c *Comm) noteWaiting(env match.Envelope) {
	if c.empty.Load() {
		c.empty.Store(false)
	}
	for c.probes != nil {
		o, fits, _ := c.probes.Claim(env)
		if !fits {
			return
		}
		// The policy is asked even now, so that the receive agrees with the probe.
		var err error
		if o.status, _, _, err = c.ask(probeOp, o.rank, o.tag); err != nil {
			o.fail(err)
		} else {
			o.complete(nil)
		}
	}
}
