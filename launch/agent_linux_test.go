package launch

import (
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/inspect"
	"github.com/fairmatch/fairmatch/internal/inspect/agent"
	"github.com/fairmatch/fairmatch/internal/testkit/jobtest"
	"github.com/fairmatch/fairmatch/internal/testkit/natstest"
)

// joinTwo returns a function that closes both ranks.
func joinTwo(t *testing.T, variables string, options ...Option) (closeBoth func()) {
	var jobs [2]*Job
	eachRank([]int{0, 1}, func(rank int, own string) {
		var err error
		jobs[rank], err = joinWith(t.Context(), variables+own, options...)
		assert.NoError(t, err)
	})
	return func() { eachRank([]int{0, 1}, func(rank int, _ string) { assert.NoError(t, jobs[rank].Close()) }) }
}

// ownJobs returns the IDs of the jobs that have a rank in this process.
func ownJobs(t *testing.T) (ids []string) {
	jobs, err := agent.Jobs()
	require.NoError(t, err)
	for _, job := range slices.DeleteFunc(jobs, func(j agent.Job) bool { return !j.Is(strconv.Itoa(os.Getpid())) }) {
		ids = append(ids, job.ID)
	}
	return ids
}

func TestEachJobHasOneIDOfItsOwnUntilItCloses(t *testing.T) {
	launcher, hosted := host(t, 2)
	direct, nats := "SIZE=2 SECRET=s ADDR="+freeAddress(t), "SIZE=2 SECRET=s NATS="+natstest.Start(t).URL()
	var closers []func()
	for i, variables := range []string{hosted, direct, direct, nats + " JOB=a", nats + " JOB=b"} {
		closers = append(closers, joinTwo(t, variables))
		assert.Len(t, ownJobs(t), i+1, variables)
	}
	assert.Contains(t, ownJobs(t), agent.JobID(launcher.Addr().String()), "by which the launcher finds it")
	for _, closeBoth := range closers {
		closeBoth()
	}
	assert.Empty(t, ownJobs(t))
}

func TestARankThatCannotBeInspectedSaysSoAndGoesOn(t *testing.T) {
	launcher, variables := host(t, 2)
	squatter, err := agent.Start(inspect.EndpointOf(jobtest.Local(t, 1)[0].Endpoint()), agent.JobID(launcher.Addr().String()), 1, 2, time.Time{})
	require.NoError(t, err)
	defer squatter.Close()

	joinTwo(t, variables, WithLogger(nil))()
	lines, logger := newLog()
	joinTwo(t, variables, WithLogger(logger))()
	require.Len(t, lines, 1)
	assert.Regexp(t, `^level=WARN msg="cannot be inspected from this host" rank=1 cause=".*address already in use"`, <-lines)
}
