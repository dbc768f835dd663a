package pml_test

import (
	"context"
	"runtime"
	"slices"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/coll"
	"github.com/fairmatch/fairmatch/internal/inspect"
	"github.com/fairmatch/fairmatch/internal/libcomm"
	"github.com/fairmatch/fairmatch/internal/schedule"
	"github.com/fairmatch/fairmatch/internal/testkit/jobtest"
	"github.com/fairmatch/fairmatch/pml"
	"github.com/fairmatch/fairmatch/policies"
)

func insideOf(c *pml.Comm) inspect.Endpoint { return inspect.EndpointOf(c.Endpoint()) }
func viewAt(c *pml.Comm) *inspect.View      { return insideOf(c).View(time.Time{}) }

// backwards returns a communicator that has the same ranks in the opposite order.
func backwards(t *testing.T, world []*pml.Comm) []*pml.Comm {
	return createAll(t, world, func(c *pml.Comm) (*pml.Comm, *pml.Request, error) { return c.Isplit(0, -c.Rank(), nil) })
}

// asleepIn returns once a new goroutine of the bubble is blocked in call.
func asleepIn(call func()) {
	go call()
	synctest.Wait()
}

func postedRecv(source, tag int) inspect.Op {
	return inspect.Op{Call: "recv", Stage: inspect.Posted, Comm: inspect.World, Peer: source, Tag: tag}
}

func TestEveryMovementIsActivityAndNothingElseIs(t *testing.T) {
	net := newSteppedNetwork(t, 2)
	c, last := net.comms, uint64(0)
	moves := func(what string, step func()) {
		step()
		now := insideOf(c[0]).Stamp()
		assert.Greater(t, now, last, what)
		last = now
	}
	settle := func() { net.run(net.step) }
	moves("a send", func() { must(c[0].Isend(1, 0, nil)); settle() })
	moves("an arrival", func() { must(c[1].Isend(0, 0, nil)); settle() })
	moves("its receive", func() { must(c[0].Irecv(1, 0, nil)) })
	moves("a match", func() {
		must(c[0].Irecv(1, 0, make([]byte, large)))
		must(c[1].Isend(0, 0, make([]byte, large)))
		net.flush(1, 0)
	})
	moves("its data", settle)
	moves("a barrier", func() { must(c[0].Ibarrier()) })
	moves("a shrink", func() { _, _, _ = c[0].Ishrink() })

	must(c[0].Irecv(1, 0, nil))
	_, _, _ = c[0].Iprobe(1, 0)
	assert.Equal(t, last, viewAt(c[0]).Activity)
}

func TestAViewTimesEachThingFromTheFirstLookThatSawIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := jobtest.Local(t, 3)
		after := func(d time.Duration) *inspect.View {
			insideOf(c[0]).Stamp()
			time.Sleep(d)
			return viewAt(c[0])
		}
		assert.Equal(t, time.Second, after(time.Second).Quiet, "though nothing has ever moved")

		sendFrom(t, c, 1, 1)
		asleepIn(func() { _, _ = c[0].Recv(t.Context(), 1, 7, nil); _, _ = c[0].Recv(t.Context(), 1, 9, nil) })
		after(time.Hour)
		sendFrom(t, c, 2)
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		asleepIn(func() { _, _ = c[0].Recv(ctx, 2, 8, nil) })
		v := after(time.Minute)
		assert.Equal(t, time.Minute, v.Quiet)
		assert.Equal(t, []inspect.Call{
			{Serial: 1, Ops: []inspect.Op{postedRecv(1, 7)}, Waited: 61 * time.Minute},
			{Serial: 2, Ops: []inspect.Op{postedRecv(2, 8)}, Waited: time.Minute, Deadline: 59 * time.Minute},
		}, v.Blocked)
		assert.ElementsMatch(t, []inspect.Backlog{
			{Source: 1, Count: 2, Tags: []int{0}, Waited: 61 * time.Minute}, {Source: 2, Count: 1, Tags: []int{0}, Waited: time.Minute},
		}, v.Comms[0].Waiting)
		limit, _ := ctx.Deadline()
		for _, call := range insideOf(c[0]).View(limit).Blocked {
			assert.Zero(t, call.Deadline)
		}

		must(c[0].Recv(t.Context(), 1, 0, nil))
		must(c[0].Recv(t.Context(), 2, 0, nil))
		require.NoError(t, c[1].Send(t.Context(), 0, 7, nil))
		synctest.Wait()
		v = viewAt(c[0])
		assert.Zero(t, v.Quiet)
		assert.Equal(t, inspect.Call{Serial: 3, Ops: []inspect.Op{postedRecv(1, 9)}}, v.Blocked[1])
		assert.Equal(t, []inspect.Backlog{{Source: 1, Count: 1, Tags: []int{0}}}, v.Comms[0].Waiting)
	})
}

// A lateContext has passed its deadline, and has yet to close its channel.
type lateContext struct {
	context.Context
	err error
}

func (*lateContext) Deadline() (time.Time, bool) { return time.Now(), true }
func (c *lateContext) Err() error                { return c.err }

func TestACallThatIsAboutToGiveUpIsNotBlockedForGood(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, ctx := jobtest.Local(t, 1)[0], &lateContext{Context: t.Context()}
		asleepIn(func() { _, _ = c.Recv(ctx, 0, 7, nil) })
		assert.Equal(t, time.Nanosecond, viewAt(c).Blocked[0].Deadline)
		ctx.err = context.DeadlineExceeded
		assert.Equal(t, &inspect.View{Pending: []inspect.Op{postedRecv(0, 7)}, Comms: []inspect.Comm{{ID: inspect.World, Size: 1}}}, viewAt(c))
	})
}

func TestARankKeepsNoContextOnceItsCallHasReturned(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, ctx := jobtest.Local(t, 1), &lateContext{Context: t.Context()}
		kept := weak.Make(ctx)
		go c[0].Recv(ctx, 0, 0, nil) //nolint:errcheck // only its context matters
		synctest.Wait()
		sendFrom(t, c, 0)
		synctest.Wait()
		runtime.GC()
		assert.Nil(t, kept.Value())
	})
}

func TestAViewShowsOnlyThePollsSinceTheLast(t *testing.T) {
	world := jobtest.Local(t, 3)
	c := backwards(t, world)[0]
	for _, source := range []int{0, pml.AnySource, pml.AnySource} {
		_, _, _ = c.Iprobe(source, 0)
		v, peer := viewAt(c), map[int]int{0: 2, pml.AnySource: inspect.Any}[source]
		assert.True(t, v.Polling)
		assert.Equal(t, []inspect.Op{{Call: "probe", Stage: inspect.Posted, Comm: v.Comms[1].ID, Peer: peer}}, v.Probed)
		assert.Equal(t, []int{2, 1, 0}, v.Comms[1].Members)

		v = viewAt(c)
		assert.False(t, v.Polling)
		assert.Empty(t, v.Probed)
		assert.Empty(t, v.Comms[1].Members, "no operation needs them")
	}
	require.NoError(t, world[2].Endpoint().Close())
	assert.Equal(t, &inspect.View{Rank: 2, Closed: true}, viewAt(world[2]))
}

func TestAViewSamplesEachSourcesBacklog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		world := jobtest.Local(t, 3, pml.WithPolicy(policies.LowestRank()))
		c := backwards(t, world)
		c[1].SetName("back")
		for n := range 17 {
			must(c[0].Isend(1, n/8, nil))
			must(c[2].Isend(1, 5, nil))
		}
		must(c[1].Recv(t.Context(), pml.AnySource, pml.AnyTag, nil))
		got := viewAt(c[1]).Comms[1]
		slices.SortFunc(got.Waiting, func(a, b inspect.Backlog) int { return a.Source - b.Source })
		assert.Equal(t, inspect.Comm{ID: "0.1.2", Name: "back", Size: 3, Policy: "lowest-rank", Waiting: []inspect.Backlog{
			{Source: 0, Count: 16, More: true, Tags: []int{0, 1}, PassedOver: 1}, {Source: 2, Count: 16, Tags: []int{5}},
		}}, got)

		own := jobtest.Local(t, 1, pml.WithPolicy(choosesRank(0)))
		sendFrom(t, own, 0)
		assert.Equal(t, "pml_test.choosesRank", viewAt(own[0]).Comms[0].Policy)
	})
}

func TestAViewShowsBothEndsOfEachLane(t *testing.T) {
	world := jobtest.Local(t, 7, pml.WithLimits(pml.Limits{ReserveEnvelopes: 8, PoolEnvelopes: 1}))
	own := dupAll(t, world)
	for _, link := range [][2]int{{0, 1}, {0, 1}, {1, 0}, {0, 2}, {3, 0}} {
		own[link[0]].Reserve()
		must(own[link[0]].Isend(link[1], 0, make([]byte, 32)))
	}
	for range 11 {
		must(world[4].Isend(0, 0, nil))
	}
	must(world[0].Isend(4, 0, make([]byte, 64)))
	require.NoError(t, world[5].Endpoint().Close())

	v, one := viewAt(world[0]), [2]int{1, 32}
	assert.ElementsMatch(t, []inspect.Lane{{Peer: 1, Spent: [2]int{2, 64}, Charged: one}, {Peer: 2, Spent: one}, {Peer: 3, Charged: one}}, v.Comms[1].Lanes)
	assert.Equal(t, []inspect.Peer{
		{Lane: inspect.Lane{Peer: 1}, Stored: 1},
		{Lane: inspect.Lane{Peer: 3}, Stored: 1},
		{Lane: inspect.Lane{Peer: 4, Spent: [2]int{1, 64}, Charged: [2]int{8, 0}}, Stored: 9, Denied: true},
		{Lane: inspect.Lane{Peer: 5}, Left: "rank 5 has closed"},
	}, v.Peers)
	assert.Equal(t, inspect.Peer{Lane: inspect.Lane{Spent: [2]int{8, 0}, Charged: [2]int{1, 64}}, Stored: 1, Held: 2}, viewAt(world[4]).Peers[0])

	for range 17 {
		must(own[3].Isend(0, 0, nil))
	}
	must(own[3].Irecv(0, 0, nil))
	must(world[3].Irecv(0, 0, nil))
	assert.Equal(t, pml.Counters{Sent: 16, Held: 2, Posted: 2}, own[3].Endpoint().Counters())
	assert.Equal(t, pml.Counters{Sent: 4, Unexpected: 26, UnexpectedBytes: 64}, own[0].Endpoint().Counters())
}

func TestAViewShowsHowFarEachOperationHasGot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		net := newSteppedNetwork(t, 2)
		c := net.comms
		const size = 20 * pml.MaxPayload
		must(c[1].Isend(0, 7, make([]byte, size)))
		must(c[0].Irecv(pml.AnySource, pml.AnyTag, make([]byte, size+1))).Done()
		net.flush(1, 0) // the envelope
		net.flush(0, 1) // the pull
		net.step(1, 0)
		assert.Equal(t, []inspect.Op{
			{Call: "recv", Stage: inspect.Moving, Comm: inspect.World, Peer: 1, Tag: 7, Size: size, Moved: 261120, Selected: true},
		}, viewAt(c[0]).Pending)
		assert.Equal(t, []pml.Operation{
			{Call: "send", Stage: "moving", Comm: inspect.World, Tag: 7, Size: size, Moved: 4177920},
		}, c[1].Endpoint().Snapshot().Operations)
	})
}

func TestASendThatIsInTheTransportIsMoving(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		net, release := newSteppedNetwork(t, 2), make(chan struct{})
		c := net.comms[1]
		sendFrom(t, net.comms, 1)
		net.ranks[1].onSend = func(packet) error { <-release; return nil }
		defer close(release)
		send := must(c.SendInit(0, 7, nil))
		asleepIn(func() { _ = send.Start() })
		asleepIn(func() { _, _ = send.Wait(t.Context()) })
		assert.Equal(t, []inspect.Call{{Serial: 1, Ops: []inspect.Op{{Call: "send", Stage: inspect.Moving, Comm: inspect.World, Tag: 7}}}}, viewAt(c).Blocked)
		require.ErrorContains(t, errOf(send.Wait(briefly(t))), "(the transport has not yet returned from sending it)")
	})
}

func TestAViewListsWhatEachCallWaitsFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := jobtest.Local(t, 2)
		recv := func(rank, tag int) *pml.Request { return must(c[rank].Irecv(1, tag, nil)) }
		waits := func(call func(ctx context.Context)) []inspect.Call {
			ctx, cancel := context.WithCancel(t.Context())
			defer synctest.Wait()
			defer cancel()
			asleepIn(func() { call(ctx) })
			calls := slices.Concat(viewAt(c[0]).Blocked, viewAt(c[1]).Blocked)
			for i := range calls {
				calls[i].Serial = 0
			}
			return calls
		}
		inSet := func(requests ...*pml.Request) []inspect.Call {
			return waits(func(ctx context.Context) { _, _, _ = pml.NewRequestSet(requests...).Wait(ctx) })
		}
		inList := func(requests ...*pml.Request) []inspect.Call {
			return waits(func(ctx context.Context) { _, _, _ = pml.WaitAny(ctx, requests...) })
		}
		assert.Equal(t, []inspect.Call{{Ops: []inspect.Op{postedRecv(1, 1), postedRecv(1, 2)}}}, inSet(recv(0, 1), recv(0, 2)))
		selected, op := recv(0, 3), postedRecv(1, 3)
		selected.Done()
		op.Selected = true
		assert.Equal(t, []inspect.Call{{Ops: []inspect.Op{op, postedRecv(1, 4)}}}, inList(selected, nil, recv(0, 4)))

		// The rest are under another rank's lock, or may be.
		assert.Equal(t, []inspect.Call{{Ops: []inspect.Op{postedRecv(1, 5)}, Partial: true}}, inSet(recv(0, 5), recv(1, 6), recv(0, 7)))
		assert.Equal(t, []inspect.Call{{Partial: true}}, inList(recv(0, 8), recv(1, 9)))
	})
}

func TestAViewIsBoundedHoweverMuchIsInProgress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := jobtest.Local(t, 4, pml.WithLimits(pml.Limits{ReserveEnvelopes: 5, PoolEnvelopes: 1}))
		for range 12 {
			must(c[2].Issend(3, 0, nil))
		}
		stages := map[inspect.Stage]int{}
		for _, o := range viewAt(c[2]).Pending {
			stages[o.Stage]++
		}
		assert.Equal(t, map[inspect.Stage]int{inspect.Held: 4, inspect.Announced: 4}, stages)

		for rank, wait := range []func([]*pml.Request){
			func(pool []*pml.Request) { _, _, _ = pml.WaitAny(t.Context(), pool...) },
			func(pool []*pml.Request) { _, _, _ = pml.NewRequestSet(pool...).Wait(t.Context()) },
		} {
			pool, _ := newPool(t, c[rank], 4096, 0)
			assert.Len(t, viewAt(c[rank]).Pending, 256)
			more, _ := newPool(t, c[rank], 2, 0)
			assert.Empty(t, viewAt(c[rank]).Pending)

			asleepIn(func() { wait(append(pool, more...)) })
			asleepIn(func() { _, _ = c[rank].Probe(t.Context(), rank, 0) })
			v := viewAt(c[rank])
			require.Len(t, v.Blocked, 1)
			assert.Equal(t, []any{2, 4096, true}, []any{v.Sleepers, len(v.Blocked[0].Ops), v.Blocked[0].Partial})
		}
	})
}

func TestAViewShowsTheCollectiveCallsThatARankIsIn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := backwards(t, jobtest.Local(t, 3))
		call := func(name string, peer int, number uint64) inspect.Op {
			return inspect.Op{Call: name, Stage: inspect.Collective, Comm: "0.1.2", Peer: peer, Number: number}
		}
		must(coll.Ibcast(c[0], 0, []byte{0}))
		asleepIn(func() { _ = c[0].Barrier(t.Context()) })
		v, bcast, barrier := viewAt(c[0]), call("bcast", 2, 1), call("barrier", inspect.Any, 2)
		assert.Equal(t, inspect.Comm{ID: "0.1.2", Size: 3, Members: []int{2, 1, 0}, Entered: 2, Active: []inspect.Op{bcast, barrier}}, v.Comms[1])
		assert.Equal(t, []inspect.Call{{Serial: 1, Ops: []inspect.Op{barrier}}}, v.Blocked)
		assert.Equal(t, []inspect.Op{bcast}, v.Pending)

		alone := jobtest.Local(t, 2)[0]
		_, _, err := alone.Ishrink()
		require.NoError(t, err)
		shrink := []inspect.Op{{Call: "shrink", Stage: inspect.Collective, Comm: inspect.World, Peer: inspect.Any, Number: 1, Shrink: true}}
		assert.Equal(t, []inspect.Comm{{ID: inspect.World, Size: 2, Shrinks: 1, Active: shrink}}, viewAt(alone).Comms)
	})
}

func TestALongBroadcastCanBeLookedAtAfterEveryPacket(t *testing.T) {
	net := newSteppedNetwork(t, 2)
	requests := []*pml.Request{must(coll.Ibcast(net.comms[0], 0, make([]byte, large))), must(coll.Ibcast(net.comms[1], 0, make([]byte, large)))}
	net.run(func(src, dst int) bool {
		var want []inspect.Op
		if _, completed, _ := requests[dst].Progress(); !completed {
			want = []inspect.Op{{Call: "bcast", Stage: inspect.Collective, Comm: inspect.World, Peer: inspect.Any, Number: 1}}
		}
		assert.Equal(t, want, viewAt(net.comms[dst]).Comms[0].Active)
		return net.step(src, dst)
	})
}

func TestAViewNamesTheMakerOnlyOfTheLibrarysCommunicators(t *testing.T) {
	c := jobtest.Local(t, 1)[0]
	for _, kind := range []schedule.Kind{schedule.Dup, schedule.ActiveRun, schedule.NewWindow} {
		must(libcomm.Dup(t.Context(), c, kind, nil))
	}
	var makers []string
	for _, comm := range viewAt(c).Comms {
		makers = append(makers, comm.Maker)
	}
	assert.Equal(t, []string{"", "", inspect.ActiveRun, "rma.New"}, makers)
}

func TestNotesGoOnlyBetweenRanksThatAreThere(t *testing.T) {
	net := newSteppedNetwork(t, 4)
	here, there := insideOf(net.comms[1]), insideOf(net.comms[0])
	here.SendNote(0, []byte("unheard"))
	net.flush(1, 0)

	var heard []any
	there.OnNote(func(src int, note []byte) { heard = append(heard, src, note) })
	here.SendNote(0, []byte("hello"))
	p, _ := net.take(1, 0)
	require.NoError(t, net.ranks[0].Deliver(1, p.header, p.payload))
	clear(p.payload)
	assert.Equal(t, []any{1, []byte("hello")}, heard)

	net.ranks[1].Left(2, jobtest.ErrCrash)
	assert.Equal(t, []string{"", "rank 2 has failed: the power failed"}, []string{here.Left(0), here.Left(2)})
	here.SendNote(2, nil)
	require.NoError(t, net.comms[1].Endpoint().Close())
	here.SendNote(3, nil)
	assert.False(t, net.step(1, 2))
	assert.Len(t, net.comms[1].Endpoint().Snapshot().Peers, 2, "it has made no contact with rank 3")
}
