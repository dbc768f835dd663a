// Package ranks keeps an ordered list of ranks as runs of evenly spaced ones. Most groups
// are a few such runs, so what a rank stores and is sent does not grow with its group.
package ranks

import "encoding/binary"

// A Run is Len ranks, at least one. Its Stride is not 0.
type Run struct{ First, Stride, Len int }

// A List is its runs, one after another.
type List []Run

// Add returns l with one more rank, which it must not have yet.
func (l List) Add(rank int) List {
	if len(l) > 0 {
		r := &l[len(l)-1]
		if r.Len == 1 && rank != r.First {
			r.Stride = rank - r.First
		}
		if rank == r.First+r.Len*r.Stride {
			r.Len++
			return l
		}
	}
	return append(l, Run{rank, 1, 1})
}

// Without returns the ranks below size but for some, which are in order.
func Without(size int, out []int) (l List) {
	next := 0
	for _, rank := range append(out[:len(out):len(out)], size) {
		if rank > next {
			l = append(l, Run{next, 1, rank - next})
		}
		next = rank + 1
	}
	return l
}

// IsAll reports whether l is the ranks below size, in order.
func (l List) IsAll(size int) bool { return len(l) == 1 && l[0] == Run{0, 1, size} }

// Ascends reports whether each rank is higher than the one before.
func (l List) Ascends() bool {
	last := -1
	for _, r := range l {
		if r.First <= last || r.Stride < 0 && r.Len > 1 {
			return false
		}
		last = r.First + (r.Len-1)*r.Stride
	}
	return true
}

// Len counts the ranks.
func (l List) Len() (n int) {
	for _, r := range l {
		n += r.Len
	}
	return n
}

// All yields the ranks in order.
func (l List) All(yield func(rank int) bool) {
	for _, r := range l {
		for i := range r.Len {
			if !yield(r.First + i*r.Stride) {
				return
			}
		}
	}
}

// At returns the rank at an index, which must be in range.
func (l List) At(index int) int {
	for ; index >= l[0].Len; l = l[1:] {
		index -= l[0].Len
	}
	return l[0].First + index*l[0].Stride
}

// Index undoes At.
func (l List) Index(rank int) (index int, found bool) {
	for _, r := range l {
		if i := (rank - r.First) / r.Stride; uint(i) < uint(r.Len) && r.First+i*r.Stride == rank {
			return index + i, true
		}
		index += r.Len
	}
	return 0, false
}

// Meets reports whether l has any rank from lo up to hi.
func (l List) Meets(lo, hi int) bool {
	for _, r := range l {
		last, step := r.First+(r.Len-1)*r.Stride, max(r.Stride, -r.Stride)
		rank := min(r.First, last)
		if rank < lo {
			rank += (lo - rank + step - 1) / step * step
		}
		if rank < hi && rank <= max(r.First, last) {
			return true
		}
	}
	return false
}

// Append appends l's encoding to b.
func (l List) Append(b []byte) []byte {
	b = AppendInts(b, len(l))
	for _, r := range l {
		b = AppendInts(b, r.First, r.Stride, r.Len)
	}
	return b
}

// Parse reads a list of ranks below size from the start of b.
func Parse(b []byte, size int) (l List, rest []byte, ok bool) {
	var runs, total int
	for b, ok = ParseInts(b, &runs); ok && len(l) < runs; {
		var r Run
		b, ok = ParseInts(b, &r.First, &r.Stride, &r.Len)
		total += r.Len
		ok = ok && uint(r.First) < uint(size) && uint(r.Len-1) < uint(size) && total <= size &&
			r.Stride != 0 && -size <= r.Stride && r.Stride <= size && uint(r.First+(r.Len-1)*r.Stride) < uint(size)
		l = append(l, r)
	}
	return l, b, ok
}

// AppendInts appends each as a varint.
func AppendInts(b []byte, ints ...int) []byte {
	for _, n := range ints {
		b = binary.AppendVarint(b, int64(n))
	}
	return b
}

// ParseInts undoes AppendInts.
func ParseInts(b []byte, into ...*int) (rest []byte, ok bool) {
	for _, field := range into {
		n, length := binary.Varint(b)
		if length <= 0 {
			return nil, false
		}
		*field, b = int(n), b[length:]
	}
	return b, true
}
