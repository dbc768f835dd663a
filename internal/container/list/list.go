// Package list is an intrusive doubly linked list: each element embeds its node,
// so that to join or leave a list allocates nothing.
package list

import "iter"

// A List takes one word, and may be moved by assignment. The zero List is empty.
// It is not safe for goroutines.
type List[T any] struct {
	front *Node[T] // its prev is the back
}

// A Node is an element's place in at most one list. Value leads back to the element.
type Node[T any] struct {
	Value      T
	prev, next *Node[T]
}

// Linked reports whether n is in a list.
func (n *Node[T]) Linked() bool { return n.prev != nil }

// Next returns the node behind n, or nil.
func (n *Node[T]) Next() *Node[T] { return n.next }

// Front returns the first node, or nil.
func (l *List[T]) Front() *Node[T] { return l.front }

// Back returns the last node, or nil.
func (l *List[T]) Back() *Node[T] {
	if l.front == nil {
		return nil
	}
	return l.front.prev
}

// Prev returns the node ahead of n, or nil.
func (l *List[T]) Prev(n *Node[T]) *Node[T] {
	if n == l.front {
		return nil
	}
	return n.prev
}

// PushBack adds n, which is in no list, at the back.
func (l *List[T]) PushBack(n *Node[T]) {
	if l.front == nil {
		l.front, n.prev = n, n
		return
	}
	n.prev = l.front.prev
	n.prev.next, l.front.prev = n, n
}

// InsertAfter adds n behind prev, or at the front if that is nil.
func (l *List[T]) InsertAfter(prev, n *Node[T]) {
	switch {
	case prev == l.Back():
		l.PushBack(n)
	case prev == nil:
		n.prev, n.next = l.front.prev, l.front
		l.front.prev, l.front = n, n
	default:
		n.prev, n.next = prev, prev.next
		prev.next.prev, prev.next = n, n
	}
}

// Remove takes n out of l, which it must be in.
func (l *List[T]) Remove(n *Node[T]) {
	if n.next != nil {
		n.next.prev = n.prev
	} else {
		l.front.prev = n.prev
	}
	if n == l.front {
		l.front = n.next
	} else {
		n.prev.next = n.next
	}
	n.prev, n.next = nil, nil
}

// PopFront removes the first node and returns its value, if there is one.
func (l *List[T]) PopFront() (value T, ok bool) {
	n := l.front
	if n == nil {
		return value, false
	}
	l.Remove(n)
	return n.Value, true
}

// TakeAll moves every node of other to the back of l, in constant time.
func (l *List[T]) TakeAll(other *List[T]) {
	first := other.front
	if other.front = nil; l.front == nil {
		l.front = first
	} else if first != nil {
		back := l.front.prev
		back.next, l.front.prev, first.prev = first, first.prev, back
	}
}

// All yields the values from front to back. The list must not change meanwhile.
func (l *List[T]) All() iter.Seq[T] {
	return func(yield func(T) bool) {
		for n := l.front; n != nil && yield(n.Value); {
			n = n.next
		}
	}
}
