package ruletest

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/pml"
)

// The cases in which many ranks, goroutines or messages compete.

func case01WorkersGetEqualShares(t *trial) {
	const workers, tasks, ask, work, stop = 5, 23, 1, 2, 3
	c := t.open(1 + workers)
	shares := make([]int, workers)
	t.together(1+workers, func(rank int) error {
		if rank > 0 {
			for {
				st, err := c[rank].Sendrecv(t.ctx, 0, ask, t.message(rank), 0, pml.AnyTag, nil)
				if err != nil || st.Tag == stop {
					return err
				}
				shares[rank-1]++
			}
		}
		buf := t.buffer()
		for task := range tasks + workers {
			reply := stop
			if task < tasks {
				reply = work
				t.waiting(c[0], workers) // the master is the slowest
			}
			st, err := c[0].Recv(t.ctx, pml.AnySource, ask, buf)
			if err == nil {
				err = c[0].Send(t.ctx, st.Source, reply, nil)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	require.ElementsMatch(t, []int{5, 5, 5, 4, 4}, shares) // the first to ask is the first served
}

func case02WaitAnyServesEveryClientInTurn(t *trial) {
	const clients, rounds = 4, 4
	c := t.open(1 + clients)
	var receives []receive
	for client := range clients {
		for id := range clients * rounds { // enough for one to take every turn
			t.isend(c[1+client], 0, 5, id)
		}
		receives = append(receives, t.recvInit(c[0], 1+client, 5))
	}
	requests := requestsOf(receives)
	require.NoError(t, pml.StartAll(requests...))
	for round := range rounds {
		var served []int
		for range clients {
			for _, r := range requests {
				t.await(r.Done())
			}
			client, _, err := pml.WaitAny(t.ctx, requests...)
			require.NoError(t, err)
			require.Equal(t, round, idOf(receives[client].buf))
			require.NoError(t, requests[client].Start())
			served = append(served, client)
		}
		require.ElementsMatch(t, []int{0, 1, 2, 3}, served)
	}
}

func case03MessagesOfUnknownSizeFromManyGoroutines(t *trial) {
	const goroutines = 6
	c := t.open(3)
	each := t.many(240) / goroutines
	got := make([][]int, goroutines)
	t.together(1+goroutines, func(i int) error {
		if i == goroutines {
			for id := range goroutines * each {
				if err := c[1+id%2].Send(t.ctx, 0, 5, content(id, t.size+id%5)); err != nil {
					return err
				}
			}
			return nil
		}
		for range each {
			buf, err := receiveUnknown(t, c[0], i%2 == 0)
			if err != nil {
				return err
			}
			id := idOf(buf)
			if len(buf) != t.size+id%5 {
				return fmt.Errorf("message %d came with %d bytes", id, len(buf))
			}
			got[i] = append(got[i], id)
		}
		return nil
	})
	for want, id := range slices.Sorted(slices.Values(slices.Concat(got...))) {
		require.Equal(t, want, id)
	}
}

func receiveUnknown(t *trial, c *pml.Comm, inOneCall bool) ([]byte, error) {
	if inOneCall {
		buf, _, err := pml.RecvNew[byte](t.ctx, c, pml.AnySource, 5)
		return buf, err
	}
	msg, err := c.Mprobe(t.ctx, pml.AnySource, 5)
	if err != nil {
		return nil, err
	}
	buf := make([]byte, msg.Status().Count)
	return buf, errOf(msg.Recv(t.ctx, buf))
}

// The rate is measured by BenchmarkGoroutinesToOnePeer in package pml.
func case06ManyGoroutinesSendToOnePeer(t *trial) {
	const goroutines, inTurn = 8, 8 // each has its own tag, and all share one more
	c := t.open(2)
	each := t.many(4000) / goroutines
	var turn sync.Mutex
	var shared []*pml.Request
	t.together(1+goroutines, func(i int) error {
		if i < goroutines {
			for id := range each {
				turn.Lock()
				r, err := c[1].Isend(0, inTurn, t.message(len(shared)))
				shared = append(shared, r)
				turn.Unlock()
				if err == nil {
					err = c[1].Send(t.ctx, 0, i, t.message(id))
				}
				if err != nil {
					return err
				}
			}
			return nil
		}
		var next [goroutines + 1]int
		buf := t.buffer()
		for range 2 * goroutines * each {
			st, err := c[0].Recv(t.ctx, 1, pml.AnyTag, buf)
			if err != nil {
				return err
			}
			if id := idOf(buf); id != next[st.Tag] {
				return fmt.Errorf("tag %d: got message %d, want %d", st.Tag, id, next[st.Tag])
			}
			next[st.Tag]++
		}
		return nil
	})
	require.NoError(t, pml.WaitAll(t.ctx, shared...))
}

func case07AFastSenderIsSlowedAndOthersAreNot(t *trial) {
	limits := pml.Limits{ReserveEnvelopes: 256, PoolEnvelopes: 16, ReserveBytes: 64 << 10, PoolBytes: 16 << 10}
	const room, n = 256 + 16, 300
	c := t.open(3, pml.WithLimits(limits))
	for id := range n {
		t.isend(c[1], 0, 5, id)
	}
	t.waiting(c[0], room)
	t.settle() // which also shows that the library's own traffic is not held
	s := c[0].Endpoint().Snapshot()
	require.Equal(t, room, s.Envelopes)
	require.LessOrEqual(t, s.Bytes, limits.ReserveBytes+limits.PoolBytes)
	require.Equal(t, n-room, peerOf(c[1], 0).Held)
	t.pending(t.sends[room])

	for id := range t.many(2 * room) {
		other := t.isend(c[2], 0, 5, id)
		if t.eager() {
			require.NoError(t, errOf(other.Wait(t.ctx)), "it needs no receive")
		}
		t.recv(c[0], 2, 5, delivery{2, 5, id})
	}

	buf := t.buffer()
	for id := range n {
		require.NoError(t, errOf(c[0].Recv(t.ctx, 1, 5, buf)))
		require.Equal(t, id, idOf(buf))
	}
	t.sendsComplete()
}

func case08TheLastTagIsWantedFirst(t *trial) {
	c := t.open(2)
	n := t.many(500)
	if t.size == inlineSize {
		n = 100_000
	}
	for tag := range n {
		t.isend(c[1], 0, tag, tag)
	}
	buf := t.buffer()
	for tag := n - 1; tag >= 0; tag-- {
		if _, err := c[0].Recv(t.ctx, 1, tag, buf); err != nil || idOf(buf) != tag {
			t.Fatalf("tag %d: got message %d, error %v", tag, idOf(buf), err)
		}
	}
	t.sendsComplete()
}

// Here the cost is what the policy is asked to do. Package pml's TestCase09 counts
// every statement, which no transport changes.
func case09UnrelatedMessagesDoNotSlowAReceive(t *trial) {
	const depth = 1000
	policy := counted{calls: new(atomic.Int64)}
	c := t.open(2, pml.WithPolicy(policy))
	waiting := 0
	pileUp := func(to int) {
		for ; waiting < to; waiting++ {
			t.isend(c[waiting%2], 0, waiting, waiting)
		}
		t.waiting(c[0], waiting)
	}
	cost := func(source int) int64 {
		before := policy.calls.Load()
		t.isend(c[1], 0, depth, depth)
		t.waiting(c[0], waiting+1)
		t.recv(c[0], source, depth, delivery{1, depth, depth})
		return policy.calls.Load() - before
	}
	pileUp(2)
	directed, wild := cost(1), cost(pml.AnySource)
	require.Positive(t, directed)
	pileUp(depth)
	require.Equal(t, directed, cost(1))
	require.Equal(t, wild, cost(pml.AnySource))
}
