package pml

import (
	"encoding/binary"

	"github.com/fairmatch/fairmatch/match"
)

// A commID names a communicator on the wire. It is the world rank that led its
// creation, and that rank's count of creations, so none is ever used twice. The
// colors of one split share an id, since they never talk to each other.
type commID uint64

const worldID commID = 0

// creation is a rank's state for making communicators.
//
// No rank finishes a creation before all have entered it, and none is given its id
// until then. So a packet with an unknown id is early only while this rank has a
// creation pending, and only if the id is newer than any that it had from the same
// leader when it last had none pending. Otherwise it is for a freed communicator.
type creation struct {
	led, finished int
	pending       int
	settled       map[int]commID      // the newest id, by leader, when pending was last 0
	recent        map[commID]struct{} // the ids learnt since
	early         []early
	discarded     int // messages that came for freed communicators
}

func (id commID) leader() int { return int(id >> 33) }

func (cr *creation) mayYetOpen(id commID) bool {
	_, learnt := cr.recent[id]
	return cr.pending > 0 && id > cr.settled[id.leader()] && !learnt
}

// finish ends a creation, whose verdict starts with its id if it got one.
func (cr *creation) finish(verdict []byte, err error) {
	if err == nil && len(verdict) >= 8 {
		if cr.recent == nil {
			cr.recent, cr.settled = map[commID]struct{}{}, map[int]commID{}
		}
		cr.recent[commID(binary.LittleEndian.Uint64(verdict))] = struct{}{}
	}
	if cr.pending--; cr.pending == 0 {
		for id := range cr.recent {
			cr.settled[id.leader()] = max(cr.settled[id.leader()], id)
		}
		clear(cr.recent)
	}
}

// An early is a message, or a step of a collective, for an unknown communicator.
type early struct {
	header  Header
	size    int
	message message
	payload []byte // of a collective's step
}

// name puts a new id in front of the parts of a creation that this rank leads.
func (cr *creation) name(worldRank int, parts []byte) []byte {
	cr.led++
	return append(binary.LittleEndian.AppendUint64(nil, uint64(worldRank)<<33|uint64(cr.led)), parts...)
}

func (ep *Endpoint) keepEarly(e early) {
	switch {
	case ep.creation.mayYetOpen(e.header.commID()):
		ep.creation.early = append(ep.creation.early, e)
	case e.header.kind() != collectivePacket:
		ep.creation.discarded++
		ep.discard(e.message, e.size)
	}
}

// finishCreating opens k's child, unless the collective failed with err.
func (c *Comm) finishCreating(k *collective, verdict []byte, err error) error {
	ep, child := c.ep, k.child
	ep.creation.finish(verdict, err)
	wanted := child.unusable == errCommUnborn && (k.op.kind == dupOp || k.own != nil) //nolint:errorlint // a state, never wrapped
	if err == nil && wanted {
		err = c.openChild(k, verdict)
	}
	if err != nil {
		child.unusable = err
		child.signalDeparture()
	}

	kept := ep.creation.early
	ep.creation.early = nil
	for _, e := range kept {
		ep.replay(e)
	}
	return err
}

func (c *Comm) openChild(k *collective, verdict []byte) (err error) {
	ep, child := c.ep, k.child
	if len(verdict) < 8 {
		return errBadVerdict
	}
	g, rank, size := c.group, c.rank, c.size
	if k.op.kind == splitOp {
		if g, rank, err = c.subgroup(verdict[8:]); err != nil {
			return err
		}
		size = len(g.toWorld)
	}
	if child.policy == nil {
		child.policy = c.policyFor(g)
	} else if err := validateSize(child.policy, size); err != nil {
		return err
	}
	child.open(commID(binary.LittleEndian.Uint64(verdict)), g, rank, size)
	ep.creation.finished++
	child.number = ep.creation.finished
	if ep.comms == nil {
		ep.comms = map[commID]*Comm{}
	}
	ep.comms[child.id] = child
	return nil
}

// policyFor returns c's policy as it applies to the ranks of g, which are all in c.
func (c *Comm) policyFor(g *group) match.Policy {
	ranked, ok := c.policy.(match.Ranked)
	if !ok || g == c.group {
		return c.policy
	}
	old := make([]int, len(g.toWorld))
	for rank, worldRank := range g.toWorld {
		old[rank], _ = c.rankOf(worldRank)
	}
	return ranked.Renumber(old)
}

// replay offers an early packet again, now that a creation has ended.
func (ep *Endpoint) replay(e early) {
	c := ep.comm(e.header.commID())
	if c == nil {
		ep.keepEarly(e)
		return
	}
	source, member := c.rankOf(e.message.from.rank)
	switch {
	case e.header.kind() == collectivePacket:
		_ = ep.collectiveStep(e.message.from, e.header, e.payload) // it ignores a stranger's
	case member:
		c.arrive(match.Envelope{Source: source, Tag: e.header.tag(), Size: e.size}, e.message)
	default:
		ep.discard(e.message, e.size)
	}
}
