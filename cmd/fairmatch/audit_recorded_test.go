package main

import (
	"context"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/policyname"
	"github.com/fairmatch/fairmatch/pml"
)

func TestAuditAndReplayAgreeWithTheSnapshotOfARecordedRun(t *testing.T) {
	const ranks = 7
	for _, p := range policyname.All() {
		t.Run(p.Name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var recorded strings.Builder
				world, err := pml.NewLocal(ranks, pml.WithPolicy(p.Policy), pml.WithTrace(0, &recorded))
				require.NoError(t, err)
				defer world.Close()
				runEveryKindOfReceive(t, world)
				snapshot := world.Comm(0).Endpoint().Snapshot().Comms[0]
				require.NoError(t, world.Close())

				served := make([]int, ranks)
				for _, s := range snapshot.Sources {
					served[s.Source] = s.Served
				}
				got := auditAsJSON(t, 0, recorded.String(), "-")
				assert.Positive(t, got.MaxBypass)
				assert.Equal(t, snapshot.MaxBypass, got.MaxBypass)
				assert.Equal(t, snapshot.MaxWait, got.MaxWait)
				assert.Equal(t, served, got.Served)

				status, stdout, _ := fairmatch(t, recorded.String(), "replay", "-", "--policy", p.Name)
				assert.Zero(t, status, stdout)
			})
		})
	}
}

// runEveryKindOfReceive sends to rank 0 in bursts, so that its queues are deep
// at some times and its calls block at others.
func runEveryKindOfReceive(t *testing.T, world *pml.World) {
	const large = 1 << 17 // goes by rendezvous
	ctx, stop := context.WithCancel(t.Context())
	defer synctest.Wait()
	defer stop()
	random := rand.New(rand.NewPCG(1, 2))
	c, payload := world.Comm(0), make([]byte, large)
	check := func(err error) {
		if ctx.Err() == nil {
			assert.NoError(t, err)
		}
	}
	// Messages longer than a receive's buffer are matched all the same.
	receives := []func(source, tag int){
		func(source, tag int) { _, _, err := c.Iprobe(source, tag); check(err) },
		func(source, tag int) { _, _, err := c.Improbe(source, tag); check(err) },
		func(source, tag int) { _, err := c.Probe(ctx, source, tag); check(err) },
		func(source, tag int) { _, err := c.Mprobe(ctx, source, tag); check(err) },
		func(source, tag int) { _, _ = c.Recv(ctx, source, tag, nil) },
		func(source, tag int) {
			if request, err := c.Irecv(source, tag, nil); assert.NoError(t, err) {
				request.Cancel()
			}
		},
		func(source, tag int) {
			if request, err := c.RecvInit(source, tag, nil); assert.NoError(t, err) {
				check(request.Start())
			}
		},
	}
	for step := range 3000 {
		source, tag := 1+random.IntN(world.Size()-1), random.IntN(3)
		if sendsInTen := []int{7, 1}[step/250%2]; random.IntN(10) < sendsInTen {
			_, err := world.Comm(source).Isend(0, tag, payload[:[]int{0, 8, 8, large}[random.IntN(4)]])
			require.NoError(t, err)
		} else {
			source = []int{source, pml.AnySource, pml.AnySource}[random.IntN(3)]
			tag = []int{tag, tag, pml.AnyTag}[random.IntN(3)]
			go receives[random.IntN(len(receives))](source, tag)
		}
		synctest.Wait()
	}
}
