package pml

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestBlockedProbesShareTheRanksCacheUntilTheirCommunicatorIsFreed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, err := NewLocal(1)
		require.NoError(t, err)
		c, err := w.Comm(0).Dup(t.Context(), nil)
		require.NoError(t, err)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err = c.Probe(ctx, 0, 0)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.NotZero(t, c.ep.free.engines)
		_, err = c.Free()
		require.NoError(t, err)
		require.Zero(t, c.ep.free.engines)
	})
}
