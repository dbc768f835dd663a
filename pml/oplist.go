package pml

// An opList is a queue of ops, from which any can be removed.
type opList struct {
	head, tail *op
	len        int
}

func (l *opList) push(o *op) {
	if o.prev = l.tail; l.tail != nil {
		l.tail.next = o
	} else {
		l.head = o
	}
	l.tail = o
	l.len++
}

func (l *opList) remove(o *op) {
	if o.prev != nil {
		o.prev.next = o.next
	} else {
		l.head = o.next
	}
	if o.next != nil {
		o.next.prev = o.prev
	} else {
		l.tail = o.prev
	}
	o.prev, o.next = nil, nil
	l.len--
}
