package tcp

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/descriptors"
	"github.com/fairmatch/fairmatch/pml"
)

func newListener(t *testing.T) *net.TCPListener {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

// socketPair returns the two ends of a connection over loopback.
func socketPair(t *testing.T) (near, far *net.TCPConn) {
	listener := newListener(t)
	far, err := net.DialTCP("tcp", nil, listener.Addr().(*net.TCPAddr))
	require.NoError(t, err)
	near, err = listener.AcceptTCP()
	require.NoError(t, err)
	t.Cleanup(func() { _, _ = near.Close(), far.Close() })
	return near, far
}

// bareLink returns a link to rank 1 that has no goroutine, and so keeps what is sent as early.
func bareLink(t *Transport, r pml.Receiver) *link {
	l := &link{t: t, rank: 1}
	l.life, l.end = context.WithCancelCause(context.Background())
	t.receiver.Store(&r)
	return l
}

func TestHeartbeatsComeFourInTheShorterTimeoutAndOftenEnoughForAFirewall(t *testing.T) {
	for _, c := range []struct{ own, peers, beat time.Duration }{
		{4 * time.Second, 8 * time.Second, time.Second},
		{8 * time.Second, 4 * time.Second, time.Second},
		{2 * time.Minute, time.Hour, 15 * time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			l, began := bareLink(&Transport{config: config{timeout: c.own}}, new(collector)), time.Now()
			near, far := net.Pipe()
			go l.serve(session{new(net.TCPConn), near, c.peers})
			_, err := io.ReadFull(far, make([]byte, wordSize))
			assert.NoError(t, err)
			assert.Equal(t, c.beat, time.Since(began))

			<-l.life.Done()
			assert.Equal(t, c.own, time.Since(began))
			assert.NoError(t, far.Close())
			synctest.Wait()
			assert.ErrorIs(t, l.send(frameHead{}, nil), errSilent)
			assert.Nil(t, l.connection, "it lets go of what was queued")
		})
	}
}

func TestAPeerCannotAskForEndlessHeartbeats(t *testing.T) {
	g, _, err := readGreeting(bytes.NewReader(greeting{version: version}.append(nil)))
	require.NoError(t, err)
	assert.Equal(t, 10*time.Millisecond, g.timeout)
}

// A refuser counts the packets that it refuses.
type refuser struct {
	collector
	err   error
	calls int
}

func (r *refuser) Deliver(int, pml.Header, []byte) error { r.calls++; return r.err }

func (r *refuser) DeliverFrom(int, pml.Header, int, io.Reader) error { r.calls++; return r.err }

// A wholeSource has all its bytes at hand.
type wholeSource struct{ io.Reader }

func (wholeSource) canRead(int) bool { return true }

func TestAfterARefusalPacketsAreSkippedAndThePeerIsToldUnlessThisRankHasClosed(t *testing.T) {
	packet := func(size int) []byte {
		return append(frameHead{kind: packetFrame, length: size}.append(nil), make([]byte, size)...)
	}
	for _, size := range []int{8, pml.MaxPayload} {
		for refusal, told := range map[error]string{
			pml.ErrClosed:                         "",
			errors.New("no"):                      "\x02\x00\x00\x03no",
			errors.New(""):                        "\x09\x00\x00\x03no reason",
			errors.New(strings.Repeat("x", 1025)): "\x00\x04\x00\x03" + strings.Repeat("x", 1024),
		} {
			receiver := &refuser{err: refusal}
			wire := slices.Concat(packet(size), packet(8), packet(pml.MaxPayload), frameHead{kind: goodbyeFrame}.append(nil))
			r := reader{link: bareLink(new(Transport), receiver), source: wholeSource{bytes.NewReader(wire)}}
			var err error
			for err == nil {
				err = r.turn()
			}
			assert.Equal(t, errGoodbye, err)
			assert.Equal(t, 1, receiver.calls)
			assert.Equal(t, told, string(r.link.early))
			assert.Equal(t, told != "", errors.Is(r.link.fault, refusal))
		}
	}
}

// A slowSource would make whoever insists on its next bytes wait.
type slowSource struct{ io.Reader }

func (slowSource) canRead(int) bool { return false }

func TestALargePacketThatHasYetToComeHoldsUpNoTurn(t *testing.T) {
	head, receiver := frameHead{kind: packetFrame, length: pml.MaxPayload}.append(nil), new(refuser)
	wire := io.MultiReader(bytes.NewReader(head), strings.NewReader("a little"))
	r := reader{link: bareLink(new(Transport), receiver), source: slowSource{wire}}
	require.NoError(t, r.turn())
	require.NoError(t, r.turn())
	assert.Zero(t, receiver.calls)
}

func TestAPacketThatMeetsTheBacklogAfterStartGoesStraightOn(t *testing.T) {
	var b backlog
	var got collector
	require.NoError(t, b.Deliver(1, pml.Header{}, nil))
	b.handOver(&got)
	require.NoError(t, b.Deliver(1, pml.Header{}, nil))
	assert.Len(t, got.packets, 2)
	assert.Nil(t, b.events)
}

func TestABufferThatEmptiesIsUsedAgain(t *testing.T) {
	var q buffer
	frame := make([]byte, 100)
	assert.Zero(t, testing.AllocsPerRun(200, func() {
		q.push(frame)
		q.drop(len(frame))
	}))
}

func TestAtTheLimitOfHandshakesTheOldestHasAThirtiethOfTheTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		transport, began := &Transport{config: config{timeout: 30 * time.Second}}, time.Now()
		var all []handshake
		for range 257 {
			life, end := context.WithCancel(t.Context())
			all = append(all, handshake{began, life, end})
		}
		all[5].end()
		assert.Len(t, transport.makeRoom(slices.Clone(all[:256])), 255)
		assert.NoError(t, all[0].life.Err())

		time.Sleep(300 * time.Millisecond)
		rest := transport.makeRoom(slices.Clone(all))
		assert.Equal(t, time.Second, time.Since(began))
		assert.Error(t, all[0].life.Err())
		assert.Len(t, rest, 255)
		assert.Same(t, all[1].life, rest[0].life)
	})
}

func TestAShortageRefusesOnlyADialerThatWouldBeWelcome(t *testing.T) {
	transport, err := Listen(0, 2, "secret")
	require.NoError(t, err)
	for _, c := range []struct {
		size int
		want reply
	}{{3, wrongSize}, {2, exhausted}, {2, taken}} {
		near, far := socketPair(t)
		var answering sync.WaitGroup
		answering.Go(func() { transport.answer(t.Context(), near, descriptors.ErrExhausted) })
		_, v, err := (&config{rank: 1, size: c.size, secret: "secret"}).clientHandshake(far, 0, "")
		assert.NoError(t, err)
		assert.Equal(t, c.want, v)
		answering.Wait()
	}
	assert.EqualError(t, transport.Close(), "close: rank 1 was never connected: "+descriptors.ErrExhausted.Error())
}

func TestADialerTellsABreakAndATimeoutFromARefusal(t *testing.T) {
	for err, want := range map[error]struct{ broken, timedOut bool }{
		io.EOF:              {broken: true},
		io.ErrUnexpectedEOF: {broken: true},
		&net.OpError{Op: "read", Err: os.NewSyscallError("read", syscall.ECONNRESET)}: {broken: true},
		&net.OpError{Op: "dial", Err: os.ErrDeadlineExceeded}:                         {timedOut: true},
		&net.OpError{Op: "remote error", Err: errors.New("tls: bad certificate")}:     {},
		errNotARank: {},
	} {
		assert.Equal(t, want.broken, isBroken(err), err)
		assert.Equal(t, want.timedOut, timedOut(err), err)
	}
}

func TestADialThatIsEndedDoesNotSayThatThePeerHasDied(t *testing.T) {
	address := newListener(t).Addr().String()
	l := bareLink(&Transport{config: config{timeout: time.Minute}, addresses: []string{"", address}}, nil)
	l.end(nil)
	_, err := l.dial(l.life)
	assert.EqualError(t, err, "connect to "+address+": no answer within 1m0s")
}

// An overdue context makes every dial time out, as a suspension does to one.
type overdue struct{ context.Context }

func (overdue) Deadline() (time.Time, bool) { return time.Unix(1, 0), true }

func TestADialThatTimesOutIsRepeatedForTheWholePeerTimeout(t *testing.T) {
	address := newListener(t).Addr().String()
	synctest.Test(t, func(t *testing.T) {
		l, began := bareLink(&Transport{config: config{timeout: time.Second}, addresses: []string{"", address}}, nil), time.Now()
		_, err := l.dial(overdue{t.Context()})
		assert.EqualError(t, err, "connect to "+address+": no answer within 1s")
		assert.Equal(t, time.Second, time.Since(began))
	})
}

// A doomedConnection ends its link when anything is sent.
type doomedConnection struct {
	connection
	end func()
}

func (c doomedConnection) send(_, _ []byte) { c.end() }

func TestCloseNamesOnlyPeersThatMayHaveMissedItsGoodbye(t *testing.T) {
	const missed = "close: rank 1 may have missed the last packets: it did not take them within 10ms"
	const unconnected = "close: rank 1 was never connected: it has run out of file descriptors: raise its ulimit -n"
	for _, c := range []struct {
		before, during error
		want           string
	}{
		{nil, nil, missed},
		{nil, errSilent, missed},
		{nil, errNoAnswer, missed},
		{nil, errGoodbye, ""},
		{nil, io.EOF, ""},
		{errSilent, nil, ""},
		{errPeerExhausted, nil, unconnected},
	} {
		transport, err := Listen(0, 2, "secret", WithPeerTimeout(10*time.Millisecond))
		require.NoError(t, err)
		l := bareLink(transport, nil)
		transport.used = []*link{l}
		if c.before != nil {
			l.end(c.before)
		} else if c.during != nil {
			l.connection = doomedConnection{end: func() { l.end(c.during) }}
		}
		if err := transport.Close(); c.want == "" {
			assert.NoError(t, err, "%+v", c)
		} else {
			assert.EqualError(t, err, c.want, "%+v", c)
		}
	}
}
