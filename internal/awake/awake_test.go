package awake_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/awake"
)

// The transports' tests stop real processes.
func TestATimeoutLastsItsTimeInAProcessThatRuns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		ctx, cancel := awake.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		<-ctx.Done()
		require.Equal(t, time.Minute, time.Since(start))
		require.ErrorIs(t, context.Cause(ctx), context.DeadlineExceeded)
	})
}

func TestATimeoutEndsEarlyWithItsCancelOrItsParent(t *testing.T) {
	ctx, cancel := awake.WithTimeout(t.Context(), time.Hour)
	cancel()
	require.Equal(t, context.Canceled, context.Cause(ctx))

	child, cancel := awake.WithTimeout(ctx, time.Hour)
	defer cancel()
	require.Equal(t, context.Canceled, context.Cause(child))
}
