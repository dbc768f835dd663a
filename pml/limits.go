package pml

import (
	"cmp"
	"fmt"
	"math"

	"github.com/fairmatch/fairmatch/pml/internal/flow"
	"github.com/fairmatch/fairmatch/pml/internal/wire"
)

// Limits bound the memory that messages may take at a rank before it receives
// them, over all its communicators.
//
// Each source has a reserve that is always its own, and may borrow from a pool
// that all share. When a source has no bytes left, it sends only envelopes, and
// each send completes when its receive has the data. When it has no
// envelopes left, its sends wait at the sender, in order.
//
// A message of up to 16 bytes fits in its envelope. A longer one counts as the
// next power of two. With n sources, the worst case in bytes is
//
//	PoolBytes + n*ReserveBytes + e*(PoolEnvelopes + n*ReserveEnvelopes)
//
// A source counts once more in n, with at least 16 envelopes, for each communicator
// on which it sends with a reserve of its own; see [Comm.Reserve].
//
// An envelope's e is 80 to 104 bytes if messages share their tags, and a few
// hundred if each has its own; docs/flow-control.md has the figures for each policy.
//
// All ranks of a job must agree on EagerBytes and on the reserves.
type Limits struct {
	// EagerBytes is the size of the largest message that is sent without
	// waiting for its receive. It is at most [MaxPayload] and, rounded up to a
	// power of two, at most half of ReserveBytes. The default is 16 KiB, or as
	// much as ReserveBytes allows.
	EagerBytes int `json:"eager_bytes"`

	// ReserveBytes and ReserveEnvelopes also bound what a source has in flight,
	// so raise them on a network with long round trips. The defaults are 64 KiB,
	// or as much as EagerBytes needs, and 256.
	ReserveBytes     int `json:"reserve_bytes"`
	ReserveEnvelopes int `json:"reserve_envelopes"`

	// The defaults of PoolBytes and PoolEnvelopes are 32 MiB and 131,072.
	PoolBytes     int `json:"pool_bytes"`
	PoolEnvelopes int `json:"pool_envelopes"`
}

// settle checks the limits and fills in the defaults.
func (l *Limits) settle() error {
	for _, field := range []struct {
		name       string
		value, max int
	}{
		{"EagerBytes", l.EagerBytes, MaxPayload},
		{"ReserveBytes", l.ReserveBytes, 1 << 30},
		{"ReserveEnvelopes", l.ReserveEnvelopes, 1 << 30},
		{"PoolBytes", l.PoolBytes, math.MaxInt / 2},
		{"PoolEnvelopes", l.PoolEnvelopes, math.MaxInt / 2},
	} {
		if field.value < 0 || field.value > field.max {
			return fmt.Errorf("bad limit %s %d: want 1 to %d, or 0 for the default", field.name, field.value, field.max)
		}
	}
	l.ReserveBytes = cmp.Or(l.ReserveBytes, max(64<<10, 4*storage(l.EagerBytes)))
	if l.EagerBytes == 0 {
		for l.EagerBytes = 16 << 10; 2*storage(l.EagerBytes) > l.ReserveBytes; {
			l.EagerBytes /= 2
		}
	}
	l.ReserveEnvelopes = cmp.Or(l.ReserveEnvelopes, 256)
	l.PoolBytes = cmp.Or(l.PoolBytes, 32<<20)
	l.PoolEnvelopes = cmp.Or(l.PoolEnvelopes, 128<<10)

	// A source is topped up when half its reserve is spent, and must be able to
	// send any eager message until then.
	if need := 2 * storage(l.EagerBytes); need > l.ReserveBytes {
		return fmt.Errorf("bad limit ReserveBytes %d: EagerBytes %d needs at least %d", l.ReserveBytes, l.EagerBytes, need)
	}
	return nil
}

func (l Limits) newPool() flow.Pool[*account] {
	return flow.NewPool[*account](flow.Amount{Envelopes: l.PoolEnvelopes, Bytes: l.PoolBytes}, storage(l.EagerBytes))
}

// laneEnvelopes is the least that a communicator's own reserve has. The library counts on it,
// so that no limits can put a message that it needs behind a few that have come early.
const laneEnvelopes = 16

// reserve returns that of a peer's shared lane, or of one that a communicator has to itself.
func (l Limits) reserve(own bool) flow.Amount {
	if own {
		l.ReserveEnvelopes = max(l.ReserveEnvelopes, laneEnvelopes)
	}
	return flow.Amount{Envelopes: l.ReserveEnvelopes, Bytes: l.ReserveBytes}
}

func (l Limits) hello() wire.Hello {
	return wire.Hello{EagerBytes: l.EagerBytes, ReserveBytes: l.ReserveBytes, ReserveEnvelopes: l.ReserveEnvelopes}
}

func (l Limits) checkHello(h wire.Hello) error {
	if h == l.hello() {
		return nil
	}
	return fmt.Errorf("its limits differ: EagerBytes, ReserveBytes and ReserveEnvelopes are %d, %d and %d there, "+
		"and %d, %d and %d here; give every rank the same",
		h.EagerBytes, h.ReserveBytes, h.ReserveEnvelopes, l.EagerBytes, l.ReserveBytes, l.ReserveEnvelopes)
}
