package agent

import (
	"crypto/rand"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/inspect"
	"github.com/fairmatch/fairmatch/internal/testkit/jobtest"
	"github.com/fairmatch/fairmatch/pml"
)

func startJob(t *testing.T, comms []*pml.Comm) Job {
	id := JobID(rand.Text())
	for rank, c := range comms {
		a, err := Start(inspect.EndpointOf(c.Endpoint()), id, rank, len(comms), time.Time{})
		require.NoError(t, err)
		t.Cleanup(a.Close)
	}
	jobs, err := Jobs()
	require.NoError(t, err)
	return jobs[slices.IndexFunc(jobs, func(j Job) bool { return j.ID == id })]
}

func TestAFarRankAnswersInFullThroughFlowControl(t *testing.T) {
	c := jobtest.TCP(t, 3, pml.WithLimits(jobtest.TightLimits))
	job := startJob(t, c)
	for i := range 100 {
		_, err := c[i%2].Isend(1-i%2, 0, nil)
		require.NoError(t, err)
	}
	for range 400 { // enough for an answer of several notes
		go c[1].Probe(t.Context(), 0, 1<<30) //nolint:errcheck // it ends with the test
	}
	require.NoError(t, c[2].Endpoint().Close())
	delete(job.local, 1)
	delete(job.local, 2)

	require.EventuallyWithT(t, func(ct *assert.CollectT) {
		report, err := job.Inspect(t.Context(), time.Minute)
		require.NoError(ct, err)
		assert.Len(ct, report.Ranks[1].Waits, 400)
		assert.Positive(ct, report.Ranks[0].Held)
		assert.Positive(ct, report.Ranks[1].Held)
		assert.Equal(ct, inspect.Departed, report.Ranks[2].State)
	}, time.Minute, time.Millisecond)
}

func TestAnotherUserIsRefusedAtBothEnds(t *testing.T) {
	owner = func() int { return os.Geteuid() + 1 }
	t.Cleanup(func() { owner = os.Geteuid })
	job := startJob(t, jobtest.Local(t, 1))

	conn, err := dial(t.Context(), job.local[0].String())
	require.NoError(t, err)
	defer conn.Close()
	_, _ = conn.Write(encode(question{}))
	n, _ := conn.Read(make([]byte, 1))
	assert.Zero(t, n, "the agent answered")

	report, err := job.Inspect(t.Context(), time.Minute)
	require.NoError(t, err)
	assert.Contains(t, report.String(), "silent: rank 0: its socket belongs to user")
}
