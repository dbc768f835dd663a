package pml

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/fairmatch/fairmatch/match"
	"github.com/fairmatch/fairmatch/policies"
)

// An Option configures the ranks that [New] or [NewLocal] makes.
type Option func(*config)

type config struct {
	policy match.Policy
	limits Limits
	traces map[int]io.Writer
}

// WithPolicy sets the policy of the world communicator, which those made from
// it inherit. The default is [policies.RoundRobin]. It is an error if the policy
// names a rank that the job does not have.
func WithPolicy(p match.Policy) Option {
	return func(c *config) { c.policy = p }
}

// WithLimits sets the memory budget. Fields left at zero keep their defaults.
func WithLimits(l Limits) Option {
	return func(c *config) { c.limits = l }
}

// WithTrace records every matching operation of one rank to w, in the format
// that "fairmatch audit" and "fairmatch replay" read. Other ranks ignore the
// option, so every process of a job can be given the same ones.
//
// Writes are buffered, and made under the rank's lock. [Endpoint.Snapshot]
// flushes them. So does closing the rank, which returns the first write error and
// does not close w.
func WithTrace(rank int, w io.Writer) Option {
	return func(c *config) {
		if c.traces == nil {
			c.traces = map[int]io.Writer{}
		}
		c.traces[rank] = w
	}
}

// Limits bound the memory that messages may take at a rank before it receives
// them, over all its communicators.
//
// Each source has a reserve that is always its own, and may borrow from a pool
// that all share. When a source has no bytes left, it sends only envelopes, and
// each send completes when its receive has fetched the data. When it has no
// envelopes left, its sends wait at the sender, in order.
//
// A message of up to 16 bytes fits in its envelope. A longer one counts as the
// next power of two. With n sources, the worst case in bytes is
//
//	PoolBytes + n*ReserveBytes + e*(PoolEnvelopes + n*ReserveEnvelopes)
//
// An envelope's e is 80 to 112 bytes if messages share their tags, and a few
// hundred if each has its own; docs/messaging.md has the figures for each policy.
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

func configure(size int, options []Option) (config, error) {
	c := config{policy: policies.RoundRobin()}
	if size < 1 || size > math.MaxInt32 {
		return c, fmt.Errorf("bad number of ranks %d: want 1 to %d", size, math.MaxInt32)
	}
	for _, option := range options {
		option(&c)
	}
	if c.policy == nil {
		return c, errors.New("WithPolicy was given a nil policy")
	}
	if err := validate(c.policy); err != nil {
		return c, err
	}
	if err := validateSize(c.policy, size); err != nil {
		return c, err
	}
	for rank, w := range c.traces {
		if rank < 0 || rank >= size {
			return c, fmt.Errorf("bad rank %d to trace: want 0 to %d", rank, size-1)
		}
		if w == nil {
			return c, fmt.Errorf("WithTrace was given a nil writer for rank %d", rank)
		}
	}
	return c, c.limits.settle()
}

// validate lets a policy that has settings object to them; see [match.Policy].
func validate(p match.Policy) error {
	if v, ok := p.(interface{ Validate() error }); ok {
		return v.Validate()
	}
	return nil
}

func validateSize(p match.Policy, size int) error {
	if ranked, ok := p.(match.Ranked); ok {
		return ranked.ValidateSize(size)
	}
	return nil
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
