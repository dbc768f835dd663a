package ruletest

import (
	"bytes"
	"fmt"

	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/pml"
)

// everyWay delivers out, from rank 1 with tag 5, into a buffer with this much
// room, by each order of events and kind of call. The buffer is followed by
// bytes that must stay untouched.
func everyWay(t *trial, out []byte, room int, check func(way string, st pml.Status, in []byte, err error)) {
	to, from := t.world[0], t.world[1]
	for _, start := range []func(int, int, []byte) (*pml.Request, error){from.Isend, from.Issend} {
		send := func() { t.sends = append(t.sends, t.started(start(0, 5, out))) }
		for _, way := range []struct {
			name    string
			receive func(in []byte) (pml.Status, error)
		}{
			{"Irecv, then the message", func(in []byte) (pml.Status, error) {
				r := t.started(to.Irecv(pml.AnySource, pml.AnyTag, in))
				send()
				return r.Wait(t.ctx)
			}},
			{"Recv, then the message", func(in []byte) (st pml.Status, err error) {
				result := t.spawn(func() (err error) { st, err = to.Recv(t.ctx, 1, pml.AnyTag, in); return err })
				t.blocked(to, 1)
				send()
				err = result()
				return st, err
			}},
			{"the message, then Recv", func(in []byte) (pml.Status, error) {
				send()
				t.arrived(to, 1)
				return to.Recv(t.ctx, pml.AnySource, pml.AnyTag, in)
			}},
			{"the message, then a persistent receive", func(in []byte) (pml.Status, error) {
				send()
				t.arrived(to, 1)
				r := t.started(to.RecvInit(1, pml.AnyTag, in))
				require.NoError(t, r.Start())
				return r.Wait(t.ctx)
			}},
			{"a matched probe", func(in []byte) (pml.Status, error) {
				send()
				msg, err := to.Mprobe(t.ctx, pml.AnySource, pml.AnyTag)
				require.NoError(t, err)
				require.Equal(t, len(out), msg.Status().Count)
				return msg.Recv(t.ctx, in)
			}},
		} {
			in := blanks(room + 16)
			st, err := way.receive(in[:room])
			name := fmt.Sprintf("%s: %d bytes into %d", way.name, len(out), room)
			check(name, st, in[:room], err)
			require.True(t, untouched(in[room:]), "%s: it wrote beyond the buffer", name)
			t.sendsComplete()
			t.findsNothing(to, pml.AnySource, pml.AnyTag)
		}
	}
}

func rule08ALongMessageIsTruncated(t *trial) {
	c := t.open(2)
	for _, room := range []int{0, 1, t.size / 2, t.size - 1} {
		everyWay(t, t.message(1), room, func(way string, st pml.Status, in []byte, err error) {
			require.ErrorIs(t, err, pml.ErrTruncated, way)
			require.ErrorContains(t, err, "rank 1, tag 5", way)
			require.Equal(t, pml.Status{Source: 1, Tag: 5, Count: room}, st, way)
			require.True(t, bytes.Equal(t.message(1)[:room], in), way)
		})
	}
	t.isend(c[1], 0, 5, 2)
	t.recv(c[0], 1, 5, delivery{1, 5, 2})
}

func rule09AShortMessageLeavesTheRestUntouched(t *trial) {
	t.open(2)
	for _, out := range [][]byte{nil, content(1, 3), t.message(1)} {
		for _, room := range []int{len(out), t.size + 9} {
			everyWay(t, out, room, func(way string, st pml.Status, in []byte, err error) {
				require.NoError(t, err, way)
				require.Equal(t, pml.Status{Source: 1, Tag: 5, Count: len(out)}, st, way)
				require.True(t, bytes.Equal(out, in[:len(out)]), way)
				require.True(t, untouched(in[len(out):]), way)
			})
		}
	}
}

func rule10ACompletedSendHasLetGoOfItsBuffer(t *trial) {
	c := t.open(2)
	buf := t.buffer()
	persistent := t.started(c[1].SendInit(0, 5, buf))
	sends := []func() error{
		func() error { return c[1].Send(t.ctx, 0, 5, buf) },
		func() error { return errOf(t.started(c[1].Isend(0, 5, buf)).Wait(t.ctx)) },
		func() error { return errOf(t.started(persistent, persistent.Start()).Wait(t.ctx)) },
		func() error { return errOf(c[1].Sendrecv(t.ctx, 0, 5, buf, pml.ProcNull, 0, nil)) },
	}
	n := t.many(40)
	sendAll := func() {
		for id := range n {
			copy(buf, t.message(id))
			require.NoError(t, sends[id%len(sends)]())
			clear(buf)
		}
	}

	receives := make([]receive, n)
	for id := range receives {
		receives[id] = t.irecv(c[0], 1, 5)
	}
	sendAll()
	for id, r := range receives {
		t.gets(r, delivery{1, 5, id})
	}

	if t.eager() { // these complete with no receive at all
		sendAll()
		for id := range n {
			t.recv(c[0], 1, 5, delivery{1, 5, id})
		}
	}
}

func rule11ASynchronousSendWaitsForItsReceive(t *trial) {
	c := t.open(2)
	for _, out := range [][]byte{t.message(1), nil} {
		send := t.started(c[1].Issend(0, 5, out))
		t.settle()
		t.pending(send)
		require.NoError(t, errOf(c[0].Probe(t.ctx, 1, 5)))
		t.settle()
		t.pending(send)
		msg, err := c[0].Mprobe(t.ctx, 1, 5)
		require.NoError(t, err)
		t.settle()
		t.pending(send)

		r := t.started(msg.Irecv(t.buffer()))
		require.NoError(t, errOf(send.Wait(t.ctx)))
		require.NoError(t, errOf(r.Wait(t.ctx)))
	}

	// A matched probe that was blocked first is not enough either.
	var msg *pml.Message
	probed := t.spawn(func() (err error) { msg, err = c[0].Mprobe(t.ctx, 1, 5); return err })
	t.blocked(c[0], 1)
	sent := t.spawn(func() error { return c[1].Ssend(t.ctx, 0, 5, t.message(2)) })
	require.NoError(t, probed())
	t.settle()
	require.Equal(t, 1, peerOf(c[1], 0).Announced)
	buf := t.buffer()
	t.gets(receive{t.started(msg.Irecv(buf)), buf}, delivery{1, 5, 2})
	require.NoError(t, sent())
}

func rule12SendsToSelfAndRoundARing(t *trial) {
	const n = 4
	c := t.open(n)
	r := t.irecv(c[2], 2, 5)
	require.NoError(t, c[2].Ssend(t.ctx, 2, 5, t.message(1)))
	t.gets(r, delivery{2, 5, 1})
	backlog := t.many(600)
	for id := range backlog {
		t.isend(c[2], 2, 5, id)
	}
	for id := range backlog {
		t.recv(c[2], pml.AnySource, 5, delivery{2, 5, id})
	}
	t.sendsComplete()

	// A shift of 0 is a ring of one, and a shift of 2 makes pairs.
	t.together(n, func(rank int) error {
		in := t.buffer()
		for shift := range 2 * n {
			source := (rank + 2*n - shift) % n
			st, err := c[rank].Sendrecv(t.ctx, (rank+shift)%n, shift, t.message(rank), source, shift, in)
			if err != nil {
				return err
			}
			if got := deliveryOf(st, in); got != (delivery{source, shift, source}) {
				return fmt.Errorf("rank %d got %+v in shift %d", rank, got, shift)
			}
		}
		return nil
	})
}

func rule13ProgressNeedsNoWait(t *trial) {
	// The pools are small, so progress also depends on credit coming back.
	c := t.open(2, pml.WithLimits(pml.Limits{PoolEnvelopes: 8, PoolBytes: 4096}))
	n := t.many(1000)

	// The receiver makes no call after it has posted.
	receives := make([]receive, n+1)
	for id := range receives {
		receives[id] = t.irecv(c[0], 1, 5)
	}
	for id := range n {
		require.NoError(t, c[1].Send(t.ctx, 0, 5, t.message(id)))
	}
	require.NoError(t, c[1].Ssend(t.ctx, 0, 5, t.message(n)))
	for id, r := range receives {
		t.gets(r, delivery{1, 5, id})
	}

	// The sender makes none after it has started.
	for id := range n {
		t.isend(c[1], 0, 5, id)
	}
	for id := range n {
		t.recv(c[0], 1, 5, delivery{1, 5, id})
	}
	t.sendsComplete()

	// Neither makes any, and the channels are asked for before or after.
	r := t.irecv(c[0], 1, 5)
	received := r.Done()
	sent := t.isend(c[1], 0, 5, 1).Done()
	t.await(received)
	t.await(sent)
	require.Equal(t, 1, idOf(r.buf))

	r = t.irecv(c[0], 1, 5)
	t.await(t.isend(c[1], 0, 5, 2).Done())
	t.await(r.Done())
	require.Equal(t, 2, idOf(r.buf))

	// A wait for one request does not keep another from completing.
	other := t.spawn(func() error { return errOf(c[0].Recv(t.ctx, 1, 6, nil)) })
	t.blocked(c[0], 1)
	r = t.irecv(c[0], 1, 5)
	require.NoError(t, c[1].Ssend(t.ctx, 0, 5, t.message(3)))
	require.NoError(t, c[1].Send(t.ctx, 0, 6, nil))
	require.NoError(t, other())
	t.gets(r, delivery{1, 5, 3})
}
