package audit

import "github.com/fairmatch/fairmatch/internal/trace"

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
	link[message]
	queue *queue
}

type receive struct {
	envelope
	id            int64
	posted, ended int32 // lines; ended is 0 while it is posted
	cancelled     bool
	awaitsCollect bool     // until it matches
	backlog       *backlog // from then until it is collected
	link          link[receive]
}

// A queue has the waiting messages that fit one envelope, and the receives that
// are posted with exactly that envelope. It is dropped when both run out.
type queue struct {
	messages list[message]
	receives list[receive]
	asked    int32 // the line of the last probe or receive with this envelope

	// With any source, the queue is a pattern's.
	choices  int
	answered *message

	// With one source, these are about the first message.
	since    int32 // the line on which it became the first
	unpassed int   // its pattern's choices, less the times it was passed over
	received int   // the communicator's count when it became the first
}

// A list is doubly linked, because an illegal answer can take any element.
type list[T any] struct{ head, tail *link[T] }

type link[T any] struct {
	owner      *T
	prev, next *link[T]
}

func (l *list[T]) first() *T {
	if l.head == nil {
		return nil
	}
	return l.head.owner
}

func (l *list[T]) push(n *link[T], owner *T) {
	*n = link[T]{owner: owner, prev: l.tail}
	if l.tail != nil {
		l.tail.next = n
	} else {
		l.head = n
	}
	l.tail = n
}

func (l *list[T]) remove(n *link[T]) {
	if n.prev != nil {
		n.prev.next = n.next
	} else {
		l.head = n.next
	}
	if n.next != nil {
		n.next.prev = n.prev
	} else {
		l.tail = n.prev
	}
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
	if q.messages.head == nil && q.receives.head == nil {
		delete(qs[env.comm], env.key())
	}
}

// oldest returns the first waiting message that fits asked, or nil.
func (qs queues) oldest(asked envelope) *message {
	if q := qs.get(asked); q != nil {
		return q.messages.first()
	}
	return nil
}

// earliest returns the first posted receive that m fits, or nil.
func (qs queues) earliest(m *message) (earliest *receive) {
	for v := range views {
		if q := qs.get(m.in(v)); q != nil {
			if r := q.receives.first(); r != nil && (earliest == nil || r.posted < earliest.posted) {
				earliest = r
			}
		}
	}
	return earliest
}
