package pml

import (
	"runtime"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A knock that was never taken back would slow every later poll, and show in no
// other way.
func TestADeliveryKnocksForAsLongAsItWaitsForTheLock(t *testing.T) {
	sender, receiver := localPair(t)
	var sending sync.WaitGroup
	receiver.mu.Lock()
	require.False(t, receiver.worthPolling())
	sending.Go(func() { assert.NoError(t, sender.ep.Comm().Send(t.Context(), 1, 0, nil)) })
	for tries := 0; !receiver.worthPolling() && tries < 1<<26; tries++ {
		runtime.Gosched()
	}
	assert.True(t, receiver.poll(), "the call should look again")
	receiver.unlock()
	sending.Wait()

	require.False(t, receiver.worthPolling())
	require.Len(t, receiver.Comm().Snapshot().Unexpected, 1)
}
