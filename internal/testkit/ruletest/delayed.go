package ruletest

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync"
	"time"

	"github.com/fairmatch/fairmatch/internal/container/fifo"
	"github.com/fairmatch/fairmatch/pml"
)

// ErrKilled is the cause that the peers of a killed rank of [Delayed] are given.
var ErrKilled = errors.New("killed")

// Delayed makes a job in memory that takes every liberty a transport may. Each
// link has a goroutine and seeded delays of its own, packets come by both
// Deliver and DeliverFrom, and only ranks in contact hear of a departure.
func Delayed(n int, seed uint64) (transports []pml.Transport, kill func(rank int)) {
	net := &network{seed: seed}
	for rank := range n {
		node := &node{network: net, rank: rank, from: map[int]*wire{}}
		net.nodes, transports = append(net.nodes, node), append(transports, node)
	}
	return transports, func(rank int) { net.nodes[rank].leave(ErrKilled) }
}

type network struct {
	seed  uint64
	nodes []*node
	mu    sync.Mutex // guards all nodes and wires
}

type node struct {
	*network
	rank       int
	receiver   pml.Receiver
	from       map[int]*wire // the peers that it is in contact with
	forwarders sync.WaitGroup
	gone       bool
	cause      error
}

// A wire is what is on its way from one rank to another.
type wire struct {
	events   fifo.Queue[event]
	carrying bool
	random   *rand.Rand
}

type event struct {
	header  pml.Header
	payload []byte
	left    bool
}

func (n *node) Rank() int { return n.rank }
func (n *node) Size() int { return len(n.nodes) }

func (n *node) Start(r pml.Receiver) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.receiver = r
	for src := range n.from {
		n.carry(src)
	}
	return nil
}

func (n *node) Send(dst int, h pml.Header, payload []byte) error {
	e := event{header: h, payload: bytes.Clone(payload)}
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.gone {
		return fmt.Errorf("the transport is %w", pml.ErrClosed)
	}
	to := n.nodes[dst]
	if n.from[dst] == nil {
		if n.wire(dst); to.gone {
			n.push(dst, event{left: true})
		}
	}
	if !to.gone {
		to.push(n.rank, e)
	}
	return nil // as on a network, the news of a departure takes its time
}

func (n *node) Close() error {
	n.leave(nil)
	n.forwarders.Wait()
	return nil
}

func (n *node) leave(cause error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.gone {
		return
	}
	n.gone, n.cause = true, cause
	for peer := range n.from {
		if to := n.nodes[peer]; !to.gone {
			if cause != nil {
				to.wire(n.rank).events = fifo.Queue[event]{}
			}
			to.push(n.rank, event{left: true})
		}
	}
}

func (n *node) wire(src int) *wire {
	if n.from[src] == nil {
		n.from[src] = &wire{random: rand.New(rand.NewPCG(n.seed, uint64(src*len(n.nodes)+n.rank)))}
	}
	return n.from[src]
}

func (n *node) push(src int, e event) {
	n.wire(src).events.Push(e)
	n.carry(src)
}

// carry makes sure that a goroutine is emptying the wire from src.
func (n *node) carry(src int) {
	w := n.from[src]
	if w.carrying || n.receiver == nil || n.gone {
		return
	}
	w.carrying = true
	n.forwarders.Go(func() {
		// Delays come between runs of packets, so that a flood takes little time.
		for run := 0; ; run++ {
			if run%256 == 0 && w.random.IntN(16) == 0 {
				time.Sleep(time.Duration(w.random.IntN(200)) * time.Microsecond)
			} else if w.random.IntN(8) == 0 {
				runtime.Gosched()
			}
			n.mu.Lock()
			e, ok := w.events.Pop()
			more, cause := ok && !n.gone, n.nodes[src].cause
			w.carrying = more
			n.mu.Unlock()
			switch {
			case !more:
				return
			case e.left:
				n.receiver.Left(src, cause)
			case w.random.IntN(2) == 0:
				_ = n.receiver.Deliver(src, e.header, e.payload) // it goes on refusing a source that it does not want
			default:
				_ = n.receiver.DeliverFrom(src, e.header, len(e.payload), bytes.NewReader(e.payload))
			}
		}
	})
}
