// Package agreement is how the ranks of a Shrink agree on who remains, as a pure state machine.
//
// Each rank reports whom it has lost to its leader, the lowest rank that it has not lost. The
// leader decides once every rank has reported or is lost to it. As in ULFM's early-returning
// agreement, a rank returns as soon as it has the decision, and keeps that for whoever asks
// later. So a new leader, which asks everyone, adopts what any survivor has returned with.
//
// ULFM takes a lost rank to be dead. Here only the link may be, so nobody believes hearsay.
// A leader probes each rank that another has lost. If that answers, both live, and one of
// the two is left out.
//
// A new leader cannot ask a rank that it is cut off from, and that rank may have returned with the
// old leader's decision. So those left out of a new leader's decision are told, by everyone.
package agreement

import (
	"cmp"
	"slices"
)

// A Kind says what a message is.
type Kind uint8

// The kinds of message.
const (
	Report   Kind = iota // to a leader
	Query                // from a leader, for the decision if there is one
	Probe                // likewise, or else for an Alive
	Alive                // answers a Probe
	Decision             // answers any of those
	Notice               // the sender has the decision with this ID
)

// A Message is what ranks send each other.
type Message struct {
	Kind  Kind
	Ranks []int  `json:",omitempty"` // in order: those lost, or those left out
	ID    uint64 `json:",omitempty"` // of the new communicator
	// Position is a number of the caller's. That of a decision is 0 unless all ranks reported the same.
	Position uint64 `json:",omitempty"`
}

// A Host is the rank that a round runs at.
type Host interface {
	Send(to int, m *Message)
	// Lost reports whether a rank is gone, as seen from here. If not, Advance must follow once it is.
	Lost(rank int) bool
	// Report returns this rank's report as it stands.
	Report() *Message
	NewID() uint64
}

// A Round is one agreement at one rank. It may hear from others before the rank has entered
// it, and must go on hearing them after it has ended. The zero Round has heard nothing.
type Round struct {
	decision *Message
	returned bool
	rivals   map[int]uint64 // the IDs of other ranks' decisions, which may differ from that here

	asking  []int
	reports map[int]*Message

	leader   int
	reported bool
	heard    int          // a leader has heard from the ranks below this, or lost them
	probed   map[int]bool // whether each has answered; nil until all have reported
}

// Hear takes a message, and answers it if it can. Advance must follow, if the rank has entered.
func (r *Round) Hear(send func(to int, m *Message), from int, m *Message) {
	switch {
	case m.Kind == Notice:
		r.noteRival(from, m.ID)
	case m.Kind == Decision && r.decision != nil && m.ID != r.decision.ID:
		r.noteRival(from, m.ID)
		send(from, &Message{Kind: Notice, ID: r.decision.ID})
	case m.Kind == Decision:
		r.decide(send, m)
	case r.decision != nil:
		send(from, r.decision)
	case m.Kind == Probe:
		send(from, &Message{Kind: Alive})
	case m.Kind == Alive:
		if r.probed != nil {
			r.probed[from] = true
		}
	default:
		if r.asking = append(r.asking, from); m.Kind == Report {
			r.keep(from, m)
		}
	}
}

func (r *Round) noteRival(rank int, id uint64) {
	if r.rivals == nil {
		r.rivals = map[int]uint64{}
	}
	r.rivals[rank] = id
}

func (r *Round) keep(from int, report *Message) {
	if r.reports == nil {
		r.reports = map[int]*Message{}
	}
	r.reports[from] = report
}

func (r *Round) decide(send func(to int, m *Message), decision *Message) {
	if r.decision == nil {
		for _, rank := range r.asking {
			send(rank, decision)
		}
		*r = Round{decision: decision, rivals: r.rivals}
	}
}

// Overruled reports whether a rank that remains, by the decision here, is known to have another.
func (r *Round) Overruled() bool {
	for rank, id := range r.rivals {
		if r.decision != nil && id != r.decision.ID && !slices.Contains(r.decision.Ranks, rank) {
			return true
		}
	}
	return false
}

// Advance goes as far as it can. It returns the decision, or else a rank that it waits for.
func (r *Round) Advance(h Host, rank, size int) (decision *Message, awaited int) {
	if decision, awaited = r.advance(h, rank, size); decision == nil || r.returned {
		return decision, awaited
	}
	if r.returned = true; slices.Contains(decision.Ranks, 0) {
		for _, other := range decision.Ranks {
			if other != rank {
				h.Send(other, &Message{Kind: Notice, ID: decision.ID})
			}
		}
	}
	return decision, 0
}

func (r *Round) advance(h Host, rank, size int) (decision *Message, awaited int) {
	if r.decision != nil {
		return r.decision, 0
	}
	for ; r.leader < rank && h.Lost(r.leader); r.leader++ {
		r.reported = false
	}
	if r.leader < rank {
		if !r.reported {
			h.Send(r.leader, h.Report())
		}
		r.reported = true
		return nil, r.leader
	}
	if !r.reported {
		r.reported, r.heard = true, rank+1
		r.keep(rank, h.Report())
		for other := rank + 1; other < size; other++ {
			h.Send(other, &Message{Kind: Query})
		}
	}
	for ; r.heard < size; r.heard++ {
		if r.reports[r.heard] == nil && !h.Lost(r.heard) {
			return nil, r.heard
		}
	}
	if r.probed == nil {
		r.probe(h, rank, size)
	}
	for other, alive := range r.probed {
		if !alive && !h.Lost(other) {
			return nil, other
		}
	}
	r.decide(h.Send, r.choose(h, rank, size))
	return r.decision, 0
}

func (r *Round) probe(h Host, rank, size int) {
	r.probed = map[int]bool{}
	for from := rank + 1; from < size; from++ {
		if r.reports[from] == nil {
			continue
		}
		for _, other := range r.reports[from].Ranks {
			if _, sent := r.probed[other]; !sent && other > rank && other < size {
				r.probed[other] = false
				h.Send(other, &Message{Kind: Probe})
			}
		}
	}
}

// choose leaves out the ranks that the leader has lost, and one end of each cut link: that
// with more of them, or else the higher.
func (r *Round) choose(h Host, rank, size int) *Message {
	d := &Message{Kind: Decision, ID: h.NewID(), Position: r.reports[rank].Position}
	remains := func(other int) bool { return other == rank || other > rank && other < size && !h.Lost(other) }
	cuts := map[int][]int{}
	var ends []int
	for a := range size {
		if !remains(a) {
			d.Ranks = append(d.Ranks, a)
			continue
		}
		if r.reports[a].Position != d.Position {
			d.Position = 0
		}
		for _, b := range r.reports[a].Ranks {
			if remains(b) {
				cuts[a], cuts[b], ends = append(cuts[a], b), append(cuts[b], a), append(ends, a, b)
			}
		}
	}
	for end, others := range cuts {
		slices.Sort(others)
		cuts[end] = slices.Compact(others)
	}
	slices.SortFunc(ends, func(a, b int) int { return cmp.Or(len(cuts[a])-len(cuts[b]), a-b) })
	kept := map[int]bool{}
	for _, end := range slices.Compact(ends) {
		if kept[end] = !slices.ContainsFunc(cuts[end], func(other int) bool { return kept[other] }); !kept[end] {
			d.Ranks = append(d.Ranks, end)
		}
	}
	slices.Sort(d.Ranks)
	return d
}
