package probe

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/match"
	"github.com/fairmatch/fairmatch/policies"
)

func TestAnIdleMailboxKeepsOnlySomeBlankWaiters(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const sources = 100
		b := New[int](policies.RoundRobin())
		ctx, cancel := context.WithCancel(t.Context())
		for source := range sources {
			go func() { _, _ = b.Probe(ctx, source, 0) }()
			go func() { _, _ = b.Mprobe(ctx, source, 1) }()
			go func() { _, _ = b.Mprobe(ctx, AnySource, 1) }()
		}
		synctest.Wait()
		assert.Equal(t, sources, b.named.Len())
		for source := range sources {
			require.NoError(t, b.Deliver(match.Envelope{Source: source}, 1))
			require.NoError(t, b.CloseSource(source))
			require.NoError(t, b.CloseSource(source))
			_, _, _ = b.Improbe(source, 0)
			b.ReopenSource(source)
		}
		cancel()
		synctest.Wait()

		assert.Equal(t, []int{0, 0}, []int{b.named.Len(), b.gone.words.Len()})
		for _, queue := range []*match.Engine[int, *waiter[int]]{b.engine, b.probes} {
			assert.Empty(t, queue.Posted())
			assert.Empty(t, queue.Figures().Sources)
		}
		kept := 0
		for w := b.free.Get(); w != nil; w = b.free.Get() {
			require.True(t, w.message == Message[int]{} && w.err == nil && !w.node.Linked())
			kept++
		}
		assert.Equal(t, 256, kept)
	})
}
