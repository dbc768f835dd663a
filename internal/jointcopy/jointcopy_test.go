package jointcopy

import (
	"bytes"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

var sizes = []int{0, 1, part - 1, part, part + 1, Least + 1, 8 * part, 16*part - 1}

// checkCopy has c copy size bytes out of a longer source, into the start of a
// longer buffer.
func checkCopy(t *testing.T, c *Copier, src []byte, size int, a, b *Board) {
	dst := make([]byte, size+1)
	c.Copy(dst[:size], src, a, b)
	for end := size; end > 0; end -= part { // first, where a helper may still be at work
		require.Equal(t, src[end-1], dst[end-1], "byte %d of %d", end-1, size)
	}
	require.True(t, bytes.Equal(src[:size], dst[:size]), "%d bytes", size)
	require.Zero(t, dst[size], "the byte after %d", size)
}

func source() []byte {
	src := make([]byte, 17*part)
	random := rand.New(rand.NewPCG(1, 1))
	for i := range src {
		src[i] = byte(1 + random.IntN(255))
	}
	return src
}

func TestACopyNeedsNoHelpAndLeavesNothingBehind(t *testing.T) {
	var c Copier
	var a, b Board
	src := source()
	for _, size := range sizes {
		checkCopy(t, &c, src, size, &a, &b)
		require.Nil(t, a.posted.Load())
		require.Nil(t, b.posted.Load())
		require.Nil(t, c.dst)
		require.Nil(t, c.src)
		require.False(t, a.Help())
		require.False(t, c.help(), "a helper that saw the copy posted, and came late")
	}
}

func TestHelpersAtEitherBoardShareTheCopy(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(3))
	var boards [2]Board
	var helped [2]atomic.Int64
	var done atomic.Bool
	var helpers sync.WaitGroup
	defer helpers.Wait()
	defer done.Store(true)
	for i := range boards {
		helpers.Go(func() {
			for !done.Load() {
				if boards[i].Help() {
					helped[i].Add(1)
				}
			}
		})
	}

	var c Copier
	src := source()
	for round := 0; min(helped[0].Load(), helped[1].Load()) < 20; round++ {
		require.Less(t, round, 200_000, "a helper never finds work")
		checkCopy(t, &c, src, sizes[round%len(sizes)], &boards[0], &boards[1])
	}
}

func TestACopyWaitsForAHelperThatHasBegun(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	var c Copier
	var board Board
	dst, src := make([]byte, 256*part), make([]byte, 256*part)
	for tries, caught := 0, false; !caught; tries++ {
		require.Less(t, tries, 1000, "never came upon a copy that was under way")
		var returned atomic.Bool
		var owner sync.WaitGroup
		owner.Go(func() { c.Copy(dst, src, &board, &board); returned.Store(true) })
		for board.posted.Load() == nil && !returned.Load() {
			runtime.Gosched()
		}
		c.helping.Lock()
		if caught = c.unclaimed.Load() > 0; caught {
			require.Never(t, returned.Load, 100*time.Millisecond, time.Millisecond)
		}
		c.helping.Unlock()
		owner.Wait()
	}
}
