package policies

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/fairmatch/fairmatch/internal/table"
	"github.com/fairmatch/fairmatch/match"
)

const (
	// A weight times a quantum must fit in 64 bits with a message's size.
	maxWeight  = 1_000_000
	maxQuantum = 1 << 30

	defaultByteQuantum = 1024

	// minByteCost stands for the work of handling a message, however short.
	// Without it, a source of empty messages would never use up its turn.
	minByteCost = 64
)

// Shares configure [Weighted]. The zero value gives every source one message
// a round.
type Shares struct {
	// Weights has the weight of each rank, from 1 to 1,000,000. A rank that is
	// not listed has weight 1.
	Weights map[int]int
	// ByBytes shares out bytes instead of messages. A message then costs its
	// size, and at least 64 bytes, so that an empty one is not free.
	ByBytes bool
	// Quantum is what a source may receive in a round for each unit of its
	// weight, in messages or in bytes, up to 2^30. Zero means 1 message, or
	// 1,024 bytes. A smaller quantum interleaves the sources more finely, and
	// is no slower.
	Quantum int
}

// Validate returns an error that names a setting out of range, or nil.
func (s Shares) Validate() error {
	if s.Quantum < 0 || s.Quantum > maxQuantum {
		return fmt.Errorf("bad quantum %d: want 1 to %d, or 0 for the default", s.Quantum, maxQuantum)
	}
	for _, rank := range slices.Sorted(maps.Keys(s.Weights)) {
		if rank < 0 || rank > match.MaxTag {
			return fmt.Errorf("bad rank %d among the weights: want 0 to %d", rank, match.MaxTag)
		}
		if weight := s.Weights[rank]; weight < 1 || weight > maxWeight {
			return fmt.Errorf("bad weight %d for rank %d: want 1 to %d", weight, rank, maxWeight)
		}
	}
	return nil
}

// Weighted is deficit round-robin. The sources take turns in order of rank, and
// each turn adds weight × quantum to what a source may receive. Sources whose
// queues never empty get their weights' shares, within one quantum and one
// largest message. A source whose queue empties loses the rest of its turn. When
// a message arrives for a pattern that has none waiting, its source has the first
// turn.
//
// Each pattern is shared out by itself, so traffic on one tag does not count
// against a source on another. Probes are free, and a choice holds until its
// message is taken. Whichever receive takes a message, the source is charged.
// If that receive came out of turn, as one that names its source can, the
// source owes at most its next turn, so it is never shut out for its past.
//
// Weighted copies the weights. If shares is not valid, the policy has a method
// Validate that returns the error from [Shares.Validate], and an engine that
// uses it all the same answers each wildcard source with a [*match.ChoiceError]
// that quotes it.
func Weighted(shares Shares) match.Policy { return newWeighted("weighted", shares, false) }

// WeightedFromZero is to [Weighted] as [RoundRobinFromZero] is to [RoundRobin].
func WeightedFromZero(shares Shares) match.Policy {
	return newWeighted("weighted-from-zero", shares, true)
}

func newWeighted(name string, shares Shares, fromZero bool) match.Policy {
	if err := shares.Validate(); err != nil {
		return misconfigured{err}
	}
	shares.Weights = maps.Clone(shares.Weights)
	if shares.ByBytes {
		shares.Quantum = cmp.Or(shares.Quantum, defaultByteQuantum)
	} else {
		shares.Quantum = cmp.Or(shares.Quantum, 1)
	}
	return builtin{name, func() match.Scheduler { return &weighted{shares: shares, fromZero: fromZero} }}
}

type weighted struct {
	spares[rounds]
	shares   Shares
	fromZero bool
	// One table serves every pattern, so that none keeps room for sources that
	// have gone. See rounds.key.
	accounts table.Table[account]
}

func (*weighted) Memoryless() {}

func (s *weighted) Open(tag int) match.Chooser {
	c := s.get()
	c.scheduler, c.tag, c.round, c.cursor = s, tag, 0, 0
	return c
}

// allowance is what one turn adds to a source's credit.
func (s *weighted) allowance(rank int) uint64 {
	return uint64(cmp.Or(s.shares.Weights[rank], 1)) * uint64(s.shares.Quantum)
}

func (s *weighted) cost(m match.Candidate) uint64 {
	if s.shares.ByBytes {
		return uint64(max(m.Size, minByteCost))
	}
	return 1
}

// misconfigured is Weighted with bad shares. It chooses no source, rather than
// guess what was meant.
type misconfigured struct{ err error }

func (p misconfigured) Validate() error               { return fmt.Errorf("policy weighted: %w", p.err) }
func (p misconfigured) String() string                { return fmt.Sprintf("weighted (%v)", p.err) }
func (p misconfigured) NewScheduler() match.Scheduler { return p }
func (p misconfigured) Open(int) match.Chooser        { return p }
func (misconfigured) Add(match.Candidate)             {}
func (misconfigured) Replace(_, _ match.Candidate)    {}
func (misconfigured) Remove(match.Candidate)          {}
func (misconfigured) Choose() int                     { return match.AnySource }
