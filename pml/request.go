package pml

import (
	"context"

	"github.com/fairmatch/fairmatch/internal/trace"
)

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
	free := &ep.free
	if len(free.requests) == 0 {
		free.slab = min(2*free.slab+1, requestsPerSlab)
		free.requests = make([]Request, free.slab)
	}
	r := &free.requests[0]
	free.requests = free.requests[1:]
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
	if r == nil {
		return emptyStatus(), errNilRequest
	}
	r.ep.lockLazily()
	defer r.ep.unlock()
	if !r.pending() {
		return r.collect()
	}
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
	if r == nil {
		return emptyStatus(), true, errNilRequest
	}
	ep := r.ep
	for again := ep.poller != nil; ; again = false {
		if ep.lock(); !r.pending() {
			return r.collectAndUnlock()
		}
		if ep.unlock(); !again {
			break
		}
		ep.poller.Poll()
	}
	ep.miss()
	return emptyStatus(), false, nil
}

func (r *Request) collectAndUnlock() (st Status, done bool, err error) {
	defer r.ep.unlock()
	st, err = r.collect()
	return st, true, err
}

// Peek is Test, but collects nothing: the request stays active, and in its set. It is
// MPI_Request_get_status.
func (r *Request) Peek() (st Status, done bool, err error) {
	if r == nil {
		return emptyStatus(), true, errNilRequest
	}
	testList([]*Request{r}, func() bool {
		st, done, err = r.peek()
		return done
	})
	return st, done, err
}

func (r *Request) peek() (st Status, done bool, err error) {
	r.ep.lock()
	defer r.ep.unlock()
	switch o := r.op; {
	case o == nil:
		return r.status(), true, nil
	case o.pending():
		return emptyStatus(), false, nil
	case o.state == inactive && o.persistent:
		return emptyStatus(), true, nil
	default:
		return o.status, true, o.err
	}
}

// Result returns what was last collected from the request, as by [WaitAll] or
// [WaitSome]. While the request is active, that is an empty status.
func (r *Request) Result() (Status, error) {
	if r == nil {
		return emptyStatus(), errNilRequest
	}
	r.ep.lock()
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
	done, pending := notNil(r, errNilRequest).doneChannel()
	if pending {
		r.ep.rest()
	}
	return done
}

// A closer is a channel that is closed as a [hook].
type closer struct {
	ep   *Endpoint
	done chan struct{}
}

func (c *closer) Wake() {
	close(c.done)
	c.ep.listen(-1)
}

func (r *Request) doneChannel() (done chan struct{}, pending bool) {
	r.ep.lock()
	defer r.ep.unlock()
	if !r.pending() {
		done = make(chan struct{})
		close(done)
		return done, false
	}
	for h := range r.op.hooks.All() {
		if c, ok := h.then.(*closer); ok {
			return c.done, true
		}
	}
	done = make(chan struct{})
	r.op.attach(new(hook), &closer{r.ep, done})
	r.ep.listen(+1)
	return done, true
}

// Cancel withdraws a receive that has not matched, or a send that flow control
// still holds at this rank, and reports whether it did. If so, the request
// completes with [ErrCanceled], and its buffer is untouched. If not, it goes on
// as if Cancel had not been called.
func (r *Request) Cancel() bool {
	notNil(r, errNilRequest).ep.lock()
	defer r.ep.unlock()
	o := r.op
	if o == nil || o.state != posted && o.state != awaitingCredit {
		return false
	}
	o.withdraw()
	o.fail(ErrCanceled)
	return true
}

// Free gives up the request. An operation in progress goes on, and the library
// keeps its buffer until it ends. [Endpoint.Close] finishes a freed send, or reports
// its loss. Whoever waits for the request wakes, and from now on Wait, WaitAll, their
// tests and Start return an error that wraps [ErrClosed].
func (r *Request) Free() {
	notNil(r, errNilRequest).ep.lock()
	defer r.ep.unlock()
	if r.op != nil && !r.freed() {
		r.op.disown()
	}
	r.op = freedOp
	r.setStatus(emptyStatus())
}

// freedOp is that of every freed request, and never changes.
var freedOp = &op{status: emptyStatus(), err: errRequestFreed}

func (r *Request) freed() bool { return r.op == freedOp }

// disown is for an op that nobody will collect.
func (o *op) disown() {
	for h, ok := o.hooks.PopFront(); ok; h, ok = o.hooks.PopFront() {
		h.op, h.result = nil, result{status: emptyStatus(), err: errRequestFreed}
		h.then.Wake()
	}
	switch ep := o.comm.ep; {
	case o.state == inPair:
		ep.freed.adopt(ep.pairs[o].send)
	case o.kind == sendrecvOp && o.state == done && o.sendFailed:
		ep.freed.ended(o.err)
	case o.kind.sends() && o.state != inactive:
		ep.freed.adopt(o)
	}
	if o.source != nil {
		o.comm.waits.collect(o)
		o.record(trace.Collect)
	}
	o.disowned = o.requested && o.state == posted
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
			o.record(trace.Collect)
		}
	}
	if o.member != nil {
		o.member.collected()
	}
	if !o.persistent && err == nil {
		r.op = nil
		_, _ = o.recycle()
	}
	return st, err
}

func (r *Request) status() Status {
	return Status{Source: int(r.source), Tag: int(r.tag), Count: int(max(r.count, 0))}
}

func (r *Request) setStatus(st Status) {
	r.source, r.tag, r.count = int32(st.Source), int32(st.Tag), int64(st.Count)
}
