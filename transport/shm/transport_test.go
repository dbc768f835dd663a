//go:build linux

package shm_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/testkit/jobtest"
	"github.com/fairmatch/fairmatch/internal/testkit/mpitest"
	"github.com/fairmatch/fairmatch/pml"
	"github.com/fairmatch/fairmatch/transport/shm"
)

// A recorder notes the order in which packets come.
type recorder struct {
	mu      sync.Mutex
	sources []int
}

func (r *recorder) Deliver(src int, _ pml.Header, _ []byte) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.sources = append(r.sources, src)
	return nil
}

func (r *recorder) DeliverFrom(int, pml.Header, int, io.Reader) error { return io.ErrNoProgress }
func (r *recorder) Left(int, error)                                   {}

func (r *recorder) await(t *testing.T, n int) (sources []int) {
	require.Eventually(t, func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		sources = slices.Clone(r.sources)
		return len(sources) == n
	}, patience, time.Millisecond)
	return sources
}

func closeAll(t *testing.T, job []*shm.Transport) []*shm.Transport {
	t.Cleanup(func() {
		for _, transport := range job {
			assert.NoError(t, transport.Close())
		}
	})
	return job
}

func TestSourcesAreServedInTurn(t *testing.T) {
	job := closeAll(t, jobtest.SharedTransports(t, 70, 1, quiet))
	for _, burst := range [][3]int{{1, 4, 8}, {5, 2, 16000}, {69, 3, 8}} {
		for range burst[1] {
			require.NoError(t, job[burst[0]].Send(0, pml.Header{}, make([]byte, burst[2])))
		}
	}
	var r recorder
	require.NoError(t, job[0].Start(&r))
	assert.Equal(t, []int{1, 5, 69, 1, 5, 69, 1, 69, 1}, r.await(t, 9))
	assert.Zero(t, job[0].TakenBlocks())
}

func TestAProbeSeesAllThatHasCome(t *testing.T) {
	c := jobtest.Start(t, jobtest.SharedTransports(t, 9, 1, quiet, shm.WithoutTicks()))
	for _, size := range []int{8, 16 << 10} { // in the ring, and in a block
		for last := range 20 {
			_, _, _ = c[0].Iprobe(pml.AnySource, 99) // so that only this goroutine drains
			for source := 1; source < len(c); source++ {
				require.NoError(t, c[source].Send(t.Context(), 0, source, make([]byte, size)))
			}
			_, found, err := c[0].Iprobe(pml.AnySource, 1+last%8)
			require.True(t, found, "%d bytes: %v", size, err)
			for source := 1; source < len(c); source++ {
				must(c[0].Recv(bounded(t), source, source, make([]byte, size)))
			}
		}
	}
}

// With no tick, each of these would wait for ever if its wake-up were lost.
func TestASleeperIsWokenWhoeverHasPolled(t *testing.T) {
	c := jobtest.Start(t, jobtest.SharedTransports(t, 2, 1, quiet, shm.WithoutTicks()))
	poll := func(c *pml.Comm) { _, _, _ = c.Iprobe(pml.AnySource, 9) }

	t.Run("a channel", func(t *testing.T) {
		for range 200 {
			poll(c[0])
			r := must(c[0].Irecv(1, 0, nil))
			go func() { _ = c[1].Send(t.Context(), 0, 0, nil) }()
			select {
			case <-r.Done():
			case <-bounded(t).Done():
				t.Fatal("no wake-up")
			}
		}
	})
	t.Run("after another goroutine's wait", func(t *testing.T) {
		done := must(c[0].Irecv(1, 1, nil)).Done()
		go func() { _ = c[1].Ssend(t.Context(), 0, 2, nil) }()
		for range 50 {
			go func() { _, _ = c[1].Recv(t.Context(), 0, 3, nil) }()
			require.NoError(t, c[0].Ssend(bounded(t), 1, 3, nil))
		}
		require.NoError(t, c[1].Send(t.Context(), 0, 1, nil))
		select {
		case <-done:
		case <-bounded(t).Done():
			t.Fatal("no wake-up")
		}
		must(c[0].Recv(bounded(t), 1, 2, nil))
	})
	t.Run("a send to a rank that has gone off to compute", func(t *testing.T) {
		must(c[0].Irecv(1, 4, make([]byte, 1<<20)))
		poll(c[0])
		require.NoError(t, c[1].Send(bounded(t), 0, 4, make([]byte, 1<<20)))
	})
}

func TestPacketsMoveOnceNobodyPollsAnyMore(t *testing.T) {
	job := closeAll(t, jobtest.SharedTransports(t, 2, 1, quiet))
	var r recorder
	require.NoError(t, job[0].Start(&r))
	for i := range 5 {
		job[0].Poll()
		require.NoError(t, job[1].Send(0, pml.Header{}, nil))
		r.await(t, i+1)
	}
}

func TestALauncherCanTellWhoWasHeardAndWhoLeft(t *testing.T) {
	job := closeAll(t, jobtest.SharedTransports(t, 3, 1, quiet))
	s, left := job[0].Shared(), make(chan int, 3)
	s.BeforeLeft(func(peer int) { left <- peer })
	var r recorder
	require.NoError(t, job[0].Start(&r))
	require.NoError(t, job[1].Send(0, pml.Header{}, nil))
	require.Eventually(t, func() bool { return s.Heard(1) }, patience, time.Millisecond)
	assert.False(t, s.Heard(0) || s.Heard(2))
	job[1].Kill()
	require.Eventually(t, func() bool { return len(left) > 0 }, patience, time.Millisecond)
	assert.Equal(t, 1, <-left)
}

// The launcher's news of a death must not overtake packets that a busy rank has yet to read.
func TestAPacketCountsAsHeardBeforeItIsRead(t *testing.T) {
	job := closeAll(t, jobtest.SharedTransports(t, 2, 1, quiet))
	forge(job[0].Ring(1), forged(0, 0, 1)) // as a writer does that dies before it can announce it
	job[1].Kill()
	require.True(t, job[0].Shared().Heard(1))
	left := make(chan int, 1)
	job[0].Shared().BeforeLeft(func(peer int) { left <- peer })
	var r recorder
	require.NoError(t, job[0].Start(&r))
	r.await(t, 1)
	require.Eventually(t, func() bool { return len(left) > 0 }, patience, time.Millisecond)
}

func TestTheWaitForASenderToAttendEndsThoughTheClockStandsStill(t *testing.T) {
	job := closeAll(t, jobtest.SharedTransports(t, 2, 1, quiet))
	require.NoError(t, job[0].Send(1, pml.Header{}, nil)) // to make contact
	synctest.Test(t, func(t *testing.T) { assert.False(t, job[0].Shared().Attended(1, 1<<20)) })
}

// The sender is stopped, so only the kernel can have made the copy.
func TestALargeMessageIsCopiedWithNoHelpFromItsSender(t *testing.T) {
	transport, processes := spawn(t, time.Hour, "echo")
	c, out := start(t, transport), floodMessage(4)
	require.NoError(t, c.Send(bounded(t), 1, 0, out))
	must(c.Probe(bounded(t), 1, 0))
	if !transport.CanFetch(1) {
		t.Skip("the kernel allows no single copy")
	}
	require.Eventually(t, func() bool { return !transport.Shared().Attended(1, 0) }, patience, time.Millisecond)
	require.NoError(t, processes[1].Process.Signal(syscall.SIGSTOP))
	in := make([]byte, len(out))
	must(must(c.Irecv(1, 0, in)).Wait(bounded(t)))
	assert.True(t, bytes.Equal(out, in))
}

func TestALongCopyDoesNotHoldUpTheCallThatMeetsIt(t *testing.T) {
	c := jobtest.Shared(t, 2)
	out, in := make([]byte, 64<<20+1), make([]byte, 64<<20+1)
	for i := 0; i < len(out); i += 1 << 10 {
		out[i] = byte(1 + i>>20)
	}
	// Which ends first is up to the scheduler, but one copy after the other could never pass.
	require.Eventually(t, func() bool {
		clear(in)
		sends := []*pml.Request{must(c[0].Isend(1, 0, out)), must(c[0].Isend(1, 1, out[:20<<10]))}
		must(c[1].Probe(bounded(t), 0, 1))
		long := must(c[1].Irecv(0, 0, in))
		must(c[1].Recv(bounded(t), 0, 1, make([]byte, 20<<10)))
		_, done, _ := long.Test()
		assert.NoError(t, pml.WaitAll(bounded(t), append(sends, long)...))
		assert.True(t, bytes.Equal(out, in))
		return !done
	}, patience, time.Millisecond)
}

func TestABufferThatASendHasLetGoOfIsNotCopied(t *testing.T) {
	t.Run("its context has ended", func(t *testing.T) {
		c, out := jobtest.Shared(t, 2), floodMessage(4)
		ctx, cancel := context.WithCancel(t.Context())
		go func() { must(c[1].Probe(t.Context(), 0, 0)); cancel() }()
		require.ErrorIs(t, c[0].Send(ctx, 1, 0, out), pml.ErrInFlight)
		clear(out)
		must(c[1].Recv(bounded(t), 0, 0, out))
		assert.True(t, bytes.Equal(floodMessage(4), out))
	})
	t.Run("its rank has closed", func(t *testing.T) {
		job, out := jobtest.SharedTransports(t, 2, 1, quiet, shm.WithoutTicks()), floodMessage(4)
		from, to := start(t, job[0]), start(t, job[1])
		must(from.Isend(1, 0, out))
		must(to.Probe(bounded(t), 0, 0))
		_, _, _ = to.Iprobe(0, 9) // so that the goodbye stays in the ring
		require.NoError(t, from.Endpoint().Close())
		clear(out)
		_, err := to.Recv(bounded(t), 0, 0, make([]byte, len(out)))
		jobtest.RequireLeft(t, err, 0)
	})
}

func TestARanksMemoryDoesNotGrowWithTheJobAndHasNoName(t *testing.T) {
	for _, size := range []int{2, 16, 256} {
		transport := must(shm.Open(0, size))
		defer transport.Close()
		assert.Less(t, len(transport.Memory()), 1<<20+300<<10, "%d ranks", size)
		assert.Equal(t, "/memfd:fairmatch (deleted)", must(os.Readlink(transport.MemoryPath())))
	}
}

// Among so many, a ring is too short for a packet, and the blocks run out.
func TestManyRanksSendAtOnceThroughShortRings(t *testing.T) {
	const size, each = 130, 12
	c := jobtest.Shared(t, size)
	jobtest.Succeed(t, c, func(c *pml.Comm) (err error) {
		message := func(rank, i int) []byte {
			return bytes.Repeat([]byte{byte(rank + i)}, []int{0, 400, 16000, 40000}[i%4])
		}
		if c.Rank() > 0 {
			for i := 0; i < each && err == nil; i++ {
				err = c.Send(bounded(t), 0, i, message(c.Rank(), i))
			}
			return err
		}
		buf := make([]byte, 40000)
		for range each * (size - 1) {
			st, err := c.Recv(bounded(t), pml.AnySource, pml.AnyTag, buf)
			if err != nil || !bytes.Equal(buf[:st.Count], message(st.Source, st.Tag)) {
				return fmt.Errorf("%+v: %w", st, err)
			}
		}
		return nil
	})
}

func TestAnotherUserCannotOpenTheMemory(t *testing.T) {
	// Not SysProcAttr.Credential, with which this process would cease to be dumpable.
	if _, err := exec.LookPath("setpriv"); err != nil || os.Geteuid() != 0 {
		mpitest.Lacking(t, "root and setpriv, to become another user")
	}
	transport := must(shm.Open(0, 2))
	defer transport.Close()
	read := func(user string) (string, error) {
		cmd := exec.Command("setpriv", "--reuid", user, "head", "-c", "8", transport.MemoryPath())
		cmd.Env = append(os.Environ(), "LC_ALL=C")
		out, err := cmd.CombinedOutput()
		return string(out), err
	}
	assert.Equal(t, string(transport.Memory()[:8]), must(read("0")))
	out, _ := read("65534")
	assert.Contains(t, out, "Permission denied")
	assert.ErrorIs(t, os.Truncate(transport.MemoryPath(), 0), os.ErrPermission, "which would crash whoever has it mapped")
}

func TestMistakesAreNamed(t *testing.T) {
	_, err := shm.Open(2, 2)
	assert.EqualError(t, err, "bad rank 2: want 0 to 1")
	_, err = shm.Open(0, 2, shm.WithPeerTimeout(0))
	assert.EqualError(t, err, "bad peer timeout 0s: want at least 10ms")
	_, err = shm.Open(0, 2, nil)
	assert.EqualError(t, err, "option 0 is nil")

	job := closeAll(t, []*shm.Transport{must(shm.Open(0, 2)), must(shm.Open(1, 2))})
	a, b := job[0], job[1]
	const noPeers = "the peers' addresses are not known: call SetPeers first"
	both, larger := []string{a.Addr(), b.Addr()}, must(shm.Open(0, 3))
	defer larger.Close()
	assert.EqualError(t, a.Start(new(recorder)), noPeers)
	assert.EqualError(t, a.Send(1, pml.Header{}, nil), noPeers)
	assert.EqualError(t, a.SetPeers(both[:1], nil), "got 1 addresses for 2 ranks")
	assert.EqualError(t, a.SetPeers([]string{"x", a.Addr()}, nil), fmt.Sprintf(`the address of rank 0 is "x", but this is that rank, at %q`, a.Addr()))
	for _, far := range []string{"", "1/2/3.4/5.6/7/30000000000", b.Addr()[:20]} {
		assert.EqualError(t, a.SetPeers([]string{a.Addr(), far}, nil), fmt.Sprintf("rank 1, at %q, shares no memory with this one, and there is no other transport", far))
	}
	assert.EqualError(t, a.SetPeers(both, b), "the other transport is rank 1 of 2, and this one rank 0 of 2")
	assert.EqualError(t, a.SetPeers(both, larger), "the other transport is rank 0 of 3, and this one rank 0 of 2")
	require.NoError(t, a.SetPeers(both, nil))
	assert.EqualError(t, a.SetPeers(both, nil), "the peers' addresses are already set")
	for _, dst := range []int{-1, 0, 2} {
		assert.EqualError(t, a.Send(dst, pml.Header{}, nil), fmt.Sprintf("bad destination %d: want 0 to 1, other than this rank, 0", dst))
	}
	assert.EqualError(t, a.Send(1, pml.Header{}, make([]byte, pml.MaxPayload+1)), "a payload of 262145 bytes is over the limit of 262144")
	require.NoError(t, a.Start(new(recorder)))
	assert.EqualError(t, a.Start(new(recorder)), "the transport is already started")

	require.NoError(t, b.Close())
	assert.ErrorIs(t, b.SetPeers(both, nil), pml.ErrClosed)
	assert.ErrorIs(t, b.Start(new(recorder)), pml.ErrClosed)
}

func TestASmallMessageAllocatesNothingAndNorDoesALargeOne(t *testing.T) {
	if jobtest.Race() {
		t.Skip("the race detector allocates")
	}
	c := jobtest.Shared(t, 2)
	for _, size := range []int{8, 10000, 100000} {
		send, receive := must(c[0].SendInit(1, 0, make([]byte, size))), must(c[1].RecvInit(0, 0, make([]byte, size)))
		once := func() {
			_, _ = receive.Start(), send.Start()
			_, _ = receive.Wait(t.Context())
			_, _ = send.Wait(t.Context())
		}
		once()
		assert.Zero(t, testing.AllocsPerRun(200, once), "%d bytes", size)
	}
}

func TestCloseLeavesNoDescriptor(t *testing.T) {
	// Other tests' descriptors come and go, so it looks for this job's pipes.
	job := jobtest.SharedTransports(t, 3, 1, quiet)
	var bells []string
	for rank, from := range job {
		sendEmpty(t, from, (rank+1)%3, 1)
		bells = append(bells, must(os.Readlink(from.BellPath())))
	}
	for _, transport := range job {
		require.NoError(t, transport.Close())
	}
	for _, fd := range must(filepath.Glob("/proc/self/fd/*")) {
		target, _ := os.Readlink(fd)
		assert.NotContains(t, bells, target)
	}
}

func TestAMessageOfSeveralSingleCopiesComesWhole(t *testing.T) {
	c, out := jobtest.Shared(t, 2), make([]byte, 5<<20)
	_, _ = rand.Read(out)
	must(c[0].Isend(1, 0, out))
	in := make([]byte, len(out))
	must(c[1].Recv(bounded(t), 0, 0, in))
	assert.True(t, bytes.Equal(out, in))
}
