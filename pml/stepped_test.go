package pml_test

import (
	"bytes"
	"sync"
	"testing"

	"github.com/fairmatch/fairmatch/pml"
)

// A steppedNetwork delivers a packet only when the test says so. It can thus
// stop a protocol at any point, and tamper with it.
type steppedNetwork struct {
	comms []*pml.Comm
	ranks []*steppedRank

	mu     sync.Mutex
	queues map[[2]int][]packet // by source and destination
}

type packet struct {
	header  pml.Header
	payload []byte
}

type steppedRank struct {
	pml.Receiver
	net  *steppedNetwork
	rank int
	// onSend, if it is set, sees each packet first and may refuse it.
	onSend func(packet) error
}

func newSteppedNetwork(t testing.TB, n int, options ...pml.Option) *steppedNetwork {
	net := &steppedNetwork{queues: map[[2]int][]packet{}}
	var transports []pml.Transport
	for rank := range n {
		net.ranks = append(net.ranks, &steppedRank{net: net, rank: rank})
		transports = append(transports, net.ranks[rank])
	}
	net.comms = jobOn(t, transports, options...)
	return net
}

func (r *steppedRank) Rank() int                         { return r.rank }
func (r *steppedRank) Size() int                         { return len(r.net.ranks) }
func (r *steppedRank) Start(receiver pml.Receiver) error { r.Receiver = receiver; return nil }
func (r *steppedRank) Close() error                      { return nil }

func (r *steppedRank) Send(dst int, h pml.Header, payload []byte) error {
	if r.onSend != nil {
		if err := r.onSend(packet{h, payload}); err != nil {
			return err
		}
	}
	r.net.mu.Lock()
	defer r.net.mu.Unlock()
	link := [2]int{r.rank, dst}
	r.net.queues[link] = append(r.net.queues[link], packet{h, bytes.Clone(payload)})
	return nil
}

// take removes the next packet from a link.
func (n *steppedNetwork) take(src, dst int) (p packet, ok bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	link := [2]int{src, dst}
	if len(n.queues[link]) == 0 {
		return p, false
	}
	p, n.queues[link] = n.queues[link][0], n.queues[link][1:]
	return p, true
}

// step delivers the next packet on a link, if there is one.
func (n *steppedNetwork) step(src, dst int) bool {
	p, ok := n.take(src, dst)
	if ok {
		_ = n.ranks[dst].Deliver(src, p.header, p.payload) // a refusal shows in the calls that it fails
	}
	return ok
}

func (n *steppedNetwork) flush(src, dst int) {
	for more := true; more; {
		more = n.step(src, dst)
	}
}

// run takes steps on every link until none has a packet.
func (n *steppedNetwork) run(step func(src, dst int) bool) {
	for more := true; more; {
		more = false
		for src := range n.ranks {
			for dst := range n.ranks {
				more = step(src, dst) || more
			}
		}
	}
}
