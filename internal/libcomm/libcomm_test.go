package libcomm_test

import (
	"context"
	"fmt"
	"io"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/libcomm"
	"github.com/fairmatch/fairmatch/internal/schedule"
	"github.com/fairmatch/fairmatch/internal/testkit/jobtest"
	"github.com/fairmatch/fairmatch/pml"
)

func TestNoBacklogHoldsADuplicate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		jobtest.Succeed(t, jobtest.Local(t, 2, pml.WithLimits(jobtest.TightLimits)), func(c *pml.Comm) error {
			dup, err := libcomm.Dup(t.Context(), c, schedule.NewWindow, nil)
			for i := 0; i < 20 && err == nil; i++ {
				_, err = c.Isend(1-c.Rank(), 0, nil)
			}
			if err != nil {
				return err
			}
			return dup.Send(t.Context(), 1-c.Rank(), 0, nil)
		})
	})
}

func TestADuplicateThatComesTooLateIsGivenUpAndFreed(t *testing.T) {
	for as, want := range map[schedule.Kind]int{schedule.NewWindow: 1, schedule.ActiveRun: 0} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			cancel()
			c, givenUp := jobtest.Local(t, 2), 0
			_, err := libcomm.Dup(ctx, c[0], schedule.NewWindow, func(dup *pml.Comm, why error) {
				givenUp++
				assert.ErrorIs(t, why, context.Canceled)
				assert.Equal(t, 2, dup.Snapshot().Size)
			})
			require.ErrorIs(t, err, context.Canceled)
			_, _ = libcomm.Dup(t.Context(), c[1], as, nil) // under another name, it fails
			synctest.Wait()
			assert.Equal(t, want, givenUp)
			assert.Len(t, c[0].Endpoint().Snapshot().Comms, 1)
		})
	}
	_, err := libcomm.Dup(t.Context(), nil, schedule.NewWindow, nil)
	require.ErrorContains(t, err, "the communicator is nil")
}

func TestCauseStripsOnlyTheCallThatMetADepartureOrAFault(t *testing.T) {
	gone := &pml.PeerError{Rank: 1}
	fault, other := &schedule.Error{Err: fmt.Errorf("%w (as rank 2 found)", gone)}, fmt.Errorf("send: %w", io.EOF)
	assert.Same(t, gone, libcomm.Cause(fmt.Errorf("send: %w", gone)))
	assert.Same(t, fault, libcomm.Cause(fmt.Errorf("barrier: %w", fault)))
	assert.Same(t, other, libcomm.Cause(other))
}
