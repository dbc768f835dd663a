package policies

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAQueueAgreesWithAScanAsItsKeysWrapRound(t *testing.T) {
	const sources, steps = 200, 20_000
	q := queue[struct{}]{store: new(queueStore[struct{}])}
	random, keys := rand.New(rand.NewPCG(1, 2)), map[int]uint64{}
	for step := range steps {
		source, key := random.IntN(sources), q.floor+random.Uint64N(20)<<59
		if step%2 == 0 && len(keys) > 0 {
			source = int(q.first().rank)
		}
		draining := step/1000%2 == 1
		switch _, queued := keys[source]; {
		case queued && (draining || step%5 == 0):
			q.remove(q.find(source))
			delete(keys, source)
		case queued:
			q.move(q.find(source), key)
			keys[source] = key
		case !draining:
			q.add(q.newPlace(source), key)
			keys[source] = key
		}

		require.Equal(t, len(keys) == 0, q.empty())
		require.LessOrEqual(t, cap(q.others.nodes), max(fewestNodes, 8*len(keys)), "room is kept for sources that have gone")
		first := -1
		for source := range sources {
			if key, queued := keys[source]; queued && (first < 0 || key-q.floor < keys[first]-q.floor) {
				first = source
			}
		}
		if first >= 0 {
			require.Equal(t, standing{keys[first], uint64(first)}, q.first(), "step %d", step)
			q.floor = keys[first]
		}
	}
}

func TestATournamentsRoomDoublesWhenFullAndHalvesAtAQuarter(t *testing.T) {
	var tree tournament
	var spare spareNodes
	var room []int
	for rank := range uint64(9) {
		tree.push(standing{rank: rank}, 0, &spare)
		room = append(room, cap(tree.nodes))
	}
	for !tree.empty() {
		tree.pop(0, &spare)
		room = append(room, cap(tree.nodes))
	}
	require.Equal(t, []int{8, 8, 8, 8, 16, 16, 16, 16, 32, 32, 32, 32, 32, 16, 16, 8, 8, 8}, room)
}

func TestSpareNodesAreKeptUpToALimitForEachSize(t *testing.T) {
	var spare spareNodes
	one := []standing{{1, 2}}
	for range 3 {
		require.Equal(t, one, spare.exchange(append(make([]standing, 0, 2048), one...), 8))
	}
	require.Len(t, spare[2048], 2)
	kept := spare[2048]
	last := &kept[1][:1][0]

	moved := spare.exchange(nil, 2048)
	require.Empty(t, moved)
	require.Same(t, last, &moved[:1][0])
	require.Len(t, spare[2048], 1)
	require.Nil(t, kept[1], "it still refers to a slice that is in use")
	require.Len(t, spare, 1)
}
