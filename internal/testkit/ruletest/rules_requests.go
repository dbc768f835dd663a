package ruletest

import (
	"bytes"
	"context"
	"errors"
	"runtime"

	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/pml"
)

func rule14APersistentRequestMatchesAsAFreshOne(t *trial) {
	c := t.open(3)
	r := t.recvInit(c[0], pml.AnySource, pml.AnyTag)
	for id := range 8 {
		source, messageFirst := 1+id%2, id%4 < 2
		if messageFirst {
			t.isend(c[source], 0, id, id)
			t.arrived(c[0], 1)
		}
		require.NoError(t, r.Start())
		require.ErrorContains(t, r.Start(), "is active")
		if !messageFirst {
			t.isend(c[source], 0, id, id)
		}
		t.gets(r, delivery{source, id, id})

		st, err := r.Wait(t.ctx)
		require.NoError(t, err)
		require.Equal(t, emptyStatus, st)
	}

	// Its place among the posted receives is that of its start, not its creation.
	before := t.irecv(c[0], 1, 5)
	require.NoError(t, r.Start())
	after := t.irecv(c[0], 1, 5)
	out := t.buffer()
	send := t.started(c[1].SendInit(0, 5, out))
	for id, r := range []receive{before, r, after} {
		copy(out, t.message(id))
		require.NoError(t, send.Start())
		require.ErrorContains(t, send.Start(), "is active")
		require.NoError(t, errOf(send.Wait(t.ctx)))
		t.gets(r, delivery{1, 5, id})
	}

	// It takes turns among sources, as fresh receives do.
	for id := range 6 {
		t.isend(c[1+id/3], 0, 5, id)
		t.arrived(c[0], 1+id) // the first to arrive has the first turn
	}
	for _, id := range []int{0, 3, 1, 4, 2, 5} {
		require.NoError(t, r.Start())
		t.gets(r, delivery{1 + id/3, 5, id})
	}
	t.sendsComplete()
}

func rule15AReceiveIsCancelledOrCompletes(t *trial) {
	c := t.open(2)
	r := t.recvInit(c[0], pml.AnySource, 5)
	require.NoError(t, r.Start())
	woken, done := t.spawn(func() error { return errOf(r.Wait(t.ctx)) }), r.Done()
	t.settle()
	require.True(t, r.Cancel())
	require.False(t, r.Cancel())
	require.ErrorIs(t, woken(), pml.ErrCanceled)
	t.await(done)
	t.isend(c[1], 0, 5, 1)
	t.arrived(c[0], 1)
	t.finds(c[0], 1, 5, t.status(1, 5))
	require.True(t, untouched(r.buf))
	require.NoError(t, r.Start())
	require.False(t, r.Cancel(), "it has matched")
	t.gets(r, delivery{1, 5, 1})

	// The message has arrived, though nobody has looked.
	late := t.irecv(c[0], 1, 5)
	t.isend(c[1], 0, 5, 2)
	if !t.local() {
		t.blocked(c[0], 0)
	}
	require.False(t, late.Cancel())
	t.gets(late, delivery{1, 5, 2})
	t.sendsComplete()

	for id := range t.many(100) {
		r := t.irecv(c[0], 1, 5)
		sent := t.spawn(func() error { return c[1].Send(t.ctx, 0, 5, t.message(id)) })
		for range id % 8 {
			runtime.Gosched()
		}
		if r.Cancel() {
			require.ErrorIs(t, errOf(r.Wait(t.ctx)), pml.ErrCanceled)
			t.recv(c[0], 1, 5, delivery{1, 5, id})
			require.True(t, untouched(r.buf))
		} else {
			t.gets(r, delivery{1, 5, id})
		}
		require.NoError(t, sent())
	}
}

func rule16WaitAnyTakesTheFirstToComplete(t *trial) {
	c := t.open(2)
	order := []int{2, 0, 3, 1}
	completed := func() []*pml.Request {
		var receives []receive
		for tag := range order {
			receives = append(receives, t.irecv(c[0], 1, tag))
		}
		for _, tag := range order {
			if t.isend(c[1], 0, tag, tag); !t.local() {
				t.await(receives[tag].Done())
			}
		}
		return requestsOf(receives)
	}
	waitAny := func(requests ...*pml.Request) (int, pml.Status, bool, error) {
		i, st, err := pml.WaitAny(t.ctx, requests...)
		return i, st, true, err
	}
	for _, takeOne := range []func(...*pml.Request) (int, pml.Status, bool, error){waitAny, pml.TestAny} {
		requests := completed()
		for _, want := range order {
			i, st, done, err := takeOne(requests...)
			require.NoError(t, err)
			require.True(t, done)
			require.Equal(t, want, i)
			require.Equal(t, t.status(1, want), st)
		}
		for _, list := range [][]*pml.Request{requests, nil, {nil, t.recvInit(c[0], 1, 5).Request}} {
			i, _, done, err := takeOne(list...)
			require.ErrorIs(t, err, pml.ErrNoneActive)
			require.True(t, done)
			require.Equal(t, -1, i)
		}
	}
	waitSome := func(requests ...*pml.Request) ([]int, error) { return pml.WaitSome(t.ctx, requests...) }
	for _, takeSome := range []func(...*pml.Request) ([]int, error){waitSome, pml.TestSome} {
		requests := completed()
		indices, err := takeSome(requests...)
		require.NoError(t, err)
		require.Equal(t, order, indices)
		require.ErrorIs(t, errOf(takeSome(requests...)), pml.ErrNoneActive)
	}
	t.sendsComplete()
}

func rule17AnEndedContextLosesNothing(t *trial) {
	const room = 3 // envelopes
	c := t.open(2, pml.WithLimits(pml.Limits{ReserveEnvelopes: room - 1, PoolEnvelopes: 1}))

	// Wait returns, and the request stays active.
	r := t.irecv(c[0], 1, 5)
	err := t.interrupt(func(ctx context.Context) error { return errOf(r.Wait(ctx)) }, t.settle)
	require.ErrorIs(t, err, context.Canceled)
	t.isend(c[1], 0, 5, 1)
	t.gets(r, delivery{1, 5, 1})

	// Recv is withdrawn.
	in := t.buffer()
	recv := func(ctx context.Context) error { return errOf(c[0].Recv(ctx, 1, 5, in)) }
	require.ErrorIs(t, t.interrupt(recv, func() { t.blocked(c[0], 1) }), context.Canceled)
	t.isend(c[1], 0, 5, 2)
	t.recv(c[0], 1, 5, delivery{1, 5, 2})
	require.True(t, untouched(in))

	// Recv succeeds once it has matched, and in a race it is one or the other.
	for id := range t.many(40) {
		err := t.interrupt(recv, func() {
			t.blocked(c[0], 1)
			if t.isend(c[1], 0, 5, id); id%2 == 0 {
				t.blocked(c[0], 0)
			}
		})
		if id%2 == 1 && errors.Is(err, context.Canceled) {
			err = recv(t.ctx)
		}
		require.NoError(t, err)
		require.Equal(t, id, idOf(in))
	}
	t.sendsComplete()

	// The envelope has left, so the library keeps a copy.
	out := bytes.Clone(t.message(3))
	send := c[1].Send
	if t.eager() {
		send = c[1].Ssend
	}
	err = t.interrupt(func(ctx context.Context) error { return send(ctx, 0, 5, out) }, func() { t.waiting(c[0], 1) })
	require.ErrorIs(t, err, context.Canceled)
	require.ErrorIs(t, err, pml.ErrInFlight)
	clear(out)
	t.recv(c[0], 1, 5, delivery{1, 5, 3})

	// Flow control holds it, so nothing has left.
	for id := range room {
		t.isend(c[1], 0, 5, id)
	}
	t.waiting(c[0], room)
	err = t.interrupt(func(ctx context.Context) error { return c[1].Send(ctx, 0, 5, t.message(99)) }, func() {
		t.until("the send is held", func() bool { return peerOf(c[1], 0).Held == 1 })
		t.isend(c[1], 0, 5, room)
	})
	require.ErrorIs(t, err, context.Canceled)
	require.NotErrorIs(t, err, pml.ErrInFlight)
	require.ErrorContains(t, err, "nothing was sent")
	for id := range room + 1 {
		t.recv(c[0], 1, 5, delivery{1, 5, id})
	}
	t.sendsComplete()
	t.settle()
	t.findsNothing(c[0], pml.AnySource, pml.AnyTag)
}

// That no goroutine is left is checked after every test, this one included.
func rule18ClosingWakesEveryWaiter(t *trial) {
	t.open(2, pml.WithLimits(pml.Limits{ReserveEnvelopes: 2, PoolEnvelopes: 1}))
	world, c := t.world[0], t.dup()[0]
	irecv := func() *pml.Request { return t.irecv(world, 1, 5).Request }
	ssend := func() error { return c.Ssend(t.ctx, 1, 5, t.message(1)) }
	r := []*pml.Request{irecv(), irecv(), irecv(), irecv(), irecv()}
	done := r[4].Done()
	calls := map[string]func() error{
		"Recv":     func() error { return errOf(c.Recv(t.ctx, pml.AnySource, 5, t.buffer())) },
		"Probe":    func() error { return errOf(c.Probe(t.ctx, 1, 5)) },
		"Mprobe":   func() error { return errOf(c.Mprobe(t.ctx, 1, pml.AnyTag)) },
		"Sendrecv": func() error { return errOf(c.Sendrecv(t.ctx, pml.ProcNull, 5, nil, 1, 5, t.buffer())) },
		"Wait":     func() error { return errOf(r[0].Wait(t.ctx)) },
		"WaitAny":  func() error { _, _, err := pml.WaitAny(t.ctx, r[1]); return err },
		"WaitSome": func() error { return errOf(pml.WaitSome(t.ctx, r[2])) },
		"WaitAll":  func() error { return pml.WaitAll(t.ctx, r[3]) },
		"Barrier":  func() error { return c.Barrier(t.ctx) },
		"Dup":      func() error { return errOf(world.Dup(t.ctx, nil)) },
		// Three are announced, and the fourth is held.
		"Ssend 1": ssend, "Ssend 2": ssend, "Ssend 3": ssend, "Ssend 4": ssend,
	}
	results := map[string]func() error{}
	for name, call := range calls {
		results[name] = t.spawn(call)
	}
	t.blocked(c, 4)
	t.until("the sends wait", func() bool { p := peerOf(world, 1); return p.Announced == 3 && p.Held == 1 })

	require.NoError(t, world.Endpoint().Close())
	for name, result := range results {
		require.ErrorIs(t, result(), pml.ErrClosed, name)
	}
	t.await(done)
	require.ErrorIs(t, errOf(r[4].Wait(t.ctx)), pml.ErrClosed)
	for _, name := range []string{"Recv", "Probe", "Mprobe", "Sendrecv", "Barrier", "Dup", "Ssend 1"} {
		require.ErrorIs(t, calls[name](), pml.ErrClosed, "%s after Close", name)
	}
	require.ErrorIs(t, c.Send(t.ctx, 1, 5, t.message(1)), pml.ErrClosed)
	require.NoError(t, world.Endpoint().Close())
}
