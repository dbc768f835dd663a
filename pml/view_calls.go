package pml

import (
	"cmp"

	"github.com/fairmatch/fairmatch/internal/inspect"
	"github.com/fairmatch/fairmatch/internal/schedule"
)

// collectiveOps returns the ops of the collective calls that this rank is in.
func (c *Comm) collectiveOps() (ops []*op) {
	for _, k := range c.collectives.active {
		ops = append(ops, cmp.Or(k.op, &k.standIn))
	}
	for _, s := range c.collectives.shrinks.pending {
		ops = append(ops, s.op)
	}
	return ops
}

func (o *op) describeCollective() inspect.Op {
	c, s := o.comm, &o.comm.collectives
	d := inspect.Op{Call: o.kind.String(), Stage: inspect.Collective, Comm: c.identity(), Peer: inspect.Any}
	if o.kind == collectiveOp(schedule.Shrink) {
		d.Number, d.Shrink = uint64(o.number), true
		return d
	}
	d.Number = s.widen(o.number) + 1
	if k, _ := s.find(d.Number - 1); k != nil && k.next < len(k.Steps) && k.Steps[k.next].Action == schedule.Ask {
		d.Peer = c.worldRank(k.Steps[k.next].Peer)
	}
	return d
}
