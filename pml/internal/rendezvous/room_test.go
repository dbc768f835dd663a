package rendezvous

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestIdsThatWrapRoundSkipThoseInUse(t *testing.T) {
	var s Sender[string]
	s.Offer("old", 1)
	s.Offer("old", 1)
	s.lastID = math.MaxUint32 - 1
	require.Equal(t, []uint32{math.MaxUint32, 0, 3}, []uint32{s.Offer("a", 1), s.Offer("b", 1), s.Offer("c", 1)})
}

func TestAnIdleLinkKeepsRoomOnlyForAFewTransfers(t *testing.T) {
	for room, kept := range map[int]int{256: 256, 257: 0} {
		var s Sender[int]
		s.cleared.byRest = make(byRest[int], 0, room)
		for i := range 2 {
			_, err := s.Clear(s.Offer(i, 1), 1, 1)
			require.NoError(t, err)
		}
		for i := range 2 {
			require.Equal(t, room, cap(s.cleared.byRest))
			f, _ := s.Next()
			require.Equal(t, i, f.Of)
		}
		require.Equal(t, kept, cap(s.cleared.byRest))
		require.Equal(t, make(byRest[int], kept), append(byRest[int]{}, s.cleared.byRest[:kept]...), "and refers to none")
	}
}
