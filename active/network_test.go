package active_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/fairmatch/fairmatch/pml"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// tightLimits make every path of flow control common.
var tightLimits = pml.Limits{EagerBytes: 64, ReserveBytes: 128, ReserveEnvelopes: 2, PoolBytes: 256, PoolEnvelopes: 4}

var errCrash = errors.New("the power failed")

// A network is a job whose packets are delayed, for use under synctest.
type network struct {
	ports   []*port
	comms   []*pml.Comm
	packets atomic.Int64
	wires   sync.WaitGroup
}

// A delay gives the time that the next packet spends on one link.
type delay func(src, dst int) func() time.Duration

func fixed(d time.Duration) delay {
	return func(int, int) func() time.Duration { return func() time.Duration { return d } }
}

// erratic makes some links a thousand times slower than others, so that a
// message can be overtaken by several waves.
func erratic(seed uint64) delay {
	return func(src, dst int) func() time.Duration {
		random := rand.New(rand.NewPCG(seed, uint64(src<<16|dst)))
		scale := 10 * time.Microsecond << random.IntN(11)
		return func() time.Duration { return time.Duration(random.Int64N(int64(scale))) }
	}
}

func newNetwork(t *testing.T, size int, d delay, options ...pml.Option) *network {
	n := &network{}
	for rank := range size {
		p := &port{network: n, rank: rank, links: make([]link, size)}
		for dst := range p.links {
			p.links[dst].delay = d(rank, dst)
		}
		n.ports = append(n.ports, p)
	}
	for _, p := range n.ports {
		ep, err := pml.New(p, options...)
		require.NoError(t, err)
		n.comms = append(n.comms, ep.Comm())
	}
	t.Cleanup(func() {
		for _, c := range n.comms {
			require.NoError(t, c.Endpoint().Close())
		}
		n.wires.Wait()
	})
	return n
}

// crash ends a rank without warning, and loses the packets that it has in flight.
func (n *network) crash(rank int) {
	n.ports[rank].crashed.Store(true)
	_ = n.comms[rank].Endpoint().Close() // a port's Close cannot fail
}

// A port is one rank's pml.Transport. It reports a departure only to the ranks
// that it has been in contact with, which is the least that pml allows.
type port struct {
	*network
	rank     int
	receiver pml.Receiver
	links    []link
	crashed  atomic.Bool
	closed   atomic.Bool
}

type link struct {
	delay   func() time.Duration
	contact atomic.Bool
	parted  sync.Once
	mu      sync.Mutex
	last    chan struct{} // closed when the latest packet has arrived
}

func (p *port) Rank() int                  { return p.rank }
func (p *port) Size() int                  { return len(p.links) }
func (p *port) Start(r pml.Receiver) error { p.receiver = r; return nil }

func (p *port) Send(dst int, h pml.Header, payload []byte) error {
	if p.closed.Load() {
		return pml.ErrClosed
	}
	to, payload := p.ports[dst], slices.Clone(payload)
	p.links[dst].contact.Store(true)
	to.links[p.rank].contact.Store(true)
	if to.closed.Load() {
		to.part(p.rank)
	}
	p.packets.Add(1)
	p.carry(dst, func() {
		if !p.crashed.Load() {
			_ = to.receiver.Deliver(p.rank, h, payload) // it refuses once either has left
		}
	})
	return nil
}

func (p *port) Close() error {
	p.closed.Store(true)
	for dst := range p.links {
		if p.links[dst].contact.Load() {
			p.part(dst)
		}
	}
	return nil
}

func (p *port) part(dst int) {
	var cause error
	if p.crashed.Load() {
		cause = errCrash
	}
	p.links[dst].parted.Do(func() { p.carry(dst, func() { p.ports[dst].receiver.Left(p.rank, cause) }) })
}

// carry calls arrive after the link's delay, and after every earlier packet's.
func (p *port) carry(dst int, arrive func()) {
	l := &p.links[dst]
	l.mu.Lock()
	defer l.mu.Unlock()
	previous, arrived, d := l.last, make(chan struct{}), l.delay()
	l.last = arrived
	p.wires.Go(func() {
		defer close(arrived)
		if time.Sleep(d); previous != nil {
			<-previous
		}
		arrive()
	})
}

func local(t testing.TB, size int, options ...pml.Option) []*pml.Comm {
	world, err := pml.NewLocal(size, options...)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, world.Close()) })
	comms := make([]*pml.Comm, size)
	for rank := range comms {
		comms[rank] = world.Comm(rank)
	}
	return comms
}

// everyRank calls f on each rank at once, and returns their errors by rank.
func everyRank(comms []*pml.Comm, f func(c *pml.Comm) error) []error {
	errs := make([]error, len(comms))
	var ranks sync.WaitGroup
	for rank, c := range comms {
		ranks.Go(func() { errs[rank] = f(c) })
	}
	ranks.Wait()
	return errs
}

func succeed(t testing.TB, comms []*pml.Comm, f func(c *pml.Comm) error) {
	t.Helper()
	require.NoError(t, errors.Join(everyRank(comms, f)...))
}

// at returns a program for one rank, and none for the others.
func at(rank int, c *pml.Comm, program func(context.Context) error) func(context.Context) error {
	if c.Rank() != rank {
		return nil
	}
	return program
}

// bubble runs a test in virtual time. Its context ends only if the test hangs.
func bubble(t *testing.T, test func(ctx context.Context, t *testing.T)) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeoutCause(t.Context(), 2*time.Minute, errors.New("the test hung"))
		defer cancel()
		test(ctx, t)
		require.NoError(t, context.Cause(ctx))
	})
}
