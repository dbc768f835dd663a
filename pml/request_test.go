package pml_test

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"weak"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/fairmatch/fairmatch/internal/testkit/jobtest"
	"github.com/fairmatch/fairmatch/pml"
)

func TestARequestKeepsItsResult(t *testing.T) {
	c := jobtest.Local(t, 2)
	fits, truncated := must(c[0].Irecv(1, 5, make([]byte, 8))), must(c[0].Irecv(1, 6, make([]byte, 3)))
	require.Equal(t, noStatus, must(fits.Result()))
	send := must(c[1].Isend(0, 5, make([]byte, 4)))
	must(c[1].Isend(0, 6, make([]byte, 4)))
	for range 2 {
		require.Equal(t, noStatus, must(send.Wait(t.Context())))
		require.Equal(t, pml.Status{Source: 1, Tag: 5, Count: 4}, must(fits.Wait(t.Context())))
		require.Equal(t, pml.Status{Source: 1, Tag: 5, Count: 4}, must(fits.Result()))
		for _, result := range []func() (pml.Status, error){func() (pml.Status, error) { return truncated.Wait(t.Context()) }, truncated.Result} {
			st, err := result()
			require.EqualError(t, err, "recv from rank 1, tag 6: message truncated (it has 4 bytes, and the buffer holds 3)")
			require.Equal(t, pml.Status{Source: 1, Tag: 6, Count: 3}, st)
		}
		// Whatever the library reuses, it is not these.
		other := must(c[0].Irecv(1, 7, nil))
		require.False(t, fits.Cancel())
		require.True(t, other.Cancel())
	}
}

func TestEveryKindOfRequestIsInactiveOnceCollected(t *testing.T) {
	ctx, c := t.Context(), jobtest.Local(t, 1)[0]
	sent := func() { must(c.Isend(0, 1, []byte("sent"))) }
	kinds := map[string]func() *pml.Request{
		"an eager send":       func() *pml.Request { return must(c.Isend(0, 0, nil)) },
		"a send to ProcNull":  func() *pml.Request { return must(c.Isend(pml.ProcNull, 0, nil)) },
		"a receive":           func() *pml.Request { sent(); return must(c.Irecv(0, 1, make([]byte, 4))) },
		"a truncated receive": func() *pml.Request { sent(); return must(c.Irecv(0, 1, nil)) },
		"a barrier":           func() *pml.Request { return must(c.Ibarrier()) },
		"a persistent send":   func() *pml.Request { r := must(c.SendInit(0, 0, nil)); return must(r, r.Start()) },
	}
	for call, collect := range map[string]func(*pml.Request){
		"Wait":     func(r *pml.Request) { _, _ = r.Wait(ctx) },
		"Test":     func(r *pml.Request) { _, _, _ = r.Test() },
		"WaitAny":  func(r *pml.Request) { _, _, _ = pml.WaitAny(ctx, r) },
		"WaitSome": func(r *pml.Request) { _, _ = pml.WaitSome(ctx, r) },
		"WaitAll":  func(r *pml.Request) { _ = pml.WaitAll(ctx, r) },
		"TestAll":  func(r *pml.Request) { _, _ = pml.TestAll(r) },
	} {
		for kind, start := range kinds {
			r := start()
			collect(r)
			require.ErrorIs(t, errOf(pml.TestSome(r)), pml.ErrNoneActive, "%s, after %s", kind, call)
		}
	}
}

func TestEveryGoroutineThatWaitsGetsTheResult(t *testing.T) {
	onBothJobs(t, func(t *testing.T, job newJob) {
		c := job(t, 2)
		r := must(c[0].RecvInit(1, pml.AnyTag, nil))
		for tag := range 3 {
			require.NoError(t, r.Start())
			var waiters errgroup.Group
			var statuses [4]pml.Status
			for i := range statuses {
				waiters.Go(func() (err error) { statuses[i], err = r.Wait(t.Context()); return err })
			}
			synctest.Wait()
			done := r.Done()
			require.NotNil(t, done)
			require.Equal(t, done, r.Done())
			require.ErrorIs(t, errOf(r.Wait(briefly(t))), context.DeadlineExceeded, "one that gives up disturbs no other")
			must(c[1].Isend(0, tag, nil))
			<-done
			require.NoError(t, waiters.Wait())
			st := pml.Status{Source: 1, Tag: tag}
			require.Equal(t, [4]pml.Status{st, st, st, st}, statuses)
		}
	})
}

func TestAFreedRequestGoesOn(t *testing.T) {
	onBothJobs(t, func(t *testing.T, job newJob) {
		c := job(t, 2)
		buf := make([]byte, large)
		recv, send := must(c[0].RecvInit(1, 5, buf)), must(c[1].Isend(0, 5, numbered(7, large)))
		send.Free()
		require.NoError(t, recv.Start())
		recv.Free()
		recv.Free()
		quiesce()
		require.Equal(t, 1, c[0].Snapshot().Sources[0].Served)
		require.Equal(t, 7, numberOf(buf))
		for _, r := range []*pml.Request{recv, send} {
			require.ErrorIs(t, errOf(r.Wait(t.Context())), pml.ErrClosed)
			_, _, err := r.Test()
			require.ErrorIs(t, err, pml.ErrClosed)
			require.ErrorIs(t, r.Start(), pml.ErrClosed)
			require.False(t, r.Cancel())
			require.ErrorIs(t, errOf(pml.TestSome(r)), pml.ErrNoneActive)
		}
	})
}

func TestStartAllStopsAtTheFirstThatCannotStart(t *testing.T) {
	c := jobtest.Local(t, 1)[0]
	first, last := must(c.RecvInit(0, 1, nil)), must(c.RecvInit(0, 2, nil))
	err := pml.StartAll(nil, first, must(c.Isend(0, 3, nil)), last)
	require.EqualError(t, err, "request 2: start: the request is not persistent: make it with SendInit or RecvInit")
	require.Equal(t, []pml.Entry{{Source: 0, Tag: 1}}, c.Snapshot().Posted)
	require.ErrorContains(t, must(c.Irecv(0, 4, nil)).Start(), "not persistent")
}

func TestAPersistentRequestStartsAfreshAfterAnError(t *testing.T) {
	c := jobtest.Local(t, 2)
	r := must(c[0].RecvInit(1, 5, make([]byte, 4)))
	require.NoError(t, r.Start())
	require.True(t, r.Cancel())
	require.NoError(t, r.Start(), "with no Wait between")
	must(c[1].Isend(0, 5, make([]byte, 5)))
	require.ErrorIs(t, errOf(r.Wait(t.Context())), pml.ErrTruncated)
	require.ErrorIs(t, errOf(r.Result()), pml.ErrTruncated)
	require.NoError(t, r.Start())
	require.Equal(t, noStatus, must(r.Result()))
	must(c[1].Isend(0, 5, make([]byte, 4)))
	require.Equal(t, 4, must(r.Wait(t.Context())).Count)
}

func TestWaitAllCollectsAllOrNone(t *testing.T) {
	onBothJobs(t, func(t *testing.T, job newJob) {
		c := job(t, 2)
		requests := []*pml.Request{must(c[0].RecvInit(1, 0, nil)), nil, must(c[0].RecvInit(1, 2, nil)), must(c[0].RecvInit(1, 3, nil))}
		require.NoError(t, pml.StartAll(requests...))
		must(c[1].Isend(0, 0, []byte("too long")))
		must(c[1].Isend(0, 3, nil))
		require.ErrorIs(t, pml.WaitAll(briefly(t), requests...), context.DeadlineExceeded)
		require.False(t, must(pml.TestAll(requests...)))
		require.ErrorContains(t, requests[0].Start(), "is active")

		requests[2].Cancel()
		done, err := pml.TestAll(requests...)
		require.True(t, done)
		require.ErrorIs(t, err, pml.ErrTruncated)
		require.ErrorIs(t, err, pml.ErrCanceled)
		require.Regexp(t, `^request 0: .*\nrequest 2: .*$`, err.Error())
		require.Equal(t, pml.Status{Source: 1, Tag: 3}, must(requests[3].Result()))
		require.NoError(t, pml.WaitAll(t.Context(), requests...), "none is active")
		require.NoError(t, pml.WaitAll(t.Context()))
	})
}

func TestWaitAnyAndWaitSomeBlockUntilOneCompletes(t *testing.T) {
	onBothJobs(t, func(t *testing.T, job newJob) {
		c := job(t, 3)
		// They may belong to different ranks, and one may be listed twice.
		requests := []*pml.Request{nil, must(c[0].Irecv(2, 0, nil)), must(c[1].Irecv(2, 0, nil)), must(c[0].Irecv(2, 1, nil))}
		requests = append(requests, requests[2])
		i, _, done, err := pml.TestAny(requests...)
		require.Equal(t, []any{-1, false, nil}, []any{i, done, err})
		require.Empty(t, must(pml.TestSome(requests...)))
		i, st, err := pml.WaitAny(briefly(t), requests...)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.Equal(t, []any{-1, noStatus}, []any{i, st})

		go func() { quiesce(); must(c[2].Isend(1, 0, []byte("too long"))) }()
		i, st, err = pml.WaitAny(t.Context(), requests...)
		require.ErrorIs(t, err, pml.ErrTruncated)
		require.Equal(t, []any{2, pml.Status{Source: 2}}, []any{i, st})

		go func() { quiesce(); requests[3].Cancel() }()
		indices, err := pml.WaitSome(t.Context(), requests...)
		require.Equal(t, []int{3}, indices)
		require.EqualError(t, err, "request 3: recv from rank 2, tag 1: request canceled")
	})
}

func TestGoroutinesThatShareAListCollectEachRequestOnce(t *testing.T) {
	onBothJobs(t, func(t *testing.T, job newJob) {
		c := job(t, 2)
		var collected [100]atomic.Int32
		var requests []*pml.Request
		for tag := range collected {
			requests = append(requests, must(c[tag%2].Irecv(1-tag%2, tag, nil)))
		}
		var waiters errgroup.Group
		for range 4 {
			waiters.Go(func() error {
				for {
					i, _, err := pml.WaitAny(t.Context(), requests...)
					if err != nil {
						return err
					}
					collected[i].Add(1)
				}
			})
		}
		for tag := range collected {
			if must(c[1-tag%2].Isend(tag%2, tag, nil)); tag%10 == 0 {
				synctest.Wait()
			}
		}
		require.ErrorIs(t, waiters.Wait(), pml.ErrNoneActive)
		for i := range collected {
			require.EqualValues(t, 1, collected[i].Load())
		}
	})
}

// Requests are allocated together, so one that lives keeps its neighbours alive.
func TestADroppedRequestDoesNotKeepALargeBuffer(t *testing.T) {
	c := jobtest.Local(t, 2)
	var buffers []weak.Pointer[byte]
	for range 8 {
		out, in := make([]byte, 1<<20), make([]byte, 1<<20)
		buffers = append(buffers, weak.Make(&out[0]), weak.Make(&in[0]))
		must(c[1].Irecv(0, 0, in))
		must(c[0].Isend(1, 0, out))
	}
	runtime.GC()
	for i, b := range buffers {
		require.True(t, b.Value() == nil, "buffer %d is still held", i)
	}
}

func TestWaitAllExplains32PendingRequestsAndListsTheRest(t *testing.T) {
	c := jobtest.Local(t, 2)[0]
	pending, collected, succeeded := must(c.Irecv(1, 0, nil)), must(c.Irecv(1, 0, nil)), must(c.Irecv(pml.ProcNull, 0, nil))
	collected.Cancel()
	require.Error(t, errOf(collected.Wait(t.Context())))
	var explained, evens []string
	for i := range 32 {
		explained = append(explained, fmt.Sprintf("request %d: recv from rank 1, tag 0: context canceled (no message is waiting)", i))
		evens = append(evens, fmt.Sprint(32+2*i))
	}
	for want, rest := range map[string][]*pml.Request{
		"":                                {collected, succeeded, nil},
		"\nalso pending: request 33":      {nil, pending},
		"\nalso pending: requests 32, 33": {pending, pending},
		"\nalso pending: requests " + strings.Join(evens, ", ") + " and 1 more": slices.Repeat([]*pml.Request{pending, nil}, 33),
	} {
		err := pml.WaitAll(ended(), append(slices.Repeat([]*pml.Request{pending}, 32), rest...)...)
		require.EqualError(t, err, strings.Join(explained, "\n")+want)
	}
}

func TestAWaitLeavesTheResultOfALaterStart(t *testing.T) {
	jobtest.OneThread(t) // so that the waiter runs last
	synctest.Test(t, func(t *testing.T) {
		c := jobtest.Local(t, 1)[0]
		r, waited := must(c.RecvInit(0, pml.AnyTag, nil)), make(chan pml.Status)
		require.NoError(t, r.Start())
		go func() { waited <- must(r.Wait(t.Context())) }()
		synctest.Wait()
		must(c.Isend(0, 1, nil))
		must(r.Wait(t.Context()))
		require.NoError(t, r.Start())
		must(c.Isend(0, 2, nil))
		require.Equal(t, []int{1, 2}, []int{(<-waited).Tag, must(r.Wait(t.Context())).Tag})
	})
}

func TestARequestThatIsListedTwiceIsCollectedAtItsFirstPlace(t *testing.T) {
	c := jobtest.Local(t, 1)[0]
	a, b := must(c.Isend(0, 0, nil)), must(c.Irecv(0, 0, nil))
	require.Equal(t, 1, waitAnyIndex(t, b, a, a))
	require.Equal(t, []int{1}, must(pml.TestSome(a, b, b)))
	i, st, done, err := pml.TestAny(a, b)
	require.Equal(t, []any{-1, noStatus, true, pml.ErrNoneActive}, []any{i, st, done, err})
}

func TestWhyARequestCannotStart(t *testing.T) {
	c := jobtest.Local(t, 1)[0]
	r, idle := must(c.SsendInit(0, 7, nil)), must(c.RecvInit(0, 7, nil))
	require.NoError(t, r.Start())
	const active = "synchronous send to rank 0, tag 7: the request is active: wait for it before starting it again"
	require.EqualError(t, r.Start(), active)
	must(c.Recv(t.Context(), 0, 7, nil))
	require.EqualError(t, r.Start(), active)
	failed := must(c.Irecv(0, 7, nil))
	failed.Cancel()
	require.Error(t, errOf(failed.Wait(t.Context())))
	require.ErrorContains(t, failed.Start(), "not persistent")
	require.NoError(t, c.Endpoint().Close())
	require.EqualError(t, idle.Start(), "recv from rank 0, tag 7: this rank is closed")
}

func TestAWaitAllThatGivesUpNamesNoSendThatWasOverAtOnce(t *testing.T) {
	c := jobtest.Local(t, 2)
	err := pml.WaitAll(ended(), must(c[1].Isend(0, 1, nil)), must(c[1].Irecv(0, 0, nil)))
	require.EqualError(t, err, "request 1: recv from rank 0, tag 0: context canceled (no message is waiting)")
}

func TestAWaitAllOverSeveralRanksLeavesNoListener(t *testing.T) {
	c := jobtest.Local(t, 2)
	require.NoError(t, pml.WaitAll(t.Context(), must(c[0].Irecv(1, 0, nil)), must(c[1].Isend(0, 0, nil))))
	require.Zero(t, pml.Listeners(c[0])+pml.Listeners(c[1]))
}
