package tcp_test

import (
	"context"
	"io"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/pml"
	"github.com/fairmatch/fairmatch/transport/tcp"
)

const jobSecret = "the secret of the tests' job"

// patience is how long a test waits for what must happen.
const patience = 30 * time.Second

// kinds are the ways in which a connection can be carried.
var kinds = map[string][]tcp.Option{
	"default":  nil,
	"portable": {tcp.Portable()},
	"tls":      {tcp.WithTLS(nil)},
}

func eachKind(t *testing.T, test func(t *testing.T, kind string)) {
	for _, kind := range slices.Sorted(maps.Keys(kinds)) {
		t.Run(kind, func(t *testing.T) { test(t, kind) })
	}
}

func bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

func listen(tb testing.TB, rank, size int, options ...tcp.Option) *tcp.Transport {
	t, err := tcp.Listen(rank, size, jobSecret, options...)
	require.NoError(tb, err)
	tb.Cleanup(func() { _ = t.Close() })
	return t
}

func introduce(tb testing.TB, job ...*tcp.Transport) {
	var addresses []string
	for _, t := range job {
		addresses = append(addresses, t.Addr())
	}
	for _, t := range job {
		require.NoError(tb, t.SetPeers(addresses))
	}
}

// newJob returns transports that know each other and have not started.
func newJob(tb testing.TB, size int, options ...tcp.Option) (job []*tcp.Transport) {
	for rank := range size {
		job = append(job, listen(tb, rank, size, options...))
	}
	introduce(tb, job...)
	return job
}

func open(tb testing.TB, t *tcp.Transport, options ...pml.Option) *pml.Comm {
	ep, err := pml.New(t, options...)
	require.NoError(tb, err)
	tb.Cleanup(func() { _ = ep.Close() })
	return ep.Comm()
}

func openAll(tb testing.TB, job []*tcp.Transport) (comms []*pml.Comm) {
	for _, t := range job {
		comms = append(comms, open(tb, t))
	}
	return comms
}

// exchange checks that a message gets from a to b, and an answer back.
func exchange(t *testing.T, a, b *pml.Comm) {
	t.Helper()
	for _, way := range [][2]*pml.Comm{{a, b}, {b, a}} {
		from, to, buf := way[0], way[1], make([]byte, 4)
		require.NoError(t, from.Send(bounded(t), to.Rank(), liveTag, []byte("ping")))
		_, err := to.Recv(bounded(t), from.Rank(), liveTag, buf)
		require.NoError(t, err)
		require.Equal(t, "ping", string(buf))
	}
}

// departure waits for a message from a rank that will send none, and returns why.
func departure(t *testing.T, c *pml.Comm, rank int) error {
	t.Helper()
	_, err := c.Recv(bounded(t), rank, idleTag, nil)
	var gone *pml.PeerError
	require.ErrorAs(t, err, &gone)
	require.Equal(t, rank, gone.Rank)
	return gone.Err
}

// An inbox is a receiver that passes on what it is told.
type inbox chan event

// An event is a packet, or else a departure.
type event struct {
	source  int
	payload []byte
	direct  bool
	left    bool
	cause   error
}

func start(t *testing.T, transport *tcp.Transport) inbox {
	in := make(inbox, 1<<12)
	require.NoError(t, transport.Start(in))
	return in
}

func (in inbox) Deliver(src int, _ pml.Header, payload []byte) error {
	in <- event{source: src, payload: slices.Clone(payload)}
	return nil
}

func (in inbox) DeliverFrom(src int, _ pml.Header, n int, r io.Reader) error {
	payload := make([]byte, n)
	_, err := io.ReadFull(r, payload)
	if err == nil {
		in <- event{source: src, payload: payload, direct: true}
	}
	return err
}

func (in inbox) Left(peer int, cause error) { in <- event{source: peer, left: true, cause: cause} }

func (in inbox) next(t *testing.T) event {
	t.Helper()
	select {
	case e := <-in:
		return e
	case <-time.After(patience):
		require.FailNow(t, "nothing came")
		return event{}
	}
}

var underRace bool

// heavy skips a test that would show the race detector no path that others miss.
func heavy(t *testing.T) {
	if underRace {
		t.Skip("too slow under the race detector")
	}
}
