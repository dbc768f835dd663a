package launch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/bootstrap/exchange"
	"github.com/fairmatch/fairmatch/internal/inbox"
	"github.com/fairmatch/fairmatch/internal/traits"
	"github.com/fairmatch/fairmatch/pml"
	"github.com/fairmatch/fairmatch/transport/tcp"
)

// A recorder is a receiver that notes each call, and refuses packets.
type recorder struct {
	mu    sync.Mutex
	calls []string
}

var errRefused = errors.New("refused")

func (r *recorder) note(words ...any) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.calls = append(r.calls, strings.TrimSpace(fmt.Sprintln(words...)))
	return errRefused
}

func (r *recorder) Deliver(src int, _ pml.Header, payload []byte) error {
	return r.note(src, "sent", string(payload))
}

func (r *recorder) DeliverFrom(src int, _ pml.Header, n int, from io.Reader) error {
	payload := make([]byte, n)
	n, _ = io.ReadFull(from, payload)
	return r.note(src, "streamed", string(payload[:n]))
}

func (r *recorder) Left(peer int, cause error) { _ = r.note(peer, "left:", cause) }

func (r *recorder) Adopt(inbox.Shared[pml.Header], inbox.Poller) (drain func()) {
	return func() { _ = r.note("drained") }
}

// A heardOnce is shared memory that has had a packet from one rank.
type heardOnce struct {
	inbox.Shared[pml.Header]
	from       int
	beforeLeft func(peer int)
}

func (m *heardOnce) Heard(rank int) bool         { return rank == m.from }
func (m *heardOnce) BeforeLeft(f func(peer int)) { m.beforeLeft = f }

func TestTheLaunchersNewsNeverOvertakesARanksPackets(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		launcher, got := new(exchange.Presence), new(recorder)
		launcher.Leave() // so that it needs no connection
		w := &witness{Receiver: got, launcher: launcher, sources: make([]source, 5)}
		w.Adopt(&heardOnce{from: 3}, nil)
		closing, cancel := context.WithCancel(t.Context())
		for rank := range 4 {
			go w.hearOf(t.Context(), rank, errors.New("it exited"))
		}
		go w.hearOf(closing, 4, errors.New("too late"))
		_ = w.Deliver(0, pml.Header{}, []byte("early"))
		time.Sleep(499 * time.Millisecond)
		_ = w.DeliverFrom(1, pml.Header{}, 4, strings.NewReader("late"))
		cancel()
		time.Sleep(time.Millisecond)
		synctest.Wait()
		assert.Equal(t, []string{"0 sent early", "1 streamed late", "2 left: it exited"}, got.calls)
	})
}

// A stub is a transport of eight ranks that cannot send to rank 2, and loses rank 7 as it closes.
type stub struct {
	pml.Transport
	receiver pml.Receiver
	startErr error
}

func (*stub) Size() int { return 8 }

func (s *stub) Start(r pml.Receiver) error {
	s.receiver = r
	return s.startErr
}

func (*stub) Send(dst int, _ pml.Header, _ []byte) error {
	return map[int]error{2: io.ErrClosedPipe}[dst]
}

func (s *stub) Close() error {
	s.receiver.Left(7, nil)
	return io.ErrShortWrite
}

func attendEight(t *testing.T) (*exchange.Server, [8]*exchange.Presence) {
	launcher, _ := host(t, 8)
	var presences [8]*exchange.Presence
	eachRank([]int{0, 1, 2, 3, 4, 5, 6, 7}, func(rank int, _ string) {
		var err error
		_, presences[rank], err = exchange.Attend(t.Context(), exchange.Config{Address: launcher.Addr().String(), Secret: "s", Rank: rank, Size: 8}, net.IP.String)
		assert.NoError(t, err)
		t.Cleanup(presences[rank].Abandon)
	})
	return launcher, presences
}

func TestTheLauncherIsToldOfADepartureHoweverItShows(t *testing.T) {
	launcher, presences := attendEight(t)
	inner, got, memory := new(stub), new(recorder), new(heardOnce)
	w := watch(inner, presences[0])
	require.NoError(t, w.Start(got))

	assert.NoError(t, w.Send(1, pml.Header{}, nil))
	assert.ErrorIs(t, inner.receiver.Deliver(1, pml.Header{}, []byte("whole")), errRefused)
	assert.ErrorIs(t, inner.receiver.DeliverFrom(1, pml.Header{}, 6, iotest.OneByteReader(strings.NewReader("slowly"))), errRefused)
	_ = inner.receiver.DeliverFrom(1, pml.Header{}, 4, iotest.DataErrReader(strings.NewReader("last")))

	assert.ErrorIs(t, w.Send(2, pml.Header{}, nil), io.ErrClosedPipe)
	inner.receiver.Left(3, io.EOF)
	_ = inner.receiver.DeliverFrom(4, pml.Header{}, 9, strings.NewReader("half"))
	inner.receiver.(inbox.Host[pml.Header]).Adopt(memory, nil)()
	memory.beforeLeft(5)

	assert.ErrorIs(t, w.Close(), io.ErrShortWrite)
	assertDeparture(t, launcher, 0, exchange.Departure{Saw: []int{2, 3, 4, 5}})
	assert.Equal(t, []string{"1 sent whole", "1 streamed slowly", "1 streamed last", "3 left: EOF", "4 streamed half", "drained", "7 left: <nil>"}, got.calls)
}

type leftFunc struct {
	pml.Receiver
	left func(peer int)
}

func (f leftFunc) Left(peer int, _ error) { f.left(peer) }

func TestCloseWaitsForNewsThatIsBeingPassedOn(t *testing.T) {
	t.Parallel()
	_, presences := attendEight(t)
	w, passing, closed := watch(new(stub), presences[0]), make(chan struct{}), make(chan struct{})
	require.NoError(t, w.Start(leftFunc{left: func(peer int) {
		if peer == 1 {
			close(passing)
			select {
			case <-closed:
				t.Error("Close has returned")
			case <-time.After(50 * time.Millisecond):
			}
		}
	}}))
	presences[1].Abandon()
	<-passing
	_ = w.Close()
	close(closed)
	w.(*watched).listening.Wait()
}

func TestAWatchedTransportThatCannotStartSaysWhy(t *testing.T) {
	assert.ErrorIs(t, watch(&stub{startErr: errRefused}, nil).Start(nil), errRefused)
}

func TestAWatchedTransportKeepsItsTraits(t *testing.T) {
	inner, err := tcp.Listen(0, 2, "secret", tcp.WithPeerTimeout(time.Hour), tcp.WithTLS(nil))
	require.NoError(t, err)
	assert.Equal(t, traits.New(time.Hour, true), traits.Of(watch(inner, nil)))
	assert.Implements(t, (*pml.Poller)(nil), watch(inner, nil))
	assert.NotImplements(t, (*pml.Poller)(nil), watch(new(stub), nil))
	assert.NoError(t, inner.Close())
}
