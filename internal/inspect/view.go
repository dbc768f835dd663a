// Package inspect says why a job hangs or is slow. It joins two looks at every rank, a
// moment apart, into a [Report]. [Analyze] is a pure function of them; packages pml and
// agent do the looking.
package inspect

import (
	"slices"
	"time"
)

// Any is the wildcard, as a peer or a tag.
const Any = -1

// World is the ID of the world communicator.
const World = "world"

// ActiveRun is the [Comm].Maker whose messages start handlers, which are the program's code.
const ActiveRun = "active.Run"

// A View is one rank at one moment. It has no payloads, and all ranks in it are the world's.
// Its size does not depend on the depth of any queue. Its JSON travels between releases.
//
// A duration counts from the first look that saw the thing, so it is a lower bound.
type View struct {
	Rank   int    `json:"rank"`
	Host   string `json:"host,omitempty"`
	PID    int    `json:"pid,omitempty"`
	Closed bool   `json:"closed,omitempty"`

	// Activity changes whenever a message moves, or a collective call is entered.
	Activity uint64        `json:"activity"`
	Quiet    time.Duration `json:"quiet,omitempty"` // since it last changed

	Blocked []Call `json:"blocked,omitempty"`
	// Sleepers counts the goroutines that are blocked, of which Blocked may list only some.
	Sleepers int `json:"sleepers,omitempty"`
	// Pending has some of the operations that no goroutine is blocked in.
	Pending []Op `json:"pending,omitempty"`
	// Polling says that a probe or a test has found nothing since the previous look, and
	// Probed has the last such probe on each communicator.
	Polling bool `json:"polling,omitempty"`
	Probed  []Op `json:"probed,omitempty"`

	Comms []Comm `json:"comms"`
	Peers []Peer `json:"peers,omitempty"`

	// Goroutines are those of the rank's process, if they were looked at.
	Goroutines *Goroutines `json:"goroutines,omitempty"`
}

// A Call is a goroutine that is blocked until any one of some operations completes.
type Call struct {
	// Serial is the same in two views only if the goroutine has not woken in between.
	Serial uint64 `json:"serial"`
	Ops    []Op   `json:"ops"`
	// Partial says that it may also wait for something that is not listed.
	Partial  bool          `json:"partial,omitempty"`
	Waited   time.Duration `json:"waited,omitempty"`
	Deadline time.Duration `json:"deadline,omitempty"` // until it gives up, or 0
}

// A Stage is what an operation waits for.
type Stage string

// The stages.
const (
	Posted     Stage = "posted"     // a message
	Held       Stage = "held"       // room in the receiver's budget
	Announced  Stage = "announced"  // its receive
	Moving     Stage = "moving"     // its data
	Collective Stage = "collective" // the other members
)

// An Op is an operation in progress.
type Op struct {
	Call  string `json:"call"`
	Stage Stage  `json:"stage"`
	Comm  string `json:"comm"`
	// Peer is the other end. Of a collective call, it is Any unless the call can end before all
	// have entered it, and is then the one rank whose word it needs.
	Peer  int `json:"peer"`
	Tag   int `json:"tag"`
	Size  int `json:"size,omitempty"`
	Moved int `json:"moved,omitempty"`
	// Number counts a communicator's collective calls from 1. Shrinks have a count of their own.
	Number uint64 `json:"number,omitempty"`
	Shrink bool   `json:"shrink,omitempty"`
	// Selected says that the program has asked for a channel that tells of its completion.
	Selected bool `json:"selected,omitempty"`
}

// A Comm is a rank's part of a communicator.
type Comm struct {
	ID   string `json:"id"`
	Name string `json:"name,omitempty"`
	// Maker is the call of package active or rma that made it for itself, if one did.
	Maker string `json:"maker,omitempty"`
	Size  int    `json:"size"`
	// Members is nil for all ranks in their order, and where no listed operation needs it.
	Members []int     `json:"members,omitempty"`
	Policy  string    `json:"policy,omitempty"`
	Entered uint64    `json:"entered,omitempty"` // collective calls
	Shrinks uint64    `json:"shrinks,omitempty"`
	Active  []Op      `json:"active,omitempty"` // those of either that have not ended
	Waiting []Backlog `json:"waiting,omitempty"`
	Lanes   []Lane    `json:"lanes,omitempty"` // of its own reserve
}

// A Backlog describes the oldest few of one source's messages that wait for a receive.
type Backlog struct {
	Source int   `json:"source"`
	Count  int   `json:"count"`
	More   bool  `json:"more,omitempty"`
	Tags   []int `json:"tags"`
	// PassedOver is the most choices that have gone against one of them.
	PassedOver int           `json:"passed_over,omitempty"`
	Waited     time.Duration `json:"waited,omitempty"` // since the oldest became so
}

// A Lane is both directions of flow control with a peer. One end's Spent equals the other's
// Charged only while no envelope and no grant is on its way between them.
type Lane struct {
	Peer    int    `json:"peer"`
	Spent   [2]int `json:"spent,omitzero"` // envelopes and bytes
	Charged [2]int `json:"charged,omitzero"`
}

// A Peer is what a rank keeps about another.
type Peer struct {
	Lane
	Stored int    `json:"stored,omitempty"` // its messages that wait here
	Held   int    `json:"held,omitempty"`   // sends to it that wait for credit
	Denied bool   `json:"denied,omitempty"` // it is due credit, and the pool has none
	Left   string `json:"left,omitempty"`
}

// A Look is one round of asking.
type Look struct {
	Views []*View // by rank
	// Of a rank that has no view, these may say how it has left, or else why it gave none.
	Left, Reasons map[int]string
}

// Fits reports whether all the ranks in v are those of a job of this size.
func (v *View) Fits(size int) bool {
	ranks, ops := []int{v.Rank}, slices.Concat(v.Pending, v.Probed)
	for _, call := range v.Blocked {
		ops = append(ops, call.Ops...)
	}
	for _, c := range v.Comms {
		ranks, ops = append(ranks, c.Members...), append(ops, c.Active...)
		for _, b := range c.Waiting {
			ranks = append(ranks, b.Source)
		}
	}
	for _, p := range v.Peers {
		ranks = append(ranks, p.Peer)
	}
	for _, o := range ops {
		if o.Peer != Any || o.Stage != Posted && o.Stage != Collective {
			ranks = append(ranks, o.Peer)
		}
	}
	return slices.Min(ranks) >= 0 && slices.Max(ranks) < size
}
