package cacheline

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// Both slices are of one buffer, so they have every alignment, and sometimes overlap.
func TestCopyIsTheBuiltIn(t *testing.T) {
	const longest = 10 << 10
	random := rand.NewChaCha8([32]byte{})
	start, r := make([]byte, 4*longest), rand.New(random)
	_, _ = random.Read(start)
	for range 3000 {
		to, from, room, n := r.IntN(3*longest), r.IntN(3*longest), r.IntN(longest), r.IntN(longest)
		got, want := slices.Clone(start), slices.Clone(start)
		require.Equal(t, copy(want[to:][:room], want[from:][:n]), Copy(got[to:][:room], got[from:][:n]))
		require.True(t, bytes.Equal(want, got), "%d bytes from %d, to room for %d at %d", n, from, room, to)
	}
}
