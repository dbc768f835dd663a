// Package agreement is the collective under Barrier, Dup and Split, as a pure state
// machine: a gather up a tree of the ranks, and a broadcast down it. Each rank's
// contribution is its own part joined to its children's, and rank 0 broadcasts them all.
//
// A rank that has left is treated as if it had sent a fault, so the others go on
// round it, and nobody hangs.
package agreement

import "slices"

// fanOut keeps the tree shallow, and a rank's connections few.
const fanOut = 4

// A Fault is why a collective failed: 0 for none, [Mismatch], or a [Departure].
type Fault int

// Mismatch says that the ranks made different calls.
const Mismatch Fault = 1

// Departure says that a rank has closed, or else failed.
func Departure(rank int, failed bool) Fault {
	if failed {
		return Fault(2*rank + 3)
	}
	return Fault(2*rank + 2)
}

// Departed undoes Departure. The rank of any other fault is negative.
func (f Fault) Departed() (rank int, failed bool) { return int(f)/2 - 1, f%2 == 1 }

// A Part is a contribution, or the broadcast.
type Part struct {
	Call    uint8
	Fault   Fault
	Payload []byte
}

// A Message is a part to be sent to a neighbour in the tree.
type Message struct {
	To int
	Part
}

// A Round is one collective call at one rank. It may hear from its neighbours before
// the rank has entered it.
type Round struct {
	rank, size  int
	own         *Part // nil until Enter
	heard       map[int]*heard
	contributed bool
}

type heard struct {
	Part
	whole bool
}

// NewRound returns a round that has not been entered.
func NewRound(rank, size int) Round { return Round{rank: rank, size: size, heard: map[int]*heard{}} }

// Enter gives this rank's call, and its own part.
func (r *Round) Enter(call uint8, payload []byte) { r.own = &Part{Call: call, Payload: payload} }

// Hear takes a neighbour's part, or a piece of it that more will follow.
func (r *Round) Hear(from int, p Part, more bool) {
	var before []byte
	if h := r.heard[from]; h != nil {
		before = h.Payload
	}
	r.heard[from] = &heard{Part{p.Call, p.Fault, append(before, p.Payload...)}, !more}
}

// Left says how a rank has left the job, or returns 0 if it has not.
type Left func(rank int) Fault

// Parent returns the rank that this one contributes to, and whether it has.
func (r *Round) Parent() (rank int, contributed bool) { return (r.rank - 1) / fanOut, r.contributed }

func (r *Round) children() (ranks []int) {
	for rank := r.rank*fanOut + 1; rank < r.size && len(ranks) < fanOut; rank++ {
		ranks = append(ranks, rank)
	}
	return ranks
}

// from returns a neighbour's part, or nil if that is still to come.
func (r *Round) from(rank int, left Left) *Part {
	if h := r.heard[rank]; h != nil && h.whole {
		if h.Call != r.own.Call && h.Fault == 0 {
			h.Fault = Mismatch
		}
		return &h.Part
	}
	if fault := left(rank); fault != 0 {
		return &Part{Fault: fault}
	}
	return nil
}

// Awaited returns the children that have yet to contribute to an entered round.
func (r *Round) Awaited(left Left) []int {
	return slices.DeleteFunc(r.children(), func(rank int) bool { return r.from(rank, left) != nil })
}

// Advance goes as far as what has been heard allows. It returns what to send, and the
// broadcast if the round has ended. At rank 0, decide makes its payload from all the parts.
func (r *Round) Advance(left Left, decide func(parts []byte) []byte) (send []Message, broadcast *Part) {
	if r.own == nil || len(r.Awaited(left)) > 0 {
		return nil, nil
	}
	parent, contributed := r.Parent()
	if !contributed {
		r.contributed = true
		for _, child := range r.children() {
			p := r.from(child, left)
			if r.own.Payload = append(r.own.Payload, p.Payload...); r.own.Fault == 0 {
				r.own.Fault = p.Fault
			}
		}
		if r.rank != 0 {
			send = append(send, Message{parent, *r.own})
		}
	}
	if r.rank == 0 {
		broadcast = &Part{Fault: r.own.Fault, Payload: decide(r.own.Payload)}
	} else if broadcast = r.from(parent, left); broadcast == nil {
		return send, nil
	}
	for _, child := range r.children() {
		send = append(send, Message{child, Part{r.own.Call, broadcast.Fault, broadcast.Payload}})
	}
	return send, broadcast
}
