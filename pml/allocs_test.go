package pml_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/testkit/jobtest"
	"github.com/fairmatch/fairmatch/pml"
)

// The counts are the most for a step, in steady state, and every step moves a message from
// the sender to rank 0.
func TestAllocations(t *testing.T) {
	if jobtest.Race() {
		t.Skip("it has one goroutine, and so no race to find")
	}
	type conversation struct {
		from, to            *pml.Comm
		out, in             []byte
		sendInit, recvInit  *pml.Request
		sendReq, receiveReq *pml.Request // stored, so that the handles are on the heap
	}
	ctx := context.Background()
	var failed error
	check := func(err error) {
		if err != nil {
			failed = err
		}
	}
	status := func(_ pml.Status, err error) { check(err) }

	steps := []struct {
		name      string
		allocs    float64
		eagerOnly bool // the send must return before its receive starts
		step      func(*conversation)
	}{
		{"Send, Iprobe and Recv", 0, true, func(c *conversation) {
			check(c.from.Send(ctx, 0, 1, c.out))
			st, _, err := c.to.Iprobe(pml.AnySource, 1)
			check(err)
			status(c.to.Recv(ctx, st.Source, pml.AnyTag, c.in))
		}},
		{"probes that miss", 0, false, func(c *conversation) {
			_, _, err := c.to.Iprobe(pml.AnySource, 1)
			check(err)
			_, _, err = c.to.Improbe(c.from.Rank(), 1)
			check(err)
		}},
		{"persistent receive", 0, false, func(c *conversation) {
			check(c.recvInit.Start())
			check(c.from.Send(ctx, 0, 1, c.out))
			status(c.recvInit.Wait(ctx))
		}},
		{"persistent send", 0, false, func(c *conversation) {
			check(c.sendInit.Start())
			status(c.to.Recv(ctx, pml.AnySource, 1, c.in))
			status(c.sendInit.Wait(ctx))
		}},
		// One handle for the send, and a share of a slab for the receive.
		{"Isend and Irecv", 1.1, false, func(c *conversation) {
			var err error
			c.receiveReq, err = c.to.Irecv(pml.AnySource, 1, c.in)
			check(err)
			c.sendReq, err = c.from.Isend(0, 1, c.out)
			check(err)
			check(pml.WaitAll(ctx, c.sendReq, c.receiveReq))
		}},
	}
	for _, s := range steps {
		for _, size := range []int{0, 8, 1 << 10, 1 << 20} {
			for sender := range 2 {
				if s.eagerOnly && size == 1<<20 {
					continue
				}
				t.Run(fmt.Sprintf("%s/%d bytes from rank %d", s.name, size, sender), func(t *testing.T) {
					world, err := pml.NewLocal(2)
					require.NoError(t, err)
					defer world.Close()
					c := &conversation{from: world.Comm(sender), to: world.Comm(0), out: make([]byte, size), in: make([]byte, size)}
					c.sendInit, err = c.from.SendInit(0, 1, c.out)
					require.NoError(t, err)
					c.recvInit, err = c.to.RecvInit(pml.AnySource, 1, c.in)
					require.NoError(t, err)

					// AllocsPerRun rounds down, so one run is long enough to take
					// in the rarer work too, such as granting credit.
					run := min(1000, 32<<20/max(size, 1))
					failed = nil
					allocs := testing.AllocsPerRun(8, func() {
						for range run {
							s.step(c)
						}
					})
					require.NoError(t, failed)
					require.LessOrEqual(t, allocs, s.allocs*float64(run))
				})
			}
		}
	}
}

func TestABlockedReceiveAllocatesNothing(t *testing.T) {
	world, err := pml.NewLocal(2)
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	echoed := make(chan error)
	go func() {
		c, buf := world.Comm(1), make([]byte, 8)
		var err error
		for err == nil {
			if _, err = c.Recv(ctx, 0, 1, buf); err == nil {
				err = c.Send(ctx, 0, 1, buf)
			}
		}
		echoed <- err
	}()

	c, buf := world.Comm(0), make([]byte, 8)
	allocs := testing.AllocsPerRun(20, func() {
		for i := 0; i < 100 && err == nil; i++ {
			if err = c.Send(ctx, 1, 1, buf); err == nil {
				_, err = c.Recv(ctx, 1, 1, buf)
			}
		}
	})
	require.NoError(t, err)
	require.Zero(t, allocs)
	require.NoError(t, world.Close())
	require.ErrorIs(t, <-echoed, pml.ErrClosed)
}

// This holds only while Isend is inlined and nothing lets its request escape.
func TestAnIsendWhoseHandleIsNotStoredAllocatesNothing(t *testing.T) {
	if jobtest.Race() || testing.CoverMode() != "" {
		t.Skip("instrumented code is inlined differently")
	}
	ctx, c, buf := t.Context(), jobtest.Local(t, 1)[0], make([]byte, 8)
	require.Zero(t, testing.AllocsPerRun(1000, func() {
		r := must(c.Isend(0, 1, buf))
		must(c.Recv(ctx, 0, 1, buf))
		must(r.Wait(ctx))
	}))
}
