package coll

import (
	"context"
	"math/bits"

	"github.com/fairmatch/fairmatch/internal/schedule"
	"github.com/fairmatch/fairmatch/pml"
)

// Bcast copies the root's values to those of every other rank.
func Bcast[T pml.Element](ctx context.Context, c *pml.Comm, root int, values []T) error {
	return bcast(new(call), c, root, values).run(ctx)
}

// Ibcast starts a [Bcast].
func Ibcast[T pml.Element](c *pml.Comm, root int, values []T) (*pml.Request, error) {
	return bcast(new(call), c, root, values).start()
}

func bcast[T pml.Element](k *call, c *pml.Comm, root int, values []T) *call {
	return begin(k, c, schedule.Bcast, buildBcast, len(values), nil, values).withRoot(root)
}

func buildBcast(p *schedule.Plan) {
	if len(p.In) > p.EagerBytes {
		p.Barrier()
		bcastBinomial(p)
		return
	}
	// Short values spread along the tree from wherever the root is.
	source := p.Rank
	if p.Rank != p.Root {
		source = p.Toward(p.Root)
		p.Ask(source, p.In)
	}
	for _, rank := range p.Neighbours {
		if rank != source {
			p.Send(rank, p.In)
		}
	}
	p.BarrierUnlessAhead()
}

// bcastBinomial doubles the ranks that have the values in each round.
func bcastBinomial(p *schedule.Plan) {
	own := (p.Rank - p.Root + p.Size) % p.Size
	distance := 1 << bits.Len(uint(p.Size-1))
	if own > 0 {
		distance = own & -own
		p.Recv((p.Root+own-distance)%p.Size, p.In)
	}
	for distance /= 2; distance > 0; distance /= 2 {
		if own+distance < p.Size {
			p.Send((p.Rank+distance)%p.Size, p.In)
		}
	}
}
