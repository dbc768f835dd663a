package main

import (
	"fmt"

	"github.com/fairmatch/fairmatch/internal/policyname"
	"github.com/fairmatch/fairmatch/match"
	"github.com/fairmatch/fairmatch/pml"
)

const (
	manyTags    = 60000
	manySenders = 255
	manyRanks   = 64
	// backlog is how many messages each backlogged source keeps waiting: enough
	// that its queue never empties.
	backlog = 2
)

// scaleCases have many sources, tags or goroutines. The depth of a backlog case
// is its number of sources.
func scaleCases() (cases []Case) {
	for _, sources := range []int{1, 256, 65536} {
		for _, p := range policyname.All() {
			cases = append(cases, Case{
				Key:     Key{fmt.Sprint("backlog/", p.Name), sources},
				Prepare: func() (runner, func()) { return backlogged(p.Policy, sources) },
			})
		}
	}
	return append(cases,
		Case{Key: Key{"tags", manyTags}, Prepare: distinctTags},
		Case{Key: Key{"fanin", manySenders}, Ops: manySenders, Prepare: fanIn},
		Case{Key: Key{"crowded", manyRanks}, Ops: manyRanks, Prepare: crowded},
	)
}

// backlogged is a wildcard receive, after which the source that was served sends
// another.
func backlogged(policy match.Policy, sources int) (runner, func()) {
	world := must(pml.NewLocal(sources+1, pml.WithPolicy(policy)))
	comms, buf := make([]*pml.Comm, sources+1), make([]byte, small)
	for rank := range comms {
		comms[rank] = world.Comm(rank)
	}
	for range backlog {
		for _, c := range comms[1:] {
			check(c.Send(ctx, 0, liveTag, buf))
		}
	}
	return repeat(func() {
		st := must(comms[0].Recv(ctx, pml.AnySource, liveTag, buf))
		check(comms[st.Source].Send(ctx, 0, liveTag, buf))
	}), func() { check(world.Close()) }
}

// distinctTags is a send with a tag never used before, and a receive of the
// oldest of the tags that wait.
func distinctTags() (runner, func()) {
	world := must(pml.NewLocal(1))
	c, buf, tag := world.Comm(0), make([]byte, small), 0
	for ; tag < manyTags; tag++ {
		check(c.Send(ctx, 0, tag, buf))
	}
	return repeat(func() {
		check(c.Send(ctx, 0, tag, buf))
		must(c.Recv(ctx, 0, tag-manyTags, buf))
		tag++
	}), func() { check(world.Close()) }
}

// crowded is the latency case in more pairs than there are cores, where a rank that
// spins keeps its partner waiting.
func crowded() (runner, func()) {
	var worlds []*pml.World
	var each []func()
	for range manyRanks / 2 {
		world := must(pml.NewLocal(2))
		worlds = append(worlds, world)
		for rank := range 2 {
			line := make([]byte, 64) // of the cache, to itself
			each = append(each, roundTripWith(world.Comm(rank), line[:small], line[small:][:small]))
		}
	}
	return together(each...), func() {
		for _, world := range worlds {
			check(world.Close())
		}
	}
}

// fanIn has a goroutine for each sender, and one that receives from them all.
func fanIn() (runner, func()) {
	world := must(pml.NewLocal(manySenders + 1))
	root, in := world.Comm(0), make([]byte, small)
	return fanInOf(
		func(rank int) func() {
			c, out := world.Comm(rank+1), make([]byte, small)
			return func() { check(c.Send(ctx, 0, liveTag, out)) }
		},
		func() { must(root.Recv(ctx, pml.AnySource, liveTag, in)) },
	), func() { check(world.Close()) }
}

// fanInOf makes a step of one message from each sender.
func fanInOf(sender func(i int) func(), receive func()) runner {
	each := []func(){func() {
		for range manySenders {
			receive()
		}
	}}
	for i := range manySenders {
		each = append(each, sender(i))
	}
	return together(each...)
}
