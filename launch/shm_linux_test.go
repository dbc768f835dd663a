package launch

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/bootstrap/jobenv"
	"github.com/fairmatch/fairmatch/internal/traits"
	"github.com/fairmatch/fairmatch/transport/shm"
)

// held counts this process's descriptors of a kind.
func held(kind string) (n int) {
	descriptors, _ := filepath.Glob("/proc/self/fd/*")
	for _, fd := range descriptors {
		if target, _ := os.Readlink(fd); strings.HasPrefix(target, kind) {
			n++
		}
	}
	return n
}

func TestRanksOnOneHostShareMemoryUnlessToldNotTo(t *testing.T) {
	for _, c := range []struct {
		transports  [3]string
		withMemory  int
		wantSockets bool
	}{
		{[3]string{"", "", ""}, 3, false},
		{[3]string{"tcp", "tcp", "TCP"}, 0, true},
		{[3]string{"", "tcp", ""}, 2, true},
		{[3]string{"", "tcp", "tcp"}, 0, true},
	} {
		variables, sockets := "SIZE=3 SECRET=s ADDR="+freeAddress(t), held("socket:")
		var jobs [3]*Job
		eachRank([]int{0, 1, 2}, func(rank int, own string) {
			job, err := joinWith(t.Context(), variables+own+"TRANSPORT="+c.transports[rank])
			if assert.NoError(t, err) {
				jobs[rank] = job
				_, err = job.Comm().Sendrecv(t.Context(), (rank+1)%3, 0, nil, (rank+2)%3, 0, nil)
				assert.NoError(t, err)
			}
		})
		require.NotContains(t, jobs, (*Job)(nil))
		assert.Equal(t, c.withMemory, held("/memfd:fairmatch"), "%q", c.transports)
		assert.Equal(t, c.wantSockets, held("socket:") > sockets+len(jobs), "%q, beside each rank's socket for inspection", c.transports)
		var closing sync.WaitGroup
		for _, job := range jobs {
			closing.Go(func() { assert.NoError(t, job.Close()) })
		}
		closing.Wait()
	}
	_, err := joinWith(t.Context(), "TRANSPORT=udp")
	assert.ErrorContains(t, err, `FAIRMATCH_TRANSPORT is "udp": want tcp`)
}

func TestSharedMemoryHasThePeerTimeout(t *testing.T) {
	j := &joiner{Env: jobenv.Env{Size: 2}}
	WithPeerTimeout(time.Hour)(&j.config)
	m, err := j.openMemory()
	require.NoError(t, err)
	assert.Equal(t, time.Hour, traits.PeerTimeout(m.t))
	assert.NoError(t, m.close())
}

func TestARankThatCannotOpenSharedMemoryPublishesNothingAndStopsListening(t *testing.T) {
	j, sockets := &joiner{Env: jobenv.Env{Size: 2}}, held("socket:")
	j.shm = append(j.shm, shm.WithPeerTimeout(-time.Second))
	_, want := j.openMemory()
	require.Error(t, want)
	_, err := j.overTCP("s", listening{loopback, "0"}, func(addressMaker) ([]peerAddress, error) { return nil, assert.AnError })
	assert.EqualError(t, err, want.Error())
	assert.LessOrEqual(t, held("socket:"), sockets)
}
