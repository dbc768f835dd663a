package ruletest

import (
	"context"
	"fmt"
	"regexp"
	"runtime"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/pml"
)

// The cases in which a call hangs, spins or gets the wrong message.

func case04MatchedProbeOfAnEmptyMessage(t *trial) {
	c := t.open(2)
	empty := pml.Status{Source: 1, Tag: 5}
	for id, start := range []func(int, int, []byte) (*pml.Request, error){c[1].Isend, c[1].Issend} {
		t.sends = append(t.sends, t.started(start(0, 5, nil)), t.started(start(0, 5, nil)))
		t.isend(c[1], 0, 5, id)

		msg, err := c[0].Mprobe(t.ctx, pml.AnySource, pml.AnyTag)
		require.NoError(t, err)
		require.Equal(t, empty, msg.Status())
		st, err := msg.Recv(t.ctx, nil)
		require.NoError(t, err)
		require.Equal(t, empty, st)

		buf, st, err := pml.RecvNew[float64](t.ctx, c[0], 1, 5)
		require.NoError(t, err)
		require.Equal(t, empty, st)
		require.Empty(t, buf)
		t.recv(c[0], 1, 5, delivery{1, 5, id})
	}
	t.sendsComplete()
}

func case05ASmallMessageDoesNotOvertakeALargeOne(t *trial) {
	c := t.open(2)
	const large = 2 * streamedSize
	for _, receivesFirst := range []bool{true, false} {
		send := func() {
			t.isendBytes(c[1], 0, 5, content(1, large))
			t.isend(c[1], 0, 5, 2)
		}
		if !receivesFirst {
			send()
			t.arrived(c[0], 2)
			t.finds(c[0], 1, 5, pml.Status{Source: 1, Tag: 5, Count: large})
		}
		buf := make([]byte, large)
		first, second := t.started(c[0].Irecv(1, 5, buf)), t.irecv(c[0], 1, 5)
		if receivesFirst {
			send()
		}
		t.gets(second, delivery{1, 5, 2})
		require.NoError(t, errOf(first.Wait(t.ctx)))
		require.Equal(t, 1, idOf(buf))
		t.sendsComplete()
	}
}

func case10WaitOnARequestThatWasNeverStarted(t *trial) {
	c := t.open(2)
	t.isend(c[1], 0, 5, 1)
	t.arrived(c[0], 1)
	for _, r := range []*pml.Request{t.recvInit(c[0], 1, 5).Request, t.started(c[0].SendInit(1, 5, t.message(2)))} {
		st, err := r.Wait(t.ctx)
		require.NoError(t, err)
		require.Equal(t, emptyStatus, st)
		st, done, err := r.Test()
		require.NoError(t, err)
		require.True(t, done)
		require.Equal(t, emptyStatus, st)
		require.NoError(t, pml.WaitAll(t.ctx, r))
		t.await(r.Done())
	}
	t.settle()
	t.findsNothing(c[1], 0, 5)
	t.recv(c[0], 1, 5, delivery{1, 5, 1})
}

func case15ABlockedProbeSleeps(t *trial) {
	c := t.open(2)
	ids := make(chan string, 1)
	probed := t.spawn(func() error {
		ids <- goroutineID()
		return errOf(c[0].Probe(t.ctx, 1, 5))
	})
	t.blocked(c[0], 1)

	// A goroutine that spins, or naps and polls, is never seen blocked on a channel.
	asleep := regexp.MustCompile(`(?m)^goroutine ` + <-ids + ` \[(select|chan receive)`)
	stacks := make([]byte, 4<<20)
	sleeps := func() bool { return asleep.Match(stacks[:runtime.Stack(stacks, true)]) }
	t.until("the probe sleeps", sleeps)
	for id := range 3 {
		t.isend(c[1], 0, 6, id)
		t.waiting(c[0], id+1)
		require.True(t, sleeps(), "a message that does not fit woke the probe")
	}
	t.isend(c[1], 0, 5, 0)
	require.NoError(t, probed())
}

func goroutineID() string {
	var stack [64]byte
	return strings.Fields(string(stack[:runtime.Stack(stack[:], false)]))[1]
}

func case16AHungJobShowsWhatIsWaiting(t *trial) {
	c := t.open(2)
	for id := range 3 {
		t.isend(c[1], 0, 8, id)
	}
	t.arrived(c[0], 3)
	r := t.irecv(c[0], 1, 7)

	s := c[0].Endpoint().Snapshot().Comms[0]
	message := pml.Entry{Source: 1, Tag: 8, Size: t.size}
	require.Equal(t, []pml.Entry{message, message, message}, s.Unexpected)
	require.Equal(t, []pml.Entry{{Source: 1, Tag: 7, Size: t.size}}, s.Posted)

	ctx, cancel := context.WithTimeout(t.ctx, time.Millisecond)
	defer cancel()
	err := errOf(r.Wait(ctx))
	require.ErrorIs(t, err, context.DeadlineExceeded)
	require.EqualError(t, err, "recv from rank 1, tag 7: context deadline exceeded (rank 1 has 3 messages waiting, all with tag 8)")
	if !t.eager() {
		require.ErrorContains(t, errOf(t.sends[0].Wait(ctx)),
			fmt.Sprintf("send to rank 0, tag 8: context deadline exceeded (rank 0 has not started a receive for it, which it must because %d bytes", t.size))
	}
}
