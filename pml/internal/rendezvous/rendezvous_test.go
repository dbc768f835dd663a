package rendezvous_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/fairmatch/fairmatch/pml/internal/rendezvous"
)

func TestEachByteThatIsWantedMovesOnceWithinTheWindow(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var s rendezvous.Sender[int]
		var r rendezvous.Receiver[int]
		fragment := rapid.SampledFrom([]int{1, 1000, rendezvous.FragmentBytes}).Draw(t, "fragment")
		sizes := rapid.SliceOfN(rapid.IntRange(1, 3*rendezvous.Window*fragment), 1, 6).Draw(t, "sizes")
		ids, wanted := make([]uint32, len(sizes)), make([]int, len(sizes))
		var order []int
		for i, size := range sizes {
			ids[i], order = s.Offer(i, size), append(order, i)
		}
		order = rapid.Permutation(order).Draw(t, "order")
		for _, i := range order {
			wanted[i] = rapid.IntRange(1, sizes[i]).Draw(t, "wanted")
			require.NoError(t, r.Expect(i, ids[i], wanted[i], fragment))
			send, err := s.Clear(ids[i], wanted[i], fragment)
			require.NoError(t, err)
			require.Equal(t, i, send)
		}

		var inFlight []rendezvous.Fragment[int]
		var completed []int
		moved := make([]int, len(sizes))
		for {
			for f, ok := s.Next(); ok; f, ok = s.Next() {
				inFlight = append(inFlight, f)
			}
			if len(inFlight) == 0 {
				break
			}
			bytes := 0
			for _, f := range inFlight {
				bytes += f.To - f.From
			}
			require.Less(t, bytes, (rendezvous.Window+1)*fragment)

			f := inFlight[0]
			placed, err := r.Place(f.ID, f.To-f.From)
			require.NoError(t, err)
			require.Equal(t, f, placed)
			require.Equal(t, moved[f.Of], f.From)
			s.Ack(r.Stored(f.To - f.From))
			if moved[f.Of], inFlight = f.To, inFlight[1:]; f.Last {
				completed = append(completed, f.Of)
			}
		}
		require.Equal(t, wanted, moved)
		require.ElementsMatch(t, order, completed)
		require.Empty(t, append(s.Abandon(), r.Abandon()...))
	})
}

func TestWhatWasNeverAskedForIsRefused(t *testing.T) {
	var s rendezvous.Sender[string]
	id := s.Offer("a", 10)
	for _, cts := range [][2]int{{int(id) + 1, 1}, {int(id), 11}, {int(id), -1}} {
		_, err := s.Clear(uint32(cts[0]), cts[1], 0)
		assert.EqualError(t, err, fmt.Sprintf("it broke the protocol: it sent a request for %d bytes of message %d, which were never offered", cts[1], cts[0]))
	}
	var r rendezvous.Receiver[string]
	placing := func(id uint32, n int) error { _, err := r.Place(id, n); return err }
	assert.Error(t, placing(0, 0))
	require.NoError(t, r.Expect("a", id, 10, 5))
	assert.EqualError(t, r.Expect("b", id, 10, 5), "it broke the protocol: it sent two messages as number 1")
	assert.Error(t, placing(id+1, 1))
	assert.EqualError(t, placing(id, 11), "it broke the protocol: it sent 11 bytes of message 1, which were not asked for")
	assert.NoError(t, placing(id, 5))
	assert.Error(t, placing(id, 5), "the one before is still being stored")
}

func TestADroppedMessageMakesWayAndAbandonReturnsTheRest(t *testing.T) {
	var s rendezvous.Sender[string]
	for _, name := range []string{"dropped", "moving", "cleared"} {
		_, err := s.Clear(s.Offer(name, 1<<20), 1<<20, 0)
		require.NoError(t, err)
	}
	s.Offer("offered", 1)
	f, _ := s.Next()
	s.Drop(f.ID)
	s.Drop(f.ID)
	f, _ = s.Next()
	assert.Equal(t, []any{"moving", 0}, []any{f.Of, f.From})
	assert.Equal(t, []string{"offered", "moving", "cleared"}, s.Abandon())
	assert.Zero(t, s.Offered())
}

// sending is a Sender of messages that are named by letters.
type sending struct{ rendezvous.Sender[string] }

func (s *sending) clear(t *testing.T, name string, size, fragment int) {
	_, err := s.Clear(s.Offer(name, size), size, fragment)
	require.NoError(t, err)
}

func (s *sending) next(n int) (names string) {
	for range n {
		f, _ := s.Next()
		s.Ack(f.To - f.From)
		names += f.Of
	}
	return names
}

func TestTheShortestMessageSharesTheLinkWithTheOldest(t *testing.T) {
	var s sending
	for _, name := range []string{"a", "b", "c"} {
		s.clear(t, name, 6, 1)
	}
	require.Equal(t, "a", s.next(1))
	s.clear(t, "x", 2, 1)
	require.Equal(t, "xaxa"+"aaabbbbbbcccccc", s.next(19), "equal messages go one after another")

	s.clear(t, "a", 5, 1)
	for range 20 {
		s.clear(t, "x", 1, 1)
	}
	require.Equal(t, "xaxaxaxa", s.next(8), "the oldest does not starve")
}

func TestAReceiverThatNamesNoLengthGetsOneMessageAtATime(t *testing.T) {
	const longest = 261_120
	for fragment, want := range map[int]string{0: "aaax", -1: "aaax", longest + 1: "aaax", longest: "xaaa"} {
		var s sending
		s.clear(t, "a", 3*longest, fragment)
		s.clear(t, "x", 1, fragment)
		require.Equal(t, want, s.next(4), "fragments of %d", fragment)
		require.Empty(t, s.Abandon())
	}
}

func TestTheLinkIsSharedByBytesAndNoDebtOutlastsTheContest(t *testing.T) {
	var s sending
	s.clear(t, "a", 30, 1)
	s.clear(t, "x", 6, 3)
	require.Equal(t, "xaaax"+"a", s.next(6))
	s.clear(t, "y", 2, 1)
	require.Equal(t, "yaya", s.next(4))
}

func TestTheOldestBecomesTheShortestAsItMoves(t *testing.T) {
	var s sending
	s.clear(t, "a", 12, 4)
	s.clear(t, "x", 11, 1)
	s.clear(t, "y", 11, 1)
	require.Equal(t, "xaaa"+"xxxxxxxxxx"+"y", s.next(15))
}

func TestTheWindowHas16FragmentsAndEveryFourthIsAcknowledged(t *testing.T) {
	var s sending
	var r rendezvous.Receiver[string]
	s.clear(t, "a", 1000, 10)
	require.NoError(t, r.Expect("a", 1, 1000, 10))
	room := func() (n int) {
		for _, ok := s.Next(); ok; _, ok = s.Next() {
			n++
		}
		return n
	}
	require.Equal(t, 16, room())
	var acks []int
	for range 9 {
		_, err := r.Place(1, 10)
		require.NoError(t, err)
		acks = append(acks, r.Stored(10))
	}
	require.Equal(t, []int{0, 0, 0, 40, 0, 0, 0, 40, 0}, acks)
	s.Ack(40)
	require.Equal(t, 4, room())
}

func TestOnlyAMessageThatWaitsForItsCTSCanBeWithdrawnOrCleared(t *testing.T) {
	var s sending
	withdraw := func(id uint32) []any { send, found := s.Withdraw(id); return []any{send, found} }
	s.clear(t, "moving", 5, 1)
	withdrawn, copied := s.Offer("withdrawn", 5), s.Offer("copied", 5)
	s.Drop(withdrawn) // which is for those that move
	require.Equal(t, 2, s.Offered())

	require.Equal(t, []any{"", false}, withdraw(1))
	_, err := s.Clear(1, 5, 1)
	require.ErrorContains(t, err, "never offered")
	require.Equal(t, []any{"withdrawn", true}, withdraw(withdrawn))
	require.Equal(t, []any{"", false}, withdraw(withdrawn))
	send, err := s.Clear(copied, 0, 0)
	require.Equal(t, []any{"copied", nil}, []any{send, err})
	require.Zero(t, s.Offered())
	require.Equal(t, []string{"moving"}, s.Abandon())
	_, ok := s.Next()
	require.False(t, ok)
}

func TestBothEndsListTheirMessagesUntilTheyAreAbandoned(t *testing.T) {
	var s sending
	var r rendezvous.Receiver[string]
	names := []string{"a", "b", "c", "d", "e", "f", "g", "h"}
	for i, name := range names {
		s.Offer(name, 1)
		require.NoError(t, r.Expect(name, uint32(9-i), 1, 1))
	}
	for _, id := range []uint32{2, 1} {
		_, err := s.Clear(id, 1, 1)
		require.NoError(t, err)
	}
	require.ElementsMatch(t, names, slices.Collect(s.All))
	require.Equal(t, names, slices.Collect(r.All))
	visits := 0
	stop := func(string) bool { visits++; return false }
	s.All(stop)
	r.All(stop)
	require.Equal(t, 2, visits)

	require.Equal(t, []string{"c", "d", "e", "f", "g", "h", "b", "a"}, s.Abandon())
	require.Equal(t, names, r.Abandon())
	require.Empty(t, append(slices.Collect(s.All), slices.Collect(r.All)...))
}

func TestANumberIsFreeAgainOnceItsMessageIsStored(t *testing.T) {
	var r rendezvous.Receiver[string]
	for range 2 {
		require.NoError(t, r.Expect("a", 1, 5, 5))
		_, err := r.Place(1, 5)
		require.NoError(t, err)
		r.Stored(5)
	}
}
