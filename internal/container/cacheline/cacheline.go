// Package cacheline keeps the busy objects of ranks in one process apart in memory.
//
// Go puts small objects next to each other if one core allocates them, and at first
// contact one goroutine makes the objects of both ranks. Their cores would then
// fight over lines that hold nothing in common, which can double the latency.
package cacheline

// Size is the length of a cache line, in bytes.
const Size = 64

// Few is how many objects of a kind are worth their padding. Later ones are made
// once a rank is running, on its own core.
const Few = 4

// New returns a zero T that shares no cache line with anything else.
func New[T any]() *T {
	const word = 8 // every object that holds a pointer is aligned to one
	return &new(struct {
		_     [Size - word]byte
		value T
		_     [Size - word]byte
	}).value
}

// NewIfFew is New if fewer than [Few] have been made before, and otherwise new.
func NewIfFew[T any](before int) *T {
	if before < Few {
		return New[T]()
	}
	return new(T)
}
