package pml_test

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/testkit/jobtest"
	"github.com/fairmatch/fairmatch/pml"
)

func TestSendrecvRefusesBuffersThatOverlap(t *testing.T) {
	c, buf := jobtest.Local(t, 1)[0], make([]byte, 1<<20)
	for _, halves := range [][2][]byte{{buf, buf}, {buf[:9], buf[8:]}, {buf[8:], buf[:9]}, {buf[4:5], buf}} {
		require.ErrorContains(t, errOf(c.Sendrecv(t.Context(), 0, 0, halves[0], 0, 0, halves[1])), "overlap")
		require.ErrorContains(t, errOf(c.Isendrecv(0, 0, halves[0], 0, 0, halves[1])), "overlap")
	}
	require.Empty(t, c.Endpoint().Snapshot().Comms[0].Unexpected)
	require.NoError(t, errOf(c.Sendrecv(t.Context(), 0, 0, buf[:8], 0, 0, buf[8:])))
	require.NoError(t, errOf(c.Sendrecv(t.Context(), 0, 0, buf[4:4], 0, 0, buf)))
	require.NoError(t, errOf(c.Sendrecv(t.Context(), 0, 0, buf[8:16], 0, 0, buf[:8])))
	for _, ranks := range [][2]int{{pml.ProcNull, pml.ProcNull}, {0, pml.ProcNull}, {pml.ProcNull, 0}} {
		require.NoError(t, errOf(c.Sendrecv(t.Context(), ranks[0], 0, buf[:8], ranks[1], 0, buf[:8])))
	}
}

func TestSendrecvReplaceCopiesNothingAtTheEndsOfALine(t *testing.T) {
	ctx, c, buf := t.Context(), jobtest.Local(t, 1)[0], make([]byte, 8)
	require.Zero(t, testing.AllocsPerRun(20, func() {
		must(c.SendrecvReplace(ctx, 0, 0, pml.ProcNull, 0, buf))
		must(c.SendrecvReplace(ctx, pml.ProcNull, 0, 0, 0, buf))
	}))
}

func TestOnlyAFailedSendWithdrawsItsReceive(t *testing.T) {
	for name, exchange := range map[string]func(ctx context.Context, c *pml.Comm, out, in []byte) (pml.Status, error){
		"Sendrecv": func(ctx context.Context, c *pml.Comm, out, in []byte) (pml.Status, error) {
			return c.Sendrecv(ctx, 1, 7, out, 2, 8, in)
		},
		"Isendrecv": func(ctx context.Context, c *pml.Comm, out, in []byte) (pml.Status, error) {
			return must(c.Isendrecv(1, 7, out, 2, 8, in)).Wait(ctx)
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			net := newSteppedNetwork(t, 3)
			c, in := net.comms[0], make([]byte, large)
			answer := func(size int) { must(net.comms[2].Isend(0, 8, make([]byte, size))); net.flush(2, 0) }

			go func() { quiesce(); answer(4) }()
			require.Equal(t, pml.Status{Source: 2, Tag: 8, Count: 4}, must(exchange(t.Context(), c, nil, in)), name)

			answer(4)
			_, err := exchange(briefly(t), c, make([]byte, large), nil)
			require.Regexp(t, "^send to rank 1, tag 7: context deadline exceeded .*\nrecv from rank 2, tag 8: message truncated .*$", err.Error(), name)

			net.ranks[0].Left(1, nil)
			st, err := exchange(t.Context(), c, nil, in)
			require.EqualError(t, err, "send to rank 1, tag 7: rank 1 has closed", name)
			require.Equal(t, noStatus, st, name)
			require.Empty(t, c.Snapshot().Posted, name)

			answer(large)
			go func() { quiesce(); net.run(net.step) }()
			st, err = exchange(t.Context(), c, nil, in)
			require.EqualError(t, err, "send to rank 1, tag 7: rank 1 has closed", name)
			require.Equal(t, pml.Status{Source: 2, Tag: 8, Count: large}, st, "%s had matched", name)
		})
	}
}

func TestSendrecvReplaceShiftsARing(t *testing.T) {
	onBothJobs(t, func(t *testing.T, job newJob) {
		for _, size := range []int{4, 1 << 20} {
			got := make([]int, 3)
			jobtest.Succeed(t, job(t, 3), func(c *pml.Comm) error {
				buf := numbered(c.Rank(), size)
				_, err := c.SendrecvReplace(t.Context(), (c.Rank()+1)%3, 1, (c.Rank()+2)%3, 1, buf)
				got[c.Rank()] = numberOf(buf)
				return err
			})
			require.Equal(t, []int{2, 0, 1}, got)
		}
	})
}

func TestIsendrecvCompletesWithBothHalves(t *testing.T) {
	onBothJobs(t, func(t *testing.T, job newJob) {
		c, in := job(t, 3), make([]byte, large)
		r := must(c[0].Isendrecv(1, 7, numbered(0, large), 2, 8, in))
		require.False(t, r.Cancel())
		require.Regexp(t, "^send to rank 1, tag 7: .*\nrecv from rank 2, tag 8: ", errOf(r.Wait(briefly(t))).Error())
		require.NoError(t, c[2].Send(t.Context(), 0, 8, numbered(2, large)))
		quiesce()
		require.False(t, isDone(r))
		must(c[1].Recv(t.Context(), 0, 7, make([]byte, large)))
		_, st, err := pml.NewRequestSet(r).Wait(t.Context())
		require.NoError(t, err)
		require.Equal(t, pml.Status{Source: 2, Tag: 8, Count: large}, st)
		require.Equal(t, 2, numberOf(in))

		require.Equal(t, pml.ProcNull, must(must(c[0].Isendrecv(pml.ProcNull, 0, nil, pml.ProcNull, 0, nil)).Wait(t.Context())).Source)

		r = must(c[0].Isendrecv(1, 7, make([]byte, large), 2, 8, in))
		require.NoError(t, c[1].Endpoint().Close())
		jobtest.RequireLeft(t, errOf(r.Wait(t.Context())), 1)
		require.Empty(t, c[0].Endpoint().Snapshot().Comms[0].Posted)
	})
}

func TestEachStartOfSsendInitWaitsForItsReceive(t *testing.T) {
	c := jobtest.Local(t, 2)
	r := must(c[0].SsendInit(1, 7, nil))
	for range 2 {
		require.NoError(t, r.Start())
		require.False(t, isDone(r))
		must(c[1].Recv(t.Context(), 0, 7, nil))
		must(r.Wait(t.Context()))
	}
}
