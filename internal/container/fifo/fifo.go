// Package fifo is a first-in, first-out queue.
package fifo

// keptSlots is the most room that an emptied queue keeps.
const keptSlots = 256

// A Queue is a circular buffer that grows as needed, and lets a large one go
// when it empties. The zero Queue is empty. It is not safe for goroutines.
type Queue[T any] struct {
	slots     []T // a power of two of them
	head, len int
}

// Len returns the number of values in the queue.
func (q *Queue[T]) Len() int { return q.len }

// Push adds v at the back.
func (q *Queue[T]) Push(v T) {
	if q.len == len(q.slots) {
		grown := make([]T, max(1, 2*q.len))
		n := copy(grown, q.slots[q.head:])
		copy(grown[n:], q.slots[:q.head])
		q.slots, q.head = grown, 0
	}
	q.slots[(q.head+q.len)&(len(q.slots)-1)] = v
	q.len++
}

// Pop removes and returns the value at the front, if there is one.
func (q *Queue[T]) Pop() (v T, ok bool) {
	if q.len == 0 {
		return v, false
	}
	v, q.slots[q.head] = q.slots[q.head], v
	q.head = (q.head + 1) & (len(q.slots) - 1)
	if q.len--; q.len == 0 && len(q.slots) > keptSlots {
		*q = Queue[T]{}
	}
	return v, true
}
