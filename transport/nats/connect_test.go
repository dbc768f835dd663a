package nats

import (
	"errors"
	"io"
	"net"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	natsgo "github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAnErrorMentionsTheTroubleWithTheServerUntilThatIsOver(t *testing.T) {
	var called []string
	c, err := configure(stubURL, 0, 2, "secret", []Option{WithClient(
		natsgo.ConnectHandler(func(*natsgo.Conn) { called = append(called, "connected") }),
		natsgo.ReconnectErrHandler(func(_ *natsgo.Conn, err error) { called = append(called, err.Error()) }),
	)})
	require.NoError(t, err)
	transport := newTransport(c)
	o, err := transport.clientOptions(nil)
	require.NoError(t, err)
	assert.Equal(t, 11250*time.Millisecond, o.FlusherTimeout, "three of the pings' intervals")
	assert.True(t, o.ReconnectOnFlusherError)
	explained := func() string { return transport.health.explain(errors.New("silence")).Error() }

	o.ReconnectErrCB(nil, io.EOF)
	assert.Equal(t, "silence (last attempt to connect: EOF)", explained())
	o.ConnectedCB(nil)
	assert.Equal(t, "silence", explained())
	assert.Equal(t, []string{"EOF", "connected"}, called)

	o.DisconnectedErrCB(nil, io.EOF)
	o.ReconnectErrCB(nil, syscall.EMFILE)
	assert.Equal(t, "silence (last trouble with the server: EOF) (last attempt to connect: "+
		"this rank has run out of file descriptors: raise ulimit -n (too many open files))", explained())
	require.NoError(t, transport.health.tick(time.Second, time.Minute))
	o.ReconnectedCB(nil)
	assert.Zero(t, transport.health)
}

// A dialerFunc is a natsgo.CustomDialer.
type dialerFunc func() (net.Conn, error)

func (f dialerFunc) Dial(_, _ string) (net.Conn, error) { return f() }

// failedDials returns how many attempts dial makes, each of which fails once attempt has returned.
func failedDials(t *testing.T, attempt func(n int)) (attempts int) {
	o := natsgo.GetDefaultOptions()
	o.Url, o.SkipHostLookup = stubURL, true
	o.CustomDialer = dialerFunc(func() (net.Conn, error) {
		attempts++
		attempt(attempts)
		return nil, io.ErrClosedPipe
	})
	_, err := dial(t.Context(), o)
	assert.ErrorIs(t, err, io.ErrClosedPipe)
	return attempts
}

func TestAnAttemptToConnectThatIsOnlySlowCounts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		assert.Equal(t, 1, failedDials(t, func(int) { time.Sleep(10 * time.Second) }))
	})
}

func TestAFrameLimitOnlyFallsAndKeepsRoomForAJoinMessage(t *testing.T) {
	var l frameLimit
	for _, c := range [][2]int64{{1 << 20, 262234}, {1000, 1000}, {1001, 1000}, {999, 999}, {0, 512}} {
		l.lower(c[0])
		assert.Equal(t, c[1], l.get())
	}
}

func TestTheLeastMaxPayloadIsAccepted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		transport := connectToStub(t, &stub{maxPayload: 512}, 0, WithClient(natsgo.PingInterval(time.Hour)))
		assert.EqualValues(t, 512, transport.limit.get())
		transport.conn.Close()
		assert.False(t, transport.awaitLimit(new(uint64)))
	})
}
