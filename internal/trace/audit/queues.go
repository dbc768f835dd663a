package audit

import (
	"github.com/fairmatch/fairmatch/internal/container/list"
	"github.com/fairmatch/fairmatch/internal/trace"
)

// An envelope is what a message has, or what a probe or receive asks for.
type envelope struct {
	comm        int32 // the communicator's index
	source, tag int32 // either may be trace.Any, except in a message
}

// A view is one of the four ways to ask for a message: a set of wildcards.
type view int

const (
	exact     view = 0
	anyTag    view = 1
	anySource view = 2
	views     view = 4
)

func (env envelope) view() (v view) {
	if env.tag == trace.Any {
		v |= anyTag
	}
	if env.source == trace.Any {
		v |= anySource
	}
	return v
}

// in returns env with the wildcards of v.
func (env envelope) in(v view) envelope {
	if v&anyTag != 0 {
		env.tag = trace.Any
	}
	if v&anySource != 0 {
		env.source = trace.Any
	}
	return env
}

type message struct {
	envelope
	receivedBefore    int32 // the communicator's count when it arrived
	id                int64
	arrived, received int32   // lines; received is 0 while it waits
	places            *places // while it waits
}

// places are where a waiting message stands, in the queue of each view.
type places [views]struct {
	node  list.Node[*message]
	queue *queue
}

type receive struct {
	envelope
	id            int64
	posted, ended int32 // lines; ended is 0 while it is posted
	cancelled     bool
	awaitsCollect bool     // until it matches
	backlog       *backlog // from then until it is collected
	node          list.Node[*receive]
}

// A queue has the waiting messages that fit one envelope, and the receives that
// are posted with exactly that envelope. It is dropped when both run out.
type queue struct {
	messages list.List[*message]
	receives list.List[*receive]
	asked    int32 // the line of the last probe or receive with this envelope

	// With any source, the queue is a pattern's.
	choices  int
	answered *message

	// With one source, these are about the first message.
	since    int32 // the line on which it became the first
	unpassed int   // its pattern's choices, less the times it was passed over
	received int   // the communicator's count when it became the first
}

// first returns the front of l, or nil.
func first[T any](l list.List[*T]) *T {
	if n := l.Front(); n != nil {
		return n.Value
	}
	return nil
}

// queues has a map for each communicator. Its keys are single words, for which
// Go's maps are fastest.
type queues []map[uint64]*queue

func (env envelope) key() uint64 { return uint64(uint32(env.source))<<32 | uint64(uint32(env.tag)) }

func (qs queues) get(env envelope) *queue { return qs[env.comm][env.key()] }

func (qs queues) open(env envelope) *queue {
	q := qs.get(env)
	if q == nil {
		q = new(queue)
		qs[env.comm][env.key()] = q
	}
	return q
}

func (qs queues) dropIfEmpty(env envelope, q *queue) {
	if q.messages.Front() == nil && q.receives.Front() == nil {
		delete(qs[env.comm], env.key())
	}
}

// oldest returns the first waiting message that fits asked, or nil.
func (qs queues) oldest(asked envelope) *message {
	if q := qs.get(asked); q != nil {
		return first(q.messages)
	}
	return nil
}

// earliest returns the first posted receive that m fits, or nil.
func (qs queues) earliest(m *message) (earliest *receive) {
	for v := range views {
		if q := qs.get(m.in(v)); q != nil {
			if r := first(q.receives); r != nil && (earliest == nil || r.posted < earliest.posted) {
				earliest = r
			}
		}
	}
	return earliest
}
