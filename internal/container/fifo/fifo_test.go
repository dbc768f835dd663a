package fifo

import (
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestAQueueBehavesLikeASlice(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var q Queue[int]
		var plain []int
		pushed := 0
		for _, run := range rapid.SliceOf(rapid.IntRange(-2*keptSlots, 2*keptSlots)).Draw(t, "pushes or pops") {
			for range run {
				pushed++
				q.Push(pushed)
				plain = append(plain, pushed)
			}
			for range -run {
				want := 0
				if len(plain) > 0 {
					want, plain = plain[0], plain[1:]
				}
				if got, ok := q.Pop(); got != want || ok != (want != 0) {
					t.Fatalf("Pop() = %d, %v; want %d", got, ok, want)
				}
			}
			require.Equal(t, len(plain), q.Len())
		}
	})
}

func TestAnEmptiedQueueKeepsOnlyALittleRoomAndNoValue(t *testing.T) {
	for pushes, kept := range map[int]int{keptSlots: keptSlots, keptSlots + 1: 0} {
		var q Queue[*int]
		for range pushes {
			q.Push(new(int))
		}
		for q.Len() > 0 {
			q.Pop()
		}
		require.Len(t, q.slots, kept)
		for _, slot := range q.slots {
			require.Nil(t, slot)
		}
	}
}
