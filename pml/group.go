package pml

import (
	"slices"

	"github.com/fairmatch/fairmatch/pml/internal/ranks"
)

// A group maps a communicator's ranks to the world's, and back.
type group struct {
	runs ranks.List
	// Beyond mostRuns, this has the communicator's rank at the start of each, if they ascend as after a Shrink.
	starts []int
	// These stand in for more than mostRuns in any other order.
	toWorld   []int
	fromWorld map[int]int
}

// mostRuns are searched about as fast as a map.
const mostRuns = 8

func (g *group) worldRank(rank int) int {
	if g.runs == nil {
		return g.toWorld[rank]
	}
	if g.starts != nil {
		after, _ := slices.BinarySearch(g.starts, rank+1)
		return g.runs[after-1:].At(rank - g.starts[after-1])
	}
	return g.runs.At(rank)
}

func (g *group) rankOf(worldRank int) (rank int, member bool) {
	if g.runs == nil {
		rank, member = g.fromWorld[worldRank]
		return rank, member
	}
	if g.starts != nil {
		i, _ := slices.BinarySearchFunc(g.runs[1:], worldRank+1, func(r ranks.Run, rank int) int { return r.First - rank })
		rank, member = g.runs[i : i+1].Index(worldRank)
		return g.starts[i] + rank, member
	}
	return g.runs.Index(worldRank)
}

// subgroup returns the group of some of c's ranks.
func (c *Comm) subgroup(members ranks.List) *group {
	if members.IsAll(c.size) {
		return c.group
	}
	inWorld := members
	if c.group != nil {
		inWorld = nil
		for rank := range members.All {
			inWorld = inWorld.Add(c.worldRank(rank))
		}
	}
	if len(inWorld) <= mostRuns {
		return &group{runs: inWorld}
	}
	if inWorld.Ascends() {
		g := &group{runs: inWorld, starts: make([]int, len(inWorld))}
		for i, r := range inWorld[:len(inWorld)-1] {
			g.starts[i+1] = g.starts[i] + r.Len
		}
		return g
	}
	g := &group{toWorld: slices.Collect(inWorld.All), fromWorld: make(map[int]int, inWorld.Len())}
	for rank, worldRank := range g.toWorld {
		g.fromWorld[worldRank] = rank
	}
	return g
}
