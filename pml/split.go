package pml

import (
	"context"
	"fmt"

	"github.com/fairmatch/fairmatch/internal/schedule"
	"github.com/fairmatch/fairmatch/match"
)

// Dup returns a new communicator with the same ranks as c. Its policy at this
// rank is the one given, or c's if that is nil. Dup is collective, like
// [Comm.Barrier].
//
// A rank that leaves meanwhile may fail the call at only some of the others. At the
// rest, the new communicator then becomes unusable, with an error that says why.
func (c *Comm) Dup(ctx context.Context, policy match.Policy) (*Comm, error) {
	child, r, err := c.Idup(policy)
	return awaitCreation(ctx, child, r, err)
}

// Idup starts a Dup, and never blocks. The communicator must not be used, even
// for its rank or size, until the request has completed without error.
func (c *Comm) Idup(policy match.Policy) (*Comm, *Request, error) {
	return c.create(schedule.Dup, nil, policy)
}

// Split divides c into one new communicator for each color, with its ranks in
// order of key, and then of rank in c. A rank with a negative color takes part,
// but joins none and gets nil. Otherwise it is like [Comm.Dup].
//
// If c's policy is inherited, its weights and groups stay with their processes,
// whatever ranks those now have; see [match.Ranked]. A policy that is given here
// names the ranks of the new communicator. If it names one that turns out not to
// exist, this rank gets an error, and to the others it has freed the communicator.
func (c *Comm) Split(ctx context.Context, color, key int, policy match.Policy) (*Comm, error) {
	child, r, err := c.Isplit(color, key, policy)
	return awaitCreation(ctx, child, r, err)
}

// Isplit starts a Split, as [Comm.Idup] does a Dup.
func (c *Comm) Isplit(color, key int, policy match.Policy) (*Comm, *Request, error) {
	child, r, err := c.create(schedule.Split, &member{color: color, key: key}, policy)
	if color < 0 {
		child = nil
	}
	return child, r, err
}

func (r *runner) Dup(as schedule.Kind) (child, request any, err error) {
	return (*Comm)(r).create(as, nil, nil)
}

func (c *Comm) create(kind schedule.Kind, self *member, policy match.Policy) (*Comm, *Request, error) {
	if c == nil {
		return nil, nil, errNilComm
	}
	c.ep.lock()
	defer c.ep.unlock()
	err := validate(policy)
	if err == nil && self == nil {
		err = validateSize(policy, c.size)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", collectiveOp(kind), err)
	}
	k, err := c.newCall(&schedule.Call{Signature: schedule.Signature{Kind: kind}})
	if err != nil {
		return nil, nil, err
	}
	m := c.beginCreation(policy)
	m.child.sight.maker = kind
	k.creation, k.Build = m, func(p *schedule.Plan) { m.build(p, self) }
	return m.child, k.start(), nil
}

func awaitCreation(ctx context.Context, child *Comm, r *Request, err error) (*Comm, error) {
	if err != nil {
		return nil, err
	}
	if _, err = r.Wait(ctx); err == nil {
		return child, nil
	}
	if child != nil {
		_, _ = child.Free() // nobody will have it, so it must not gather messages
	}
	return nil, err
}
