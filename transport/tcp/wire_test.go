package tcp_test

import (
	"encoding/binary"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/bootstrap/secret"
	"github.com/fairmatch/fairmatch/pml"
	"github.com/fairmatch/fairmatch/transport/tcp"
)

// These tests speak the wire format of docs/tcp.md by hand, so they also hold it
// still.

const (
	welcome, collision, closing, taken, wrongSize, wrongRank, exhausted = 1, 2, 3, 4, 5, 6, 7

	packet, heartbeat, goodbye = 1 << 24, 2 << 24, 3 << 24
)

// brief is a timeout that a test can wait out, and a loaded machine can meet.
const brief = time.Second

func words(w ...uint32) (b []byte) {
	b, _ = binary.Append(b, binary.LittleEndian, w)
	return b
}

func greeting(version uint32) []byte { return append([]byte("fairmtcp"), words(version, 30_000)...) }

func packetOf(payload []byte) []byte {
	return slices.Concat(words(packet|uint32(len(payload))), make([]byte, pml.HeaderSize), payload)
}

func noise(n int) []byte {
	b := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b)
	return b
}

// A wire is a connection that the test writes and reads itself.
type wire struct {
	t *testing.T
	net.Conn
}

func newWire(t *testing.T, conn net.Conn, err error) wire {
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	require.NoError(t, conn.SetDeadline(time.Now().Add(patience)))
	return wire{t, conn}
}

func dial(t *testing.T, to *tcp.Transport) wire {
	conn, err := net.Dial("tcp", to.Addr())
	return newWire(t, conn, err)
}

func (w wire) write(b []byte) {
	_, err := w.Write(b)
	require.NoError(w.t, err)
}

// repeat writes b again and again, and returns a function that waits until the
// connection has ended that.
func (w wire) repeat(b []byte) (wait func()) {
	var writer sync.WaitGroup
	writer.Go(func() {
		for err := error(nil); err == nil; time.Sleep(brief / 20) {
			_, err = w.Write(b)
		}
	})
	return writer.Wait
}

func (w wire) read(n int) []byte {
	b := make([]byte, n)
	_, err := io.ReadFull(w, b)
	require.NoError(w.t, err)
	return b
}

// offer is a dialer's handshake, up to the reply.
func (w wire) offer(key string, size, from, to uint32) error {
	opening := append(greeting(1), words(size, from, to)...)
	w.write(opening)
	return secret.Offer(w, key, append(opening, w.read(16)...))
}

// answer is a listener's handshake, after the dialer's opening.
func (w wire) answer(opening []byte, reply byte) {
	w.write(greeting(1))
	require.NoError(w.t, secret.Accept(w, jobSecret, append(opening, greeting(1)...)))
	w.write([]byte{reply})
}

func (w wire) reply() int { return int(w.read(1)[0]) }

// dropped waits until the other end has closed.
func (w wire) dropped() {
	w.t.Helper()
	_, err := io.Copy(io.Discard, w)
	require.False(w.t, errors.Is(err, os.ErrDeadlineExceeded), "the connection is still open")
}

// joinAs connects to a transport as one of its peers.
func joinAs(t *testing.T, rank int, to *tcp.Transport) wire {
	w := dial(t, to)
	require.NoError(t, w.offer(jobSecret, uint32(to.Size()), uint32(rank), uint32(to.Rank())))
	require.Equal(t, welcome, w.reply())
	return w
}

// standIn returns one rank of a job of two, and a listener in the other's place.
func standIn(t *testing.T, rank int, options ...tcp.Option) (*tcp.Transport, func() wire) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, l.(*net.TCPListener).SetDeadline(time.Now().Add(patience)))
	transport := listen(t, rank, 2, options...)
	t.Cleanup(func() { _ = l.Close() })
	require.NoError(t, transport.SetPeers([]string{l.Addr().String(), l.Addr().String()}))
	return transport, func() wire {
		conn, err := l.Accept()
		return newWire(t, conn, err)
	}
}

// plainKinds runs a test on each kind of connection that a wire can speak to.
func plainKinds(t *testing.T, test func(t *testing.T, options ...tcp.Option)) {
	t.Parallel()
	for _, kind := range []string{"default", "portable"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			test(t, kinds[kind]...)
		})
	}
}

func TestABadHandshakeIsDroppedAndTheJobGoesOn(t *testing.T) {
	t.Parallel()
	falseClaim := func(reply int, size, from, to uint32) func(wire) {
		return func(w wire) {
			require.NoError(w.t, w.offer(jobSecret, size, from, to))
			require.Equal(w.t, reply, w.reply())
		}
	}
	for name, misbehave := range map[string]func(wire){
		"wrong secret":    func(w wire) { require.ErrorIs(w.t, w.offer("a guess", 3, 2, 0), secret.ErrMismatch) },
		"garbage":         func(w wire) { _, _ = w.Write(noise(1 << 20)) },
		"later garbage":   func(w wire) { _, _ = w.Write(slices.Concat(greeting(1), words(3, 2, 0), noise(1<<20))) },
		"another version": func(w wire) { w.write(append(greeting(2), words(3, 2, 0)...)) },
		"rank in use":     falseClaim(taken, 3, 1, 0),
		"listener's rank": falseClaim(wrongRank, 3, 0, 0),
		"rank too high":   falseClaim(wrongRank, 3, 3, 0),
		"absurd rank":     falseClaim(wrongRank, 3, 1<<32-1, 0),
		"another's door":  falseClaim(wrongRank, 3, 2, 1),
		"absurd size":     falseClaim(wrongSize, 1<<32-1, 2, 0),
	} {
		t.Run(name, func(t *testing.T) {
			job := newJob(t, 3, tcp.WithPeerTimeout(2*patience)) // so it is not the timeout that drops it
			c := openAll(t, job)
			exchange(t, c[1], c[0])
			w := dial(t, job[0])
			misbehave(w)
			w.dropped()
			exchange(t, c[1], c[0])
			exchange(t, c[2], c[0])
		})
	}
}

func TestASlowHandshakeIsDropped(t *testing.T) {
	t.Parallel()
	job := newJob(t, 2, tcp.WithPeerTimeout(brief))
	silent, dripping := dial(t, job[0]), dial(t, job[0])
	var err error
	for _, b := range slices.Concat(greeting(1), words(2, 1, 0), noise(32)) {
		if _, err = dripping.Write([]byte{b}); err != nil {
			break
		}
		time.Sleep(brief / 5)
	}
	require.Error(t, err, "each byte must not renew the time for a handshake")
	silent.dropped()
}

func TestManyHandshakesAreBoundedAndDoNotKeepOutAPeer(t *testing.T) {
	const crowd = 400
	job := newJob(t, 2, tcp.WithPeerTimeout(patience/2))
	c := openAll(t, job)
	goroutines, memory := runtime.NumGoroutine(), inUse()
	var wires []wire
	for range crowd {
		wires = append(wires, dial(t, job[0]))
	}
	exchange(t, c[1], c[0])
	wires[crowd-tcp.MaxHandshakes-1].dropped()
	assert.Eventually(t, func() bool { return runtime.NumGoroutine() < goroutines+tcp.MaxHandshakes+20 }, patience/4, time.Millisecond)
	assert.Less(t, inUse()-memory, 8<<20)
}

func inUse() int {
	var m runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&m)
	return int(m.HeapAlloc + m.StackInuse)
}

func TestAPeerThatBreaksTheProtocolIsNamed(t *testing.T) {
	plainKinds(t, func(t *testing.T, options ...tcp.Option) {
		for want, sent := range map[string][]byte{
			"a frame of 16777215 bytes": words(packet | (1<<24 - 1)),
			"a frame of 262145 bytes":   words(packet | (pml.MaxPayload + 1)),
			"a frame of 1025 bytes":     words(goodbye | 1025),
			"a frame of 1 bytes":        words(heartbeat | 1),
			"a frame of unknown kind":   noise(1000),
		} {
			job := newJob(t, 3, options...)
			c := openAll(t, job[:2])
			w := joinAs(t, 2, job[0])
			w.write(sent)
			w.dropped()
			assert.ErrorContains(t, departure(t, c[0], 2), want)
			exchange(t, c[0], c[1])
		}
	})
}

func TestAPeerThatTheReceiverRefusesIsToldAndCannotStay(t *testing.T) {
	plainKinds(t, func(t *testing.T, options ...tcp.Option) {
		job := newJob(t, 2, append(options, tcp.WithPeerTimeout(brief))...)
		c := open(t, job[0])
		w := joinAs(t, 1, job[0])
		defer w.repeat(packetOf(nil))()
		told, err := io.ReadAll(w)
		require.NotErrorIs(t, err, os.ErrDeadlineExceeded)
		assert.Contains(t, string(told), "a packet of unknown kind 0")
		assert.ErrorContains(t, departure(t, c, 1), "a packet of unknown kind 0")
	})
}

func TestASilentPeerIsNamed(t *testing.T) {
	plainKinds(t, func(t *testing.T, options ...tcp.Option) {
		job := newJob(t, 3, append(options, tcp.WithPeerTimeout(brief))...)
		in := start(t, job[0])
		joinAs(t, 1, job[0])
		joinAs(t, 2, job[0]).write(packetOf(noise(pml.MaxPayload))[:1000])
		for range 2 {
			assert.ErrorContains(t, in.next(t).cause, "it has been silent for 1s")
		}
	})
}

func TestAPeerThatIsSlowWithALargePacketIsNotSilent(t *testing.T) {
	plainKinds(t, func(t *testing.T, options ...tcp.Option) {
		job := newJob(t, 2, append(options, tcp.WithPeerTimeout(brief))...)
		in, payload := start(t, job[0]), noise(pml.MaxPayload)
		w := joinAs(t, 1, job[0])
		// The transport counts silence in its own heartbeats, four to a timeout.
		for part := range slices.Chunk(packetOf(payload), len(payload)/10) {
			require.Equal(t, words(heartbeat), w.read(4))
			w.write(part)
		}
		assert.True(t, slices.Equal(payload, in.next(t).payload))
	})
}

func TestAPeerThatStallsInAPacketHoldsUpNobody(t *testing.T) {
	plainKinds(t, func(t *testing.T, options ...tcp.Option) {
		job := newJob(t, 3, append(options, tcp.WithPeerTimeout(2*patience))...)
		in := start(t, job[0])
		stalled, other := joinAs(t, 1, job[0]), joinAs(t, 2, job[0])
		stalled.write(packetOf(noise(pml.MaxPayload))[:100_000])
		for range 10 {
			other.write(packetOf(nil))
			require.Equal(t, 2, in.next(t).source)
		}
		require.NoError(t, stalled.Close())
		assert.ErrorContains(t, in.next(t).cause, "in the middle of a packet")
	})
}

func TestWhenBothDialTheLowerRanksConnectionIsKept(t *testing.T) {
	t.Parallel()
	for rank, reply := range []int{collision, welcome} {
		transport, accept := standIn(t, rank)
		start(t, transport)
		require.NoError(t, transport.Send(1-rank, pml.Header{}, []byte("first")))
		its, ours := accept(), dial(t, transport)
		opening := its.read(28) // and there its dial waits
		require.NoError(t, ours.offer(jobSecret, 2, uint32(1-rank), uint32(rank)))
		require.Equal(t, reply, ours.reply())
		require.NoError(t, transport.Send(1-rank, pml.Header{}, []byte("second")))

		kept, lost := ours, its
		if rank == 0 {
			kept, lost = its, ours
			its.write(greeting(1))
			require.NoError(t, secret.Accept(its, jobSecret, append(opening, greeting(1)...)))
			its.write([]byte{welcome})
		}
		want := append(packetOf([]byte("first")), packetOf([]byte("second"))...)
		assert.Equal(t, want, kept.read(len(want)))
		lost.dropped()
	}
}

func TestADialerSaysWhatIsWrongWithTheListener(t *testing.T) {
	t.Parallel()
	for want, answer := range map[string][]byte{
		"it speaks version 2 of the protocol, and this rank version 1": greeting(2),
		"not a rank of a fairmatch job":                                []byte("HTTP/1.1 400 Bad Request\r\n"),
		"do not have the same secret":                                  slices.Concat(greeting(1), noise(64), []byte{welcome}),
		"no answer within 1s":                                          nil,
	} {
		timeout := patience
		if answer == nil {
			timeout = brief
		}
		transport, accept := standIn(t, 0, tcp.WithPeerTimeout(timeout))
		in := start(t, transport)
		require.NoError(t, transport.Send(1, pml.Header{}, []byte("for rank 1 alone")))
		w := accept()
		w.write(answer)
		assert.ErrorContains(t, in.next(t).cause, want)
		assert.ErrorContains(t, transport.Send(1, pml.Header{}, nil), want)
		said, _ := io.ReadAll(w)
		assert.NotContains(t, string(said), "for rank 1 alone")
		assert.NotContains(t, string(said), jobSecret)
	}
}

func TestADialerActsOnTheListenersReply(t *testing.T) {
	t.Parallel()
	for want, replies := range map[string][]byte{
		"": {collision, closing},
		"it has given this rank up, or another process has the same rank": {taken},
		"it broke the protocol: it sent verdict 8":                        {8},
	} {
		transport, accept := standIn(t, 0)
		in := start(t, transport)
		require.NoError(t, transport.Send(1, pml.Header{}, nil))
		for _, reply := range replies {
			w := accept()
			w.answer(w.read(28), reply)
			w.dropped()
		}
		if e := in.next(t); want == "" {
			assert.Equal(t, event{source: 1, left: true}, e)
		} else {
			assert.ErrorContains(t, e.cause, want)
		}
	}
}

func TestADialerThatIsCutOffTriesAgain(t *testing.T) {
	t.Parallel()
	transport, accept := standIn(t, 0)
	start(t, transport)
	require.NoError(t, transport.Send(1, pml.Header{}, nil))
	require.NoError(t, accept().Close())
	assert.Equal(t, append(greeting(1), words(2, 0, 1)...), accept().read(28))
}

func TestADialerThatIsResetTriesAgain(t *testing.T) {
	t.Parallel()
	transport, accept := standIn(t, 0)
	start(t, transport)
	require.NoError(t, transport.Send(1, pml.Header{}, nil))
	w := accept()
	w.read(1)
	require.NoError(t, w.Conn.(*net.TCPConn).SetLinger(0))
	require.NoError(t, w.Close())
	assert.Equal(t, append(greeting(1), words(2, 0, 1)...), accept().read(28))
}

func TestCloseGivesUpOnAPeerThatDoesNotRead(t *testing.T) {
	plainKinds(t, func(t *testing.T, options ...tcp.Option) {
		job := newJob(t, 2, append(options, tcp.WithPeerTimeout(brief))...)
		start(t, job[0])
		// It is not silent, however long the sends take.
		defer joinAs(t, 1, job[0]).repeat(words(heartbeat))()
		for payload, i := make([]byte, pml.MaxPayload), 0; i < 64; i++ {
			require.NoError(t, job[0].Send(1, pml.Header{}, payload))
		}
		assert.EqualError(t, job[0].Close(), "close: rank 1 may have missed the last packets: it did not take them within 1s")
	})
}

// The dial began before Close did, so it is the first to run out of time.
func TestCloseNamesAPeerThatNeverAnswered(t *testing.T) {
	t.Parallel()
	transport, accept := standIn(t, 0, tcp.WithPeerTimeout(2*brief))
	start(t, transport)
	require.NoError(t, transport.Send(1, pml.Header{}, []byte("last words")))
	accept().read(28)
	time.Sleep(brief / 10)
	assert.ErrorContains(t, transport.Close(), "close: rank 1 may have missed the last packets")
}
