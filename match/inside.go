package match

import (
	"iter"

	"github.com/fairmatch/fairmatch/internal/engines"
)

// An inside is an Engine as an [engines.Inside].
type inside[M, R any] Engine[M, R]

type door = engines.Door

func (in *inside[M, R]) Arrival(source, tag int) uint64 {
	if source != AnySource {
		if m, _ := (*Engine[M, R])(in).find(source, tag); m != nil {
			return m.arrival
		}
	}
	return in.arrivals + 1
}

// backlogDepth bounds the messages of one source that Backlogs looks at.
const backlogDepth = 16

func (in *inside[M, R]) Backlogs() iter.Seq[engines.Backlog] {
	return func(yield func(engines.Backlog) bool) {
		if in.waiting == 0 {
			return
		}
		for s := range in.index.sources.Values() {
			if s.head == nil {
				continue
			}
			bypass := in.index.anyTag.choices - s.unpassed
			for m, n := s.head, 0; m != nil && n < backlogDepth; m, n = m.newer, n+1 {
				bypass = max(bypass, m.lane.pattern.choices-m.lane.unpassed)
			}
			if !yield(engines.Backlog{Source: int(s.rank), Arrival: s.head.arrival, Bypass: int(bypass)}) {
				return
			}
		}
	}
}
