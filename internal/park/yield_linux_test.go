package park

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestNapsLetTheCoreGoAndSoCountAsVainYields(t *testing.T) {
	const naps = 40
	var y yielder
	y.naps.left.Store(naps)
	for range naps {
		y.naps.resumedAt.Store(int64(time.Since(epoch) + time.Hour)) // so that it is idle on any machine
		y.yield(spareThread, false)
	}
	assert.InDelta(t, naps, y.vain.Load(), naps/2)
	assert.LessOrEqual(t, y.vain.Load(), int64(naps))
}
