package match

import (
	"cmp"
	"slices"
)

// Figures say how fairly an engine has served its sources so far. Messages
// that are still waiting count too.
//
// A choice is a wildcard-source probe or receive being answered with a waiting
// message, other than the one that its pattern was last answered with. A
// message is passed over by each choice that goes to another source while it is
// its own source's oldest for that pattern.
type Figures struct {
	// MaxBypass is the most times that one message was passed over, for one
	// pattern. It is what the policy answers for.
	MaxBypass int `json:"max_bypass"`
	// MaxWait is the most messages received while one message waited as its
	// source's oldest. It also shows starvation that the program causes.
	MaxWait int `json:"max_wait"`
	// MaxDepth is the peak length of the unexpected queue.
	MaxDepth int `json:"max_depth"`
	// Sources has each source that has sent a message and is not forgotten, by rank.
	Sources []SourceFigures `json:"sources"`
}

// SourceFigures are the [Figures] of one source's messages.
type SourceFigures struct {
	Source     int `json:"source"`
	Served     int `json:"served"`      // messages received
	PassedOver int `json:"passed_over"` // in all, over its messages and their patterns
	MaxBypass  int `json:"max_bypass"`
	MaxWait    int `json:"max_wait"`
}

// A tally holds a source's figures for the messages that have left the queue.
// Those of the rest follow from the baselines in the index.
type tally struct{ served, passedOver, maxBypass, maxWait uint64 }

func (t *tally) passed(times uint64) {
	if times > 0 {
		t.passedOver += times
		t.maxBypass = max(t.maxBypass, times)
	}
}

func (t *tally) waited(messages uint64) { t.maxWait = max(t.maxWait, messages) }

// Figures returns the engine's figures. Keeping them costs a few additions for
// each message; this call takes time in proportion to the sources and tags in use.
func (e *Engine[M, R]) Figures() Figures {
	// Lanes lie in memory much as their messages came. In the table's order each would miss the
	// cache, so they are found through the messages, unless those are many more.
	throughMessages := e.waiting <= 2*e.index.lanes.Len()
	tallies := make(map[int]*tally, e.index.sources.Len())
	for s := range e.index.sources.Values() {
		t := s.tally
		if s.head != nil {
			t.passed(e.index.anyTag.choices - s.unpassed)
			t.waited(e.received - s.oldestAt)
			for m := s.head; m != nil && throughMessages; m = m.newer {
				if l := m.lane; l.head == m {
					t.passed(l.pattern.choices - l.unpassed)
				}
			}
		} else if t.served == 0 {
			continue
		}
		tallies[int(s.rank)] = &t
	}
	if !throughMessages {
		for l := range e.index.lanes.Values() {
			if l.head != nil {
				tallies[int(l.source.rank)].passed(l.pattern.choices - l.unpassed)
			}
		}
	}

	f := Figures{
		MaxBypass: int(e.forgotten.maxBypass), MaxWait: int(e.forgotten.maxWait),
		MaxDepth: e.maxWaiting, Sources: make([]SourceFigures, 0, len(tallies)),
	}
	for rank, t := range tallies {
		f.Sources = append(f.Sources, SourceFigures{
			Source: rank, Served: int(t.served), PassedOver: int(t.passedOver),
			MaxBypass: int(t.maxBypass), MaxWait: int(t.maxWait),
		})
		f.MaxBypass = max(f.MaxBypass, int(t.maxBypass))
		f.MaxWait = max(f.MaxWait, int(t.maxWait))
	}
	slices.SortFunc(f.Sources, func(a, b SourceFigures) int { return cmp.Compare(a.Source, b.Source) })
	return f
}
