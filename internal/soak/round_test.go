package soak

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/fairmatch/fairmatch/internal/testkit/jobtest"
	"github.com/fairmatch/fairmatch/pml"
	"github.com/fairmatch/fairmatch/policies"
)

// round fills the world, a duplicate of it and its two halves with traffic, all
// at once. It returns when everything has been received, and only the world is left.
func round(ctx context.Context, world []*pml.Comm, a *author) (tally, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()

	const half = ranks / 2
	dup, halves := make([]*pml.Comm, ranks), make([]*pml.Comm, ranks)
	err := errors.Join(jobtest.Each(world, func(c *pml.Comm) (err error) {
		rank := c.Rank()
		if dup[rank], err = c.Dup(ctx, policies.AgeOrdered()); err != nil {
			return err
		}
		halves[ranks-1-rank], err = c.Split(ctx, rank/half, -rank, nil)
		return err
	})...)
	if err != nil {
		return nil, err
	}

	done, err := traffic(ctx, a, world, dup, halves[:half], halves[half:])
	if err != nil {
		return nil, err
	}

	for _, c := range append(dup, halves...) {
		if left, err := c.Free(); err != nil || len(left) > 0 {
			return nil, errors.Join(err, fmt.Errorf("free at rank %d: left over: %v", c.Rank(), left))
		}
	}
	return done, nil
}

// traffic runs a sender for each stream, and a receiver for each rank, of each
// communicator. Each communicator is given as its handles, by rank.
func traffic(ctx context.Context, a *author, comms ...[]*pml.Comm) (tally, error) {
	group, ctx := errgroup.WithContext(ctx)
	var tallies []tally
	hire := func(c *pml.Comm) worker {
		tallies = append(tallies, tally{})
		return worker{a.fork(), c, tallies[len(tallies)-1]}
	}
	for _, comm := range comms {
		for dst, streams := range a.streams(len(comm)) {
			for src, stream := range streams {
				s := sender{hire(comm[src]), dst, stream}
				group.Go(func() error { return s.run(ctx) })
			}
			r := newReceiver(hire(comm[dst]), streams)
			group.Go(func() error { return r.run(ctx) })
		}
	}
	err := group.Wait()
	total := tally{}
	for _, t := range tallies {
		total.add(t)
	}
	return total, err
}
