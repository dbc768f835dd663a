package rma_test

import (
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/pml"
)

var errKilled = errors.New("killed by the test")

// A network joins ranks through links that delay, hold and count packets. It
// reports a departure to as few ranks as a transport may.
type network struct {
	ports   []*port
	packets atomic.Int64
	direct  bool // deliver by direct call, and only count

	mu      sync.Mutex
	delay   *rand.Rand // nil for none
	links   map[[2]int]*link
	holds   func(src, dst int, payload []byte) bool
	carrier sync.WaitGroup
}

type link struct {
	queue   []packet
	running bool
	packets int
}

type packet struct {
	header  pml.Header
	payload []byte
	left    bool
}

type port struct {
	net      *network
	rank     int
	receiver pml.Receiver
	gone     bool
	cause    error
}

// connect returns the world communicators of n ranks on net.
func (net *network) connect(tb testing.TB, n int, options ...pml.Option) []*pml.Comm {
	net.links = map[[2]int]*link{}
	for rank := range n {
		net.ports = append(net.ports, &port{net: net, rank: rank})
	}
	tb.Cleanup(net.carrier.Wait)
	comms := make([]*pml.Comm, n)
	for rank, p := range net.ports {
		ep, err := pml.New(p, options...)
		require.NoError(tb, err)
		tb.Cleanup(func() { require.NoError(tb, ep.Close()) })
		comms[rank] = ep.Comm()
	}
	return comms
}

func (p *port) Rank() int                  { return p.rank }
func (p *port) Size() int                  { return len(p.net.ports) }
func (p *port) Start(r pml.Receiver) error { p.receiver = r; return nil }
func (p *port) Close() error               { p.net.leave(p.rank, nil); return nil }

func (p *port) Send(dst int, h pml.Header, payload []byte) error {
	net := p.net
	net.packets.Add(1)
	if net.direct {
		return net.ports[dst].receiver.Deliver(p.rank, h, payload)
	}
	net.mu.Lock()
	defer net.mu.Unlock()
	switch {
	case p.gone:
		return pml.ErrClosed
	case net.ports[dst].gone:
		net.push(dst, p.rank, packet{left: true})
	default:
		net.link(p.rank, dst).packets++
		net.push(p.rank, dst, packet{header: h, payload: slices.Clone(payload)})
	}
	return nil
}

func (net *network) link(src, dst int) *link {
	if net.links[[2]int{src, dst}] == nil {
		net.links[[2]int{src, dst}] = new(link)
	}
	return net.links[[2]int{src, dst}]
}

func (net *network) push(src, dst int, packets ...packet) {
	l := net.link(src, dst)
	if l.queue = append(l.queue, packets...); !l.running {
		l.running = true
		net.carrier.Go(func() { net.carry(src, dst, l) })
	}
}

func (net *network) carry(src, dst int, l *link) {
	net.mu.Lock()
	defer net.mu.Unlock()
	for len(l.queue) > 0 {
		p := l.queue[0]
		if !p.left && net.holds != nil && net.holds(src, dst, p.payload) {
			break
		}
		l.queue = l.queue[1:]
		var delay time.Duration
		if net.delay != nil {
			delay = time.Duration(net.delay.Int64N(1 << net.delay.IntN(25))) // up to 16 ms, at every scale
		}
		cause := net.ports[src].cause
		net.mu.Unlock()
		time.Sleep(delay)
		if to := net.ports[dst].receiver; p.left {
			to.Left(src, cause)
		} else {
			_ = to.Deliver(src, p.header, p.payload) // fails once dst has closed
		}
		net.mu.Lock()
	}
	l.running = false
}

// hold stops each link at the first packet that f picks. A nil f frees them all.
func (net *network) hold(f func(src, dst int, payload []byte) bool) {
	net.mu.Lock()
	defer net.mu.Unlock()
	net.holds = f
	for ends := range net.links {
		net.push(ends[0], ends[1])
	}
}

func (net *network) holdLink(src, dst int) {
	net.hold(func(s, d int, _ []byte) bool { return s == src && d == dst })
}

// leave takes a rank off the network. With a cause, what it has in flight is lost.
func (net *network) leave(rank int, cause error) {
	net.mu.Lock()
	defer net.mu.Unlock()
	if net.ports[rank].gone {
		return
	}
	net.ports[rank].gone, net.ports[rank].cause = true, cause
	for peer := range net.ports {
		if out := net.links[[2]int{rank, peer}]; out != nil && cause != nil {
			out.queue = nil
		}
		if net.links[[2]int{peer, rank}] != nil {
			net.push(rank, peer, packet{left: true})
		}
	}
}

// kill makes a rank fail.
func (net *network) kill(c *pml.Comm) {
	net.leave(c.Rank(), errKilled)
	_ = c.Endpoint().Close()
}

// sentBy returns how many packets a rank has sent to each.
func (net *network) sentBy(rank int) []int {
	net.mu.Lock()
	defer net.mu.Unlock()
	counts := make([]int, len(net.ports))
	for dst := range counts {
		if l := net.links[[2]int{rank, dst}]; l != nil {
			counts[dst] = l.packets
		}
	}
	return counts
}
