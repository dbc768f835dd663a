package policies

import (
	"github.com/fairmatch/fairmatch/internal/container/freelist"
	"github.com/fairmatch/fairmatch/match"
)

// LowestRank always takes the lowest waiting rank, as Open MPI did in 2011. It
// promises nothing: a few busy low ranks starve all the others.
func LowestRank() match.Policy {
	return builtin{"lowest-rank", func() match.Scheduler { return new(fixedScan) }}
}

// SharedCursor takes the next waiting rank after the last one answered, as
// Open MPI 5 does. One cursor serves the whole communicator. It starts on rank
// 0, and every answer to a wildcard source moves it, a probe's too.
//
// It promises nothing: a loop over two tags, or a wildcard probe followed by a
// wildcard receive, can skip the same sources for ever.
func SharedCursor() match.Policy {
	return builtin{"shared-cursor", func() match.Scheduler { return &scan{start: 1, moves: true} }}
}

// A scan searches upward from one starting rank, whatever the pattern.
type scan struct {
	free    freelist.List[scanner]
	bitmaps bitmapPool
	start   uint
	moves   bool
}

// A fixedScan is a scan that never moves.
type fixedScan struct{ scan }

func (*fixedScan) Memoryless() {}

func (s *scan) Open(int) match.Chooser {
	c := s.free.GetOrNew()
	c.scan = s
	return c
}

type scanner struct {
	scan    *scan
	waiting rankSet
}

func (c *scanner) Add(m match.Candidate) { c.waiting.add(m.Source, &c.scan.bitmaps) }

func (c *scanner) Replace(_, _ match.Candidate) {}

func (c *scanner) Remove(taken match.Candidate) {
	if c.waiting.remove(taken.Source); c.waiting.len == 0 {
		c.scan.free.Put(c, freeLimit)
	}
}

func (c *scanner) Choose() int {
	source := c.waiting.from(c.scan.start)
	if c.scan.moves {
		c.scan.start = uint(source) + 1
	}
	return source
}
