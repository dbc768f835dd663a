package tcp_test

import (
	"bytes"
	"fmt"
	"os"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/traits"
	"github.com/fairmatch/fairmatch/pml"
	"github.com/fairmatch/fairmatch/transport/tcp"
)

func TestPacketsMoveAfterAPollerLeavesWithoutNotice(t *testing.T) {
	// On one core, the poller gets each packet before the event loop can.
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	job := quietJob(t, 2, "default")
	in, w, ctx := start(t, job[0]), joinAs(t, 1, job[0]), bounded(t)
	for range 10 {
		for w.write(packetOf(nil)); len(in) == 0 && ctx.Err() == nil; {
			job[0].Poll()
		}
		in.next(t)

		w.write(packetOf([]byte("unattended")))
		require.Equal(t, "unattended", string(in.next(t).payload))
	}
}

func TestOnlyAPlainTransportCanBePolled(t *testing.T) {
	eachKind(t, func(t *testing.T, kind string) {
		assert.Equal(t, traits.New(30*time.Second, kind != "default"), traits.Of(listen(t, 0, 1, kinds[kind]...)))
	})
}

// writes returns the number of writes that this process has asked of the system.
func writes(t *testing.T) (n int) {
	counts, err := os.ReadFile("/proc/self/io")
	if err != nil {
		t.Skipf("this kernel does not count writes: %v", err)
	}
	_, counts, _ = bytes.Cut(counts, []byte("syscw:"))
	_, err = fmt.Sscan(string(counts), &n)
	require.NoError(t, err)
	return n
}

func TestABurstOfSmallPacketsSharesItsWrites(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	const burst = 1000
	eachKind(t, func(t *testing.T, kind string) {
		job := newJob(t, 2, append(kinds[kind], tcp.StretchBurstGap())...)
		start(t, job[0])
		in := start(t, job[1])
		require.NoError(t, job[0].Send(1, pml.Header{}, nil))
		in.next(t)

		before := writes(t)
		for range burst {
			require.NoError(t, job[0].Send(1, pml.Header{}, []byte("8 bytes.")))
		}
		for range burst {
			in.next(t)
		}
		assert.Less(t, writes(t)-before, burst/10)
	})
}
