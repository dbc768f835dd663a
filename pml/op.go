package pml

import "github.com/fairmatch/fairmatch/match"

type opKind uint8

const (
	sendOp opKind = iota
	ssendOp
	recvOp
	probeOp
	mprobeOp
	barrierOp
	dupOp
	splitOp
)

func (k opKind) String() string {
	return [...]string{"send", "synchronous send", "recv", "probe", "matched probe", "barrier", "dup", "split"}[k]
}

func (k opKind) sends() bool { return k <= ssendOp }

// An opState says where an op is to be found.
type opState uint8

const (
	inactive   opState = iota // nowhere: not started, or its result was collected
	done                      // nowhere, with a result to collect
	posted                    // in its communicator's engine, or its probes
	held                      // in peer.held
	leaving                   // in the transport, as an eager message
	announced                 // in transfers.announced
	streaming                 // in transfers.streams, or being fetched
	pulling                   // in transfers.pulls, or fetching
	collecting                // in its communicator's collectives
)

// An op is an operation that could not finish at once, or is persistent. A
// blocking call owns its op for as long as it runs, and a [Request] until its
// result is collected; then the op is reused.
type op struct {
	comm      *Comm
	rank, tag int // as the caller gave them
	buf       []byte

	kind       opKind
	state      opState
	persistent bool
	// requested is set for a receive whose message the program has yet to collect once
	// it has matched, since it belongs to a [Request].
	requested bool
	// busy is set while buf is in use with the lock let go. The op must not
	// complete meanwhile, or its caller would have the buffer back too soon.
	busy bool

	status  Status
	err     error
	order   uint64 // Endpoint.clock at completion
	decided uint64 // the same, or at the match if the data came later
	watches *watch
	member  *setMember   // of a RequestSet
	source  *sourceWaits // from its match until it is collected

	ticket  match.Ticket[message, *op]
	traceID int64
	message message // what a matched probe took

	// For a message that goes by rendezvous.
	id            uint32
	size          int // of the whole message
	moved, wanted int

	prev, next *op
}

func (c *Comm) newOp(kind opKind, rank, tag int, buf []byte) *op {
	o := c.ep.spare.op()
	o.comm, o.kind, o.rank, o.tag, o.buf = c, kind, rank, tag, buf
	o.status = emptyStatus()
	return o
}

func (o *op) pending() bool { return o.state > done }

// counterpart returns the rank at the other end of a send or a matched receive.
func (o *op) counterpart() int {
	if o.kind.sends() {
		return o.rank
	}
	return o.status.Source
}

// complete ends an op that is no longer in any queue, and wakes its waiters.
func (ep *Endpoint) complete(o *op, err error) {
	if o.order = ep.clock.tick(); o.state != pulling {
		o.decided = o.order
	}
	o.state, o.err = done, err
	if !o.persistent {
		o.buf = nil // a request that is dropped lives as long as its slab
	}
	if o.watches != nil {
		ep.fire(o)
	}
	o.reach(completed)
}

// completeNull ends an op that names ProcNull.
func (ep *Endpoint) completeNull(o *op) {
	ep.drain() // whatever that completes has completed before o
	o.status = nullStatus()
	ep.complete(o, nil)
}

// fail is complete with an error that is yet to be put in context. For a busy
// op it takes effect in relax.
func (ep *Endpoint) fail(o *op, cause error) {
	o.err = failure(o.kind, o.rank, o.tag, cause)
	if !o.busy {
		ep.complete(o, o.err)
	}
}

// relax ends o's busy spell, and reports whether it is still pending.
func (ep *Endpoint) relax(o *op) bool {
	o.busy = false
	ep.quiet.Broadcast()
	if o.err != nil {
		ep.complete(o, o.err)
	}
	return o.err == nil
}

// withdraw takes a posted or held op out of its queue.
func (c *Comm) withdraw(o *op) {
	ep := c.ep
	switch {
	case o.state == held:
		p := ep.peer(c.worldRank(o.rank))
		p.held.remove(o)
		ep.schedule(p) // the next may need less credit
	case o.kind == probeOp:
		c.probes.Cancel(o.ticket)
	default:
		c.engine.Cancel(o.ticket)
		if ep.recorder != nil {
			ep.recorder.cancel(o.traceID)
		}
	}
	o.state = inactive
}
