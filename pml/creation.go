package pml

import (
	"encoding/binary"

	"github.com/fairmatch/fairmatch/match"
	"github.com/fairmatch/fairmatch/pml/internal/contextid"
)

// finishCreating opens k's child, unless the collective failed with err.
func (c *Comm) finishCreating(k *collective, broadcast []byte, err error) error {
	id := contextid.World
	if err == nil && len(broadcast) < 8 {
		err = errBadBroadcast
	} else if err == nil {
		id = binary.LittleEndian.Uint64(broadcast)
	}
	wanted := k.joins && k.child.unusable == errCommNotReady //nolint:errorlint // a state, never wrapped
	if err == nil && wanted {
		err = c.openChild(k, id, broadcast[8:])
	}
	if err != nil {
		k.child.unusable = err
		k.child.signalDeparture()
	}
	for _, e := range c.ep.contexts.Finish(id) {
		_ = e.from.route(e.header, e.payload) // one from a rank that is not a member is dropped
	}
	return err
}

func (c *Comm) openChild(k *collective, id contextid.ID, parts []byte) (err error) {
	ep, child := c.ep, k.child
	g, rank, size := c.group, c.rank, c.size
	if k.op.kind == splitOp {
		if g, rank, err = c.subgroup(parts); err != nil {
			return err
		}
		size = len(g.toWorld)
	}
	if child.policy == nil {
		child.policy = c.policyFor(g)
	} else if err := validateSize(child.policy, size); err != nil {
		return err
	}
	child.open(id, g, rank, size)
	ep.created++
	child.number = ep.created
	if ep.comms == nil {
		ep.comms = map[contextid.ID]*Comm{}
	}
	ep.comms[id] = child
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
