package pml_test

import (
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/testkit/jobtest"
	"github.com/fairmatch/fairmatch/pml"
)

// Between local ranks, callers do the copying, and one may do another's. In these
// tests rank 1 is copying a long message from rank 0 when rank 2 asks for its own.

// receiveLong starts that receive, and returns once it has matched.
func receiveLong(t *testing.T, c []*pml.Comm, out, in []byte) (returned func() bool) {
	must(c[0].Isend(1, 0, out))
	var receiving sync.WaitGroup
	var done atomic.Bool
	receiving.Go(func() {
		assert.NoError(t, errOf(c[1].Recv(t.Context(), 0, 0, in)))
		done.Store(true)
	})
	t.Cleanup(receiving.Wait)
	for peerAt(c[0], 1).Announced > 0 {
		runtime.Gosched()
	}
	return done.Load
}

func TestAReceiveReturnsWhileOthersKeepItsSenderBusy(t *testing.T) {
	const size, window, stream = mebibyte, 1000, 10_000
	ctx, c, out := t.Context(), jobtest.Local(t, 3), make([]byte, 32*size)
	for range stream {
		must(c[0].Isend(2, 0, out[:size]))
	}
	receives, in := make([]*pml.Request, window), make([]byte, size) // they are filled one at a time
	for i := range receives {
		receives[i] = must(c[2].RecvInit(0, 0, in))
	}
	returned := receiveLong(t, c, out, make([]byte, len(out)))
	for n := 0; !returned(); n++ {
		require.Less(t, n, stream, "rank 1 is still in Recv, with its message whole")
		must(receives[n%window].Wait(ctx))
		require.NoError(t, receives[n%window].Start())
	}
}

func TestCloseWaitsForACopyIntoItsBuffer(t *testing.T) {
	out, in, own := make([]byte, 16*mebibyte), make([]byte, 16*mebibyte), make([]byte, 16*mebibyte)
	for range 10 {
		t.Run("", func(t *testing.T) {
			c := jobtest.Local(t, 3)
			must(c[0].Isend(2, 0, out))
			receiveLong(t, c, out, in)
			r := must(c[2].Irecv(0, 0, own))
			for {
				if _, err := r.Wait(ended()); err == nil || !strings.Contains(err.Error(), "and 0 of") {
					break
				}
			}
			require.NoError(t, c[2].Endpoint().Close())
			require.True(t, isDone(r), "the library is still writing to the buffer")
		})
	}
}
