package ruletest

import (
	"fmt"
	"math"
	"strconv"

	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/pml"
)

func rule01MessagesFromOneSenderMatchInOrder(t *trial) {
	c := t.open(2)
	// More than a reserve of envelopes, in runs of the trial's size with every
	// other protocol between them.
	n := t.many(600)
	sizeOf := func(id int) int {
		if id%7 == 3 {
			return sizes[id/7%3].bytes
		}
		return t.size
	}
	sendAll := func() {
		for id := range n {
			if buf := content(id, sizeOf(id)); id%50 == 5 {
				t.sends = append(t.sends, t.started(c[1].Issend(0, id%3, buf)))
			} else {
				t.isendBytes(c[1], 0, id%3, buf)
			}
		}
	}
	patterns := func(id int) (source, tag int) {
		return []int{1, pml.AnySource}[id/5%2], []int{pml.AnyTag, pml.AnyTag, id % 3, pml.AnyTag}[id%4]
	}
	room := max(t.size, rendezvousSize)
	check := func(id int, st pml.Status, buf []byte, err error) error {
		if got := deliveryOf(st, buf); err == nil && (got != delivery{1, id % 3, id} || st.Count != sizeOf(id)) {
			return fmt.Errorf("receive %d got %+v, of %d bytes", id, got, st.Count)
		}
		return err
	}
	receiveAll := func() error {
		buf := make([]byte, room)
		for id := range n {
			source, tag := patterns(id)
			st, err := c[0].Recv(t.ctx, source, tag, buf)
			if err = check(id, st, buf, err); err != nil {
				return err
			}
		}
		return nil
	}

	// The messages first.
	sendAll()
	t.arrived(c[0], n)
	require.NoError(t, receiveAll())
	t.sendsComplete()

	// The receives first.
	receives := make([]receive, n)
	for id := range receives {
		source, tag := patterns(id)
		buf := make([]byte, sizeOf(id))
		receives[id] = receive{t.started(c[0].Irecv(source, tag, buf)), buf}
	}
	sendAll()
	for id, r := range receives {
		st, err := r.Wait(t.ctx)
		require.NoError(t, check(id, st, r.buf, err))
	}
	t.sendsComplete()

	// Both at once.
	received := t.spawn(receiveAll)
	sendAll()
	require.NoError(t, received())
	t.sendsComplete()
}

func rule02AnArrivalGoesToTheEarliestPostedReceive(t *trial) {
	c := t.open(3)
	patterns := [][2]int{{1, 5}, {1, pml.AnyTag}, {pml.AnySource, 5}, {pml.AnySource, pml.AnyTag}}
	otherSource, otherTag := t.irecv(c[0], 2, 5), t.irecv(c[0], pml.AnySource, 6)
	for first := range patterns {
		for _, step := range []int{1, len(patterns) - 1} {
			var receives []receive
			for i := range patterns {
				p := patterns[(first+i*step)%len(patterns)]
				receives = append(receives, t.irecv(c[0], p[0], p[1]))
			}
			for id, r := range receives {
				t.isend(c[1], 0, 5, id)
				t.gets(r, delivery{1, 5, id})
			}
		}
	}
	t.pending(otherSource.Request)
	t.pending(otherTag.Request)
	t.sendsComplete()
}

func rule03CommunicatorsAreSeparate(t *trial) {
	world := t.open(3)
	// Through every kind of the library's own traffic, this must take nothing.
	greedy := t.irecv(world[0], pml.AnySource, pml.AnyTag)
	a, b := t.dup(), t.dup()
	t.settle()
	n := t.many(300)
	for id := range n {
		t.isend(a[1], 0, 0, id)
		t.isend(b[1], 0, 0, n+id)
	}
	for id := range n {
		t.recv(b[0], pml.AnySource, pml.AnyTag, delivery{1, 0, n + id})
	}
	t.findsNothing(b[0], pml.AnySource, pml.AnyTag)
	for id := range n {
		t.recv(a[0], 1, 0, delivery{1, 0, id})
	}
	t.sendsComplete()
	t.settle()
	t.pending(greedy.Request)
	for _, comms := range [][]*pml.Comm{world, a, b} {
		for _, c := range comms {
			t.findsNothing(c, pml.AnySource, pml.AnyTag)
		}
	}
	t.isend(world[2], 0, 0, 7)
	t.gets(greedy, delivery{2, 0, 7})
}

func rule04AProbeReportsWhatAReceiveWouldTake(t *trial) {
	c := t.open(4)
	for id, p := range [][2]int{{1, 5}, {1, pml.AnyTag}, {pml.AnySource, 5}, {pml.AnySource, pml.AnyTag}} {
		t.findsNothing(c[0], p[0], p[1])
		t.isend(c[1], 0, 5, id)
		t.arrived(c[0], 1)
		t.finds(c[0], p[0], p[1], t.status(1, 5))
		t.recv(c[0], p[0], p[1], delivery{1, 5, id})
	}

	// With a choice of sources. Each message has a size of its own.
	const each = 4
	for id := range 3 * each {
		t.isendBytes(c[1+id%3], 0, id/3%2, content(id, t.size+id))
	}
	t.arrived(c[0], 3*each)
	buf := make([]byte, t.size+3*each)
	for i := range 3 * each {
		tag := []int{1, pml.AnyTag}[min(i/3, 1)]
		probed, err := c[0].Probe(t.ctx, pml.AnySource, tag)
		require.NoError(t, err)
		t.finds(c[0], pml.AnySource, tag, probed)
		st, err := c[0].Recv(t.ctx, pml.AnySource, tag, buf)
		require.NoError(t, err)
		require.Equal(t, probed, st)
		require.Equal(t, t.size+idOf(buf[:st.Count]), probed.Count)
	}

	// Every blocked probe hears of an arrival, and none takes it.
	var probed [2]pml.Status
	directed := t.spawn(func() (err error) { probed[0], err = c[0].Probe(t.ctx, 2, 9); return err })
	wild := t.spawn(func() (err error) { probed[1], err = c[0].Probe(t.ctx, pml.AnySource, pml.AnyTag); return err })
	t.blocked(c[0], 2)
	t.isend(c[2], 0, 9, 1)
	require.NoError(t, directed())
	require.NoError(t, wild())
	require.Equal(t, [2]pml.Status{t.status(2, 9), t.status(2, 9)}, probed)
	t.recv(c[0], 2, 9, delivery{2, 9, 1})

	// A message that a posted receive has taken is not there to be reported.
	r := t.irecv(c[0], 3, 9)
	t.isend(c[3], 0, 9, 2)
	t.isend(c[3], 0, 10, 3)
	t.arrived(c[0], 1)
	t.finds(c[0], 3, pml.AnyTag, t.status(3, 10))
	t.gets(r, delivery{3, 9, 2})
}

func rule05AMatchedProbeTakesItsMessage(t *trial) {
	c := t.open(2)
	t.isend(c[1], 0, 5, 1)
	t.arrived(c[0], 1)
	msg, found, err := c[0].Improbe(pml.AnySource, pml.AnyTag)
	require.NoError(t, err)
	require.True(t, found)
	require.Equal(t, t.status(1, 5), msg.Status())
	t.findsNothing(c[0], 1, 5)
	t.isend(c[1], 0, 5, 2)
	t.recv(c[0], 1, 5, delivery{1, 5, 2})

	buf := t.buffer()
	t.gets(receive{t.started(msg.Irecv(buf)), buf}, delivery{1, 5, 1})
	buf = t.buffer()
	require.ErrorContains(t, errOf(msg.Recv(t.ctx, buf)), "received already")
	require.ErrorContains(t, errOf(msg.Irecv(buf)), "received already")
	require.True(t, untouched(buf))

	// Matched probes and receives, alternately, in one queue.
	got := make([]delivery, 6)
	var results []func() error
	for i := range got {
		source := []int{1, pml.AnySource, 1}[i%3]
		results = append(results, t.spawn(func() (err error) {
			var st pml.Status
			var msg *pml.Message
			buf := t.buffer()
			if i%2 == 1 {
				st, err = c[0].Recv(t.ctx, source, 5, buf)
			} else if msg, err = c[0].Mprobe(t.ctx, source, 5); err == nil {
				st, err = msg.Recv(t.ctx, buf)
			}
			got[i] = deliveryOf(st, buf)
			return err
		}))
		t.blocked(c[0], i+1)
	}
	for id := range got {
		t.isend(c[1], 0, 5, id)
	}
	for id, result := range results {
		require.NoError(t, result())
		require.Equal(t, delivery{1, 5, id}, got[id])
	}
	t.sendsComplete()
}

func rule06ProcNullCompletesAtOnce(t *trial) {
	c := t.open(2)[0]
	out, in := t.message(1), t.buffer()
	null := func(st pml.Status, err error) {
		t.Helper()
		require.NoError(t, err)
		require.Equal(t, nullStatus, st)
	}
	atOnce := func(st pml.Status, done bool, err error) {
		t.Helper()
		require.True(t, done)
		null(st, err)
	}
	for _, tag := range []int{5, pml.AnyTag} {
		null(c.Recv(t.ctx, pml.ProcNull, tag, in))
		null(c.Sendrecv(t.ctx, pml.ProcNull, 5, out, pml.ProcNull, tag, in))
		atOnce(t.started(c.Irecv(pml.ProcNull, tag, in)).Test())
		null(c.Probe(t.ctx, pml.ProcNull, tag))
		atOnce(c.Iprobe(pml.ProcNull, tag))

		msg, err := c.Mprobe(t.ctx, pml.ProcNull, tag)
		require.NoError(t, err)
		require.Equal(t, nullStatus, msg.Status())
		null(msg.Recv(t.ctx, in))
		msg, found, err := c.Improbe(pml.ProcNull, tag)
		require.NoError(t, err)
		require.True(t, found)
		atOnce(t.started(msg.Irecv(in)).Test())
	}
	require.NoError(t, c.Send(t.ctx, pml.ProcNull, 5, out))
	require.NoError(t, c.Ssend(t.ctx, pml.ProcNull, 5, out))
	atOnce(t.started(c.Isend(pml.ProcNull, 5, out)).Test())
	atOnce(t.started(c.Issend(pml.ProcNull, 5, out)).Test())
	for _, r := range []*pml.Request{t.started(c.SendInit(pml.ProcNull, 5, out)), t.started(c.RecvInit(pml.ProcNull, 5, in))} {
		for range 3 {
			require.NoError(t, r.Start())
			atOnce(r.Test())
		}
	}
	require.True(t, untouched(in))
	t.settle()
	for _, c := range t.world {
		t.findsNothing(c, pml.AnySource, pml.AnyTag)
	}
}

func rule07ABadRankOrTagIsAnError(t *trial) {
	c := t.open(2)
	for id, tag := range []int{0, 1 << 15, 1 << 24, math.MaxInt32} {
		t.isend(c[1], 0, tag, id)
		t.recv(c[0], 1, []int{pml.AnyTag, tag}[id%2], delivery{1, tag, id})
	}
	t.sendsComplete()

	badTags := []int{-2, math.MinInt}
	for _, beyond := range []int64{1 << 31, 1<<32 + 1, math.MaxInt64} {
		if beyond <= math.MaxInt {
			badTags = append(badTags, int(beyond))
		}
	}
	for _, bad := range []int{2, -3, math.MaxInt, math.MinInt} {
		require.ErrorContains(t, c[0].Send(t.ctx, bad, 0, t.message(0)), "rank "+strconv.Itoa(bad))
		require.ErrorContains(t, errOf(c[0].Recv(t.ctx, bad, 0, t.buffer())), "rank "+strconv.Itoa(bad))
	}
	for _, bad := range badTags {
		require.ErrorContains(t, c[0].Send(t.ctx, 1, bad, t.message(0)), "tag "+strconv.Itoa(bad))
		require.ErrorContains(t, errOf(c[0].Recv(t.ctx, 1, bad, t.buffer())), "tag "+strconv.Itoa(bad))
	}
	t.settle()
	t.findsNothing(c[1], pml.AnySource, pml.AnyTag)
}
