package pml_test

// The figures in docs/servers.md.

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/testkit/jobtest"
	"github.com/fairmatch/fairmatch/match"
	"github.com/fairmatch/fairmatch/pml"
	"github.com/fairmatch/fairmatch/policies"
	"github.com/fairmatch/fairmatch/probe"
)

const (
	clients, flooder = 6, 1
	answers          = 6000
)

// A load is rank 0's clients. Each sends its next request as soon as it is answered.
type load struct {
	t     *testing.T
	comms []*pml.Comm
	// What the flooder sends, and on which communicator. The others send tag 0.
	floodComm *pml.Comm
	floodTag  int
	floodBuf  []byte
	started   bool

	mu          sync.Mutex
	total       int
	served      [1 + clients]int
	asked       [1 + clients]int // total when a polite client last sent
	behind      int              // the most answers that one of those waited for
	behindLater int              // likewise, once each has been answered
}

func newLoad(t *testing.T, options ...pml.Option) *load {
	comms := jobtest.Local(t, 1+clients, options...)
	return &load{t: t, comms: comms, floodComm: comms[flooder]}
}

// start has the flooder send 1,000 requests, and then the others one each, unless
// they have.
func (l *load) start() *load {
	l.mu.Lock()
	defer l.mu.Unlock()
	for rank := 1; rank <= clients && !l.started; rank++ {
		l.ask(rank)
		for n := 1; n < 1000 && rank == flooder; n++ {
			l.ask(rank)
		}
	}
	l.started = true
	return l
}

func (l *load) ask(rank int) {
	if rank == flooder {
		must(l.floodComm.Isend(0, l.floodTag, l.floodBuf))
	} else {
		l.asked[rank] = l.total
		must(l.comms[rank].Isend(0, 0, nil))
	}
}

// answer reports whether the server should go on.
func (l *load) answer(st pml.Status) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.total == answers {
		return false
	}
	earliest := slices.Min(l.asked[flooder+1:])
	if l.behind = max(l.behind, l.total-earliest); earliest > 0 {
		l.behindLater = max(l.behindLater, l.total-earliest)
	}
	l.served[st.Source]++
	l.total++
	l.ask(st.Source)
	return true
}

func (l *load) recv(c *pml.Comm, tag int) pml.Status {
	return must(c.Recv(l.t.Context(), pml.AnySource, tag, make([]byte, len(l.floodBuf))))
}

func (l *load) pool(n int) []*pml.Request {
	pool, _ := newPool(l.t, l.comms[0], n, len(l.floodBuf))
	return pool
}

func (l *load) perClient() (requests []*pml.Request) {
	for rank := 1; rank <= clients; rank++ {
		requests = append(requests, must(l.comms[0].RecvInit(rank, 0, nil)))
	}
	require.NoError(l.t, pml.StartAll(requests...))
	return requests
}

// A collector returns a function that collects the next of some requests.
type collector func(ctx context.Context, requests []*pml.Request) func() int

func bySet(ctx context.Context, requests []*pml.Request) func() int {
	set := pml.NewRequestSet(requests...)
	return func() int { return indexOf(set.Wait(ctx)) }
}

func byWaitAny(ctx context.Context, requests []*pml.Request) func() int {
	return func() int { return indexOf(pml.WaitAny(ctx, requests...)) }
}

func byWaitSome(ctx context.Context, requests []*pml.Request) func() int {
	var batch []int
	return func() (i int) {
		if len(batch) == 0 {
			batch = must(pml.WaitSome(ctx, requests...))
		}
		i, batch = batch[0], batch[1:]
		return i
	}
}

func byIndex(_ context.Context, requests []*pml.Request) func() int {
	return func() int {
		return slices.IndexFunc(requests, func(r *pml.Request) bool {
			_, done, _ := r.Test()
			return done
		})
	}
}

func bySelect(ctx context.Context, requests []*pml.Request) func() int {
	cases := make([]reflect.SelectCase, len(requests))
	return func() int {
		for i, r := range requests {
			if !cases[i].Chan.IsValid() {
				cases[i] = reflect.SelectCase{Dir: reflect.SelectRecv, Chan: reflect.ValueOf(r.Done())}
			}
		}
		i, _, _ := reflect.Select(cases)
		cases[i] = reflect.SelectCase{}
		must(requests[i].Wait(ctx))
		return i
	}
}

func indexOf(i int, _ pml.Status, err error) int { return must(i, err) }

// serve is the loop of a server that keeps receives posted.
func (l *load) serve(by collector, requests []*pml.Request) {
	next := by(l.t.Context(), requests)
	l.start()
	for i := next(); l.answer(must(requests[i].Result())); i = next() {
		require.NoError(l.t, requests[i].Start())
	}
}

// loop is that of a server that posts nothing ahead.
func (l *load) loop(next func() pml.Status) {
	l.start()
	for more := true; more; {
		more = l.answer(next())
	}
}

// workers runs n goroutines. Each takes a millisecond of virtual time over a request,
// and at most capacity of them can do that at once.
func (l *load) workers(n, capacity int) {
	var all sync.WaitGroup
	slots := make(chan struct{}, capacity)
	for range n {
		all.Go(func() {
			for more := true; more; <-slots {
				st := l.recv(l.comms[0], 0)
				slots <- struct{}{}
				time.Sleep(time.Millisecond)
				more = l.answer(st)
			}
		})
	}
	synctest.Wait()
	l.start()
	all.Wait()
}

// mailbox passes all that has come to a probe.Mailbox before each answer.
func (l *load) mailbox() {
	box := probe.New[pml.Status](policies.RoundRobin())
	l.loop(func() pml.Status {
		for {
			st, found, _ := l.comms[0].Iprobe(pml.AnySource, 0)
			if !found {
				return must(box.Mprobe(l.t.Context(), probe.AnySource, 0)).Value
			}
			require.NoError(l.t, box.Deliver(match.Envelope{Source: st.Source}, l.recv(l.comms[0], 0)))
		}
	})
}

// apart gives the flooder a tag or a communicator of its own, and returns rank 0's.
func (l *load) apart(byComm bool) *pml.Comm {
	if !byComm {
		l.floodTag = 1
		return l.comms[0]
	}
	dups := dupAll(l.t, l.comms)
	l.floodComm = dups[flooder]
	return dups[0]
}

func (l *load) alternate(floodsAt *pml.Comm) {
	l.loop(func() pml.Status {
		if l.total%2 == 0 {
			return l.recv(floodsAt, l.floodTag)
		}
		return l.recv(l.comms[0], 0)
	})
}

func (l *load) twoPools(floodsAt *pml.Comm) (pool []*pml.Request) {
	for range 128 {
		pool = append(pool, must(floodsAt.RecvInit(pml.AnySource, l.floodTag, nil)), must(l.comms[0].RecvInit(pml.AnySource, 0, nil)))
	}
	require.NoError(l.t, pml.StartAll(pool...))
	return pool
}

// A span is the range of a figure, which is one value unless Go's scheduler has a say.
type span [2]int

func just(n int) span { return span{n, n} }

func TestWhichServersAreFair(t *testing.T) {
	for _, c := range []struct {
		name  string
		serve func(*load)
		// The flooder's answers, the most that another client waited behind, and the snapshot's figures.
		flooder, behind, maxWait, maxCollectWait span
	}{
		{"Recv", func(l *load) { l.loop(func() pml.Status { return l.recv(l.comms[0], 0) }) },
			just(1000), just(5), just(5), just(0)},
		{"a Mailbox", (*load).mailbox, just(1000), just(5), span{0, 5}, just(0)},
		{"a pool and a set", func(l *load) { l.serve(bySet, l.start().pool(256)) },
			just(1000), just(5), just(5), just(5)},
		{"a pool and WaitAny", func(l *load) { l.serve(byWaitAny, l.start().pool(256)) },
			just(5880), just(255), just(5), just(255)},
		{"a pool and WaitSome", func(l *load) { l.serve(byWaitSome, l.start().pool(256)) },
			just(5880), just(255), just(5), just(5)},
		{"a pool and select", func(l *load) { l.serve(bySelect, l.start().pool(256)) },
			span{5700, 5990}, span{256, answers}, span{0, 5}, span{256, answers}},
		{"one each and a set", func(l *load) { l.serve(bySet, l.perClient()) },
			just(1000), just(5), just(5), just(5)},
		{"one each and WaitAny", func(l *load) { l.serve(byWaitAny, l.perClient()) },
			just(1000), just(5), just(5), just(5)},
		{"one each and WaitSome", func(l *load) { l.serve(byWaitSome, l.perClient()) },
			just(1000), just(5), just(5), just(5)},
		{"one each and select", func(l *load) { l.serve(bySelect, l.perClient()) },
			span{800, 1200}, span{15, 200}, span{10, 200}, span{15, 200}},
		{"one each and Test from index 0", func(l *load) { l.serve(byIndex, l.perClient()) },
			just(answers), just(answers - 1), just(5), just(answers + 1)},
		{"Iprobe from rank 1 up", func(l *load) {
			l.loop(func() pml.Status {
				for rank := 1; ; rank++ {
					if _, found, _ := l.comms[0].Iprobe(rank, 0); found {
						return must(l.comms[0].Recv(l.t.Context(), rank, 0, nil))
					}
				}
			})
		}, just(answers), just(answers - 1), just(answers + 1), just(0)},
		{"two tags in turn", func(l *load) { l.alternate(l.apart(false)) },
			just(3000), just(9), just(9), just(0)},
		{"two communicators in turn", func(l *load) { l.alternate(l.apart(true)) },
			just(3000), just(9), just(4), just(0)},
		{"two tags in a set", func(l *load) { l.serve(bySet, l.twoPools(l.apart(false))) },
			just(1000), just(5), just(5), just(5)},
		{"two communicators in a set", func(l *load) { l.serve(bySet, l.twoPools(l.apart(true))) },
			just(3000), just(9), just(0), just(4)},
		{"4 goroutines in Recv", func(l *load) { l.workers(4, 4) },
			span{1000, 1500}, span{5, 16}, span{1, 5}, just(0)},
		{"256 goroutines in Recv and one lock", func(l *load) { l.workers(256, 1) },
			span{5800, 5900}, span{250, 270}, span{1, 5}, just(0)},
		{"Recv into a queue of 256", func(l *load) {
			queue := make(chan pml.Status, 256)
			l.loop(func() pml.Status {
				for len(queue) < cap(queue) {
					queue <- l.recv(l.comms[0], 0)
				}
				return <-queue
			})
		}, just(5880), just(255), just(5), just(0)},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				l := newLoad(t)
				c.serve(l)
				s := l.comms[0].Snapshot()
				got := []int{l.served[flooder], l.behind, s.MaxWait, s.MaxCollectWait}
				t.Log(got)
				for i, want := range []span{c.flooder, c.behind, c.maxWait, c.maxCollectWait} {
					assert.True(t, want[0] <= got[i] && got[i] <= want[1], "figure %d of %v: want %v", i, got, want)
				}
			})
		})
	}
}

func TestASetSharesAPoolEqually(t *testing.T) {
	if jobtest.Race() {
		t.Skip("it has one goroutine, and so no race to find")
	}
	for _, size := range []int{1, 2, 5, 6, 7, 16, 256} {
		for name, newLoad := range map[string]func(*testing.T) *load{
			"small messages": func(t *testing.T) *load { return newLoad(t) },
			"flow control":   func(t *testing.T) *load { return newLoad(t, pml.WithLimits(jobtest.TightLimits)) },
			"large messages": func(t *testing.T) *load {
				l := newLoad(t)
				l.floodBuf = make([]byte, large)
				return l
			},
		} {
			t.Run(fmt.Sprint(name, "/", size), func(t *testing.T) {
				equal := slices.Repeat([]int{answers / clients}, clients)
				l := newLoad(t).start()
				l.serve(bySet, l.pool(size))
				assert.InEpsilonSlice(t, equal, l.served[1:], 0.01)
				assert.Equal(t, clients-1, l.behind)

				// If the flooder has filled the pool before the others send, it has one
				// more turn at first: at the match, it is still the first to have come.
				l = newLoad(t)
				l.serve(bySet, l.pool(size))
				assert.InEpsilonSlice(t, equal, l.served[1:], 0.01)
				assert.Equal(t, []int{clients, clients - 1}, []int{l.behind, l.behindLater})
			})
		}
	}
}

func TestWeightsHoldInASet(t *testing.T) {
	for _, size := range []int{1, 16, 256} {
		l := newLoad(t, pml.WithPolicy(policies.Weighted(policies.Shares{Weights: map[int]int{flooder: 5}})))
		l.serve(bySet, l.pool(size))
		assert.InEpsilonSlice(t, []int{3000, 600, 600, 600, 600, 600}, l.served[1:], 0.01, "a pool of %d", size)

		for _, c := range []struct {
			shares policies.Shares
			want   []int
		}{
			{policies.Shares{Weights: map[int]int{2: 2, 3: 3}}, []int{1000, 2000, 3000}},
			{policies.Shares{ByBytes: true, Quantum: 64}, []int{3273, 1636, 1091}},
		} {
			comms := jobtest.Local(t, 4, pml.WithPolicy(policies.Weighted(c.shares)))
			pool, _ := newPool(t, comms[0], size, 1024)
			next, served := bySet(t.Context(), pool), make([]int, 4)
			for rank := 1; rank <= 3; rank++ {
				for range answers {
					must(comms[rank].Isend(0, 0, make([]byte, 64*rank)))
				}
			}
			for n := range 2000 + answers {
				i := next()
				if n >= 2000 { // the first comer had filled the pool
					served[must(pool[i].Result()).Source]++
				}
				require.NoError(t, pool[i].Start())
			}
			assert.InEpsilonSlice(t, c.want, served[1:], 0.01, "a pool of %d", size)
		}
	}
}

// A receive is taken at the match, so a client that is slow to send its data keeps it.
func TestAStalledClientHoldsAPoolButNotMatchedProbes(t *testing.T) {
	for _, pooled := range []bool{true, false} {
		net := newSteppedNetwork(t, 3)
		c, set := net.comms[0], pml.NewRequestSet()
		if pooled {
			pool, _ := newPool(t, c, 4, large)
			set = pml.NewRequestSet(pool...)
		}
		for range 4 {
			must(net.comms[1].Isend(0, 0, make([]byte, large)))
		}
		sendFrom(t, net.comms, 2)
		net.flush(1, 0)
		net.flush(2, 0)
		for range 5 {
			if !pooled {
				msg := must(c.Mprobe(t.Context(), pml.AnySource, 0))
				set.Add(must(msg.Irecv(make([]byte, msg.Status().Count))))
			}
		}
		_, st, done, err := set.Test()
		require.NoError(t, err)
		assert.Equal(t, !pooled, done && st.Source == 2)
	}
}

func TestGroupsAndPrioritiesHoldInASet(t *testing.T) {
	for name, c := range map[string]struct {
		policy match.Policy
		tag    int // the flooder's
	}{
		"groups":     {policies.Grouped([][]int{{flooder}}, policies.RoundRobin()), 0},
		"priorities": {policies.TagPriority(map[int]int{1: 3}), 1},
	} {
		direct, pooled := newLoad(t, pml.WithPolicy(c.policy)), newLoad(t, pml.WithPolicy(c.policy))
		direct.floodTag, pooled.floodTag = c.tag, c.tag
		direct.loop(func() pml.Status { return direct.recv(direct.comms[0], pml.AnyTag) })
		pooled.serve(bySet, pooled.pool(256))
		require.GreaterOrEqual(t, direct.served[flooder], answers/2, name)
		assert.InEpsilonSlice(t, direct.served[1:], pooled.served[1:], 0.01, name)
	}
}
