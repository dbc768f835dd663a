package cacheline

import (
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"
)

type node struct{ prev, next, value *node }

// sharers counts the objects that touch a line which an earlier one touched.
func sharers(allocate func() *node) (n int) {
	owners := map[uintptr]*node{}
	for range 1000 {
		p := allocate()
		first := uintptr(unsafe.Pointer(p))
		last := first + unsafe.Sizeof(*p) - 1
		if owners[first/Size] != nil || owners[last/Size] != nil {
			n++
		}
		owners[first/Size], owners[last/Size] = p, p
	}
	return n
}

func TestObjectsShareNoLine(t *testing.T) {
	require.Zero(t, sharers(New[node]))
}

func TestOnlyTheFirstFewArePadded(t *testing.T) {
	require.Zero(t, sharers(func() *node { return NewIfFew[node](Few - 1) }))
	require.NotZero(t, sharers(func() *node { return NewIfFew[node](Few) }))
}
