//go:build !race

package coll

import (
	"reflect"
	"unsafe"

	"github.com/fairmatch/fairmatch/internal/container/cacheline"
	"github.com/fairmatch/fairmatch/pml"
)

// sumLines adds as many whole cache lines as there are, and returns how many elements that was.
// The compiler uses no vector instructions, which are twice as fast.
func sumLines[T pml.Element](left, right []T) int {
	size := int(unsafe.Sizeof(left[0]))
	l, r, lines := unsafe.Pointer(unsafe.SliceData(left)), unsafe.Pointer(unsafe.SliceData(right)), len(left)*size/cacheline.Size
	if lines == 0 {
		return 0
	}
	switch reflect.TypeFor[T]().Kind() {
	case reflect.Float32, reflect.Complex64:
		addFloat32(l, r, lines)
	case reflect.Float64, reflect.Complex128:
		addFloat64(l, r, lines)
	case reflect.Int32, reflect.Uint32:
		addInt32(l, r, lines)
	case reflect.Int, reflect.Uint, reflect.Int64, reflect.Uint64:
		addInt64(l, r, lines)
	default:
		return 0
	}
	return lines * cacheline.Size / size
}

//go:noescape
func addFloat32(left, right unsafe.Pointer, lines int)

//go:noescape
func addFloat64(left, right unsafe.Pointer, lines int)

//go:noescape
func addInt32(left, right unsafe.Pointer, lines int)

//go:noescape
func addInt64(left, right unsafe.Pointer, lines int)
