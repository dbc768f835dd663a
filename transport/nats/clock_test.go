package nats_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/transport/nats"
)

// hastyTimeout is short enough to wait for. A test in which no peer may time out
// uses a [manualClock].
const hastyTimeout = time.Second

func hasty(c *config) { c.peerTimeout = hastyTimeout }

// A manualClock runs the timers of a job, so that a busy machine cannot make a
// peer look silent.
type manualClock []*nats.Transport

// stopClocks lasts until the test's cleanup, in which Close may need the timers.
func stopClocks(t *testing.T, job []*nats.Transport) manualClock {
	for _, transport := range job {
		transport.StopClock(t.Context())
	}
	return job
}

// advance lets d pass in steps, and after each waits for overdue heartbeats,
// unless a rank has closed.
func (job manualClock) advance(t *testing.T, d time.Duration) {
	t.Helper()
	const step = hastyTimeout / 20
	for range d / step {
		for _, transport := range job {
			transport.Elapse(step)
		}
		job.await(t, "a heartbeat", func(transport *nats.Transport) bool {
			return transport.Silence() < hastyTimeout/4 || slices.ContainsFunc(job, (*nats.Transport).Finished)
		})
	}
}

// await waits until a condition holds of every rank.
func (job manualClock) await(t *testing.T, what string, holds func(*nats.Transport) bool) {
	t.Helper()
	require.Eventually(t, func() bool {
		return !slices.ContainsFunc(job, func(transport *nats.Transport) bool { return !holds(transport) })
	}, time.Minute, time.Millisecond, "waiting for %s", what)
}
