package pml

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/fairmatch/fairmatch/internal/schedule"
	"github.com/fairmatch/fairmatch/pml/internal/agreement"
	"github.com/fairmatch/fairmatch/pml/internal/contextid"
	"github.com/fairmatch/fairmatch/pml/internal/ranks"
	"github.com/fairmatch/fairmatch/pml/internal/wire"
)

// Shrink returns a new communicator of the ranks of c that remain, in their old order. It
// inherits c's policy as that of a [Comm.Split] does. Every rank that remains must call it, but
// they need not have got equally far: it fails the collective calls on c that they are in.
// It does not end their sends and receives; [Comm.Revoke] does.
//
// All get the same ranks, also if some die meanwhile. One that dies too late to be left out
// fails the first call that needs it, so shrink again. If two ranks live but have lost each
// other, one of them is left out: it gets an error, from Shrink or from its first call on the
// result. If the network has split, each side takes the other for dead and gets a communicator.
// Where only one may go on, stop unless the result has more than half of c's ranks.
//
// The lowest rank that remains talks to all the others. If ctx ends first, this rank has entered
// all the same, and the others may count on it, so it should close. To wait again, use [Comm.Ishrink].
func (c *Comm) Shrink(ctx context.Context) (*Comm, error) {
	child, r, err := c.Ishrink()
	return awaitCreation(ctx, child, r, err)
}

// Ishrink starts a Shrink, as [Comm.Idup] does a Dup.
func (c *Comm) Ishrink() (*Comm, *Request, error) {
	if c == nil {
		return nil, nil, errNilComm
	}
	ep, all := c.ep, &c.collectives
	ep.lock()
	defer ep.unlock()
	if !c.exists() {
		return nil, nil, c.failure(collectiveOp(schedule.Shrink), 0, 0, c.unusable)
	}
	ep.listen(+1)
	all.shrinks.entered++
	s := c.shrink(all.shrinks.entered)
	s.creation, s.op = c.beginCreation(nil), c.newOp(collectiveOp(schedule.Shrink), 0, 0, nil)
	s.op.state, s.op.number = inCollective, s.number
	all.shrinks.pending = append(all.shrinks.pending, s)
	child, request := s.creation.child, ep.newRequest(s.op)

	if gone := c.firstDeparture(); gone != nil {
		c.breakFrom(all.entered, c.lossOf(gone.Rank))
	} else {
		text := fmt.Sprintf("the ranks made different collective calls: rank %d called Shrink in place of this one", c.rank)
		c.breakFrom(all.entered, c.errorOf(&schedule.Fault{Witness: c.rank, Text: text, Lasting: true, Shrink: int(s.number)}))
	}
	s.advance()
	return child, request, nil
}

// shrinks have numbers of their own, from 1, since ranks may differ in how many other calls they made.
type shrinks struct {
	entered  uint32
	mended   int // the last that found nothing wrong
	byNumber map[uint32]*shrink
	pending  []*shrink
}

// A shrink is the [agreement.Host] of one Shrink.
type shrink struct {
	agreement.Round
	comm     *Comm
	number   uint32
	op       *op // while it is pending
	creation *creation
	awaited  int
	child    contextid.ID // World until it is known
}

func (c *Comm) shrink(number uint32) *shrink {
	all := &c.collectives.shrinks
	if all.byNumber == nil {
		all.byNumber = map[uint32]*shrink{}
	}
	if all.byNumber[number] == nil {
		all.byNumber[number] = &shrink{comm: c, number: number}
	}
	return all.byNumber[number]
}

func (s *shrink) Send(to int, m *agreement.Message) {
	payload, _ := json.Marshal(m) // it has nothing that could fail
	s.comm.sendStep(to, wire.Step{Number: s.number, Form: wire.FormAgreement}, payload)
}

func (s *shrink) Lost(rank int) bool { return s.comm.peer(rank).gone }
func (s *shrink) NewID() uint64      { return s.comm.ep.contexts.New(s.comm.ep.rank) }

// Report gives a position only if nothing but a Shrink has broken the communicator.
func (s *shrink) Report() *agreement.Message {
	m, all := &agreement.Message{Kind: agreement.Report}, &s.comm.collectives
	for _, gone := range s.comm.departures() {
		m.Ranks = append(m.Ranks, gone.Rank)
	}
	if all.broken == nil || all.broken.Shrink != 0 {
		m.Position = all.entered + 1
	}
	return m
}

func (c *Comm) hearShrink(rank int, step wire.Step, payload []byte) error {
	m := new(agreement.Message)
	if json.Unmarshal(payload, m) != nil || !slices.IsSorted(m.Ranks) ||
		slices.ContainsFunc(m.Ranks, func(rank int) bool { return uint(rank) >= uint(c.size) }) {
		return wire.Violation("a packet of a Shrink that makes no sense")
	}
	s := c.shrink(step.Number)
	s.Hear(s.Send, rank, m)
	s.advance()
	if child := c.ep.comms[s.child]; child != nil && s.Overruled() {
		child.void(&schedule.Fault{Witness: child.rank, Text: leftOutText, Void: true})
	}
	return nil
}

func (s *shrink) advance() {
	if s.op == nil {
		return
	}
	c, all := s.comm, &s.comm.collectives
	d, awaited := s.Advance(s, c.rank, c.size)
	if s.awaited = awaited; d == nil {
		return
	}
	if len(d.Ranks) == 0 && d.Position != 0 {
		all.shrinks.mended = max(all.shrinks.mended, int(s.number))
		if all.broken != nil && all.broken.Shrink != 0 && all.broken.Shrink <= all.shrinks.mended && all.watch == nil {
			all.broken = nil
		}
	}
	members := ranks.Without(c.size, d.Ranks)
	if s.creation.id, s.child = d.ID, d.ID; !members.Meets(c.rank, c.rank+1) {
		s.end(c.leftOut(members))
		return
	}
	if s.creation.members = members; s.Overruled() {
		s.creation.fault = &schedule.Fault{Witness: c.rank, Text: leftOutText} // for others that have this decision
		s.end(errors.New(leftOutText))
		return
	}
	s.end(nil)
}

const leftOutText = "the others have gone on without this rank, as it is cut off from one of them"

func (c *Comm) leftOut(members ranks.List) error {
	for _, gone := range c.departures() {
		if members.Meets(gone.Rank, gone.Rank+1) {
			return fmt.Errorf("%s: %w", leftOutText, gone)
		}
	}
	return errors.New(leftOutText)
}

func (s *shrink) end(err error) {
	c, o, m := s.comm, s.op, s.creation
	s.op, s.creation = nil, nil
	c.collectives.shrinks.pending = slices.DeleteFunc(c.collectives.shrinks.pending, func(other *shrink) bool { return other == s })
	c.endCollective(o, m.finish(err))
}

func (c *Comm) advanceShrinks() {
	for _, s := range slices.Clone(c.collectives.shrinks.pending) {
		s.advance()
	}
}

func (c *Comm) failShrinks(why error) {
	for _, s := range slices.Clone(c.collectives.shrinks.pending) {
		s.end(why)
	}
}
