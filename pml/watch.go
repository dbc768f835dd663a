package pml

// A watch is an interest in one op: a waiter's, or a Done channel's.
type watch struct {
	op     *op // nil once the watch has fired
	next   *watch
	waiter *waiter
	done   chan struct{}
	// absent is set if nobody is in park on the op's endpoint for this watch,
	// so that senders must make its deliveries.
	absent bool
	result result
}

type result struct {
	status Status
	err    error
	order  uint64
}

func (ep *Endpoint) watch(w *watch, o *op) {
	w.op, w.next, o.watches = o, o.watches, w
	if w.absent {
		ep.await(+1)
	}
}

func (ep *Endpoint) unwatch(w *watch) {
	if w.op == nil {
		return
	}
	at := &w.op.watches
	for *at != w {
		at = &(*at).next
	}
	*at, w.op, w.next = w.next, nil, nil
	if w.absent {
		ep.await(-1)
	}
}

// fire tells everyone who watches o that it has completed.
func (ep *Endpoint) fire(o *op) {
	for o.watches != nil {
		w := o.watches
		w.result = result{o.status, o.err, o.order}
		ep.unwatch(w)
		if w.done != nil {
			close(w.done)
		} else {
			w.waiter.Wake()
		}
	}
}

func (ep *Endpoint) doneChannel(o *op) <-chan struct{} {
	for w := o.watches; w != nil; w = w.next {
		if w.done != nil {
			return w.done
		}
	}
	w := &watch{done: make(chan struct{}), absent: true}
	ep.watch(w, o)
	return w.done
}
