package pml_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/fairmatch/fairmatch/internal/testkit/jobtest"
	"github.com/fairmatch/fairmatch/internal/testkit/ruletest"
	"github.com/fairmatch/fairmatch/pml"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// large is over the default eager limit.
const large = 20_000

var noStatus = pml.Status{Source: pml.AnySource, Tag: pml.AnyTag}

// A newJob returns the world communicators of a job that ends with the test.
type newJob func(t testing.TB, n int, options ...pml.Option) []*pml.Comm

func delayedJob(t testing.TB, n int, options ...pml.Option) []*pml.Comm {
	transports, _ := ruletest.Delayed(n, 1)
	return jobOn(t, transports, options...)
}

func jobOn(t testing.TB, transports []pml.Transport, options ...pml.Option) (comms []*pml.Comm) {
	t.Helper()
	for _, transport := range transports {
		ep, err := pml.New(transport, options...)
		require.NoError(t, err)
		t.Cleanup(func() { assert.NoError(t, ep.Close()) })
		comms = append(comms, ep.Comm())
	}
	return comms
}

// onBothJobs runs a test in one process and on a delayed network. Time is
// virtual, so a hang fails at once.
func onBothJobs(t *testing.T, test func(t *testing.T, job newJob)) {
	t.Run("local", func(t *testing.T) { synctest.Test(t, func(t *testing.T) { test(t, jobtest.Local) }) })
	t.Run("delayed", func(t *testing.T) { synctest.Test(t, func(t *testing.T) { test(t, delayedJob) }) })
}

// quiesce returns when a job in virtual time has nothing left to do.
func quiesce() { time.Sleep(time.Minute) }

// briefly returns a context that ends once a job in virtual time has stalled.
func briefly(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx
}

// must is for the calls that set a test up.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func errOf[T any](_ T, err error) error { return err }

// createAll makes a communicator at every rank, without blocking any.
func createAll(t testing.TB, parent []*pml.Comm, create func(*pml.Comm) (*pml.Comm, *pml.Request, error)) []*pml.Comm {
	t.Helper()
	children, created := make([]*pml.Comm, len(parent)), make([]*pml.Request, len(parent))
	for rank, c := range parent {
		var err error
		children[rank], created[rank], err = create(c)
		require.NoError(t, err)
	}
	require.NoError(t, pml.WaitAll(t.Context(), created...))
	return children
}

func dupAll(t testing.TB, parent []*pml.Comm) []*pml.Comm {
	t.Helper()
	return createAll(t, parent, func(c *pml.Comm) (*pml.Comm, *pml.Request, error) { return c.Idup(nil) })
}

// numbered returns a message of 4 bytes or more, all of which depend on n.
func numbered(n, size int) []byte {
	b := bytes.Repeat([]byte{byte(n)}, size)
	binary.LittleEndian.PutUint32(b, uint32(n))
	return b
}

// numberOf is the inverse of numbered, or -1.
func numberOf(b []byte) int {
	if len(b) < 4 || bytes.Count(b[4:], b[:1]) != len(b)-4 {
		return -1
	}
	return int(binary.LittleEndian.Uint32(b))
}

func peerAt(c *pml.Comm, rank int) pml.PeerSnapshot {
	for _, p := range c.Endpoint().Snapshot().Peers {
		if p.Rank == rank {
			return p
		}
	}
	return pml.PeerSnapshot{Rank: rank}
}

func isDone(r *pml.Request) bool {
	select {
	case <-r.Done():
		return true
	default:
		return false
	}
}
