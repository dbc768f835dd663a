//go:build linux

package shm_test

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/testkit/jobtest"
	"github.com/fairmatch/fairmatch/internal/testkit/proctest"
	"github.com/fairmatch/fairmatch/pml"
	"github.com/fairmatch/fairmatch/transport/shm"
)

// floodSizes take every way through shared memory. They have a flooder spend most of its time writing.
var floodSizes = []int{8, 3000, 16000, 200, 1 << 20, 16000, 70000}

func floodMessage(i int) []byte {
	return bytes.Repeat([]byte{byte(1 + i%255)}, floodSizes[i%len(floodSizes)])
}

func flooder(c *pml.Comm) (err error) {
	for i := 0; err == nil; i++ {
		err = c.Send(context.Background(), 0, 0, floodMessage(i))
	}
	return err
}

func echo(c *pml.Comm) error {
	for buf := make([]byte, 1<<20); ; {
		st, err := c.Recv(context.Background(), 0, pml.AnyTag, buf)
		if err = errors.Join(err, c.Send(context.Background(), 0, max(st.Tag, 0), buf[:st.Count])); err != nil {
			return err
		}
	}
}

func roundTrip(t *testing.T, c *pml.Comm, rank int) {
	for i := range floodSizes {
		in := make([]byte, 1<<20)
		st, err := c.Sendrecv(bounded(t), rank, 1, floodMessage(i), rank, 1, in)
		require.NoError(t, err)
		require.True(t, bytes.Equal(floodMessage(i), in[:st.Count]))
	}
}

// takeFlood receives from rank 1 until that fails, and sends it a signal at some moment.
func takeFlood(t *testing.T, c *pml.Comm, seed uint64, p proctest.Rank, signal os.Signal, afterSignal func()) *pml.PeerError {
	random, buf := rand.New(rand.NewPCG(seed, 0)), make([]byte, 1<<20)
	for i, moment := 0, 1+random.IntN(50); ; i++ {
		if i == moment {
			timer := time.AfterFunc(time.Duration(random.IntN(300))*time.Microsecond, func() {
				_ = p.Process.Signal(signal)
				afterSignal()
			})
			defer timer.Stop()
		}
		st, err := c.Recv(bounded(t), 1, 0, buf)
		if gone, ok := errors.AsType[*pml.PeerError](err); ok {
			return gone
		}
		require.NoError(t, err)
		require.True(t, bytes.Equal(floodMessage(i), buf[:st.Count]), "message %d of seed %d", i, seed)
	}
}

func TestARankKilledAtAnyMomentIsNamedAndLeavesOnlyWholeMessages(t *testing.T) {
	for seed := range jobtest.Seeds() / 3 {
		transport, processes := spawn(t, time.Hour, "flooder", "echo")
		c := start(t, transport)
		gone := takeFlood(t, c, seed, processes[1], os.Kill, func() {})
		require.ErrorContains(t, gone, "rank 1 has failed: its process ended without a goodbye")
		require.ErrorContains(t, c.Send(bounded(t), 1, 0, nil), "rank 1 has failed")
		roundTrip(t, c, 2)
	}
}

func TestAStoppedRankHoldsUpNobodyAndIsNamed(t *testing.T) {
	t.Parallel()
	transport, processes := spawn(t, 2*time.Second, "flooder", "echo")
	c := start(t, transport)
	others := make(chan []*pml.PeerError)
	gone := takeFlood(t, c, 1, processes[1], syscall.SIGSTOP, func() {
		roundTrip(t, c, 2)
		departed, _ := c.Departed()
		others <- departed
	})
	assert.Empty(t, <-others, "rank 2 had to wait for the timeout")
	require.ErrorContains(t, gone, "rank 1 has failed: it has been silent for 2s")
	roundTrip(t, c, 2)

	require.NoError(t, processes[1].Process.Signal(syscall.SIGCONT))
	assert.Contains(t, must(processes[1].Out.ReadString('\n')), `it has given this rank up, saying "it has been silent for 2s"`)
}

func TestARankKilledBeforeAnyContactIsNamed(t *testing.T) {
	transport, processes := spawn(t, time.Hour, "echo")
	_, _ = processes[1].Process.Kill(), processes[1].Wait()
	assert.EqualError(t, departure(t, start(t, transport), 1), "it has closed or died")
}

func farewell(c *pml.Comm) error {
	return errors.Join(c.Send(context.Background(), 0, 0, floodMessage(0)), c.Send(context.Background(), 0, 0, floodMessage(2)))
}

func TestWhatARankSentOutlivesItsProcess(t *testing.T) {
	transport, processes := spawn(t, time.Hour, "farewell")
	require.NoError(t, processes[1].Wait())
	c, buf := start(t, transport), make([]byte, 1<<20)
	for _, i := range []int{0, 2} {
		assert.Equal(t, floodMessage(i), buf[:must(c.Recv(bounded(t), 1, 0, buf)).Count])
	}
	assert.NoError(t, departure(t, c, 1), "it closed in order")
}

func TestCloseNamesAPeerThatNeverMakesRoom(t *testing.T) {
	job := jobtest.SharedTransports(t, 2, 1, hasty)
	defer job[1].Close()
	require.NoError(t, overfill(job[0], 1, 8))
	assert.ErrorContains(t, job[0].Close(), "rank 1 may have missed the last packets")
}

func TestAPeerThatIsRefusedIsToldWhy(t *testing.T) {
	job := jobtest.SharedTransports(t, 2, 1, quiet)
	c := []*pml.Comm{start(t, job[0]), start(t, job[1], pml.WithLimits(jobtest.TightLimits))}
	for rank := range c {
		assert.ErrorContains(t, departure(t, c[rank], 1-rank), "its limits differ")
	}
}

// overfill leaves a backlog of so many packets, each far more than a ring holds.
func overfill(from *shm.Transport, dst, packets int) (err error) {
	for i := 0; i < packets && err == nil; i++ {
		err = from.Send(dst, pml.Header{}, make([]byte, pml.MaxPayload))
	}
	return err
}

func TestAPeerThatMakesNoRoomHoldsUpNoOthersPacketsAtClose(t *testing.T) {
	job := closeAll(t, jobtest.SharedTransports(t, 3, 1, quiet))
	require.NoError(t, errors.Join(overfill(job[0], 1, 16), overfill(job[0], 2, 16)))
	closed := make(chan error, 1)
	go func() { closed <- job[0].Close() }()
	t.Cleanup(func() { _ = job[1].Close() }) // which ends the wait for it
	var r recorder
	require.NoError(t, job[2].Start(&r))
	r.await(t, 16)
	assert.Empty(t, closed)
}

func TestCloseOutlastsASuspension(t *testing.T) {
	t.Parallel()
	const timeout = 2 * time.Second
	transport, processes := spawn(t, timeout, overfillRole)
	require.Equal(t, "closing\n", must(processes[1].Out.ReadString('\n')))
	time.Sleep(timeout / 20)
	require.NoError(t, processes[1].Process.Signal(syscall.SIGSTOP))
	time.Sleep(timeout)
	require.NoError(t, processes[1].Process.Signal(syscall.SIGCONT))
	time.Sleep(timeout / 20)
	require.NoError(t, transport.Start(new(recorder)))
	assert.NoError(t, processes[1].Wait())
}

func TestAllThatADeadRankWroteIsDeliveredBeforeItIsNamed(t *testing.T) {
	job := jobtest.SharedTransports(t, 2, 1, quiet)
	from, buf := start(t, job[1]), floodMessage(2)
	for range 3 {
		require.NoError(t, from.Send(bounded(t), 0, 0, buf))
	}
	job[1].Kill()
	c := start(t, job[0])
	for range 3 {
		_, err := c.Recv(bounded(t), 1, 0, buf)
		require.NoError(t, err)
	}
	assert.Error(t, departure(t, c, 1))
}

func TestARankThatClosesWithoutHavingWrittenHasNotFailed(t *testing.T) {
	job := jobtest.SharedTransports(t, 2, 1, quiet)
	c := start(t, job[0])
	require.NoError(t, c.Send(bounded(t), 1, 0, nil))
	require.NoError(t, job[1].Close())
	assert.NoError(t, departure(t, c, 1))
}

func TestADescriptorThatNowStandsForAnotherRanksMemoryIsNotUsed(t *testing.T) {
	job, other := jobtest.SharedTransports(t, 2, 1, quiet), closeAll(t, jobtest.SharedTransports(t, 2, 1, quiet))
	defer job[1].Close()
	number := func(of *shm.Transport) int { return must(strconv.Atoi(filepath.Base(of.MemoryPath()))) }
	require.NoError(t, syscall.Dup3(number(other[1]), number(job[1]), syscall.O_CLOEXEC))
	assert.EqualError(t, departure(t, start(t, job[0]), 1), "it has closed or died")
}

func TestAPeerThatIsGivenUpFindsOutThoughItsRingIsFull(t *testing.T) {
	t.Parallel()
	job := jobtest.SharedTransports(t, 2, 1, shm.WithPeerTimeout(2*time.Second))
	sendEmpty(t, job[0], 1, fullRing)
	sendEmpty(t, job[1], 0, 1) // which pml refuses
	require.Error(t, departure(t, start(t, job[0]), 1))
	defer job[1].Close()
	var r recorder
	require.NoError(t, job[1].Start(&r))
	require.Eventually(t, func() bool { return job[1].Send(0, pml.Header{}, nil) != nil }, patience, 10*time.Millisecond)
	assert.EqualError(t, job[1].Send(0, pml.Header{}, nil), "it has given this rank up")
}
