package pml

import (
	"context"
	"fmt"
	"slices"

	"github.com/fairmatch/fairmatch/internal/container/freelist"
	"github.com/fairmatch/fairmatch/internal/container/table"
	"github.com/fairmatch/fairmatch/internal/schedule"
	"github.com/fairmatch/fairmatch/pml/internal/contextid"
)

// collectives are a communicator's calls, numbered in the order in which each rank enters them.
// Their packets bypass matching and flow control. A rank cannot finish a call before all have
// entered it, so they are bounded all the same; [call.mayRunAhead] has the one exception.
type collectives struct {
	tree    *schedule.Tree // made on first use
	entered uint64
	active  []*call            // in order
	mail    table.Table[queue] // steps that have come before their turn, by mailKey
	led     bool               // this rank has been the root of a call that could have run ahead
	ahead   int                // bytes, in calls that have run ahead since the last that could have

	faults
	shrinks shrinks
}

// rankCalls is what a rank keeps for the collectives of all its communicators.
type rankCalls struct {
	free freelist.List[call]
	// retired communicators are gone, but other ranks may still need their word.
	retired map[contextid.ID]*Comm
}

// freeCalls covers a few non-blocking calls at once. Each keeps its scratch memory.
const freeCalls = 4

// Barrier returns once every rank of c has entered it. All ranks must make
// their collective calls on c in the same order, those of package coll included.
//
// If ctx ends first, this rank has entered all the same. If a rank has left without
// entering, the error is a [*PeerError], as it is for every later collective call
// on c but [Comm.Shrink].
func (c *Comm) Barrier(ctx context.Context) error {
	return (*runner)(c).Run(ctx, schedule.Barrier(schedule.KindBarrier))
}

// Ibarrier enters a Barrier, and never blocks. The request cannot be cancelled.
func (c *Comm) Ibarrier() (*Request, error) { return c.start(schedule.Barrier(schedule.KindBarrier)) }

// A runner is a communicator as the packages that define collective calls see it.
type runner Comm

func init() { schedule.Of = func(c any) schedule.Runner { return (*runner)(c.(*Comm)) } }

func (r *runner) Run(ctx context.Context, spec schedule.Call) error {
	c := (*Comm)(r)
	if c == nil {
		return errNilComm
	}
	ep, hasBuffers := c.ep, spec.Kind >= schedule.Bcast
	if hasBuffers && spec.Err == nil {
		spec.Err = ctx.Err()
	}
	ep.lockLazily()
	defer ep.unlock()
	k, err := c.newCall(&spec)
	if err != nil {
		return err
	}
	k.blocking, k.entering = true, true
	k.enter()
	k.entering = false
	if k.await(ctx); !k.ended {
		stalled := fmt.Errorf("%w (%s)", ctx.Err(), k.delay())
		if !hasBuffers {
			k.detach()
			return c.failure(k.kind(), 0, 0, stalled)
		}
		k.giveUp(stalled)
		k.await(context.WithoutCancel(ctx)) // as a receive does, once its data has begun to move
	}
	if k.err != nil {
		err = c.failure(k.kind(), 0, 0, k.err)
	}
	k.recycle()
	return err
}

func (r *runner) Start(spec schedule.Call) (any, error) { return (*Comm)(r).start(spec) }

func (r *runner) Awaited() (rank int, waiting bool) {
	r.ep.lock()
	defer r.ep.unlock()
	if active := r.collectives.active; len(active) > 0 && !active[0].running { // see sendAtOnce
		return active[0].awaited(), true
	}
	return 0, false
}

func (c *Comm) start(spec schedule.Call) (*Request, error) {
	if c == nil {
		return nil, errNilComm
	}
	c.ep.lock()
	defer c.ep.unlock()
	k, err := c.newCall(&spec)
	if err != nil {
		return nil, err
	}
	request := k.start()
	if spec.Err != nil {
		return nil, request.op.err
	}
	return request, nil
}

func (c *Comm) newCall(spec *schedule.Call) (*call, error) {
	if c.unusable != nil {
		return nil, c.failure(collectiveOp(spec.Kind), 0, 0, c.unusable)
	}
	k := c.ep.calls.free.GetOrNew()
	k.comm, k.Call, k.Tree, k.EagerBytes = c, *spec, c.tree(), c.ep.limits.EagerBytes
	return k, nil
}

func (c *Comm) tree() *schedule.Tree {
	if c.collectives.tree == nil {
		c.collectives.tree = schedule.NewTree(c.rank, c.size)
	}
	return c.collectives.tree
}

// find returns the active call with this number, or nil, and where that is or would be.
func (s *collectives) find(number uint64) (*call, int) {
	if len(s.active) > 0 && s.active[0].number == number {
		return s.active[0], 0
	}
	i, found := slices.BinarySearchFunc(s.active, number, func(k *call, n uint64) int { return int(int64(k.number - n)) })
	if !found {
		return nil, i
	}
	return s.active[i], i
}

// widen returns the number whose low half has travelled.
func (s *collectives) widen(number uint32) uint64 {
	return uint64(max(0, int64(s.entered)+int64(int32(number-uint32(s.entered)))))
}

// inCollective reports whether this rank is in a collective call on c.
func (c *Comm) inCollective() bool {
	return len(c.collectives.active) > 0 || len(c.collectives.shrinks.pending) > 0
}

// collectiveDelay says what the request of a collective call waits for.
func (o *op) collectiveDelay() string {
	s := &o.comm.collectives
	if o.kind == collectiveOp(schedule.Shrink) {
		return fmt.Sprintf("no word from rank %d: it, or a rank that it waits for, has not called Shrink", s.shrinks.byNumber[o.number].awaited)
	}
	k, _ := s.find(s.widen(o.number))
	return k.delay()
}
