package pml

import (
	"context"
	"maps"
	"slices"
)

// Every collective is one sweep up a tree of the communicator's ranks and one
// sweep down. Each rank passes up its own part joined to its children's, and
// rank 0's verdict is passed down. The packets bypass matching and flow control.
//
// A rank that has left is treated as if it had sent a fault, so the sweep goes
// on round it and nobody hangs.

// fanOut keeps the tree shallow, and a rank's connections few.
const fanOut = 4

// continued in a packet's tag says that the rest of its payload follows. The
// other bits are the kind of collective.
const continued = 1 << 8

// collectives are numbered in the order in which each rank enters them.
type collectives struct {
	entered uint32
	active  map[uint32]*collective
}

type collective struct {
	op     *op   // nil until this rank enters
	child  *Comm // the communicator being created
	own    []byte
	heard  map[int]*report // by rank
	passed bool            // up to the parent
}

// A report is what a neighbour in the tree sent.
type report struct {
	kind    opKind
	fault   fault
	payload []byte
	whole   bool
}

// Barrier returns once every rank of c has entered it. All ranks must make
// their collective calls on c in the same order.
//
// If ctx ends first, this rank has entered all the same. If a rank has left
// without entering, the error is a [*PeerError].
func (c *Comm) Barrier(ctx context.Context) error {
	r, err := c.Ibarrier()
	if err == nil {
		_, err = r.Wait(ctx)
	}
	return err
}

// Ibarrier enters a Barrier, and never blocks. The request cannot be cancelled.
func (c *Comm) Ibarrier() (*Request, error) {
	c.ep.mu.Lock()
	defer c.ep.unlock()
	return c.enter(barrierOp, nil, nil)
}

func (c *Comm) enter(kind opKind, own []byte, child *Comm) (*Request, error) {
	if c.unusable != nil {
		return nil, failure(kind, 0, 0, c.unusable)
	}
	c.ep.drain()
	o := c.newOp(kind, 0, 0, nil)
	o.state, o.id = collecting, c.collectives.entered
	c.collectives.entered++
	k := c.collective(o.id)
	k.op, k.own, k.child = o, own, child
	if child != nil {
		c.ep.creation.pending++
	}
	c.advance(k)
	return c.ep.newRequest(o), nil
}

func (c *Comm) collective(number uint32) *collective {
	k := c.collectives.active[number]
	if k == nil {
		if c.collectives.active == nil {
			c.collectives.active = map[uint32]*collective{}
		}
		k = &collective{heard: map[int]*report{}}
		c.collectives.active[number] = k
	}
	return k
}

func (c *Comm) parent() int { return (c.rank - 1) / fanOut }

func (c *Comm) children() (ranks []int) {
	for rank := c.rank*fanOut + 1; rank < c.size && len(ranks) < fanOut; rank++ {
		ranks = append(ranks, rank)
	}
	return ranks
}

// collectiveStep takes in a packet from a neighbour in the tree.
func (ep *Endpoint) collectiveStep(p *peer, h Header, payload []byte) error {
	c := ep.comm(h.commID())
	if c == nil {
		ep.keepEarly(early{header: h, message: message{from: p}, payload: slices.Clone(payload)})
		return nil
	}
	rank, ok := c.rankOf(p.rank)
	if !ok {
		return violation("a collective's packet on a communicator that it does not belong to")
	}
	k := c.collective(h.id())
	r := k.heard[rank]
	if r == nil {
		r = new(report)
		k.heard[rank] = r
	}
	r.kind, r.fault, r.whole = opKind(h.tag()), fault(h.size()), h.tag()&continued == 0
	r.payload = append(r.payload, payload...)
	c.advance(k)
	return nil
}

// from returns a neighbour's report, or nil if that is still to come.
func (k *collective) from(c *Comm, rank int) *report {
	if r := k.heard[rank]; r != nil && r.whole {
		if r.kind != k.op.kind && r.fault == 0 {
			r.fault = mismatch
		}
		return r
	}
	if p := c.ep.peer(c.worldRank(rank)); p.gone {
		return &report{fault: departureFault(rank, c.ep.departed[p.rank])}
	}
	return nil
}

// awaited returns the children that have yet to report.
func (k *collective) awaited(c *Comm) []int {
	return slices.DeleteFunc(c.children(), func(rank int) bool { return k.from(c, rank) != nil })
}

// advance takes k as far as what has been heard allows.
func (c *Comm) advance(k *collective) {
	if k.op == nil || len(k.awaited(c)) > 0 {
		return
	}
	verdict := &report{payload: k.own}
	if !k.passed {
		k.passed = true
		for _, child := range c.children() {
			r := k.from(c, child)
			verdict.payload = append(verdict.payload, r.payload...)
			if verdict.fault == 0 {
				verdict.fault = r.fault
			}
		}
		if c.rank != 0 {
			c.tell(c.parent(), k.op, verdict)
		} else if k.child != nil {
			verdict.payload = c.ep.creation.name(c.ep.rank, verdict.payload)
		}
	}
	if c.rank != 0 {
		if verdict = k.from(c, c.parent()); verdict == nil {
			return
		}
	}
	for _, child := range c.children() {
		c.tell(child, k.op, verdict)
	}
	var err error
	if verdict.fault != 0 {
		err = c.faultError(verdict.fault)
	}
	c.conclude(k, verdict.payload, err)
}

func (c *Comm) tell(rank int, o *op, r *report) {
	p := c.ep.peer(c.worldRank(rank))
	payload := r.payload
	for ; len(payload) > MaxPayload; payload = payload[MaxPayload:] {
		c.ep.queue(p, header(collectivePacket, c.id, int(o.kind)|continued, o.id, 0), payload[:MaxPayload])
	}
	c.ep.queue(p, header(collectivePacket, c.id, int(o.kind), o.id, int(r.fault)), payload)
}

func (c *Comm) conclude(k *collective, verdict []byte, err error) {
	delete(c.collectives.active, k.op.id)
	if k.child != nil {
		err = c.finishCreating(k, verdict, err)
	}
	if err != nil {
		c.ep.fail(k.op, err)
	} else {
		c.ep.complete(k.op, nil)
	}
}

// entered returns the collectives that this rank is in, in order.
func (c *Comm) entered() (in []*collective) {
	for _, number := range slices.Sorted(maps.Keys(c.collectives.active)) {
		if k := c.collectives.active[number]; k.op != nil {
			in = append(in, k)
		}
	}
	return in
}

func (c *Comm) advanceCollectives() {
	for _, k := range c.entered() {
		c.advance(k)
	}
}

func (c *Comm) failCollectives(why error) {
	for _, k := range c.entered() {
		c.conclude(k, nil, why)
	}
}
