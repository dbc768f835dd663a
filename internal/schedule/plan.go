package schedule

import "slices"

// An Action is what a step does.
type Action uint8

// The actions, which the methods of [Plan] describe.
const (
	Send Action = iota
	Recv
	RecvNew
	Ask
	Copy
	Combine
	RunAhead
)

// A Step is one line of a schedule.
type Step struct {
	Action   Action
	Peer     int
	Buf, Src []byte
}

// A Plan is the schedule of one call at one rank. Steps start in order. A long message
// moves while later steps go on: a send waits for the receives before it, and any local
// step for all that is before it.
type Plan struct {
	Call
	*Tree
	EagerBytes int // the longest message that leaves at once; the same at all ranks

	Steps []Step
	// Then, if it is set, is called once when all steps have ended, and may add more.
	// It gets what RecvNew has received since the last time.
	Then func(received [][]byte) error

	scratch []byte
	used    int
}

// A plan that is reused keeps room for so many steps, and so much scratch memory.
const keptSteps, keptScratch = 256, 8 << 20

// Reset readies p for another call.
func (p *Plan) Reset() {
	clear(p.Steps)
	p.Call, p.Tree, p.Steps, p.Then, p.used = Call{}, nil, p.Steps[:0], nil, 0
	if cap(p.Steps) > keptSteps || len(p.scratch) > keptScratch {
		p.Steps, p.scratch = nil, nil
	}
}

// Scratch returns n bytes of any value, aligned for any element, which last as long as the call.
func (p *Plan) Scratch(n int) []byte {
	from := p.used
	if p.used += (n + 15) &^ 15; p.used > len(p.scratch) {
		p.scratch = make([]byte, p.used)
	}
	return p.scratch[from : from+n : from+n]
}

func (p *Plan) add(a Action, peer int, buf, src []byte) {
	// In place: a copy of a whole Step would wait for the stores that had just built it.
	p.Steps = slices.Grow(p.Steps, 1)[:len(p.Steps)+1]
	s := &p.Steps[len(p.Steps)-1]
	s.Action, s.Peer, s.Buf, s.Src = a, peer, buf, src
}

// Send sends buf to another rank.
func (p *Plan) Send(to int, buf []byte) { p.add(Send, to, buf, nil) }

// Recv receives a rank's next message. The call fails unless that fills buf exactly.
func (p *Plan) Recv(from int, buf []byte) { p.add(Recv, from, buf, nil) }

// RecvNew receives a message of any length, for Then.
func (p *Plan) RecvNew(from int) { p.add(RecvNew, from, nil, nil) }

// Ask is Recv against the order of the tree. If it has to wait it shows the sender its
// signature, since ranks that disagree might otherwise all wait, with none sending.
func (p *Plan) Ask(from int, buf []byte) { p.add(Ask, from, buf, nil) }

// Copy copies src to dst.
func (p *Plan) Copy(dst, src []byte) { p.add(Copy, p.Rank, dst, src) }

// Combine applies the call's Op.
func (p *Plan) Combine(left, right []byte) { p.add(Combine, p.Rank, left, right) }

// BarrierUnlessAhead ends a schedule with a Barrier, unless the root has chosen not to wait for the
// others. Before it, every rank must have sent to each neighbour, or asked it, and no message may be long.
func (p *Plan) BarrierUnlessAhead() { p.add(RunAhead, p.Rank, nil, nil) }

// Barrier waits until every rank has come this far.
func (p *Plan) Barrier() {
	for _, child := range p.Children {
		p.Recv(child.Lo, nil)
	}
	if p.Size > 1 {
		p.Send(p.Up, nil)
		p.Recv(p.Up, nil)
	}
	for _, child := range p.Children {
		p.Send(child.Lo, nil)
	}
}
