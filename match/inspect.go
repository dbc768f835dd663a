package match

import (
	"cmp"
	"iter"
	"slices"
)

// Len returns the lengths of the two queues.
func (e *Engine[M, R]) Len() (unexpected, posted int) { return e.waiting, e.posted }

// Unexpected yields the waiting messages of one source, or of AnySource, in
// order of arrival. For one source each step takes constant time; for AnySource,
// the logarithm of the number of sources. The engine must not change meanwhile.
func (e *Engine[M, R]) Unexpected(source int) iter.Seq2[Envelope, M] {
	return func(yield func(Envelope, M) bool) {
		if source == AnySource {
			for m := range e.byArrival {
				if !yield(m.envelope(), m.value) {
					return
				}
			}
		} else if s := e.index.sources.Get(uint64(source)); s != nil {
			for m := s.head; m != nil && yield(m.envelope(), m.value); {
				m = m.newer
			}
		}
	}
}

// A head is the next message of one source, in a merge of them all.
type head[M, R any] struct {
	arrival uint64
	message *message[M, R]
}

// byArrival merges the sources' lists, through a binary heap of their heads.
func (e *Engine[M, R]) byArrival(yield func(*message[M, R]) bool) {
	var heap []head[M, R]
	for s := range e.index.sources.Values() {
		if s.head != nil {
			heap = append(heap, head[M, R]{s.head.arrival, s.head})
		}
	}
	slices.SortFunc(heap, func(a, b head[M, R]) int { return cmp.Compare(a.arrival, b.arrival) })
	for len(heap) > 0 && yield(heap[0].message) {
		next := heap[len(heap)-1]
		if m := heap[0].message.newer; m != nil {
			next = head[M, R]{m.arrival, m}
		} else if heap = heap[:len(heap)-1]; len(heap) == 0 {
			return
		}
		i := 0
		for child := 1; child < len(heap); child = 2*i + 1 {
			if child+1 < len(heap) && heap[child+1].arrival < heap[child].arrival {
				child++
			}
			if next.arrival < heap[child].arrival {
				break
			}
			heap[i], i = heap[child], child
		}
		heap[i] = next
	}
}

// A Receive describes an entry of the posted queue.
type Receive[M, R any] struct {
	Source, Tag int // as posted, wildcards included
	Value       R
	Ticket      Ticket[M, R]
}

// Posted returns a copy of the posted queue, earliest first. Unless that is
// empty, it looks at every source and tag in use.
func (e *Engine[M, R]) Posted() []Receive[M, R] {
	if e.posted == 0 {
		return nil
	}
	all := make([]Receive[M, R], 0, e.posted)
	for s := range e.index.sources.Values() {
		all = s.appendPosted(all)
	}
	return earliestFirst(e.index.appendWildcards(all))
}

// PostedFrom is Posted for the receives that name one source, as when that has failed. Its cost
// does not depend on the others. For those posted with AnySource, it looks at every tag in use.
func (e *Engine[M, R]) PostedFrom(source int) []Receive[M, R] {
	switch s := e.index.sources.Get(uint64(source)); {
	case e.posted > 0 && source == AnySource:
		return earliestFirst(e.index.appendWildcards(nil))
	case e.posted > 0 && s != nil:
		return earliestFirst(s.appendPosted(nil))
	}
	return nil
}

func (s *source[M, R]) appendPosted(all []Receive[M, R]) []Receive[M, R] {
	for _, l := range s.asked {
		all = l.posted.appendTo(all)
	}
	return s.posted.appendTo(all)
}

func (x *index[M, R]) appendWildcards(all []Receive[M, R]) []Receive[M, R] {
	for p := range x.patterns.Values() {
		all = p.posted.appendTo(all)
	}
	return x.anyTag.posted.appendTo(all)
}

func (q postedList[M, R]) appendTo(all []Receive[M, R]) []Receive[M, R] {
	for r := q.head; r != nil; r = r.next {
		all = append(all, Receive[M, R]{int(r.source), int(r.tag), r.value, Ticket[M, R]{r, r.number}})
	}
	return all
}

func earliestFirst[M, R any](all []Receive[M, R]) []Receive[M, R] {
	slices.SortFunc(all, func(a, b Receive[M, R]) int { return cmp.Compare(a.Ticket.number, b.Ticket.number) })
	return all
}
