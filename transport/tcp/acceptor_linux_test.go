package tcp

import (
	"context"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/descriptors"
	"github.com/fairmatch/fairmatch/internal/testkit/proctest"
)

func TestListenNamesAShortageOfDescriptorsAndLeavesNoneOpen(t *testing.T) {
	if !proctest.Alone(t) {
		return
	}
	// The listener and the spare, and without TLS the reactor's three.
	for needed, options := range map[int][]Option{5: nil, 2: {WithTLS(nil)}} {
		errs := proctest.Shortages(t, func() error {
			transport, err := Listen(0, 2, "secret", options...)
			if err != nil {
				return err
			}
			return transport.Close()
		})
		assert.Len(t, errs, needed)
		for _, err := range errs {
			assert.ErrorIs(t, err, descriptors.ErrExhausted)
		}
	}
}

func TestAShortageHasItsGraceOnce(t *testing.T) {
	if !proctest.Alone(t) {
		return
	}
	const ms = time.Millisecond
	a := &acceptor{listener: newListener(t), grace: 100 * ms}
	defer a.release()
	synctest.Test(t, func(t *testing.T) {
		outwaited := func(ctx context.Context, want error) time.Duration {
			began := time.Now()
			assert.ErrorIs(t, a.outwait(ctx), want)
			return time.Since(began)
		}
		restore := proctest.UseUpDescriptors(t)
		assert.Equal(t, 100*ms, outwaited(t.Context(), descriptors.ErrExhausted))
		assert.Zero(t, outwaited(t.Context(), descriptors.ErrExhausted))

		a.refusing = false
		brief, cancel := context.WithTimeout(t.Context(), 30*ms)
		defer cancel()
		assert.Equal(t, 30*ms, outwaited(brief, descriptors.ErrExhausted))

		a.refusing = false
		time.AfterFunc(30*ms, restore)
		assert.Equal(t, 40*ms, outwaited(t.Context(), nil))
		assert.False(t, a.refusing)
	})
}

func TestTheSpareDescriptorIsGivenUpOnlyForADialer(t *testing.T) {
	if !proctest.Alone(t) {
		return
	}
	a := &acceptor{listener: newListener(t), refusing: true}
	defer a.release()
	require.Nil(t, a.acceptOnSpare())
	spare := a.spare
	require.NotNil(t, spare, "nobody was dialing after all")

	synctest.Test(t, func(t *testing.T) {
		proctest.UseUpDescriptors(t)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		socket, shortage := a.next(ctx)
		assert.Nil(t, socket)
		assert.NoError(t, shortage)
		assert.Same(t, spare, a.spare)
	})

	a.release()
	dialer, err := net.Dial("tcp", a.listener.Addr().String())
	require.NoError(t, err)
	defer dialer.Close()
	socket, shortage := a.next(t.Context())
	require.NoError(t, shortage)
	defer socket.Close()
	assert.NotNil(t, a.spare)
	assert.False(t, a.refusing, "the next shortage has its grace")
}
