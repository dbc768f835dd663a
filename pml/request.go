package pml

import "context"

// A Request is an operation in progress. It is active from when it starts until
// its result has been collected, by Wait, Test or one of their kin. It makes
// progress whether or not anyone waits for it, and is safe for goroutines.
//
// A request that is not persistent keeps its result, so waiting again returns
// the same. Nothing needs to be done with one that is no longer wanted.
type Request struct {
	ep *Endpoint
	// op is nil for a send that completed as it began, and once a success has
	// been collected, unless the request is persistent.
	op *op

	// The status that was last collected, packed to keep requests at 32 bytes. For
	// a send that has no op and is yet to be collected, count is when it
	// completed, negated.
	source, tag int32
	count       int64
}

// requestsPerSlab is the most requests that are allocated together, which takes
// about 30 ns off each. Slabs start at one, so a quiet rank has no room to spare.
const requestsPerSlab = 64

func (ep *Endpoint) newRequest(o *op) *Request {
	if ep.slabUsed == len(ep.slab) {
		ep.slab, ep.slabUsed = make([]Request, min(2*len(ep.slab)+1, requestsPerSlab)), 0
	}
	r := &ep.slab[ep.slabUsed]
	ep.slabUsed++
	return r.begin(ep, o)
}

// begin makes a zero request that of o.
func (r *Request) begin(ep *Endpoint, o *op) *Request {
	r.ep, r.op, r.source, r.tag = ep, o, AnySource, AnyTag
	return r
}

// Wait waits for the request to complete, and returns its result. If ctx ends
// first, the error says what it was waiting for, and the request stays active.
// For a persistent request that is inactive, it returns an empty status at once.
func (r *Request) Wait(ctx context.Context) (Status, error) {
	r.ep.mu.Lock()
	if r.pending() {
		return r.block(ctx)
	}
	st, err := r.collect()
	r.ep.mu.Unlock() // collecting queues nothing
	return st, err
}

// block is the rest of Wait. It releases the lock.
func (r *Request) block(ctx context.Context) (Status, error) {
	defer r.ep.unlock()
	o := r.op
	result, completed := r.ep.wait(ctx, o)
	if !completed {
		return emptyStatus(), o.stalled(ctx)
	}
	// Another goroutine may have collected this result, and even started the
	// request again.
	if r.completion() == result.order {
		return r.collect()
	}
	return result.status, result.err
}

// Test is Wait that never blocks. It reports whether the request has completed,
// or is inactive.
func (r *Request) Test() (st Status, done bool, err error) {
	r.ep.mu.Lock()
	defer r.ep.unlock()
	if r.ep.drain(); r.pending() {
		r.ep.poll()
	}
	if r.pending() {
		return emptyStatus(), false, nil
	}
	st, err = r.collect()
	return st, true, err
}

// Result returns what was last collected from the request, as by [WaitAll] or
// [WaitSome]. While the request is active, that is an empty status.
func (r *Request) Result() (Status, error) {
	r.ep.mu.Lock()
	defer r.ep.unlock()
	if r.op == nil || r.op.state != inactive {
		return r.status(), nil
	}
	return r.status(), r.op.err
}

// Done returns a channel that is closed once Wait would not block, for use in a
// select. It does not collect the result. Each start of a persistent request
// needs a channel of its own.
func (r *Request) Done() <-chan struct{} {
	r.ep.mu.Lock()
	defer r.ep.unlock()
	if !r.pending() {
		closed := make(chan struct{})
		close(closed)
		return closed
	}
	done := r.ep.doneChannel(r.op)
	r.ep.rest()
	return done
}

// Cancel withdraws a receive that has not matched, or a send that flow control
// still holds at this rank, and reports whether it did. If so, the request
// completes with [ErrCanceled], and its buffer is untouched. If not, it goes on
// as if Cancel had not been called.
func (r *Request) Cancel() bool {
	r.ep.mu.Lock()
	defer r.ep.unlock()
	r.ep.drain()
	o := r.op
	if o == nil || o.state != posted && o.state != held {
		return false
	}
	o.comm.withdraw(o)
	r.ep.fail(o, ErrCanceled)
	return true
}

// Free gives up the request. An operation in progress goes on, and the library
// keeps its buffer until it ends. From now on Wait, Test and Start return an
// error that wraps [ErrClosed].
func (r *Request) Free() {
	r.ep.mu.Lock()
	defer r.ep.unlock()
	if r.ep.drain(); r.op != nil {
		r.op.disown()
	}
	r.op = &op{err: errRequestFreed}
	r.setStatus(emptyStatus())
}

// disown is for an op that nobody will collect.
func (o *op) disown() {
	if (o.source != nil || o.requested && o.state == posted) && o.comm.ep.recorder != nil {
		o.comm.ep.recorder.collect(o)
	}
	if o.source != nil {
		o.comm.waits.collect(o)
	}
	o.requested = false
	if o.member != nil {
		o.member.detach()
	}
}

func (r *Request) pending() bool { return r.op != nil && r.op.pending() }

// completion returns when the request completed, or 0 if it has no result to
// collect.
func (r *Request) completion() uint64 {
	if r.op != nil && r.op.state == done {
		return r.op.order
	}
	return uint64(max(-r.count, 0))
}

// collect makes a request that is not pending inactive, and returns its result.
func (r *Request) collect() (Status, error) {
	o := r.op
	switch {
	case o == nil:
		r.count = max(r.count, 0)
		return r.status(), nil
	case o.state == inactive && o.persistent:
		return emptyStatus(), nil
	case o.state == inactive:
		return r.status(), o.err
	}
	st, err := o.status, o.err
	r.setStatus(st)
	o.state = inactive
	if o.source != nil {
		if o.comm.waits.collect(o); r.ep.recorder != nil {
			r.ep.recorder.collect(o)
		}
	}
	if o.member != nil {
		o.member.collected()
	}
	if !o.persistent && err == nil {
		r.op = nil
		r.ep.spare.putOp(o)
	}
	return st, err
}

func (r *Request) status() Status {
	return Status{Source: int(r.source), Tag: int(r.tag), Count: int(max(r.count, 0))}
}

func (r *Request) setStatus(st Status) {
	r.source, r.tag, r.count = int32(st.Source), int32(st.Tag), int64(st.Count)
}
