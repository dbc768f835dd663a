package pml_test

import (
	"context"
	"encoding/binary"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/fairmatch/fairmatch/internal/testkit/jobtest"
	"github.com/fairmatch/fairmatch/internal/testkit/ruletest"
	"github.com/fairmatch/fairmatch/pml"
)

// The logic of flow control. flow_bench_test.go has its memory and its speed.

const senders, kibibyte = 255, 1024

func requireWithinBudget(t testing.TB, s pml.Snapshot, sources int) {
	t.Helper()
	l := s.Limits
	require.LessOrEqual(t, s.Bytes, l.PoolBytes+sources*l.ReserveBytes)
	require.LessOrEqual(t, s.Envelopes, l.PoolEnvelopes+sources*l.ReserveEnvelopes)
}

// loopSends has every rank but 0 send so many numbered messages to it.
func loopSends(ctx context.Context, c []*pml.Comm, each int) *errgroup.Group {
	loops := new(errgroup.Group)
	for _, c := range c[1:] {
		loops.Go(func() (err error) {
			buf := make([]byte, kibibyte)
			for n := 0; n < each && err == nil; n++ {
				putNumber(buf, n)
				err = c.Send(ctx, 0, 0, buf)
			}
			return err
		})
	}
	return loops
}

// startSends is loopSends with Isend. The ranks share the buffers.
func startSends(c []*pml.Comm, each, size int) (last []*pml.Request) {
	last = make([]*pml.Request, len(c)-1)
	for n := range each {
		buf := make([]byte, size)
		putNumber(buf, n)
		for i, c := range c[1:] {
			last[i] = must(c.Isend(0, 0, buf))
		}
	}
	return last
}

// receiveInOrder requires each source's messages to come once and in order.
func receiveInOrder(t testing.TB, c *pml.Comm, each int) {
	t.Helper()
	ctx, buf, next := t.Context(), make([]byte, kibibyte), make([]int, c.Size())
	for range each * (c.Size() - 1) {
		st, err := c.Recv(ctx, pml.AnySource, 0, buf)
		if n := getNumber(buf); err != nil || n != next[st.Source] || n >= each {
			t.Fatalf("got message %d with %+v and error %v, after %v", n, st, err, next)
		}
		next[st.Source]++
	}
	s := c.Endpoint().Snapshot()
	require.Zero(t, s.Envelopes)
	require.Zero(t, s.Bytes)
}

func putNumber(b []byte, n int) { binary.LittleEndian.PutUint32(b, uint32(n)) }
func getNumber(b []byte) int    { return int(binary.LittleEndian.Uint32(b)) }

func TestLoopingSendersStopAtTheBudgetAndLoseNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		each, limits := 300, pml.Limits{} // 75 MiB in all, against a budget of 48
		if jobtest.Race() {
			each, limits = 30, pml.Limits{ReserveBytes: 8 * kibibyte, PoolBytes: 2 * mebibyte}
		}
		c := jobtest.Local(t, 1+senders, pml.WithLimits(limits))
		loops := loopSends(t.Context(), c, each)
		synctest.Wait()

		s := c[0].Endpoint().Snapshot()
		requireWithinBudget(t, s, senders)
		require.GreaterOrEqual(t, s.Bytes, s.Limits.PoolBytes, "the pool was not lent")
		require.Less(t, s.Envelopes, senders*each, "nobody was slowed")

		receiveInOrder(t, c[0], each)
		require.NoError(t, loops.Wait())
	})
}

func TestIsendsBeyondTheBudgetWaitAtTheirSenders(t *testing.T) {
	const each = 100
	limits := pml.Limits{ReserveBytes: 4 * kibibyte, PoolBytes: 1 << 20, ReserveEnvelopes: 16, PoolEnvelopes: 8192}
	c := jobtest.Local(t, 1+senders, pml.WithLimits(limits))
	last := startSends(c, each, kibibyte)

	s := c[0].Endpoint().Snapshot()
	require.Equal(t, limits.PoolEnvelopes+senders*limits.ReserveEnvelopes, s.Envelopes)
	require.Equal(t, limits.PoolBytes+senders*limits.ReserveBytes, s.Bytes)
	for _, source := range s.Peers {
		at := peerAt(c[source.Rank], 0)
		require.Equal(t, each, source.Envelopes+at.Held)
		require.Equal(t, source.Envelopes, source.Bytes/kibibyte+at.Announced)
	}
	receiveInOrder(t, c[0], each)
	require.NoError(t, pml.WaitAll(t.Context(), last...))
}

func TestALoneSourceGetsTheWholePool(t *testing.T) {
	const room = 131_072 + 256
	c := jobtest.Local(t, 2)
	for range room + 1 {
		must(c[1].Isend(0, 0, nil))
	}
	require.Equal(t, 1, peerAt(c[1], 0).Held)
}

func TestAHeldBackSourceLeavesOthersTheirReserve(t *testing.T) {
	onBothJobs(t, func(t *testing.T, job newJob) {
		limits := pml.Limits{EagerBytes: 64, ReserveBytes: 256, PoolBytes: 1024, ReserveEnvelopes: 4, PoolEnvelopes: 40}
		c := job(t, 3, pml.WithLimits(limits))
		startSends(c[:2], 100, 64)
		quiesce()
		require.Equal(t, 100-44, peerAt(c[1], 0).Held)

		// Each Send would block for ever if it needed its receive.
		buf := make([]byte, 64)
		for n := range 50 {
			require.NoError(t, c[2].Send(briefly(t), 0, 1, numbered(n, 64)))
			must(c[0].Recv(t.Context(), 2, 1, buf))
			require.Equal(t, n, numberOf(buf))
		}
		// Nor is the other direction held up.
		require.NoError(t, c[0].Send(briefly(t), 1, 1, buf))
	})
}

func TestOneBudgetCoversAllCommunicators(t *testing.T) {
	world := jobtest.Local(t, 2, pml.WithLimits(pml.Limits{ReserveEnvelopes: 4, PoolEnvelopes: 6}))
	other := dupAll(t, world)
	for range 10 {
		must(other[1].Isend(0, 0, nil))
	}
	held := must(world[1].Isend(0, 0, nil))
	require.False(t, isDone(held))
	require.Len(t, must(other[0].Free()), 10)
	require.True(t, isDone(held), "freeing gives the room back")
}

func TestThePoolComesBack(t *testing.T) {
	limits := pml.Limits{EagerBytes: 64, ReserveBytes: 128, PoolBytes: 640, ReserveEnvelopes: 4, PoolEnvelopes: 20}
	for name, giveBack := range map[string]func(t *testing.T, c []*pml.Comm){
		"from a source that has been served": func(*testing.T, []*pml.Comm) {},
		"from a source that has closed":      func(t *testing.T, c []*pml.Comm) { require.NoError(t, c[1].Endpoint().Close()) },
	} {
		t.Run(name, func(t *testing.T) {
			onBothJobs(t, func(t *testing.T, job newJob) {
				c := job(t, 3, pml.WithLimits(limits))
				startSends(c[:2], 24, 64)
				quiesce()
				startSends([]*pml.Comm{c[0], c[2]}, 30, 8)
				quiesce()
				require.Equal(t, 4, peerAt(c[0], 2).Envelopes)

				giveBack(t, c)
				for range 24 {
					_, _ = c[0].Recv(t.Context(), 1, 0, make([]byte, 64)) // an envelope alone fails once its sender has closed
				}
				quiesce()
				require.Equal(t, 24, peerAt(c[0], 2).Envelopes)
				require.Zero(t, c[0].Endpoint().Snapshot().Bytes)
			})
		})
	}
}

func TestASourceThatLeavesForfeitsItsUnspentLoan(t *testing.T) {
	c := jobtest.Local(t, 3, pml.WithLimits(pml.Limits{ReserveEnvelopes: 4, PoolEnvelopes: 20}))
	startSends(c[:2], 10, 8)
	require.NoError(t, c[1].Endpoint().Close())
	startSends([]*pml.Comm{c[0], c[2]}, 30, 8)
	require.Equal(t, 10+4+20-(10-4), c[0].Endpoint().Snapshot().Envelopes, "only what it has stored is still lent")
}

func TestSendsAreEagerAgainOnceThereAreBytes(t *testing.T) {
	onBothJobs(t, func(t *testing.T, job newJob) {
		c := job(t, 2, pml.WithLimits(pml.Limits{EagerBytes: 64, ReserveBytes: 128, PoolBytes: 128}))
		for range 2 {
			startSends(c, 6, 33) // each counts as 64
			quiesce()
			require.Equal(t, pml.PeerSnapshot{Rank: 1, Envelopes: 6, Bytes: 256}, peerAt(c[0], 1))
			require.Equal(t, 2, peerAt(c[1], 0).Announced)
			require.NoError(t, c[1].Send(briefly(t), 0, 1, make([]byte, 16)), "it fits in its envelope")
			must(c[0].Recv(t.Context(), 1, 1, make([]byte, 16)))
			receiveInOrder(t, c[0], 6)
			quiesce()
		}
	})
}

func TestAMatchedMessageCountsUntilItIsReceived(t *testing.T) {
	c := jobtest.Local(t, 2, pml.WithLimits(pml.Limits{ReserveEnvelopes: 1, PoolEnvelopes: 1}))
	held := startSends(c, 3, 100)[0]
	msg := must(c[0].Mprobe(t.Context(), 1, 0))
	require.False(t, isDone(held))
	must(msg.Recv(t.Context(), make([]byte, 100)))
	require.True(t, isDone(held))
}

func TestOnlyAHeldSendCanBeCancelled(t *testing.T) {
	onBothJobs(t, func(t *testing.T, job newJob) {
		c := job(t, 2, pml.WithLimits(pml.Limits{ReserveEnvelopes: 1, PoolEnvelopes: 1}))
		var sends []*pml.Request
		for n, size := range []int{8, large, 8, large, 8, 8} {
			sends = append(sends, must(c[1].Isend(0, 0, numbered(n, size))))
		}
		quiesce()
		require.False(t, sends[0].Cancel(), "it has completed")
		require.False(t, sends[1].Cancel(), "its envelope has left")
		for _, n := range []int{3, 5, 2} {
			require.True(t, sends[n].Cancel())
			require.ErrorIs(t, errOf(sends[n].Wait(t.Context())), pml.ErrCanceled)
		}
		for _, want := range []int{0, 1, 4} {
			buf, _, err := pml.RecvNew[byte](t.Context(), c[0], 1, 0)
			require.NoError(t, err)
			require.Equal(t, want, numberOf(buf))
		}
		quiesce()
		require.Empty(t, c[0].Snapshot().Unexpected)
	})
}

func TestASendThatNeedsNoBytesDoesNotOvertakeOneThatWaitsForThem(t *testing.T) {
	net := newSteppedNetwork(t, 2, pml.WithLimits(pml.Limits{EagerBytes: 64, ReserveBytes: 128}))
	for tag, size := range []int{64, 64, 64, 8, large} {
		must(net.comms[1].Isend(0, tag, make([]byte, size)))
	}
	require.Equal(t, 3, peerAt(net.comms[1], 0).Held, "the grant is still on its way")
	net.run(net.step)
	var tags []int
	for _, m := range net.comms[0].Snapshot().Unexpected {
		tags = append(tags, m.Tag)
	}
	require.Equal(t, []int{0, 1, 2, 3, 4}, tags)
}

func TestCancellingAHeldSendLetsTheNextGo(t *testing.T) {
	c := newSteppedNetwork(t, 2, pml.WithLimits(pml.Limits{EagerBytes: 64, ReserveBytes: 128})).comms
	held, next := startSends(c, 3, 64)[0], startSends(c, 1, 8)[0]
	require.False(t, isDone(next))
	require.True(t, held.Cancel())
	require.True(t, isDone(next))
}

func TestTheEagerLimitIsExact(t *testing.T) {
	for _, limit := range []int{1, 16, 17, 1000, 16 << 10, pml.MaxPayload} {
		c := jobtest.Local(t, 2, pml.WithLimits(pml.Limits{EagerBytes: limit}))
		require.True(t, isDone(must(c[1].Isend(0, 0, make([]byte, limit)))), limit)
		require.False(t, isDone(must(c[1].Isend(0, 0, make([]byte, limit+1)))), limit)
	}
}

func TestRanksWithDifferentLimitsSaySo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		transports, _ := ruletest.Delayed(2, 1)
		a, b := jobOn(t, transports[:1])[0], jobOn(t, transports[1:], pml.WithLimits(pml.Limits{EagerBytes: 100}))[0]
		received := must(b.Irecv(0, 0, nil))
		err := a.Ssend(t.Context(), 1, 0, nil)
		require.ErrorContains(t, err, "rank 1 has failed: its limits differ: EagerBytes, ReserveBytes and ReserveEnvelopes are "+
			"100, 65536 and 256 there, and 16384, 65536 and 256 here")
		require.ErrorContains(t, errOf(received.Wait(t.Context())), "its limits differ")
	})
}

// A rank that first hears of a peer through its greeting must still answer it,
// or the peer would wait for ever.
func TestASenderLearnsThatItsLimitsWereRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		transports, _ := ruletest.Delayed(2, 1)
		a := jobOn(t, transports[:1])[0]
		jobOn(t, transports[1:], pml.WithLimits(pml.Limits{ReserveEnvelopes: 8}))
		require.ErrorContains(t, a.Ssend(briefly(t), 1, 0, nil), "its limits differ")
	})
}

func TestPoolsMayDifferBetweenRanks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		transports, _ := ruletest.Delayed(2, 1)
		c := append(jobOn(t, transports[:1], pml.WithLimits(pml.Limits{PoolBytes: 1, PoolEnvelopes: 1})), jobOn(t, transports[1:])...)
		startSends(c, 1000, kibibyte)
		receiveInOrder(t, c[0], 1000)
	})
}
