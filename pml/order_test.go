package pml_test

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/pml"
	"github.com/fairmatch/fairmatch/policies"
)

// A local message has been matched when its send returns. These tests try every way of
// telling that it has not, on ranks that are busy.

func TestEveryCallSeesThatAReceiveHasCompleted(t *testing.T) {
	c := busyJob(t, 2)
	for _, tc := range []struct {
		name string
		sees func(r *pml.Request) bool
	}{
		{"Test", func(r *pml.Request) bool { _, done, _ := r.Test(); return done }},
		{"TestAny", func(r *pml.Request) bool { _, _, done, _ := pml.TestAny(r); return done }},
		{"TestSome", func(r *pml.Request) bool { return must(pml.TestSome(r)) != nil }},
		{"TestAll", func(r *pml.Request) bool { return must(pml.TestAll(r)) }},
		{"Done", isDone},
		{"Cancel", func(r *pml.Request) bool { return !r.Cancel() }},
		{"Wait with an ended context", func(r *pml.Request) bool { return errOf(r.Wait(ended())) == nil }},
		{"Comm.Snapshot", func(*pml.Request) bool { return len(c[0].Snapshot().Posted) == 0 }},
		{"Endpoint.Snapshot", func(*pml.Request) bool { return len(c[0].Endpoint().Snapshot().Comms[0].Posted) == 0 }},
		{"Close", func(r *pml.Request) bool { return c[0].Endpoint().Close() == nil && errOf(r.Wait(t.Context())) == nil }},
	} {
		r := must(c[0].Irecv(1, 0, nil))
		must(c[1].Isend(0, 0, nil))
		assert.True(t, tc.sees(r), tc.name)
	}
}

func TestFreeReturnsAllThatHasArrived(t *testing.T) {
	c := dupAll(t, busyJob(t, 2))
	must(c[1].Isend(0, 5, nil))
	require.Equal(t, []pml.Status{{Source: 1, Tag: 5}}, must(c[0].Free()))
}

func ended() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}

func TestEveryWildcardChoosesAmongAllThatHasArrived(t *testing.T) {
	ctx, c := t.Context(), busyJob(t, 3, pml.WithPolicy(policies.LowestRank()))
	for name, choose := range map[string]func() pml.Status{
		"Recv":    func() pml.Status { return must(c[0].Recv(ctx, pml.AnySource, 0, nil)) },
		"Irecv":   func() pml.Status { return must(must(c[0].Irecv(pml.AnySource, 0, nil)).Wait(ctx)) },
		"Probe":   func() pml.Status { return must(c[0].Probe(ctx, pml.AnySource, 0)) },
		"Iprobe":  func() pml.Status { st, _, _ := c[0].Iprobe(pml.AnySource, 0); return st },
		"Mprobe":  func() pml.Status { return must(c[0].Mprobe(ctx, pml.AnySource, 0)).Status() },
		"Improbe": func() pml.Status { msg, _, _ := c[0].Improbe(pml.AnySource, 0); return msg.Status() },
	} {
		must(c[2].Isend(0, 0, nil))
		must(c[0].Probe(ctx, 2, 0))
		must(c[1].Isend(0, 0, nil))
		assert.Equal(t, 1, choose().Source, name)
		for range c[0].Snapshot().Unexpected {
			must(c[0].Recv(ctx, pml.AnySource, 0, nil))
		}
	}
}

func TestTheOrderOfCompletionCoversEveryKindOfRequest(t *testing.T) {
	ctx, c := t.Context(), busyJob(t, 2)
	alone := createAll(t, c, func(c *pml.Comm) (*pml.Comm, *pml.Request, error) { return c.Isplit(c.Rank(), 0, nil) })[0]
	var matched *pml.Message
	for name, completeAtOnce := range map[string]func() *pml.Request{
		"a send":                  func() *pml.Request { return must(c[0].Isend(1, 0, nil)) },
		"a send to ProcNull":      func() *pml.Request { return must(c[0].Isend(pml.ProcNull, 0, nil)) },
		"a receive":               func() *pml.Request { return must(c[0].Irecv(1, 1, nil)) },
		"a matched receive":       func() *pml.Request { return must(matched.Irecv(nil)) },
		"a barrier":               func() *pml.Request { return must(alone.Ibarrier()) },
		"a receive from ProcNull": func() *pml.Request { return must(c[0].Irecv(pml.ProcNull, 0, nil)) },
		"a persistent send": func() *pml.Request {
			r := must(c[0].SendInit(1, 0, nil))
			return must(r, r.Start())
		},
		"a persistent receive": func() *pml.Request {
			r := must(c[0].RecvInit(1, 1, nil))
			return must(r, r.Start())
		},
	} {
		must(c[1].Isend(0, 1, nil))
		must(c[1].Isend(0, 1, nil))
		matched = must(c[0].Mprobe(ctx, 1, 1))
		must(c[0].Probe(ctx, 1, 1))
		first := must(c[0].Irecv(1, 0, nil))
		must(c[1].Isend(0, 0, nil))
		assert.Equal(t, []int{1, 0}, must(pml.TestSome(completeAtOnce(), first)), name)
	}
}

// Here it is the peer's call that completes the send.
func TestASendThatIsFetchedCompletesAfterWhatHasArrived(t *testing.T) {
	ctx, c := t.Context(), busyJob(t, 2)
	for _, size := range []int{0, large} {
		send, first := must(c[0].Issend(1, 0, make([]byte, size))), must(c[0].Irecv(1, 0, nil))
		must(c[1].Isend(0, 0, nil))
		must(c[1].Recv(ctx, 0, 0, make([]byte, size)))
		assert.Equal(t, []int{1, 0}, must(pml.TestSome(send, first)), "%d bytes", size)
	}
}

// The sender races with the receiver's going to sleep.
func TestNoWakeUpIsLost(t *testing.T) {
	if runtime.GOMAXPROCS(0) < 2 {
		t.Skip("the race needs two threads")
	}
	synctest.Test(t, func(t *testing.T) {
		const rounds = 20_000
		c := busyJob(t, 2)
		var posted atomic.Int64
		go func() {
			for round := range int64(rounds) {
				for polls := 0; posted.Load() <= round; polls++ {
					if polls > 1000 {
						time.Sleep(time.Second)
					}
				}
				must(c[1].Isend(0, 0, nil))
			}
		}()
		defer quiesce()
		defer posted.Store(rounds)
		deadline := time.After(2 * rounds * time.Second)
		for round := range rounds {
			r := must(c[0].Irecv(1, 0, nil))
			posted.Add(1)
			for range round % 64 {
				posted.Load() // varies the timing
			}
			select {
			case <-r.Done():
			case <-deadline:
				t.Fatalf("lost in round %d", round)
			}
		}
	})
}

// The receiver makes no call meanwhile.
func TestASourceThatIsShortOfEnvelopesStillMakesProgress(t *testing.T) {
	c := busyJob(t, 2, pml.WithLimits(pml.Limits{PoolEnvelopes: 1}))
	startSends(c, 250, 8)
	require.Len(t, c[0].Snapshot().Unexpected, 250)
	for range 100 {
		must(c[0].Irecv(1, 1, nil))
	}
	for i := range 100 {
		require.True(t, isDone(must(c[1].Isend(0, 1, nil))), "send %d is held", i)
	}
}

func TestASendToSelfDoesNotOvertakeWhatHasArrived(t *testing.T) {
	ctx, c := t.Context(), busyJob(t, 2)
	r := must(c[0].Irecv(pml.AnySource, 0, nil))
	require.NoError(t, c[1].Send(ctx, 0, 0, nil))
	require.NoError(t, c[0].Send(ctx, 0, 0, nil))
	require.Equal(t, 1, must(r.Wait(ctx)).Source)
}

// Ray's loop: a wildcard probe, and then a receive from the source that it names.
func TestADirectedReceiveMovesTheCursorPastWhatHasArrived(t *testing.T) {
	ctx, c := t.Context(), busyJob(t, 3)
	must(c[1].Isend(0, 0, nil))
	must(c[0].Probe(ctx, pml.AnySource, 0))
	must(c[1].Isend(0, 0, nil))
	must(c[2].Isend(0, 0, nil))
	must(c[0].Recv(ctx, 1, 0, nil))
	require.Equal(t, 2, must(c[0].Probe(ctx, pml.AnySource, 0)).Source, "rank 1 has had its turn")
}

func TestMaxWaitCountsFromArrival(t *testing.T) {
	const backlog = 100
	ctx, c := t.Context(), busyJob(t, 3)
	startSends(c[:2], backlog, 100)
	must(c[2].Isend(0, 0, nil))
	for range backlog {
		must(c[0].Recv(ctx, 1, 0, make([]byte, 100)))
	}
	require.Equal(t, backlog, c[0].Snapshot().MaxWait)
}

func TestASendThatRacesWithCloseArrivesOrFails(t *testing.T) {
	for range 50 {
		c := busyJob(t, 2)
		var sent atomic.Int64
		var sending sync.WaitGroup
		for range 4 {
			sending.Go(func() {
				for c[1].Send(t.Context(), 0, 0, nil) == nil {
					sent.Add(1)
				}
			})
		}
		for sent.Load() < 20 {
			runtime.Gosched()
		}
		require.NoError(t, c[1].Endpoint().Close())
		sending.Wait()
		require.GreaterOrEqual(t, int64(peerAt(c[0], 1).Envelopes), sent.Load())
	}
}

// The later receive's message came first, but the earlier receive had
// completed before the later one began.
func TestAReceiveCompletesAfterThoseThatHadCompletedWhenItBegan(t *testing.T) {
	for name, tc := range map[string]struct {
		source, tag int
		dup         bool
	}{
		"another source":       {source: 2},
		"another tag":          {source: 1, tag: 1},
		"another communicator": {source: 1, dup: true},
	} {
		t.Run(name, func(t *testing.T) {
			c := busyJob(t, 3)
			other := c
			if tc.dup {
				other = dupAll(t, c)
			}
			first := must(c[0].Irecv(1, 0, nil))
			must(other[0].Irecv(tc.source, tc.tag, nil)) // the newest receive is not the only one that counts
			for range 2 {
				must(other[tc.source].Isend(0, tc.tag, nil))
			}
			must(c[1].Isend(0, 0, nil))
			second := must(other[0].Irecv(tc.source, tc.tag, nil))
			require.Equal(t, []int{1, 0}, must(pml.TestSome(second, first)))
		})
	}
}

func TestABlockingReceiveUsesUpItsSourcesTurn(t *testing.T) {
	ctx := t.Context()
	for name, receive := range map[string]func(c *pml.Comm){
		"Recv":     func(c *pml.Comm) { must(c.Recv(ctx, 0, 0, nil)) },
		"Mprobe":   func(c *pml.Comm) { must(c.Mprobe(ctx, 0, 0)) },
		"Sendrecv": func(c *pml.Comm) { must(c.Sendrecv(ctx, pml.ProcNull, 0, nil, 0, 0, nil)) },
	} {
		c := busyJob(t, 3)
		for _, source := range []int{0, 0, 1} {
			must(c[source].Isend(2, 0, nil))
		}
		receive(c[2])
		assert.Equal(t, 1, must(c[2].Probe(ctx, pml.AnySource, 0)).Source, name)
		assert.Equal(t, 3, c[2].Snapshot().MaxDepth, name)
	}
}

func TestABlockedProbeSeesAMessageBeforeALaterReceiveTakesIt(t *testing.T) {
	for job := range 20 {
		synctest.Test(t, func(t *testing.T) {
			c := busyJob(t, 2)
			defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
			ctx, probed := briefly(t), make(chan error)
			go func() { probed <- errOf(c[0].Probe(ctx, 1, 0)) }()
			for len(c[0].Snapshot().Probes) == 0 {
				runtime.Gosched()
			}
			must(c[1].Isend(0, 0, nil))
			must(c[0].Irecv(1, 0, nil))
			require.NoError(t, <-probed, "job %d", job)
		})
	}
}
