package coll

import (
	"unsafe"

	"github.com/fairmatch/fairmatch/pml"
)

// An Op sets left[i] to left[i] combined with right[i], for every i. The two have one length,
// and may be any part of the values.
//
// It must be associative, but need not be commutative: left always comes from lower ranks than
// right. How the ranks are grouped depends only on their number and the size of the values, so
// floating-point results repeat from run to run, and are the same at every rank.
//
// It is called from any goroutine, under the rank's lock. So it must not block or call the library,
// and must not keep the slices or write to right. If it panics, the call fails.
type Op[T pml.Element] func(left, right []T)

type integer interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64
}

type ordered interface{ integer | ~float32 | ~float64 }

// Sum is the [Op] that adds.
func Sum[T pml.Element](left, right []T) {
	right = right[:len(left)]
	for i := sumLines(left, right); i < len(left); i++ {
		left[i] += right[i]
	}
}

// Prod is the [Op] that multiplies.
func Prod[T pml.Element](left, right []T) {
	for i, v := range right {
		left[i] *= v
	}
}

// Min is the [Op] that takes the least, or NaN if there is one.
func Min[T ordered](left, right []T) {
	for i, v := range right {
		left[i] = min(left[i], v)
	}
}

// Max is the [Op] that takes the greatest, or NaN if there is one.
func Max[T ordered](left, right []T) {
	for i, v := range right {
		left[i] = max(left[i], v)
	}
}

// And is the bitwise [Op], and so the logical one for values of 0 and 1.
func And[T integer](left, right []T) {
	for i, v := range right {
		left[i] &= v
	}
}

// Or is the bitwise [Op], and so the logical one for values of 0 and 1.
func Or[T integer](left, right []T) {
	for i, v := range right {
		left[i] |= v
	}
}

// Xor is the bitwise [Op], and so the logical one for values of 0 and 1.
func Xor[T integer](left, right []T) {
	for i, v := range right {
		left[i] ^= v
	}
}

// A byteOp is an Op for schedules, which know only bytes.
type byteOp[T pml.Element] Op[T]

func (op byteOp[T]) Combine(left, right []byte) {
	if len(left) > 0 {
		op(elements[T](left), elements[T](right))
	}
}

func elements[T pml.Element](b []byte) []T {
	var zero T
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(b))), len(b)/int(unsafe.Sizeof(zero)))
}
