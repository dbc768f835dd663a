package agent

import (
	"context"
	"crypto/rand"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/inspect"
	"github.com/fairmatch/fairmatch/internal/testkit/jobtest"
	"github.com/fairmatch/fairmatch/pml"
)

func startJob(t *testing.T, comms []*pml.Comm) Job {
	var ranks []inspect.Endpoint
	for _, c := range comms {
		ranks = append(ranks, inspect.EndpointOf(c.Endpoint()))
	}
	return startAgents(t, ranks...)
}

func startAgents(t *testing.T, ranks ...inspect.Endpoint) Job {
	id := JobID(rand.Text())
	for rank, endpoint := range ranks {
		a, err := Start(endpoint, id, rank, len(ranks), time.Time{})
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

func TestAnAgentsSocketNamesItsProgramAndProcess(t *testing.T) {
	job := startJob(t, jobtest.Local(t, 1))
	program, err := os.Executable()
	require.NoError(t, err)
	assert.Equal(t, map[int]address{0: {job.ID, 0, 1, os.Getpid(), shortName(filepath.Base(program))}}, job.local)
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

// A queueListener accepts what is in its queue, and then fails.
type queueListener struct {
	failingListener
	queue []net.Conn
}

func (l *queueListener) Accept() (conn net.Conn, err error) {
	if len(l.queue) == 0 {
		return l.failingListener.Accept()
	}
	conn, l.queue = l.queue[0], l.queue[1:]
	return conn, nil
}

func TestASocketWhoseOwnerIsUnknownIsRefusedAndDelaysNoOther(t *testing.T) {
	closed, err := net.ListenUnixgram("unixgram", &net.UnixAddr{Name: prefix() + rand.Text()})
	require.NoError(t, err)
	require.NoError(t, closed.Close())
	assert.ErrorIs(t, checkOwner(closed), net.ErrClosed)
	withAgent(t, func(t *testing.T, a *Agent, _ *fakeRank) {
		l := &queueListener{queue: []net.Conn{new(net.UnixConn), new(net.UnixConn)}}
		a.listener = l
		a.goroutines.Go(a.accept)
		synctest.Wait()
		assert.Empty(t, l.queue)
	})
}

// A scripted rank shows a view that the test chooses.
type scripted struct {
	inspect.Endpoint
	rank     int
	activity func() uint64
}

func (s scripted) Stamp() uint64 { return s.activity() }

func (s scripted) View(time.Time) *inspect.View {
	return &inspect.View{Rank: s.rank, Activity: s.activity()}
}

func startScripted(t *testing.T, s scripted) Job {
	s.Endpoint = inspect.EndpointOf(jobtest.Local(t, 1)[0].Endpoint())
	return startAgents(t, s)
}

func TestAnAnswerAboutAnotherJobIsRefused(t *testing.T) {
	report, err := startScripted(t, scripted{rank: 5, activity: func() uint64 { return 0 }}).Inspect(t.Context(), time.Minute)
	require.NoError(t, err)
	assert.Contains(t, report.String(), "silent: rank 0: its answer names a rank that is not in this job")
}

func TestAStallIsToldOnceAndOnlyWhenItHasLasted(t *testing.T) {
	const moving, enough = 10, 30 // in the times that the rank is asked
	var asked atomic.Uint64
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	job := startScripted(t, scripted{activity: func() uint64 {
		n := asked.Add(1)
		if n > enough {
			cancel()
		}
		return min(n, moving)
	}})
	var told []uint64
	WatchStalls(ctx, job.ID, time.Millisecond, func(inspect.Report) { told = append(told, asked.Load()) })
	require.Len(t, told, 1)
	assert.Greater(t, int(told[0]), moving+pulsesInStall+2)
}
