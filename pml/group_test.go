package pml

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/pml/internal/ranks"
)

func TestAGroupMapsRanksBothWaysAndTakesATableOnlyIfItMust(t *testing.T) {
	const size = 80
	runs := func(n int) (l ranks.List) {
		for i := range n {
			l = append(l, ranks.Run{First: 2 + 8*i, Stride: 1 + i%2, Len: 1 + i%3})
		}
		return l
	}
	reversed := func(l ranks.List) ranks.List { slices.Reverse(l); return l }
	world := &Comm{size: size}
	require.Nil(t, world.subgroup(ranks.Without(size, nil)))
	for _, test := range []struct {
		members       ranks.List
		starts, table bool
	}{
		{members: runs(8)}, {members: reversed(runs(8))}, {members: runs(9), starts: true}, {members: reversed(runs(9)), table: true},
	} {
		want := slices.Collect(test.members.All)
		c := &Comm{size: len(want), group: world.subgroup(test.members)}
		require.Equal(t, []bool{test.starts, test.table}, []bool{c.group.starts != nil, c.group.toWorld != nil})
		require.Same(t, c.group, c.subgroup(ranks.Without(c.size, nil)))
		rest := &Comm{size: c.size - 1, group: c.subgroup(ranks.Without(c.size, []int{0}))}
		for c, want := range map[*Comm][]int{c: want, rest: want[1:]} {
			for worldRank := range size {
				rank, member := c.rankOf(worldRank)
				if require.Equal(t, slices.Contains(want, worldRank), member); member {
					require.Equal(t, []int{worldRank, worldRank}, []int{want[rank], c.worldRank(rank)})
				}
			}
		}
	}
}
