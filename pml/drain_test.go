package pml_test

import (
	"runtime"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/pml"
)

// Nothing has made rank 2 look in its ring, so its engine is empty when the
// directed receive begins.
func TestABlockingReceiveUsesUpItsSourcesTurn(t *testing.T) {
	ctx := t.Context()
	for name, receive := range map[string]func(c *pml.Comm){
		"Recv":     func(c *pml.Comm) { must(c.Recv(ctx, 0, 0, nil)) },
		"Mprobe":   func(c *pml.Comm) { must(c.Mprobe(ctx, 0, 0)) },
		"Sendrecv": func(c *pml.Comm) { must(c.Sendrecv(ctx, pml.ProcNull, 0, nil, 0, 0, nil)) },
	} {
		c := busyJob(t, 3)
		for _, source := range []int{0, 0, 1} {
			must(c[source].Isend(2, 0, nil))
		}
		receive(c[2])
		assert.Equal(t, 1, must(c[2].Probe(ctx, pml.AnySource, 0)).Source, name)
		assert.Equal(t, 3, c[2].Snapshot().MaxDepth, name)
	}
}

// A probe that spins leaves the ring open. With one thread, the message and its
// receive both come while the probe has yielded. It spins there only if the rank's
// last spin paid, which is so in most new jobs.
func TestABlockedProbeSeesAMessageBeforeALaterReceiveTakesIt(t *testing.T) {
	for job := range 20 {
		synctest.Test(t, func(t *testing.T) {
			c := busyJob(t, 2)
			defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
			ctx, probed := briefly(t), make(chan error)
			go func() { probed <- errOf(c[0].Probe(ctx, 1, 0)) }()
			for len(c[0].Snapshot().Probes) == 0 {
				runtime.Gosched()
			}
			must(c[1].Isend(0, 0, nil))
			must(c[0].Irecv(1, 0, nil))
			require.NoError(t, <-probed, "job %d", job)
		})
	}
}
