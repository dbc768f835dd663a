package pml

// A list is a queue of nodes that their owners embed, so that joining and leaving
// it allocates nothing. The zero list is empty.
type list[T any] struct{ front, back *node[T] }

type node[T any] struct {
	value      T
	list       *list[T] // nil while it is in none
	prev, next *node[T]
}

// pushBack moves n to the back of l, from whichever list it is in.
func (l *list[T]) pushBack(n *node[T]) {
	n.unlink()
	l.insertAfter(l.back, n)
}

// insertAfter puts n behind prev, or at the front if that is nil.
func (l *list[T]) insertAfter(prev, n *node[T]) {
	n.list, n.prev = l, prev
	if prev == nil {
		n.next, l.front = l.front, n
	} else {
		n.next, prev.next = prev.next, n
	}
	if n.next == nil {
		l.back = n
	} else {
		n.next.prev = n
	}
}

// unlink takes n out of its list, if it is in one.
func (n *node[T]) unlink() {
	if n.list == nil {
		return
	}
	if n.prev == nil {
		n.list.front = n.next
	} else {
		n.prev.next = n.next
	}
	if n.next == nil {
		n.list.back = n.prev
	} else {
		n.next.prev = n.prev
	}
	n.list, n.prev, n.next = nil, nil, nil
}
