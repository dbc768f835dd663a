package nats

import (
	"errors"
	"fmt"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/pml"
)

func TestWhenTheTimersSendAFrame(t *testing.T) {
	for name, c := range map[string]struct {
		prepare func(*bench)
		want    string // for each tick, a frame, one that asks for an answer, or none
	}{
		"heartbeats": {func(b *bench) { b.feed(frame{src: 1, serial: 2, received: 28, consumed: 28}.message()) }, ".........f.........f.........f..."},
		"an owed answer": {func(b *bench) {
			b.feed(frame{src: 1, serial: 2, received: 28, consumed: 28, data: stream(nil)}.message())
		}, "f.........f.........f.........f.."},
		"an answer that was asked for": {func(b *bench) {
			b.feed(frame{src: 1, serial: 2, received: 28, consumed: 28, flags: ackRequestFlag}.message())
		}, "f.........f.........f.........f.."},
		"probes, backed off": {func(*bench) {}, ".?.?...?.......?.........?.....?."},
	} {
		b := newBench(t)
		b.config.peerTimeout, b.peers[1].window = 800*time.Millisecond, maxWindow
		c.prepare(b)
		p, got := b.peers[1], ""
		for range c.want {
			switch b.tick(10 * time.Millisecond); {
			case !p.due():
				got += "."
				continue
			case flags(p.link.next(nil, 0, 2, maxFrame)[bodyOffset]) == ackRequestFlag:
				got += "?"
			default:
				got += "f"
			}
			p.quiet = 0
		}
		assert.Equal(t, c.want, got, name)
	}
}

func TestResendingEndsOnlyAfterMoreThanThreeTriesAndAWholeTimeout(t *testing.T) {
	const timeout = time.Second
	for _, c := range []struct {
		unsent, resends int
		futile          time.Duration
		size            int // in the error, if there is one
	}{
		{0, 3, 2 * timeout, 0},
		{0, 9, timeout, 0},
		{0, 4, timeout + 1, 79},
		{10000, 4, timeout + 1, 5000},
	} {
		b := newBench(t)
		b.config.peerTimeout = timeout
		b.limit.lower(5000)
		p := b.peers[1]
		p.out.write(make([]byte, c.unsent))
		resend := func(received uint64) {
			b.feed(frame{src: 1, serial: p.serial + 1, gap: p.pass, received: received}.message())
			if !p.gone() {
				p.link.next(nil, 0, 2, 100)
			}
		}
		// Neither these, nor the time before the next, count once more has got through.
		resend(10)
		resend(10)
		_ = b.age(p, time.Hour)
		resend(11)
		b.health.offline = true
		_ = b.age(p, time.Hour)
		b.health.offline = false
		_ = b.age(p, c.futile)
		for range c.resends - 1 {
			require.Empty(t, b.left, "%+v", c)
			resend(11)
		}
		if c.size == 0 {
			assert.Empty(t, b.left, "%+v", c)
			continue
		}
		want := fmt.Sprintf("frames of up to %d bytes from rank 0 to rank 1 were lost again and again for 1s, "+
			"though small ones pass: look for a server between them with a lower max_payload", c.size)
		assert.EqualError(t, b.left[1], want)
		b.reject(p, io.EOF)
		assert.Equal(t, want, p.rejection, "the first cause holds")
	}
}

func TestOnlyDataAndAcknowledgementsShowThatTheServerMovesAnything(t *testing.T) {
	b := newBench(t)
	for i, c := range []struct {
		frame
		moved   bool
		stalled int
	}{
		{frame{}, false, 5},
		{frame{data: []byte{0}}, true, 5},
		{frame{offset: 1, received: 28}, true, 0},
		{frame{offset: 1, received: 28, consumed: 28}, true, 0},
		{frame{offset: 1, received: 28, consumed: 28}, false, 5},
	} {
		c.src, c.serial, b.peers[1].stalled = 1, uint64(2+i), 5
		b.feed(c.message())
		assert.Equal(t, c.moved, b.moved.Swap(false), "frame %d", i)
		assert.Equal(t, c.stalled, b.peers[1].stalled, "frame %d", i)
	}
}

func TestCloseAsksOnlyItsContactsToAnswerAndNamesOnlyThoseThatLackPackets(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		transport := newTransport(config{size: 4})
		require.NoError(t, transport.Send(1, pml.Header{}, nil))
		transport.peer(2).stalled = 5
		closed := make(chan error)
		go func() {
			transport.mu.Lock()
			defer transport.mu.Unlock()
			closed <- transport.finishLinks()
		}()
		synctest.Wait()
		transport.mu.Lock()
		for _, p := range transport.peers[1:] {
			assert.Zero(t, p.stalled)
			assert.True(t, p.closing && p.due())
			assert.Equal(t, p.rank < 3, p.wantsAck)
			transport.fail(p, errors.New("why"))
		}
		transport.mu.Unlock()
		assert.EqualError(t, <-closed, "close: rank 1 may have missed the last packets: why")
	})
}
