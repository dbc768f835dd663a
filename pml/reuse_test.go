package pml

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/container/freelist"
	"github.com/fairmatch/fairmatch/pml/internal/wire"
)

func TestAMessageTakesThePowerOfTwoThatHoldsIt(t *testing.T) {
	for size, want := range map[int]int{0: 0, 16: 0, 17: 32, 32: 32, 33: 64, 16384: 16384} {
		withSpy(t, "", func(t *testing.T, s *spy) {
			for range 2 {
				s.deliver(farRank, wire.Eager(0, 7), strings.Repeat("x", size))
				require.Equal(t, []int{want, 0}, []int{s.ep.Counters().UnexpectedBytes, s.ep.free.buffers.bytes}, "%d bytes wait", size)
				s.irecv(farRank, 7, size)
				require.Equal(t, []int{0, want}, []int{s.ep.Counters().UnexpectedBytes, s.ep.free.buffers.bytes}, "and their buffer is kept")
			}
			require.EqualValues(t, 2, s.ep.Counters().Received)
		})
	}
}

func TestShortPacketsAreReadIntoOneBuffer(t *testing.T) {
	withSpy(t, "", func(t *testing.T, s *spy) {
		for _, size := range []int{0, 1, 16, 17, 32} {
			s.irecv(farRank, 7, size)
			require.NoError(t, s.DeliverFrom(farRank, Header(wire.Eager(0, 7)), size, strings.NewReader(strings.Repeat("x", 99))))
			require.Equal(t, 32, s.ep.free.buffers.bytes)
		}
	})
}

func TestFreeBuffersAreDroppedTogetherOnceTheyPassAMebibyte(t *testing.T) {
	var free buffers
	a, b, tiny := free.get(1<<19), free.get(1<<19), free.get(1)
	free.put(a)
	free.put(b)
	require.Equal(t, 1<<20, free.bytes)
	require.Same(t, b, free.get(1<<18+1))
	require.Equal(t, 1<<19, free.bytes)
	free.put(b)
	free.put(tiny)
	require.Equal(t, 1, free.bytes)
	require.NotSame(t, b, free.get(1<<19))
	require.Same(t, tiny, free.get(1))
}

func TestRequestsComeInSlabsThatGrowTo64(t *testing.T) {
	withSpy(t, "", func(t *testing.T, s *spy) {
		var slabs []int
		for len(slabs) < 8 {
			fresh := len(s.ep.free.requests) == 0
			if s.outcome(s.irecv(ProcNull, 0, 0)); fresh {
				slabs = append(slabs, 1+len(s.ep.free.requests))
			}
		}
		require.Equal(t, []int{1, 3, 7, 15, 31, 63, 64, 64}, slabs)
		require.Equal(t, 1, s.ep.free.opsMade, "each request that is collected gives its op back")
	})
}

func emptyFreeList[T any](l *freelist.List[T]) (had int) {
	for l.Get() != nil {
		had++
	}
	return had
}

func TestABurstLeavesBoundedFreeLists(t *testing.T) {
	withSpy(t, "", func(t *testing.T, s *spy) {
		ep := s.ep
		var requests []*Request
		var waiters []*waiter
		for range 1100 {
			requests = append(requests, s.irecv(ProcNull, 0, 0))
		}
		require.NoError(t, WaitAll(t.Context(), requests...))
		ep.lock()
		for range 300 {
			waiters = append(waiters, ep.newWaiter())
			ep.peer(farRank).sendControl(wire.Note(), nil)
		}
		for _, w := range waiters {
			ep.recycleWaiter(w)
		}
		ep.unlock()
		require.Equal(t, []int{1024, 256, 256}, []int{emptyFreeList(&ep.free.ops), emptyFreeList(&ep.free.waiters), emptyFreeList(&ep.free.actions)})
	})
}

func TestAFreeWaiterKeepsNoRoomForAVeryLongList(t *testing.T) {
	withSpy(t, "", func(t *testing.T, s *spy) {
		r := s.irecv(farRank, 7, 0)
		for room, kept := range map[int]int{1024: 1024, 1025: 0} {
			w := s.ep.newWaiter()
			w.several = make([]hook, 0, room)
			s.ep.free.waiters.Put(w, 1)
			_, err := WaitSome(s.within(0), slices.Repeat([]*Request{r}, 3)...)
			require.ErrorContains(t, err, "none of 3 active requests has completed; request 0: ")
			require.Equal(t, kept, cap(w.several))
		}
	})
}

func TestAReceivedMessageKeepsNothing(t *testing.T) {
	withSpy(t, "", func(t *testing.T, s *spy) {
		s.deliver(farRank, wire.Eager(0, 7), strings.Repeat("x", 99))
		m, err := s.c.Mprobe(t.Context(), AnySource, AnyTag)
		require.NoError(t, err)
		s.isend(nearRank, 0, 0)
		require.Equal(t, "{2 7 99}", s.outcome(s.started(m.Irecv(make([]byte, 99)))))
		require.Zero(t, m.message)
		require.Equal(t, farRank, s.ep.recent.rank, "the answer needs no look-up")
		st, err := m.Recv(t.Context(), nil)
		require.EqualError(t, err, "recv from rank 2, tag 7: the message has been received already")
		require.Equal(t, emptyStatus(), st)
	})
}
