package pml

import (
	"errors"

	"github.com/fairmatch/fairmatch/internal/container/list"
	"github.com/fairmatch/fairmatch/internal/container/table"
	"github.com/fairmatch/fairmatch/match"
)

// A setComm orders the receives that one communicator has in a [RequestSet]. It is
// guarded by the set's mu, and changed only under its rank's lock too.
//
// The policy is asked through a second engine, in which one envelope waits for each
// member that could be returned. The engine gives up only a source's oldest, and a
// member may leave from anywhere, so the engine only counts and the queues say which.
type setComm struct {
	comm    *Comm
	members int
	turn    turn

	engine  *match.Engine[struct{}, struct{}]
	sources table.Table[sourceQueue]
	queued  int                   // members in sources
	failed  list.List[*setMember] // receives that failed with no source; they come last
}

// A sourceQueue holds the receives that have matched one source's messages, in that
// order. Those before blocked have completed, and are offered to the policy.
type sourceQueue struct {
	rank    int
	members list.List[*setMember]
	blocked *list.Node[*setMember] // the first whose data is still coming, or nil
}

func newSetComm(c *Comm) *setComm {
	sc := &setComm{comm: c, engine: match.New[struct{}, struct{}](c.policy)}
	sc.turn.comm = sc
	return sc
}

func (sc *setComm) ready() bool {
	offered, _ := sc.engine.Len()
	return offered > 0 || sc.queued == 0 && sc.failed.Front() != nil
}

// next returns the member that comes next, if sc is ready. The policy is charged
// when that member is removed.
func (sc *setComm) next() (*setMember, error) {
	_, env, found, err := sc.engine.Probe(AnySource, AnyTag)
	switch {
	case err != nil:
		return nil, err
	case found:
		return sc.sources.Get(uint64(env.Source)).members.Front().Value, nil
	}
	return sc.failed.Front().Value, nil
}

// add takes a member that has matched or completed, and reports whether it is a
// receive that takes its turn with the communicator.
func (sc *setComm) add(m *setMember) bool {
	o := m.op
	switch {
	case m.source != nil: // its data has come
	case o.kind != recvOp || o.rank == ProcNull || errors.Is(o.err, ErrCanceled):
		return false
	case o.status.Source != AnySource:
		sc.enqueue(m, o.status.Source)
	case o.rank != AnySource && sc.comm.unusable == nil:
		sc.enqueue(m, o.rank)
	default:
		sc.failed.PushBack(&m.place)
		return true
	}
	sc.offer(m.source)
	return true
}

func (sc *setComm) enqueue(m *setMember, source int) {
	q := sc.sources.Get(uint64(source))
	if q == nil {
		q = sc.sources.Insert(uint64(source))
		q.rank = source
	}
	m.source, m.order = q, m.op.decided
	sc.queued++

	// Only a request that matched before it joined the set has any to step over.
	prev := q.members.Back()
	if first := q.members.Front(); first != nil && m.order < first.Value.order && m.stage == completed {
		prev = nil
	}
	for ; prev != nil && prev.Value.order > m.order; prev = q.members.Prev(prev) {
		if m.stage != completed {
			sc.retract(prev.Value)
		}
	}
	q.members.InsertAfter(prev, &m.place)
	if next := m.place.Next(); next != nil && next.Value.offered {
		sc.offerOne(m)
	} else if prev == nil || prev.Value.offered {
		q.blocked = &m.place
	}
}

// remove takes m out of whichever queue it is in, if any.
func (sc *setComm) remove(m *setMember) {
	q := m.source
	if q == nil {
		if m.place.Linked() {
			sc.failed.Remove(&m.place)
		}
		return
	}
	if q.blocked == &m.place {
		q.blocked = m.place.Next()
	}
	q.members.Remove(&m.place)
	sc.retract(m)
	m.source = nil
	sc.queued--
	sc.offer(q)
}

// offer tells the policy of q's members up to the first that has not completed.
func (sc *setComm) offer(q *sourceQueue) {
	for q.blocked != nil && q.blocked.Value.stage == completed {
		m := q.blocked.Value
		q.blocked = q.blocked.Next()
		sc.offerOne(m)
	}
}

func (sc *setComm) offerOne(m *setMember) {
	m.offered = true
	st := m.op.status
	env := match.Envelope{Source: m.source.rank, Tag: max(st.Tag, m.op.tag, 0), Size: st.Count}
	_, _, _ = sc.engine.Arrive(env, struct{}{}) // the envelope is in range
}

func (sc *setComm) retract(m *setMember) {
	if m.offered {
		m.offered = false
		_, _, _, _ = sc.engine.Take(m.source.rank, AnyTag) // naming the source, it cannot fail
	}
}
