package pml_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/fairmatch/fairmatch/internal/testkit/jobtest"
	"github.com/fairmatch/fairmatch/internal/testkit/ruletest"
	"github.com/fairmatch/fairmatch/pml"
)

func TestClosingTheWorldIsNotAPeersFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := must(pml.NewLocal(4))
		var requests []*pml.Request
		for rank := range 4 {
			c := w.Comm(rank)
			requests = append(requests, must(c.Irecv((rank+1)%4, 0, nil)), must(c.Issend((rank+1)%4, 1, nil)))
		}
		matched := must(w.Comm(0).Mprobe(t.Context(), 3, 1))
		_, changed := w.Comm(3).Departed()
		require.NoError(t, w.Close())
		<-changed
		_, changed = w.Comm(3).Departed()
		<-changed
		for _, r := range requests {
			require.ErrorIs(t, errOf(r.Wait(t.Context())), pml.ErrClosed)
		}
		require.ErrorIs(t, errOf(matched.Recv(t.Context(), nil)), pml.ErrClosed)
		eachCall(t.Context(), w.Comm(2), func(name string, err error) { assert.ErrorIs(t, err, pml.ErrClosed, name) })
	})
}

func TestClosingTheWorldUnderLoad(t *testing.T) {
	for round := range 30 {
		w := must(pml.NewLocal(4, pml.WithLimits(tinyLimits)))
		var ranks errgroup.Group
		busy := make(chan struct{}, 4)
		for rank := range 4 {
			ranks.Go(func() error {
				out, in := make([]byte, 8<<(round%6)), make([]byte, 256)
				for i := 0; ; i++ {
					if i == round {
						busy <- struct{}{}
					}
					if _, err := w.Comm(rank).Sendrecv(t.Context(), (rank+1)%4, 0, out, pml.AnySource, 0, in); err != nil {
						assert.ErrorIs(t, err, pml.ErrClosed)
						assert.NotErrorAs(t, err, new(*pml.PeerError))
						clear(out) // the race detector sees if the library still has them
						clear(in)
						return nil
					}
				}
			})
		}
		<-busy
		require.NoError(t, errors.Join(w.Close(), ranks.Wait()))
	}
}

func TestAWildcardOutlivesAllButTheLastPeer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// No rank has been in contact, so rank 2 has to find out for itself.
		transports, kill := ruletest.Delayed(5, 1)
		c := jobOn(t, transports)
		r := must(c[2].Irecv(pml.AnySource, 0, nil))
		var probing errgroup.Group
		probing.Go(func() error { return errOf(c[2].Probe(t.Context(), pml.AnySource, 0)) })
		kill(1)
		for _, rank := range []int{3, 0, 4} {
			quiesce()
			require.False(t, isDone(r))
			require.NoError(t, c[rank].Endpoint().Close())
		}
		for _, err := range []error{
			errOf(r.Wait(t.Context())), probing.Wait(),
			errOf(c[2].Recv(t.Context(), pml.AnySource, 0, nil)), errOf(c[2].Probe(t.Context(), pml.AnySource, 0)),
		} {
			require.ErrorContains(t, err, "every other rank has left: rank 1 has failed: killed")
			require.ErrorIs(t, err, ruletest.ErrKilled)
		}
		gone, _ := c[2].Departed()
		require.Equal(t, []*pml.PeerError{{Rank: 0}, {Rank: 1, Err: ruletest.ErrKilled}, {Rank: 3}, {Rank: 4}}, gone)

		// A loop that drains what they sent ends quietly, and the rank has itself.
		_, found, err := c[2].Iprobe(pml.AnySource, 0)
		require.False(t, found)
		require.NoError(t, err)
		_, _, err = c[2].Improbe(3, 0)
		jobtest.RequireLeft(t, err, 3)
		must(c[2].Isend(2, 0, nil))
		must(c[2].Recv(t.Context(), pml.AnySource, 0, nil))
	})
}

func TestADepartureEndsSendsAndReceivesAtEveryStage(t *testing.T) {
	const size = 20 * pml.MaxPayload
	net := newSteppedNetwork(t, 2, pml.WithLimits(pml.Limits{ReserveEnvelopes: 2, PoolEnvelopes: 1}))
	c, peer, buf := net.comms[0], net.comms[1], make([]byte, size)
	must(peer.Isend(0, 0, buf))
	must(peer.Isend(0, 1, buf))
	must(peer.Irecv(0, 0, make([]byte, size)))
	stages := map[string]*pml.Request{
		"streaming": must(c.Isend(1, 0, buf)), "announced": must(c.Isend(1, 1, buf)),
		"pulling": must(c.Irecv(1, 0, make([]byte, size))), "posted": must(c.Irecv(1, 2, nil)),
	}
	net.flush(1, 0)
	net.flush(0, 1)
	for range 4 {
		net.step(1, 0)
	}
	for range 3 {
		stages["held"] = must(c.Isend(1, 2, nil))
	}
	matched := must(c.Mprobe(t.Context(), 1, 1))
	for name, r := range stages {
		require.False(t, isDone(r), name)
	}

	net.ranks[0].Left(1, io.EOF)
	net.ranks[0].Left(1, nil) // only the first counts
	stages["matched"] = must(matched.Irecv(nil))
	for name, r := range stages {
		_, _, err := r.Test()
		require.ErrorIs(t, err, io.EOF, name)
		jobtest.RequireLeft(t, err, 1)
	}
	require.Equal(t, pml.PeerSnapshot{Rank: 1, Left: "rank 1 has failed: EOF"}, peerAt(c, 1))
}

// A gate holds up whoever passes it until it is opened.
type gate chan struct{}

func (g gate) Read([]byte) (int, error) { <-g; return 0, io.EOF }

func TestABufferIsNotGivenBackWhileTheTransportHasIt(t *testing.T) {
	for name, interrupt := range map[string]func(net *steppedNetwork, rank int){
		"Close": func(net *steppedNetwork, rank int) { _ = net.comms[rank].Endpoint().Close() },
		"Left":  func(net *steppedNetwork, rank int) { net.ranks[rank].Left(1-rank, io.EOF) },
	} {
		t.Run(name+" during a read", func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				net, reading := newSteppedNetwork(t, 2, pml.WithLimits(tinyLimits)), make(gate)
				r, p := dataPacket(net)
				go func() {
					_ = net.ranks[0].DeliverFrom(1, p.header, len(p.payload), io.MultiReader(reading, bytes.NewReader(p.payload)))
				}()
				synctest.Wait()
				go interrupt(net, 0)
				synctest.Wait()
				assert.False(t, isDone(r))
				close(reading)
				require.Error(t, errOf(r.Wait(t.Context())))
			})
		})
		t.Run(name+" during a write", func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				net, writing := newSteppedNetwork(t, 2), make(gate)
				r := must(net.comms[1].Isend(0, 5, make([]byte, 2*pml.MaxPayload)))
				must(net.comms[0].Irecv(1, 5, make([]byte, 2*pml.MaxPayload)))
				net.flush(1, 0)
				net.ranks[1].onSend = func(packet) error { <-writing; return nil }
				go net.flush(0, 1)
				synctest.Wait()
				go interrupt(net, 1)
				synctest.Wait()
				assert.False(t, isDone(r))
				close(writing)
				require.Error(t, errOf(r.Wait(t.Context())))
			})
		})
	}
}

func TestAContextThatEndsInMidTransferLosesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const size = 20 * pml.MaxPayload
		net := newSteppedNetwork(t, 2)
		out, in := numbered(7, size), make([]byte, size)
		ctx, cancel := context.WithCancel(t.Context())
		var sending, receiving errgroup.Group
		sending.Go(func() error { return net.comms[1].Send(ctx, 0, 5, out) })
		receiving.Go(func() error { return errOf(net.comms[0].Recv(ctx, 1, 5, in)) })
		synctest.Wait()
		net.flush(1, 0)
		net.flush(0, 1)
		net.step(1, 0)

		cancel()
		require.ErrorIs(t, sending.Wait(), pml.ErrInFlight)
		clear(out)
		synctest.Wait()
		net.run(net.step)
		require.NoError(t, receiving.Wait())
		require.Equal(t, 7, numberOf(in))
	})
}

func TestASendWaitsForTheTransportEvenAfterItsContextEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		net, writing := newSteppedNetwork(t, 2), make(gate)
		ctx, cancel := context.WithCancel(t.Context())
		sent := make(chan error, 1)
		go func() { sent <- net.comms[1].Send(ctx, 0, 5, make([]byte, large)) }()
		synctest.Wait()
		must(net.comms[0].Irecv(1, 5, make([]byte, large)))
		net.flush(1, 0)
		net.ranks[1].onSend = func(packet) error { <-writing; return nil }
		go net.flush(0, 1)
		synctest.Wait()
		cancel()
		synctest.Wait()
		assert.Empty(t, sent)
		close(writing)
		require.NoError(t, <-sent)
	})
}

func TestRecvNewOfAMessageWhoseSenderHasLeft(t *testing.T) {
	c := jobtest.Local(t, 2)
	must(c[1].Isend(0, 5, make([]byte, large)))
	require.NoError(t, c[1].Endpoint().Close())
	buf, st, err := pml.RecvNew[byte](t.Context(), c[0], pml.AnySource, pml.AnyTag)
	jobtest.RequireLeft(t, err, 1)
	require.Nil(t, buf)
	require.Equal(t, pml.Status{Source: 1, Tag: 5}, st)
}
