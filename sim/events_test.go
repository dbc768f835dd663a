package sim

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEventsComeOutByTimeAndThenInTheOrderOfPushing(t *testing.T) {
	for _, depth := range []int{1, mostMoves, 10 * mostMoves} {
		var (
			q    eventQueue
			want []event
			e    event
		)
		random := rand.New(rand.NewPCG(1, 2))
		for id := int32(0); id < 5000; {
			for range random.IntN(depth+1-len(want)) + 1 {
				next := event{at: e.at + time.Duration(random.IntN(20)), dst: id}
				q.push(next)
				want, id = append(want, next), id+1
			}
			slices.SortStableFunc(want, func(a, b event) int { return cmp.Compare(a.at, b.at) })
			for range random.IntN(len(want)) + 1 {
				require.True(t, q.pop(&e))
				require.Equal(t, want[0].dst, e.dst)
				want = want[1:]
			}
		}
		for range want {
			require.True(t, q.pop(&e))
		}
		assert.False(t, q.pop(&e))
		assert.Less(t, cap(q.sorted), 8*depth+8, "memory follows the waiting events")
	}
}

func TestOnlyAnEventThatWouldMoveManyGoesIntoTheHeap(t *testing.T) {
	for _, tc := range []struct {
		waiting  int
		at       time.Duration
		intoHeap bool
	}{{32, 0, false}, {33, 1, true}, {33, 2, false}, {100, 68, true}, {100, 69, false}} {
		var q eventQueue
		for at := range tc.waiting + 1 {
			q.push(event{at: time.Duration(at)})
		}
		q.pop(new(event))
		q.push(event{at: tc.at})
		assert.Equal(t, tc.intoHeap, len(q.heap) > 0, tc)
	}
}

func TestEventsMoveToTheFrontOfTheListOnlyWhenItIsFull(t *testing.T) {
	q := eventQueue{sorted: make([]event, 0, 4)}
	var firsts []int
	for range 6 {
		q.push(event{})
		firsts = append(firsts, q.first)
		q.pop(new(event))
	}
	assert.Equal(t, []int{0, 1, 2, 3, 0, 1}, firsts)
}
