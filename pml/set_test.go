package pml_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/testkit/jobtest"
	"github.com/fairmatch/fairmatch/match"
	"github.com/fairmatch/fairmatch/pml"
	"github.com/fairmatch/fairmatch/policies"
)

// newPool returns n wildcard receives that have been started, and their buffers.
func newPool(t testing.TB, c *pml.Comm, n, size int) (pool []*pml.Request, bufs [][]byte) {
	for i := range n {
		bufs = append(bufs, make([]byte, size))
		pool = append(pool, must(c.RecvInit(pml.AnySource, pml.AnyTag, bufs[i])))
	}
	require.NoError(t, pml.StartAll(pool...))
	return pool, bufs
}

// drainSet returns the indices of all that the set has ready, which must be successes.
func drainSet(t *testing.T, set *pml.RequestSet) (indices []int) {
	t.Helper()
	for {
		i, _, _, err := set.Test()
		if i < 0 {
			return indices
		}
		require.NoError(t, err)
		indices = append(indices, i)
	}
}

func sendFrom(t testing.TB, comms []*pml.Comm, ranks ...int) {
	for _, rank := range ranks {
		require.NoError(t, comms[rank].Send(t.Context(), 0, 0, nil))
	}
}

func TestASetAsksTheCommunicatorsOwnPolicy(t *testing.T) {
	for policy, want := range map[string]struct {
		match.Policy
		order []int
	}{
		"inherited": {nil, []int{0, 3, 5, 1, 4, 2}},
		"age":       {policies.AgeOrdered(), []int{0, 1, 2, 3, 4, 5}},
		"lowest":    {policies.LowestRank(), []int{0, 1, 2, 3, 4, 5}},
		"weighted":  {policies.Weighted(policies.Shares{Weights: map[int]int{1: 2}}), []int{0, 1, 3, 5, 2, 4}},
	} {
		for _, early := range []bool{true, false} {
			comms := createAll(t, jobtest.Local(t, 4), func(c *pml.Comm) (*pml.Comm, *pml.Request, error) { return c.Idup(want.Policy) })
			pool, _ := newPool(t, comms[0], 6, 0)
			set := pml.NewRequestSet(pool...)
			if sendFrom(t, comms, 1, 1, 1, 2, 2, 3); !early {
				set = pml.NewRequestSet(pool...)
			}
			assert.Equal(t, want.order, drainSet(t, set), policy)
		}
	}
}

func TestMessagesThatMatchedBeforeTheyJoinedComeInOrder(t *testing.T) {
	comms := jobtest.Local(t, 2)
	for _, oneByOne := range []bool{false, true} {
		pool, _ := newPool(t, comms[0], 4, 0)
		sendFrom(t, comms, 1, 1, 1, 1)
		shuffled := []*pml.Request{pool[2], pool[0], pool[3], pool[1]}
		set := pml.NewRequestSet(shuffled...)
		if oneByOne {
			set = new(pml.RequestSet)
			for _, r := range shuffled {
				set.Add(r)
			}
		}
		assert.Equal(t, []int{1, 3, 0, 2}, drainSet(t, set))
	}

	pool, _ := newPool(t, comms[0], 2, 0)
	sendFrom(t, comms, 1, 1)
	set := pml.NewRequestSet(pool[1])
	earlier := set.Add(pool[0])
	require.NoError(t, set.Remove(0))
	assert.Equal(t, []int{earlier}, drainSet(t, set), "it does not depend on the later one")
}

func TestASmallMessageWaitsForItsSourcesLargeOne(t *testing.T) {
	net := newSteppedNetwork(t, 3)
	pool, _ := newPool(t, net.comms[0], 3, large)
	set := pml.NewRequestSet(pool...)
	must(net.comms[1].Isend(0, 0, make([]byte, large)))
	sendFrom(t, net.comms, 1, 2)
	net.flush(1, 0)
	net.flush(2, 0)
	require.True(t, isDone(pool[1]))
	assert.Equal(t, []int{2}, drainSet(t, set), "another source does not wait")

	ended, cancel := context.WithCancel(t.Context())
	cancel()
	i, _, err := set.Wait(ended)
	assert.Equal(t, -1, i)
	require.ErrorIs(t, err, context.Canceled)
	require.ErrorContains(t, err, "none of 2 active requests is ready; request 0: recv from")
	require.ErrorContains(t, err, "matched with rank 1, and 0 of 20000 bytes have moved")

	net.run(net.step)
	assert.Equal(t, []int{0, 1}, drainSet(t, set))
}

func TestALargeMessageHoldsUpLaterOnesOnlyWhileItIsInTheSet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		net := newSteppedNetwork(t, 2)
		pool, _ := newPool(t, net.comms[0], 5, large)
		for _, size := range []int{0, large, 0, large, 0} {
			must(net.comms[1].Isend(0, 0, make([]byte, size)))
		}
		net.flush(1, 0)
		set := pml.NewRequestSet(nil, nil, pool[2], nil, pool[4])
		join := func(i int) { require.NoError(t, set.Replace(i, pool[i])) }
		join(1)
		_, _, err := set.Wait(briefly(t))
		require.ErrorContains(t, err, "none of 3 active requests is ready; request 1: recv")
		join(3)
		join(0)
		assert.Equal(t, []int{0}, drainSet(t, set))
		require.NoError(t, set.Remove(1))
		assert.Equal(t, []int{2}, drainSet(t, set))
		require.NoError(t, set.Remove(3))
		assert.Equal(t, []int{4}, drainSet(t, set))
	})
}

func TestANewSetDatesALargeMessageFromItsMatch(t *testing.T) {
	net := newSteppedNetwork(t, 3, pml.WithPolicy(policies.AgeOrdered()))
	pool, _ := newPool(t, net.comms[0], 2, large)
	must(net.comms[2].Isend(0, 0, make([]byte, large)))
	net.flush(2, 0)
	sendFrom(t, net.comms, 1)
	net.flush(1, 0)
	net.run(net.step)
	assert.Equal(t, []int{1, 0}, drainSet(t, pml.NewRequestSet(pool[1], pool[0])))
}

func TestANewSetGivesOtherRequestsInTheOrderOfTheirCompletion(t *testing.T) {
	c := jobtest.Local(t, 2)[0]
	last := must(c.Irecv(0, 7, nil))
	first, second, third := must(c.Isend(1, 0, nil)), must(c.Irecv(pml.ProcNull, 0, nil)), must(c.Isend(1, 0, nil))
	last.Cancel()
	set := pml.NewRequestSet(last, third, second, first)
	for _, want := range []int{3, 2, 1, 0} {
		i, _, _ := set.Wait(t.Context())
		assert.Equal(t, want, i)
	}
	set.Add(second)
	set.Add(first)
	_, _, err := set.Wait(t.Context())
	require.ErrorIs(t, err, pml.ErrNoneActive, "they have been collected")
}

func TestAStalledWaitOnANewSetNamesTheFirstRequestThatIsPending(t *testing.T) {
	c, requests := jobtest.Local(t, 1)[0], make([]*pml.Request, 40)
	for i := range requests {
		if requests[i] = must(c.Irecv(0, i, nil)); i%2 == 0 {
			requests[i].Cancel()
		}
	}
	set := pml.NewRequestSet(requests...)
	for range len(requests) / 2 {
		_, _, _ = set.Wait(t.Context())
	}
	for i := 1; i < len(requests); i += 2 {
		require.ErrorContains(t, errOf3(set.Wait(ended())), fmt.Sprintf("request %d: ", i))
		require.NoError(t, set.Remove(i))
	}
}

func TestACancelledRequestMayStartAgainInASet(t *testing.T) {
	comms := jobtest.Local(t, 1)
	pool, _ := newPool(t, comms[0], 1, 0)
	set := pml.NewRequestSet(pool...)
	for range 2 {
		pool[0].Cancel()
		require.NoError(t, pool[0].Start())
		assert.False(t, isClosed(set.Ready()))
		sendFrom(t, comms, 0)
		assert.Equal(t, []int{0}, drainSet(t, set))
		require.NoError(t, pool[0].Start())
	}
}

func TestAFailedReceiveWaitsOnlyForTheMessagesThatItCouldHide(t *testing.T) {
	for name, c := range map[string]struct {
		fail  func([]*pml.Comm) error
		order []int
	}{
		"its source has left": {func(c []*pml.Comm) error { return c[1].Endpoint().Close() }, []int{0, 1, 2}},
		"its rank has closed": {func(c []*pml.Comm) error { return c[0].Endpoint().Close() }, []int{1, 2, 0}},
	} {
		comms := jobtest.Local(t, 3, pml.WithPolicy(policies.LowestRank()))
		set := pml.NewRequestSet(must(comms[0].Irecv(1, 0, nil)), must(comms[0].Irecv(2, 0, nil)), must(comms[0].Irecv(2, 0, nil)))
		sendFrom(t, comms, 2, 2)
		require.NoError(t, c.fail(comms))
		for _, want := range c.order {
			i, _, err := set.Wait(t.Context())
			assert.Equal(t, []any{want, want == 0}, []any{i, err != nil}, name)
		}
	}
}

func TestAFailedReceiveHidesNoMessage(t *testing.T) {
	for _, source := range []int{1, pml.AnySource} {
		comms := jobtest.Local(t, 2)
		set := pml.NewRequestSet()
		for range 5 {
			set.Add(must(comms[0].Irecv(source, 0, nil)))
		}
		sendFrom(t, comms, 1, 1, 1)
		require.NoError(t, comms[1].Endpoint().Close())
		for want := range 5 {
			i, _, err := set.Wait(t.Context())
			if assert.Equal(t, want, i); want < 3 {
				require.NoError(t, err)
			} else {
				jobtest.RequireLeft(t, err, 1)
			}
		}
	}
}

func TestCommunicatorsRanksAndOtherRequestsTakeTurns(t *testing.T) {
	world, elsewhere := jobtest.Local(t, 2), jobtest.Local(t, 2)
	var requests []*pml.Request
	for _, comms := range [][]*pml.Comm{world, dupAll(t, world), elsewhere} {
		pool, _ := newPool(t, comms[0], 10, 0)
		requests = append(requests, pool...)
		sendFrom(t, comms, slices.Repeat([]int{1}, 200)...)
	}
	requests = append(requests, must(world[0].SendInit(pml.ProcNull, 0, nil)))
	set := pml.NewRequestSet(requests...)
	require.NoError(t, requests[30].Start())
	served := make([]int, 4)
	for range 400 {
		i, _, err := set.Wait(t.Context())
		require.NoError(t, errors.Join(err, requests[i].Start()))
		served[i/10]++
	}
	assert.Equal(t, []int{100, 100, 100, 100}, served)
}

func TestASetsIndices(t *testing.T) {
	c := jobtest.Local(t, 1)[0]
	null := func() *pml.Request { return must(c.Irecv(pml.ProcNull, 0, nil)) }
	twice := null()
	set := pml.NewRequestSet(nil, twice, null(), twice)
	assert.Equal(t, []int{3, 2}, drainSet(t, set), "a request is in one place")
	assert.Equal(t, 4, set.Add(null()), "a collected request keeps its index")
	require.NoError(t, set.Replace(0, null()))
	require.NoError(t, set.Remove(2))
	for _, bad := range []int{-1, 2, 5} {
		require.ErrorContains(t, set.Remove(bad), fmt.Sprint("remove: bad index ", bad))
		require.ErrorContains(t, set.Replace(bad, nil), fmt.Sprint("replace: bad index ", bad))
	}
	assert.Equal(t, 2, set.Add(must(c.Isend(0, 0, nil))))
	assert.Equal(t, []int{4, 0, 2}, drainSet(t, set))

	require.NoError(t, errors.Join(set.Remove(2), set.Remove(0), set.Remove(4)))
	assert.ElementsMatch(t, []int{0, 2, 4, 5}, []int{set.Add(nil), set.Add(nil), set.Add(nil), set.Add(nil)})
}

// A count that grew with each request would wrap, in a server that runs long on 32 bits.
func TestSetsCountAsOneListener(t *testing.T) {
	c := jobtest.Local(t, 1)[0]
	before := pml.Listeners(c)
	for range 3 {
		pml.NewRequestSet(must(c.Irecv(0, 0, nil)), must(c.Irecv(0, 0, nil)))
		require.Equal(t, before+1, pml.Listeners(c))
	}
}

func TestWhatEndsAWaitOnASet(t *testing.T) {
	for name, c := range map[string]struct {
		act   func(*pml.Comm, *pml.RequestSet, *pml.Request)
		index int
		err   error
	}{
		"a message":        {func(c *pml.Comm, _ *pml.RequestSet, _ *pml.Request) { must(c.Isend(0, 0, nil)) }, 0, nil},
		"Add":              {func(c *pml.Comm, s *pml.RequestSet, _ *pml.Request) { s.Add(must(c.Isend(0, 1, nil))) }, 1, nil},
		"Cancel":           {func(_ *pml.Comm, _ *pml.RequestSet, r *pml.Request) { r.Cancel() }, 0, pml.ErrCanceled},
		"Close":            {func(c *pml.Comm, _ *pml.RequestSet, _ *pml.Request) { _ = c.Endpoint().Close() }, 0, pml.ErrClosed},
		"Free":             {func(_ *pml.Comm, _ *pml.RequestSet, r *pml.Request) { r.Free() }, -1, pml.ErrNoneActive},
		"Remove":           {func(_ *pml.Comm, s *pml.RequestSet, _ *pml.Request) { _ = s.Remove(0) }, -1, pml.ErrNoneActive},
		"Replace with nil": {func(_ *pml.Comm, s *pml.RequestSet, _ *pml.Request) { _ = s.Replace(0, nil) }, -1, pml.ErrNoneActive},
		"another set":      {func(_ *pml.Comm, _ *pml.RequestSet, r *pml.Request) { pml.NewRequestSet(r) }, -1, pml.ErrNoneActive},
		"not Replace": {func(c *pml.Comm, s *pml.RequestSet, _ *pml.Request) {
			_ = s.Replace(0, must(c.Irecv(0, 1, nil)))
		}, -1, context.DeadlineExceeded},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				comm := jobtest.Local(t, 1)[0]
				r := must(comm.Irecv(0, 0, nil))
				set := pml.NewRequestSet(r)
				ready := set.Ready()
				time.AfterFunc(time.Second, func() { c.act(comm, set, r) })
				i, _, err := set.Wait(briefly(t))
				require.ErrorIs(t, err, c.err)
				assert.Equal(t, c.index, i)
				assert.Equal(t, name != "not Replace", isClosed(ready))
			})
		})
	}
}

// waitOnSet has so many goroutines of the bubble wait, and returns once they sleep.
func waitOnSet(t *testing.T, set *pml.RequestSet, goroutines int) <-chan error {
	errs := make(chan error, goroutines)
	for range goroutines {
		asleepIn(func() {
			i, _, err := set.Wait(t.Context())
			assert.Equal(t, err != nil, i == -1)
			errs <- err
		})
	}
	return errs
}

func TestAnIllegalChoiceInASetLosesNothingAndHoldsNobodyUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		comms := jobtest.Local(t, 3, pml.WithPolicy(choosesRank(2)))
		pool, _ := newPool(t, comms[0], 1, 0)
		set := pml.NewRequestSet(pool...)
		errs := waitOnSet(t, set, 3)
		sendFrom(t, comms, 1)
		for range 3 {
			err := <-errs
			require.ErrorAs(t, err, new(*match.ChoiceError))
			require.ErrorContains(t, err, "choose among completed receives: ")
		}
		other := set.Add(must(comms[0].Isend(1, 0, nil)))
		assert.Empty(t, drainSet(t, set))
		assert.Equal(t, []int{other}, drainSet(t, set))
		assert.Equal(t, 1, must(pool[0].Wait(t.Context())).Source)
	})
}

func TestAWaitThatGivesUpLeavesTheOthersToBeWoken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		comms := jobtest.Local(t, 1)
		set := pml.NewRequestSet(must(comms[0].Irecv(0, 7, nil)), must(comms[0].Irecv(0, 0, nil)))
		errs := waitOnSet(t, set, 4)
		_, st, err := set.Wait(briefly(t))
		require.EqualError(t, err, "none of 2 active requests is ready; request 0: recv from rank 0, tag 7: context deadline exceeded (no message is waiting)")
		assert.Equal(t, noStatus, st)

		sendFrom(t, comms, 0)
		require.NoError(t, <-errs)
		synctest.Wait()
		require.NoError(t, set.Remove(0))
		for range 3 {
			require.ErrorIs(t, <-errs, pml.ErrNoneActive)
		}
	})
}

func TestReadyFollowsWhetherAWaitWouldBlock(t *testing.T) {
	comms, set := jobtest.Local(t, 1), new(pml.RequestSet)
	assert.True(t, isClosed(set.Ready()), "no request is active")
	for range 2 {
		set.Add(must(comms[0].Irecv(0, 0, nil)))
		ready := set.Ready()
		set.Add(must(comms[0].Irecv(0, 7, nil)))
		assert.False(t, isClosed(ready))
		sendFrom(t, comms, 0)
		assert.True(t, isClosed(ready))
		assert.Len(t, drainSet(t, set), 1)
	}
	sendFrom(t, comms, 0)
	set.Add(must(comms[0].Irecv(0, 0, nil)))
	ready := set.Ready()
	set.Add(must(comms[0].Irecv(pml.ProcNull, 0, nil)))
	assert.Equal(t, ready, set.Ready(), "a set that stays ready needs no new channel")
}

func TestAPolicyHearsTheTagAndSizeOfWhatASetHas(t *testing.T) {
	spy := new(sizeSpy)
	comms := jobtest.Local(t, 1, pml.WithPolicy(spy))
	pool, _ := newPool(t, comms[0], 1, 8)
	must(comms[0].Isend(0, 0, make([]byte, 5)))
	drainSet(t, pml.NewRequestSet(pool...))
	assert.Equal(t, []int{5}, slices.Compact(spy.sizes))

	for _, urgent := range []int{0, 1} {
		comms = jobtest.Local(t, 3, pml.WithPolicy(policies.TagPriority(map[int]int{urgent: 9})))
		pool, _ = newPool(t, comms[0], 2, 0)
		set := pml.NewRequestSet(pool...)
		must(comms[1].Isend(0, 1-urgent, nil))
		must(comms[2].Isend(0, urgent, nil))
		assert.Equal(t, []int{1, 0}, drainSet(t, set))
	}
}

// A sizeSpy chooses rank 0. It counts its schedulers, and notes the size of each candidate.
type sizeSpy struct {
	choosesRank
	schedulers int
	sizes      []int
}

func (p *sizeSpy) NewScheduler() match.Scheduler { p.schedulers++; return p }
func (p *sizeSpy) Open(int) match.Chooser        { return p }
func (p *sizeSpy) Add(c match.Candidate)         { p.sizes = append(p.sizes, c.Size) }

func TestANewSetOrdersMessagesThatWereStillInTheInbox(t *testing.T) {
	comms := jobtest.Local(t, 3, pml.WithPolicy(policies.AgeOrdered()))
	pml.OpenInbox(comms[0])
	pool, _ := newPool(t, comms[0], 2, 0)
	sendFrom(t, comms, 1, 2)
	require.True(t, pml.HasMail(comms[0]))
	assert.Equal(t, []int{1, 0}, drainSet(t, pml.NewRequestSet(pool[1], pool[0])))
}

func TestASetRemembersThePolicysStateWhileItMayBeNeeded(t *testing.T) {
	spy := new(sizeSpy)
	world := jobtest.Local(t, 1, pml.WithPolicy(spy))
	var comms []*pml.Comm
	for range 40 {
		comms = append(comms, dupAll(t, world)[0])
	}
	set := pml.NewRequestSet(nil)
	fresh := func(comms ...*pml.Comm) int {
		before := spy.schedulers
		for _, c := range comms {
			require.NoError(t, set.Replace(0, must(c.RecvInit(0, 0, nil))))
		}
		return spy.schedulers - before
	}
	assert.Equal(t, 16, fresh(comms[:16]...))
	assert.Zero(t, fresh(comms[:16]...), "so many may be idle")
	assert.Equal(t, 2, fresh(comms[16], comms[0]))

	set.Add(must(world[0].RecvInit(0, 0, nil)))
	fresh(comms...)
	assert.Zero(t, fresh(world[0]), "it has had a member all along")
}

type choosesRank int

func (p choosesRank) NewScheduler() match.Scheduler { return p }
func (p choosesRank) Open(int) match.Chooser        { return p }
func (choosesRank) Add(match.Candidate)             {}
func (choosesRank) Replace(_, _ match.Candidate)    {}
func (choosesRank) Remove(match.Candidate)          {}
func (p choosesRank) Choose() int                   { return int(p) }

func TestGoroutinesShareASet(t *testing.T) {
	const senders, each, workers = 3, 1000, 6
	for name, job := range map[string]newJob{"local": jobtest.Local, "tcp": jobtest.TCP} {
		t.Run(name, func(t *testing.T) {
			// Two jobs, so that the set spans ranks.
			jobs := [][]*pml.Comm{job(t, 1+senders), job(t, 1+senders)}
			pool, bufs := newPool(t, jobs[0][0], workers, large)
			morePool, moreBufs := newPool(t, jobs[1][0], workers, large)
			pool, bufs = append(pool, morePool...), append(bufs, moreBufs...)
			set := pml.NewRequestSet(pool...)
			ctx, finish := context.WithTimeout(t.Context(), time.Minute)
			defer finish()

			var all sync.WaitGroup
			var seen [2 * senders * each]atomic.Int32
			var total atomic.Int32
			for sender := range 2 * senders {
				all.Go(func() {
					for n := range each {
						size := []int{4, 4, 100, large}[n%4]
						assert.NoError(t, jobs[sender%2][1+sender/2].Send(ctx, 0, 0, numbered(sender*each+n, size)))
					}
				})
			}
			for worker := range workers {
				all.Go(func() {
					for ctx.Err() == nil {
						i, st, err := collectFrom(ctx, set, worker%2 == 0)
						if i < 0 {
							assert.ErrorIs(t, err, context.Canceled)
							return
						}
						seen[numberOf(bufs[i][:st.Count])].Add(1)
						assert.NoError(t, errors.Join(err, pool[i].Start(), set.Replace(i, pool[i])))
						if int(total.Add(1)) == len(seen) {
							finish()
						}
					}
				})
			}
			all.Wait()
			for n := range seen {
				require.EqualValues(t, 1, seen[n].Load(), "message %d", n)
			}
		})
	}
}

// collectFrom is set.Wait, by a select or not.
func collectFrom(ctx context.Context, set *pml.RequestSet, bySelect bool) (int, pml.Status, error) {
	for bySelect {
		select {
		case <-ctx.Done():
			return -1, noStatus, ctx.Err()
		case <-set.Ready():
			if i, st, done, err := set.Test(); done {
				return i, st, err
			}
		}
	}
	return set.Wait(ctx)
}

func TestEachResultWakesAGoroutineOfItsOwn(t *testing.T) {
	onBothJobs(t, func(t *testing.T, job newJob) {
		comms := job(t, 2)
		pool, _ := newPool(t, comms[0], 4, large)
		set := pml.NewRequestSet(pool...)
		indices := make(chan int, 5)
		for range cap(indices) {
			go func() {
				i, _, _ := set.Wait(t.Context())
				indices <- i
			}()
		}
		quiesce()
		must(comms[1].Isend(0, 0, make([]byte, large)))
		sendFrom(t, comms, 1, 1, 1)
		assert.ElementsMatch(t, []int{0, 1, 2, 3, -1}, []int{<-indices, <-indices, <-indices, <-indices, <-indices})
	})
}

func TestASetLetsGoOfCommunicatorsThatItNoLongerServes(t *testing.T) {
	world, set := jobtest.Local(t, 1), pml.NewRequestSet(nil)
	var kept []weak.Pointer[sizeSpy] // by a communicator, or by the set's engine for it
	for range 200 {
		policy := new(sizeSpy)
		c := createAll(t, world, func(c *pml.Comm) (*pml.Comm, *pml.Request, error) { return c.Idup(policy) })
		kept = append(kept, weak.Make(policy))
		require.NoError(t, set.Replace(0, must(c[0].Irecv(0, 0, nil))))
		sendFrom(t, c, 0)
		drainSet(t, set)
		must(c[0].Free())
	}
	runtime.GC()
	assert.Less(t, len(slices.DeleteFunc(kept, func(p weak.Pointer[sizeSpy]) bool { return p.Value() == nil })), 40)
	runtime.KeepAlive(set)
}

func TestWhatASetKeepsForReuseIsBounded(t *testing.T) {
	const burst = 1024
	world, set := jobtest.Local(t, 1), pml.NewRequestSet(make([]*pml.Request, burst)...)
	serve := func(comms int) int {
		for range comms {
			c := dupAll(t, world)
			set.Add(must(c[0].RecvInit(0, 0, nil))) // so that it is never idle
			for i := range burst {
				require.NoError(t, set.Replace(i, must(c[0].Irecv(0, 0, nil))))
				sendFrom(t, c, 0)
			}
			drainSet(t, set)
		}
		return liveBytes()
	}
	full := serve(20)
	assert.Less(t, (serve(8)-full)/8, 16<<10, "bytes for each further communicator")
	runtime.KeepAlive(set)
}

func TestRestartingInASetAllocatesNothing(t *testing.T) {
	comms := jobtest.Local(t, 4)
	pool, _ := newPool(t, comms[0], 64, 0)
	set, ctx := pml.NewRequestSet(pool...), t.Context()
	var failed error
	round := func() {
		for n := range 100 {
			failed = errors.Join(failed, comms[1+n%3].Send(ctx, 0, n%2, nil))
		}
		for range 100 {
			i, _, err := set.Wait(ctx)
			failed = errors.Join(failed, err, pool[i].Start())
		}
	}
	round()
	assert.Zero(t, testing.AllocsPerRun(20, round))
	require.NoError(t, failed)
}

// BenchmarkDrain collects n completed receives from six sources, and reports how much
// longer ten times as many take. The two sizes are timed in turns.
func BenchmarkDrain(b *testing.B) {
	for _, c := range []struct {
		name  string
		n     int
		drain func([]*pml.Request) func() (int, pml.Status, error)
	}{
		{"RequestSet", 10_000, func(pool []*pml.Request) func() (int, pml.Status, error) {
			set := pml.NewRequestSet(pool...)
			return func() (int, pml.Status, error) { return set.Wait(context.Background()) }
		}},
		{"WaitAny", 1000, func(pool []*pml.Request) func() (int, pml.Status, error) {
			return func() (int, pml.Status, error) { return pml.WaitAny(context.Background(), pool...) }
		}},
	} {
		b.Run(c.name, func(b *testing.B) {
			comms := jobtest.Local(b, 7)
			var took [2]time.Duration
			for b.Loop() {
				for size, n := range []int{c.n, 10 * c.n} {
					pool, _ := newPool(b, comms[0], n, 0)
					next := c.drain(pool)
					for i := range n {
						sendFrom(b, comms, 1+i%6)
					}
					runtime.GC()
					start := time.Now()
					for range n {
						if _, _, err := next(); err != nil {
							b.Fatal(err)
						}
					}
					took[size] += time.Since(start)
				}
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(took[0])/float64(b.N*c.n), fmt.Sprintf("ns/request-of-%d", c.n))
			b.ReportMetric(float64(took[1])/float64(b.N*10*c.n), fmt.Sprintf("ns/request-of-%d", 10*c.n))
			b.ReportMetric(float64(took[1])/float64(took[0]), "times-as-long")
		})
	}
}
