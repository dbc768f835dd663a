package active_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/fairmatch/fairmatch/pml"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// at returns a program for one rank, and none for the others.
func at(rank int, c *pml.Comm, program func(context.Context) error) func(context.Context) error {
	if c.Rank() != rank {
		return nil
	}
	return program
}

// bubble runs a test in virtual time. Its context ends only if the test hangs.
func bubble(t *testing.T, test func(ctx context.Context, t *testing.T)) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeoutCause(t.Context(), 2*time.Minute, errors.New("the test hung"))
		defer cancel()
		test(ctx, t)
		require.NoError(t, context.Cause(ctx))
	})
}
