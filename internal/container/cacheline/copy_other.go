//go:build !amd64 || race

package cacheline

// Copy is the built-in copy, which the race detector can see.
func Copy(dst, src []byte) int { return copy(dst, src) }
