package pml

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/fairmatch/fairmatch/internal/text/explain"
	"github.com/fairmatch/fairmatch/match"
)

// failure puts a cause in the context of the call that met it. Ranks are c's, so on any
// communicator but the world it says which that is, and who they are in the world.
func (c *Comm) failure(kind opKind, rank, tag int, cause error) error {
	if cause == errRejected && c.revoked != nil { //nolint:errorlint // it is never wrapped
		cause = c.revoked
	}
	call, named := kind.String(), AnySource
	switch {
	case kind >= barrierOp:
	case kind.sends():
		call, named = fmt.Sprintf("%s to rank %d%s, tag %d", kind, rank, c.inWorld(rank), tag), rank
	default:
		call, named = fmt.Sprintf("%s from %s%s, %s", kind, explain.Source(rank), c.inWorld(rank), explain.Tag(tag)), rank
	}
	if c.number != 0 || c.sight.name != "" {
		call += " on " + c.name()
	}
	if peer, ok := errors.AsType[*PeerError](cause); ok && peer.Rank != named {
		return fmt.Errorf("%s: %w%s", call, cause, c.inWorld(peer.Rank))
	}
	return fmt.Errorf("%s: %w", call, cause)
}

// name uses the one that the program gave c, or the number that c has in this rank's snapshots and traces.
func (c *Comm) name() string {
	if c.sight.name != "" {
		return fmt.Sprintf("communicator %q", c.sight.name)
	}
	if c.number == 0 {
		return "the world communicator"
	}
	return fmt.Sprint("communicator ", c.number)
}

// inWorld gives " (world rank 3)" to follow ranks of c, or nothing if they are the same there.
func (c *Comm) inWorld(ranks ...int) string {
	world := slices.Clone(ranks)
	for i, rank := range ranks {
		if rank >= 0 && rank < c.size {
			world[i] = c.worldRank(rank)
		}
	}
	if slices.Equal(world, ranks) {
		return ""
	}
	return " (" + explain.List("world rank", world) + ")"
}

// notBegun is the error of a blocking call on a nil communicator, or whose context had
// ended with cause. It takes the lock.
func (c *Comm) notBegun(kind opKind, rank, tag int, cause error) error {
	if c == nil {
		return errNilComm
	}
	c.ep.lock()
	defer c.ep.unlock()
	if kind.sends() {
		return c.notSent(kind, rank, tag, cause)
	}
	return c.failure(kind, rank, tag, cause)
}

func indexed(i int, err error) error { return fmt.Errorf("request %d: %w", i, err) }

func (c *Comm) truncated(env match.Envelope, stored int) error {
	return fmt.Errorf("%w (it has %d bytes, and the buffer holds %d)",
		c.failure(recvOp, env.Source, env.Tag, ErrTruncated), env.Size, stored)
}

func (c *Comm) notSent(kind opKind, dst, tag int, cause error) error {
	return fmt.Errorf("%w; nothing was sent", c.failure(kind, dst, tag, cause))
}

// stalled is the error of a wait for o whose context has ended.
func (o *op) stalled(ctx context.Context) error {
	if o.state == inPair {
		return o.comm.ep.pairs[o].stalled(ctx)
	}
	return fmt.Errorf("%w (%s)", o.comm.failure(o.kind, o.rank, o.tag, ctx.Err()), o.delay())
}

// delay says why a pending op has not completed.
func (o *op) delay() string {
	c := o.comm
	switch o.state {
	case posted:
		return c.miss(o.rank, o.tag) + c.backpressure(o.rank) + c.whoLeft(o.rank)
	case awaitingCredit:
		return fmt.Sprintf("rank %d has granted no room for more messages that it has not received, so flow control is holding %s here",
			o.rank, explain.Count(c.lane(c.peer(o.rank)).held, "send"))
	case awaitingCTS:
		why := "its budget of bytes is used up"
		if o.kind == ssendOp {
			why = "the send is synchronous"
		} else if len(o.buf) > c.ep.limits.EagerBytes {
			why = fmt.Sprintf("%d bytes is over the eager limit of %d", len(o.buf), c.ep.limits.EagerBytes)
		}
		return fmt.Sprintf("rank %d has not started a receive for it, which it must because %s", o.rank, why)
	case sendingData, receivingData:
		return fmt.Sprintf("matched with rank %d, and %d of %d bytes have moved", o.counterpart(), o.moved, o.wanted)
	case inCollective:
		return o.collectiveDelay()
	default:
		return "the transport has not yet returned from sending it"
	}
}

// miss says what waits, given that nothing on c fits, and whether something would on another communicator.
func (c *Comm) miss(source, tag int) string {
	here := explain.Miss(c.engine, source)
	var elsewhere *Comm
	var found match.Envelope
	consider := func(other *Comm) {
		if other != c && (elsewhere == nil || other.number < elsewhere.number) {
			if env, ok := other.waitingFor(c, source, tag); ok {
				elsewhere, found = other, env
			}
		}
	}
	consider(c.ep.world)
	for _, other := range c.ep.comms {
		consider(other)
	}
	if elsewhere == nil {
		return here
	}
	return fmt.Sprintf("on this communicator, %s; but one from rank %d with tag %d waits on %s", here, found.Source, found.Tag, elsewhere.name())
}

// mostSearched bounds the messages of a communicator that a wildcard's timeout looks through.
const mostSearched = 1000

// waitingFor finds a message on c that a receive on asker would fit, and gives its source as a
// rank of asker. It must not ask the policy, for which that would be a choice.
func (c *Comm) waitingFor(asker *Comm, source, tag int) (env match.Envelope, found bool) {
	waiting, _ := c.engine.Len()
	if waiting > 0 && source != AnySource {
		if from, member := c.rankOf(asker.worldRank(source)); member {
			_, env, found, _ = c.engine.Probe(from, tag)
			env.Source = source
		}
	} else if waiting > 0 && waiting <= mostSearched {
		for env = range c.engine.Unexpected(AnySource) {
			if env.Source, found = asker.rankOf(c.worldRank(env.Source)); found && (tag == AnyTag || tag == env.Tag) {
				return env, true
			}
		}
		found = false
	}
	return env, found
}

// whoLeft adds the ranks that can no longer answer a wildcard.
func (c *Comm) whoLeft(source int) (text string) {
	if source != AnySource {
		return ""
	}
	var closed, failed []int
	var cause error
	for _, gone := range c.departures() {
		if gone.Err == nil {
			closed = append(closed, gone.Rank)
		} else {
			failed, cause = append(failed, gone.Rank), cmp.Or(cause, gone.Err)
		}
	}
	if failed != nil {
		text = fmt.Sprintf("; %s failed: %v", c.ranksHave(failed), cause)
	}
	if closed != nil {
		text += fmt.Sprintf("; %s closed", c.ranksHave(closed))
	}
	return text
}

// ranksHave gives "rank 2 has" or "ranks 1, 4-9 have".
func (c *Comm) ranksHave(ranks []int) string {
	if len(ranks) == 1 {
		return fmt.Sprintf("rank %d%s has", ranks[0], c.inWorld(ranks...))
	}
	list, more := explain.Ranges(ranks, mostExplained)
	if more > 0 {
		list += fmt.Sprintf(" and %d more", more)
	}
	return fmt.Sprintf("ranks %s%s have", list, c.inWorld(ranks...))
}

// backpressure adds that the message wanted may be stuck behind flow control.
func (c *Comm) backpressure(source int) string {
	if source == AnySource && c.ep.pool.OutOfEnvelopes() {
		return "; this rank's envelopes are used up, so senders may be holding more"
	}
	if source != AnySource && c.outOfEnvelopes(c.peer(source)) {
		return "; its envelopes are used up, so it may be holding more"
	}
	return ""
}
