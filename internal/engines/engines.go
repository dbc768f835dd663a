// Package engines has the calls on a match.Engine that only pml needs, so that
// package match does not export them.
package engines

import "iter"

// Inside is an engine, with those calls.
type Inside interface {
	// Arrival returns the match.Candidate.Arrival of the oldest waiting message from one source
	// that fits tag. If there is none, it returns that of the next message to be queued.
	Arrival(source, tag int) uint64
	// Backlogs yields each source that has a message waiting, in no order. It looks only at a
	// source's 16 oldest, so it costs the same however many wait. The engine must not change
	// meanwhile.
	Backlogs() iter.Seq[Backlog]
	// UseCache counts what the engine keeps for reuse against c, or if that is nil, against no
	// Cache. A Cache refers to its engines, so give nil to one that is no longer wanted.
	UseCache(c *Cache)
}

// A Backlog says how one source's waiting messages have fared so far, in the terms of match.Figures.
type Backlog struct {
	Source int
	// Arrival numbers the oldest of them, as in a match.Candidate.
	Arrival uint64
	// Bypass is the most times that one of them has been passed over, for one pattern.
	Bypass int
}

// A Door leads to an engine's Inside. The engine embeds it under an alias in lower case, and
// so exports nothing.
type Door struct{ in Inside }

// DoorTo returns the door of an engine.
func DoorTo(in Inside) Door { return Door{in} }

func (d *Door) inside() Inside { return d.in }

// Of returns the inside of a *match.Engine.
func Of(engine interface{ inside() Inside }) Inside { return engine.inside() }
