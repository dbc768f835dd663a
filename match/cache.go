package match

import "github.com/fairmatch/fairmatch/internal/engines"

// A chain holds free nodes. It begins with no room, and gains some only as nodes are
// allocated. So steady traffic pays nothing for the count in its [engines.Cache].
type chain[T any] struct {
	head        *T
	room, limit int32 // the limit is the nodes and the room together
}

// widen makes room for one more node, if it may.
func (c *chain[T]) widen(s *engines.Share) {
	if c.limit < engines.FreeLimit {
		c.limit++
		c.room++
		s.Grow()
	}
}

func (in *inside[M, R]) UseCache(c *engines.Cache) {
	in.Trim(engines.Unused{})
	in.index.share.Join(c, in)
}

// Trim also covers the tables and the policy. What those keep is not counted, since they gain
// it only as lanes and receives come and go.
func (in *inside[M, R]) Trim(engines.Unused) {
	x := &in.index
	x.share.Empty()
	in.freeMessages, in.freeReceives = chain[message[M, R]]{}, chain[receive[M, R]]{}
	for _, l := range x.retired {
		x.evictLane(l)
	}
	x.retired, x.evict = nil, 0
	x.lanes.Shrink()
	x.sources.Shrink()
	x.patterns.Shrink()
	if x.anyTag.candidates == 0 {
		x.anyTag.chooser = nil
	}
	engines.Trim(in.scheduler)
}
