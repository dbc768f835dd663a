package match

import "github.com/fairmatch/fairmatch/internal/engines"

// An Engine matches messages, which carry a value of type M, with receives,
// which carry a value of type R. It is not safe for goroutines.
//
// Invariant: no waiting message fits a posted receive.
type Engine[M, R any] struct {
	index      index[M, R]
	policy     Policy
	scheduler  Scheduler
	memoryless bool

	waiting, maxWaiting int // unexpected messages, now and at the peak
	posted              int

	arrivals, posts uint64 // number the messages and receives that are queued
	received        uint64 // the clock of Figures.MaxWait

	// Free nodes are chained through next: a freelist.List would add over 5% to
	// each message.
	freeMessages chain[message[M, R]]
	freeReceives chain[receive[M, R]]

	forgotten tally // the maxima of the sources that were forgotten

	door
}

// New returns an empty engine that chooses among sources by policy, which
// must not be nil.
func New[M, R any](policy Policy) *Engine[M, R] {
	if policy == nil {
		panic("the policy is nil: give one, such as policies.RoundRobin()")
	}
	e := &Engine[M, R]{policy: policy, scheduler: policy.NewScheduler()}
	e.index.recentKey, e.door = noLane, engines.DoorTo((*inside[M, R])(e))
	_, e.memoryless = e.scheduler.(Memoryless)
	return e
}

// Arrive hands the engine a message. If a posted receive fits, the earliest
// one is removed and returned, and the caller delivers to it. Otherwise the
// message waits in the unexpected queue.
//
// The only error is an envelope out of range.
func (e *Engine[M, R]) Arrive(env Envelope, value M) (r R, matched bool, err error) {
	if !env.valid() {
		return r, false, env.invalid()
	}
	l := e.index.recent
	if e.index.recentKey != laneKey(env.Source, env.Tag) {
		l = e.index.lane(env.Source, env.Tag)
	}
	if e.posted > 0 {
		if r, matched = e.claim(l); matched {
			e.index.retireIfIdle(l)
			return r, true, nil
		}
	}
	e.enqueue(l, env.Size, value)
	return r, false, nil
}

// Claim is Arrive for a message that is not to be queued: if no posted receive
// fits, nothing happens. It lets a caller put off the work of storing a
// message until it knows that the message has to wait.
func (e *Engine[M, R]) Claim(env Envelope) (r R, matched bool, err error) {
	if !env.valid() {
		return r, false, env.invalid()
	}
	if e.posted == 0 {
		return r, false, nil
	}
	l := e.index.recent
	if e.index.recentKey != laneKey(env.Source, env.Tag) {
		l = e.index.lane(env.Source, env.Tag)
	}
	r, matched = e.claim(l)
	e.index.retireIfIdle(l)
	return r, matched, nil
}

// Probe returns the message that Take would, and leaves it waiting. Source
// and tag may be wildcards.
//
// An error is a source or tag out of range, or a [*ChoiceError].
func (e *Engine[M, R]) Probe(source, tag int) (value M, env Envelope, found bool, err error) {
	m, err := e.find(source, tag)
	if m == nil {
		return value, env, false, err
	}
	return m.value, m.envelope(), true, nil
}

// Take removes and returns a waiting message that fits, if there is one. It is
// MPI's matched probe, and equally a receive that does not wait. Its errors are
// Probe's.
func (e *Engine[M, R]) Take(source, tag int) (value M, env Envelope, found bool, err error) {
	m, err := e.find(source, tag)
	if m == nil {
		return value, env, false, err
	}
	value, env = e.dequeue(m)
	return value, env, true, nil
}

// Post starts a receive. If a waiting message fits, Post takes and returns it,
// with the zero Ticket. Otherwise r joins the posted queue, for a later Arrive
// to return, and the ticket can cancel it. Its errors are Probe's.
func (e *Engine[M, R]) Post(source, tag int, r R) (value M, env Envelope, ticket Ticket[M, R], err error) {
	if e.waiting > 0 || !askable(source) || !askable(tag) {
		m, err := e.find(source, tag)
		if err != nil {
			return value, env, ticket, err
		}
		if m != nil {
			value, env = e.dequeue(m)
			return value, env, ticket, nil
		}
	}
	return value, env, e.post(source, tag, r), nil
}

// Cancel withdraws a posted receive and returns its value. It returns false if
// the receive has been matched or cancelled already.
func (e *Engine[M, R]) Cancel(t Ticket[M, R]) (r R, cancelled bool) {
	if !t.Posted() || t.receive.engine != e {
		return r, false
	}
	return e.unpost(t.receive), true
}
