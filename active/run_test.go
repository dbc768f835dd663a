package active

import (
	"io"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/coll"
	"github.com/fairmatch/fairmatch/internal/schedule"
	"github.com/fairmatch/fairmatch/internal/testkit/jobtest"
	"github.com/fairmatch/fairmatch/pml"
)

func TestABatchIsAsLargeAsAnEagerMessageWithinBounds(t *testing.T) {
	for eager, want := range map[int]int{1: 64, 1000: 1000, pml.MaxPayload: 16 << 10} {
		r := newRun(t.Context(), jobtest.Local(t, 1, pml.WithLimits(pml.Limits{EagerBytes: eager}))[0])
		assert.Equal(t, want, r.batchBytes)
	}
}

func TestALostBatchEndsTheRunUnlessTheCommunicatorWillGiveTheCause(t *testing.T) {
	for cause, want := range map[error]*Error{io.EOF: {Err: io.EOF}, pml.ErrClosed: nil, &pml.PeerError{Rank: 1, Err: io.EOF}: nil} {
		r := newRun(t.Context(), jobtest.Local(t, 1)[0])
		r.lostBatch(cause)
		assert.Equal(t, want, r.failure, cause)
	}
}

func TestAgreeingStopsAtTheFirstBroadcastThatFails(t *testing.T) {
	for sound := range 2 {
		synctest.Test(t, func(t *testing.T) {
			errs := jobtest.Each(jobtest.Local(t, 2), func(c *pml.Comm) error {
				if c.Rank() == 1 {
					return newRun(t.Context(), c).agree()
				}
				for range sound {
					assert.NoError(t, coll.Bcast(t.Context(), c, 0, []byte{2, 0, 0, 0}))
				}
				return c.Barrier(t.Context())
			})
			fault := new(schedule.Error)
			require.ErrorAs(t, errs[1], &fault)
			assert.True(t, fault.Mismatch)
		})
	}
}

func TestARoundThatFailsAtOneRankAloneTellsTheOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, r := jobtest.Local(t, 2), &round[int64]{in: map[int][]int64{}}
		go r.play(c[0], nil, new(round[int64]))
		_, err := c[1].Issend(0, r.tag, make([]byte, 9)) // not a whole number of items
		require.NoError(t, err)
		synctest.Wait()
		require.NoError(t, c[1].Barrier(t.Context()))
		synctest.Wait()
		require.Error(t, r.err)
		assert.ErrorContains(t, schedule.Of(c[1]).Broken(), r.err.Error())
	})
}
