package pml_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/testkit/jobtest"
	"github.com/fairmatch/fairmatch/pml"
)

func TestATimeoutSaysWhatItWaitedForAndWhy(t *testing.T) {
	const (
		timeout  = ": context deadline exceeded"
		inFlight = "; the library has kept a copy, and the message will still arrive"
	)
	// Rank 1 has room at rank 0 for four messages, and for the bytes of three.
	limits := pml.Limits{EagerBytes: 64, ReserveBytes: 128, PoolBytes: 64, ReserveEnvelopes: 2, PoolEnvelopes: 2}
	type job = []*pml.Comm
	for _, tc := range []struct {
		name string
		tags []int // that rank 1 has sent to rank 0
		call func(ctx context.Context, c job) error
		want string
	}{
		{"nothing has come", nil,
			func(ctx context.Context, c job) error { return errOf(c[0].Recv(ctx, 1, 7, nil)) },
			"recv from rank 1, tag 7" + timeout + " (no message is waiting)"},
		{"the wrong tag", []int{8, 8},
			func(ctx context.Context, c job) error { return errOf(c[0].Probe(ctx, 1, 7)) },
			"probe from rank 1, tag 7" + timeout + " (rank 1 has 2 messages waiting, all with tag 8)"},
		{"the wrong source", []int{7},
			func(ctx context.Context, c job) error { return errOf(c[0].Mprobe(ctx, 2, pml.AnyTag)) },
			"matched probe from rank 2, any tag" + timeout + " (rank 2 has no message waiting; other ranks have 1)"},
		{"a wildcard", []int{8},
			func(ctx context.Context, c job) error { return errOf(c[0].Recv(ctx, pml.AnySource, 7, nil)) },
			"recv from any source, tag 7" + timeout + " (1 message waiting, none with that tag)"},
		{"the message is held at its sender", []int{1, 2, 3, 4, 7},
			func(ctx context.Context, c job) error { return errOf(c[0].Recv(ctx, 1, 7, nil)) },
			"recv from rank 1, tag 7" + timeout + " (rank 1 has 4 messages waiting, with tags 1, 2, 3, 4; its envelopes are used up, so it may be holding more)"},
		{"the message of a wildcard is held", []int{1, 2, 3, 4, 7},
			func(ctx context.Context, c job) error { return errOf(c[0].Recv(ctx, pml.AnySource, 7, nil)) },
			"recv from any source, tag 7" + timeout + " (4 messages waiting, none with that tag; this rank's envelopes are used up, so senders may be holding more)"},
		{"a large send", nil,
			func(ctx context.Context, c job) error { return c[1].Send(ctx, 0, 7, make([]byte, 65)) },
			"send to rank 0, tag 7" + timeout + " (rank 0 has not started a receive for it, which it must because 65 bytes is over the eager limit of 64)" + inFlight},
		{"a synchronous send", nil,
			func(ctx context.Context, c job) error { return c[1].Ssend(ctx, 0, 7, nil) },
			"synchronous send to rank 0, tag 7" + timeout + " (rank 0 has not started a receive for it, which it must because the send is synchronous)" + inFlight},
		{"a send with no bytes", []int{1, 2, 3},
			func(ctx context.Context, c job) error { return c[1].Send(ctx, 0, 7, make([]byte, 64)) },
			"send to rank 0, tag 7" + timeout + " (rank 0 has not started a receive for it, which it must because its budget of bytes is used up)" + inFlight},
		{"another source's message is held", []int{1, 2, 3, 4, 7},
			func(ctx context.Context, c job) error { return errOf(c[0].Recv(ctx, 2, 7, nil)) },
			"recv from rank 2, tag 7" + timeout + " (rank 2 has no message waiting; other ranks have 4)"},
		{"a send with no envelope", []int{1, 2, 3, 4, 5},
			func(ctx context.Context, c job) error { return c[1].Send(ctx, 0, 7, nil) },
			"send to rank 0, tag 7" + timeout + "; nothing was sent: rank 0 has granted no room for more messages that it has not received, so flow control is holding 2 sends here"},
		{"both halves of Sendrecv", nil,
			func(ctx context.Context, c job) error {
				return errOf(c[1].Sendrecv(ctx, 0, 7, make([]byte, 65), 2, 8, nil))
			},
			"send to rank 0, tag 7" + timeout + " (rank 0 has not started a receive for it, which it must because 65 bytes is over the eager limit of 64)" + inFlight +
				"\nrecv from rank 2, tag 8" + timeout + " (no message is waiting)"},
		{"WaitAll", []int{7},
			func(ctx context.Context, c job) error {
				return pml.WaitAll(ctx, must(c[0].Irecv(1, 7, make([]byte, 64))), must(c[0].Irecv(2, 7, nil)))
			},
			"request 1: recv from rank 2, tag 7" + timeout + " (no message is waiting)"},
		{"WaitSome", nil,
			func(ctx context.Context, c job) error {
				return errOf(pml.WaitSome(ctx, nil, must(c[0].Irecv(1, 7, nil)), must(c[0].Irecv(2, 7, nil))))
			},
			"none of 2 active requests has completed; request 1: recv from rank 1, tag 7" + timeout + " (no message is waiting)"},
		{"a barrier at its root", nil,
			func(ctx context.Context, c job) error { must(c[2].Ibarrier()); return c[0].Barrier(ctx) },
			"barrier" + timeout + " (no word from rank 1: it, or a rank that reports through it, has not entered it)"},
		{"a dup at a leaf", nil,
			func(ctx context.Context, c job) error { return errOf(c[1].Dup(ctx, nil)) },
			"dup" + timeout + " (no word from rank 0: some rank that does not report through this one has not entered it)"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			onBothJobs(t, func(t *testing.T, job newJob) {
				c := job(t, 3, pml.WithLimits(limits))
				for _, tag := range tc.tags {
					must(c[1].Isend(0, tag, make([]byte, 64)))
				}
				quiesce()
				err := tc.call(briefly(t), c)
				require.ErrorIs(t, err, context.DeadlineExceeded)
				require.EqualError(t, err, tc.want)
			})
		})
	}
}

func TestATimeoutSaysHowFarATransferHasGot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		net := newSteppedNetwork(t, 2)
		const size = 40 * pml.MaxPayload
		send, receive := must(net.comms[1].Isend(0, 7, make([]byte, size))), must(net.comms[0].Irecv(1, 7, make([]byte, size)))
		net.flush(1, 0) // the envelope
		net.flush(0, 1) // the pull
		net.step(1, 0)
		require.EqualError(t, errOf(receive.Wait(briefly(t))),
			"recv from rank 1, tag 7: context deadline exceeded (matched with rank 1, and 261120 of 10485760 bytes have moved)")
		require.EqualError(t, errOf(send.Wait(briefly(t))),
			"send to rank 0, tag 7: context deadline exceeded (matched with rank 0, and 4177920 of 10485760 bytes have moved)")
	})
}

func TestWaitAllNamesEveryRequestThatFailedOrIsPending(t *testing.T) {
	onBothJobs(t, func(t *testing.T, job newJob) {
		c := job(t, 3)
		list := []*pml.Request{must(c[0].Irecv(1, 0, nil)), must(c[0].Irecv(2, 0, nil))}
		for tag := range 100 {
			list = append(list, must(c[0].Irecv(1, tag, nil)))
		}
		require.NoError(t, c[2].Endpoint().Close())
		err := pml.WaitAll(briefly(t), list...)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		jobtest.RequireLeft(t, err, 2)
		require.Regexp(t, `^request 1: recv from rank 2, tag 0: rank 2 has closed\nrequest 0: .*\nrequest 2: (.|\n)*request 32: .*\nalso pending: requests 33-101$`, err.Error())
		i, _, _, _ := pml.TestAny(list...)
		require.Equal(t, 1, i, "it is still active")
	})
}

func TestErrorsNameTheCommunicatorAndTheWorldRank(t *testing.T) {
	const timeout = ": context deadline exceeded "
	onBothJobs(t, func(t *testing.T, job newJob) {
		world := job(t, 4)
		reversed := createAll(t, world, func(c *pml.Comm) (*pml.Comm, *pml.Request, error) { return c.Isplit(0, -c.Rank(), nil) })
		c := reversed[0]
		require.ErrorContains(t, c.Ssend(briefly(t), 1, 7, nil), "send to rank 1 (world rank 2), tag 7 on communicator 1"+timeout)

		require.NoError(t, world[2].Send(t.Context(), 0, 7, nil))
		quiesce()
		const hint = "(on this communicator, no message is waiting; but one from rank 1 with tag 7 waits on the world communicator)"
		require.EqualError(t, errOf(c.Recv(briefly(t), 1, 7, nil)), "recv from rank 1 (world rank 2), tag 7 on communicator 1"+timeout+hint)
		require.EqualError(t, errOf(c.Probe(briefly(t), pml.AnySource, 7)), "probe from any source, tag 7 on communicator 1"+timeout+hint)
		_, _, err := pml.RecvNew[byte](briefly(t), c, pml.AnySource, 8)
		require.EqualError(t, err, "recv from any source, tag 8 on communicator 1"+timeout+"(no message is waiting)")

		require.NoError(t, world[1].Endpoint().Close())
		require.ErrorContains(t, c.Barrier(t.Context()), "barrier on communicator 1: rank 2 has closed (world rank 1)")
	})
}

func TestAWildcardsTimeoutNamesTheRanksThatHaveLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		world := must(pml.NewLocal(7))
		require.NoError(t, world.Crash(2))
		for rank := 4; rank < 7; rank++ {
			require.NoError(t, world.Comm(rank).Endpoint().Close())
		}
		require.EqualError(t, errOf(world.Comm(0).Recv(briefly(t), pml.AnySource, 7, nil)),
			"recv from any source, tag 7: context deadline exceeded (no message is waiting; rank 2 has failed: it crashed; ranks 4-6 have closed)")
	})
}

func TestOnlyAWildcardsTimeoutListsDeparturesAndNotTooMany(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		net := newSteppedNetwork(t, 69)
		var listed []string
		for rank := 4; rank <= 66; rank += 2 {
			net.ranks[0].Left(rank, nil)
			listed = append(listed, fmt.Sprint(rank))
		}
		net.ranks[0].Left(3, jobtest.ErrCut)
		net.ranks[0].Left(1, jobtest.ErrCrash)
		why := func(source int) string {
			_, text, _ := strings.Cut(errOf(net.comms[0].Recv(briefly(t), source, 7, nil)).Error(), "exceeded ")
			return text
		}
		begins := "(no message is waiting; ranks 1, 3 have failed: the power failed; ranks " + strings.Join(listed, ", ")
		require.Equal(t, begins+" have closed)", why(pml.AnySource))
		net.ranks[0].Left(68, nil)
		require.Equal(t, begins+" and 1 more have closed)", why(pml.AnySource))
		require.Equal(t, "(no message is waiting)", why(2))
	})
}

func TestATimeoutPointsToTheOldestCommunicatorWithAMessageThatWouldFit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		world := jobtest.Local(t, 3)
		pair := createAll(t, world, func(c *pml.Comm) (*pml.Comm, *pml.Request, error) { return c.Isplit(c.Rank()%2, -c.Rank(), nil) })
		var dups [][]*pml.Comm
		for range 8 {
			dups = append(dups, dupAll(t, world))
		}
		hint := func(c *pml.Comm, source, tag int) string {
			_, text, _ := strings.Cut(errOf(c.Recv(briefly(t), source, tag, nil)).Error(), "; but ")
			return strings.TrimSuffix(text, ")")
		}
		must(world[1].Isend(0, 7, nil))
		require.Empty(t, hint(pair[0], pml.AnySource, 7), "its sender is not in the pair")
		must(pair[2].Isend(1, 8, nil))
		require.Empty(t, hint(world[0], 1, 8))
		require.Equal(t, "one from rank 2 with tag 8 waits on communicator 1", hint(world[0], 2, 8))

		for _, c := range dups {
			must(c[2].Isend(0, 9, nil))
		}
		must(pair[0].Recv(t.Context(), 0, 8, nil))
		dups[0][0].SetName("first")
		const want = `one from rank 0 with tag 9 waits on communicator "first"`
		require.Equal(t, want, hint(pair[0], 0, pml.AnyTag))
		require.Equal(t, want, hint(pair[0], pml.AnySource, pml.AnyTag))

		// A wildcard searches only so far.
		for range 999 {
			must(world[2].Isend(0, 5, nil))
		}
		require.Equal(t, "one from rank 0 with tag 5 waits on the world communicator", hint(pair[0], pml.AnySource, 5))
		must(world[2].Isend(0, 5, nil))
		require.Empty(t, hint(pair[0], pml.AnySource, 5))
		require.NotEmpty(t, hint(pair[0], 0, 5))
	})
}

func TestAnErrorGivesAWorldRankOnceAndOnlyForARankThatExists(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		world := must(pml.NewLocal(4))
		defer world.Close()
		c := backwards(t, []*pml.Comm{world.Comm(0), world.Comm(1), world.Comm(2), world.Comm(3)})[0]
		ended, end := context.WithCancel(t.Context())
		end()
		require.EqualError(t, c.Send(ended, 4, 7, nil), "send to rank 4, tag 7 on communicator 1: context canceled; nothing was sent")
		require.EqualError(t, errOf(c.Recv(ended, 0, 7, nil)), "recv from rank 0 (world rank 3), tag 7 on communicator 1: context canceled")

		require.NoError(t, world.Crash(3))
		require.NoError(t, world.Comm(2).Endpoint().Close())
		require.EqualError(t, c.Send(t.Context(), 1, 7, nil), "send to rank 1 (world rank 2), tag 7 on communicator 1: rank 1 has closed")
		require.EqualError(t, errOf(c.Recv(t.Context(), 1, 7, nil)), "recv from rank 1 (world rank 2), tag 7 on communicator 1: rank 1 has closed")
		require.ErrorContains(t, errOf(c.Recv(briefly(t), pml.AnySource, 7, nil)),
			"(no message is waiting; rank 0 (world rank 3) has failed: it crashed; rank 1 (world rank 2) has closed)")
		require.NoError(t, world.Comm(1).Endpoint().Close())
		require.EqualError(t, errOf(c.Recv(t.Context(), pml.AnySource, 7, nil)),
			"recv from any source, tag 7 on communicator 1: every other rank has left: rank 0 has failed: it crashed (world rank 3)")
	})
}
