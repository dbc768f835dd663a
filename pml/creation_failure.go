package pml

import (
	"fmt"
	"maps"
	"slices"

	"github.com/fairmatch/fairmatch/internal/schedule"
	"github.com/fairmatch/fairmatch/pml/internal/contextid"
)

// A communicator is void if its creation has failed at some member, or if it has been revoked.
// The news goes through its own tree.

// tellMembers is for a rank whose call has failed in its last barrier, which others may have passed.
func (m *creation) tellMembers() {
	rank, _ := m.members.Index(m.parent.rank)
	stub := &Comm{ep: m.child.ep, id: m.id, group: m.parent.subgroup(m.members), rank: rank, size: m.members.Len(), unusable: errCommFreed}
	text := fmt.Sprintf("its creation failed at its rank %d: on the parent communicator, %v", rank, m.parent.errorOf(m.fault))
	f := &schedule.Fault{Witness: rank, Text: text}
	if m.fault.Gone != nil {
		if gone, member := m.members.Index(*m.fault.Gone); member {
			f.Text, f.Gone = m.fault.Text, &gone
			if witness, member := m.members.Index(m.fault.Witness); member {
				f.Witness = witness
			} else if gone == rank {
				f.Text, f.Gone = text, nil
			} else {
				f.Outsider = new(m.parent.worldRank(m.fault.Witness))
			}
		}
	}
	f.Void = true
	stub.void(f)
}

func (c *Comm) hearVoid(from int, f *schedule.Fault) {
	relay := f.Relay
	f.Relay = nil
	if c.void(f); revokes(f) != revokes(c.collectives.voided) {
		return
	}
	if c.collectives.told[from] = max(c.collectives.told[from], echoed); relay != nil && *relay != c.rank {
		c.sendFault(*relay, 0, f)
	}
}

// void passes the news on, and ends c. That of a failed creation replaces a revocation, since
// a Shrink would wait for the member that does not have c.
func (c *Comm) void(f *schedule.Fault) {
	s := &c.collectives
	if s.voided != nil && (revokes(f) || !revokes(s.voided)) {
		return
	}
	s.voided, s.told = f, map[int]telling{c.rank: passed}
	c.retire()
	switch c.tellVoid(c.tree().Neighbours); {
	case !c.exists():
	case revokes(f):
		c.revoke(f)
	default:
		c.release(fmt.Errorf("communicator is unusable: %w", c.errorOf(f).Err))
	}
}

// tellVoid goes round the ranks that are gone, since nobody beyond them waits in a call and would notice.
func (c *Comm) tellVoid(members []int) {
	s := &c.collectives
	for _, rank := range members {
		if s.told[rank] == 0 {
			s.told[rank] = sent
			c.sendFault(rank, 0, s.voided)
			c.passVoid(rank)
		}
	}
}

// A telling is how far the news has got with one rank.
type telling uint8

const (
	sent   telling = iota + 1
	echoed         // it has passed the news on, but those packets are lost if it fails
	passed         // this rank has gone round it
)

func (c *Comm) passVoid(rank int) {
	s := &c.collectives
	if s.told[rank] != sent && s.told[rank] != echoed || !c.peer(rank).gone {
		return
	}
	if _, cause := c.ep.departure(c.worldRank(rank)); cause != nil || s.told[rank] == sent {
		s.told[rank] = passed
		beyond, relay := schedule.NewTree(rank, c.size).Neighbours, *s.voided
		c.tellVoid(beyond)
		relay.Relay = &rank // in case only the link has failed
		for _, other := range slices.Concat(beyond, c.tree().Neighbours) {
			if other != c.rank {
				c.sendFault(other, 0, &relay)
			}
		}
	}
}

// retire keeps a communicator that is gone, for the faults and agreements that come for it. That is
// until the rank closes: any member may be late or cut off, and would wait for ever for an answer.
func (c *Comm) retire() {
	calls := &c.ep.calls
	if calls.retired == nil {
		calls.retired = map[contextid.ID]*Comm{}
	}
	calls.retired[c.id] = c
}

// loseInRetired acts on a departure.
func (ep *Endpoint) loseInRetired(worldRank int) {
	for _, id := range slices.Sorted(maps.Keys(ep.calls.retired)) {
		c := ep.calls.retired[id]
		if rank, member := c.rankOf(worldRank); member {
			c.passVoid(rank)
		}
	}
}
