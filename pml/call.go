package pml

import (
	"context"
	"fmt"
	"slices"

	"github.com/fairmatch/fairmatch/internal/container/cacheline"
	"github.com/fairmatch/fairmatch/internal/schedule"
	"github.com/fairmatch/fairmatch/pml/internal/wire"
)

// A call is a collective call in progress at one rank. Its schedule runs under the rank's lock,
// in whichever goroutine brings what it was waiting for.
type call struct {
	schedule.Plan
	progress
	standIn op // what an inspection sees of a blocking call; it never completes
}

type progress struct {
	comm   *Comm
	number uint64
	header wire.Step // of its messages

	next      int // of Steps
	received  [][]byte
	transfers []*transfer // long messages that are moving
	receiving int         // those of them that come in
	asked     bool
	blocking  bool // its caller waits for it
	entering  bool // and is in enter, where it may let go of the lock
	running   bool // advance is on the stack
	ended     bool
	err       error

	// One of these is told when it ends, unless it does so as it is entered.
	op     *op
	waiter *waiter

	creation *creation // or nil
}

// A root may be so far ahead of the slowest rank, in bytes. A call counts as at least leastAhead.
const mostAhead, leastAhead = 256 << 10, 256

func (k *call) kind() opKind { return collectiveOp(k.Kind) }

func (k *call) recycle() {
	ep := k.comm.ep
	k.Reset()
	k.progress, k.standIn.comm = progress{}, nil
	ep.calls.free.Put(k, freeCalls)
}

// start enters k for a caller that does not wait.
func (k *call) start() *Request {
	ep := k.comm.ep
	ep.listen(+1)
	k.op = k.comm.newOp(k.kind(), 0, 0, nil)
	k.op.state, k.op.number = inCollective, uint32(k.comm.collectives.entered)
	request := ep.newRequest(k.op)
	k.enter()
	return request
}

// detach lets k go on after its caller has left.
func (k *call) detach() {
	k.op = k.comm.newOp(k.kind(), 0, 0, nil)
	k.op.state, k.op.number = inCollective, uint32(k.number)
	k.comm.ep.listen(+1)
}

func (k *call) enter() {
	s := &k.comm.collectives
	k.number, s.active = s.entered, append(s.active, k)
	s.entered++
	k.header.Number = uint32(k.number)
	o := &k.standIn
	o.comm, o.kind, o.state, o.number = k.comm, k.kind(), inCollective, k.header.Number
	k.header.Call, k.header.Data = k.Pack()
	switch {
	case s.broken != nil && s.brokenFrom <= k.number:
		k.abort(s.broken.Fault, s.broken)
	case k.Err != nil:
		k.giveUp(k.Err)
	default:
		if k.Build(&k.Plan); k.mayRunAhead() {
			k.header.Form = wire.FormAhead
		}
		if s.mail.Len() == 0 || k.checkMail() {
			k.advance()
		}
	}
}

// mayRunAhead reports whether this is the root of a short broadcast that need not wait for the
// others. Its first does wait, so that ranks that disagree on the root all find out at once.
func (k *call) mayRunAhead() bool {
	s := &k.comm.collectives
	return k.Kind == schedule.Bcast && k.Root == k.Rank && len(k.In) <= k.EagerBytes && s.led && s.ahead < mostAhead
}

// await returns when k has ended or ctx has. It lets go of the lock meanwhile.
func (k *call) await(ctx context.Context) {
	for ep := k.comm.ep; !k.ended && ctx.Err() == nil; {
		w := ep.newWaiter()
		if k.waiter = w; len(k.transfers) > 0 {
			k.transfers[0].attach(&w.one, w) // so that the wait helps to move it
			w.attends = true
		} else {
			k.standIn.attach(&w.one, w)
		}
		if k.mustAsk() {
			k.spinBeforeAsking(ctx, w)
		}
		ep.park(ctx, w)
		w.one.detach()
		k.waiter = nil
		if ep.recycleWaiter(w); !k.ended {
			k.advance()
		}
	}
}

// spinBeforeAsking saves a packet if the answer is on its way.
func (k *call) spinBeforeAsking(ctx context.Context, w *waiter) {
	if k.comm.ep.spin(ctx, w); k.mustAsk() && !w.Woken() {
		k.ask()
	}
}

// advance takes k as far as it can go. If k ends, it may have been recycled.
func (k *call) advance() {
	if k.running {
		return
	}
	for k.running = true; k.err == nil && k.step(); { //nolint:revive // the condition does the work
	}
	k.running = false
	if len(k.transfers) == 0 && (k.err != nil || k.next == len(k.Steps)) {
		k.end()
	}
}

// step takes the next step, and reports whether it could.
func (k *call) step() bool {
	if k.next == len(k.Steps) {
		return k.Then != nil && len(k.transfers) == 0 && k.extend()
	}
	switch s := &k.Steps[k.next]; s.Action {
	case schedule.Send:
		if k.receiving > 0 {
			return false
		}
		k.next++
		k.send(s.Peer, s.Buf)
	case schedule.Recv, schedule.RecvNew, schedule.Ask:
		return k.receive(s)
	default:
		if len(k.transfers) > 0 {
			return false
		}
		k.next++
		k.local(s)
	}
	return true
}

func (k *call) extend() bool {
	then, received := k.Then, k.received
	k.Then, k.received = nil, nil
	if err := then(received); err != nil {
		k.giveUp(err)
	}
	return true
}

func (k *call) local(s *schedule.Step) {
	switch all := &k.comm.collectives; {
	case s.Action == schedule.Copy:
		cacheline.Copy(s.Buf, s.Src)
	case s.Action == schedule.Combine:
		k.combine(s)
	case k.header.Form == wire.FormAhead:
		all.ahead += max(len(k.In), leastAhead)
	default:
		k.Barrier()
		all.ahead, all.led = 0, all.led || k.Root == k.Rank
	}
}

// combine keeps a panic from a goroutine that has nothing to do with the call.
func (k *call) combine(s *schedule.Step) {
	defer func() {
		if p := recover(); p != nil {
			k.giveUp(fmt.Errorf("the operation panicked: %v", p))
		}
	}()
	k.Op.Combine(s.Buf, s.Src)
}

func (k *call) end() {
	c, s := k.comm, &k.comm.collectives
	if k.ended = true; len(s.active) == 1 {
		s.active[0], s.active = nil, s.active[:0]
	} else {
		_, i := s.find(k.number)
		s.active = slices.Delete(s.active, i, i+1)
	}
	if k.creation != nil {
		k.err = k.creation.finish(k.err)
	}
	if k.waiter != nil {
		k.waiter.Wake()
	}
	if k.op != nil {
		c.endCollective(k.op, k.err)
		k.recycle()
	}
}

// endCollective completes the op of a call that has been counted as a listener.
func (c *Comm) endCollective(o *op, err error) {
	if c.ep.listen(-1); err != nil {
		o.fail(err)
	} else {
		o.complete(nil)
	}
}

func (k *call) awaited() int {
	if len(k.transfers) > 0 {
		return k.transfers[0].rank
	}
	return k.Steps[k.next].Peer
}

// delay says what k waits for.
func (k *call) delay() string {
	peer := k.awaited()
	if len(k.transfers) > 0 {
		return fmt.Sprintf("a long message between this rank and rank %d%s has yet to arrive", peer, k.comm.inWorld(peer))
	}
	if peer == k.Up {
		return fmt.Sprintf("no word from rank %d%s: some rank that does not report through this one has not entered it", peer, k.comm.inWorld(peer))
	}
	return fmt.Sprintf("no word from rank %d%s: it, or a rank that reports through it, has not entered it", peer, k.comm.inWorld(peer))
}
