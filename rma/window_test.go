package rma

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/fairmatch/fairmatch/internal/schedule"
	"github.com/fairmatch/fairmatch/internal/testkit/jobtest"
	"github.com/fairmatch/fairmatch/pml"
)

func TestARankThatQuitsPassesOnOnlyACauseThatConcernsAll(t *testing.T) {
	for want, why := range map[string]error{
		"rank 2 has closed": fmt.Errorf("flush to rank 2: %w", &pml.PeerError{Rank: 2}),
		errMismatch.Error(): errMismatch,
		"rank 1 gave up a collective call on the window": context.Canceled,
	} {
		c := jobtest.Local(t, 3)
		quit(c[1], why)
		assert.EqualError(t, schedule.Of(c[0]).Broken(), want)
	}
}
