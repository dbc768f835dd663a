//go:build !race

package cacheline

import "unsafe"

// leastBulk is the shortest copy that makes up for the start of a string instruction.
const leastBulk = 4 << 10

// Copy is the built-in copy, for data that comes from another core or goes to one.
//
// A string instruction writes whole lines without reading them first, and keeps more of them in
// flight. Between cores that share no cache, that is three times as fast as the loop of vector moves
// which Go prefers on most processors.
func Copy(dst, src []byte) int {
	if len(src) < leastBulk {
		return copy(dst, src)
	}
	return copyInBulk(dst, src)
}

func copyInBulk(dst, src []byte) int {
	n, to, from := min(len(dst), len(src)), unsafe.Pointer(unsafe.SliceData(dst)), unsafe.Pointer(unsafe.SliceData(src))
	if n < leastBulk || uintptr(to)-uintptr(from) < uintptr(n) { // going forward would overwrite the source
		return copy(dst, src)
	}
	head := int(-uintptr(to) % Size)
	tail := n - (n-head)%Size
	copy(dst[:head], src)
	copyWords(unsafe.Add(to, head), unsafe.Add(from, head), (tail-head)/8)
	copy(dst[tail:], src[tail:])
	return n
}

//go:noescape
func copyWords(to, from unsafe.Pointer, n int)
