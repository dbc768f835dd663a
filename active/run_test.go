package active

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/fairmatch/fairmatch/internal/testkit/jobtest"
	"github.com/fairmatch/fairmatch/pml"
)

func TestABatchIsAsLargeAsAnEagerMessageWithinBounds(t *testing.T) {
	for eager, want := range map[int]int{1: 64, 1000: 1000, pml.MaxPayload: 16 << 10} {
		r := newRun(t.Context(), jobtest.Local(t, 1, pml.WithLimits(pml.Limits{EagerBytes: eager}))[0])
		assert.Equal(t, want, r.batchBytes)
	}
}
