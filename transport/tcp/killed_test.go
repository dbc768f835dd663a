package tcp_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/pml"
)

const (
	victimRank, survivorRank = 1, 2

	// hugeMessage is many times what can be in flight, and fatalPacket well within it.
	hugeMessage, fatalPacket = 64 << 20, 20
)

// A doomed transport has its process killed as it sends its fatalPacket-th large
// packet.
type doomed struct {
	pml.Transport
	sent atomic.Int32
}

func (d *doomed) Send(dst int, h pml.Header, payload []byte) error {
	err := d.Transport.Send(dst, h, payload)
	if len(payload) > pml.MaxPayload/2 && d.sent.Add(1) == fatalPacket {
		self, _ := os.FindProcess(os.Getpid())
		return self.Kill()
	}
	return err
}

func victim(c *pml.Comm) error {
	if _, err := c.Recv(context.Background(), survivorRank, orderTag, nil); err != nil {
		return err
	}
	return c.Send(context.Background(), 0, liveTag, make([]byte, hugeMessage))
}

// survivor is sending to the victim when it dies, and tells rank 0 how that ended.
func survivor(c *pml.Comm) error {
	ctx := context.Background()
	pending, err := c.Isend(victimRank, liveTag, make([]byte, large))
	if err = errors.Join(err, c.Send(ctx, victimRank, orderTag, nil)); err != nil {
		return err
	}
	_, err = pending.Wait(ctx)
	return c.Send(ctx, 0, liveTag, fmt.Append(nil, err))
}

func TestARankKilledInMidMessageIsNamedAndTheSurvivorsGoOn(t *testing.T) {
	eachKind(t, func(t *testing.T, kind string) {
		transport, processes := spawn(t, kind, "victim", "survivor")
		c := open(t, transport)
		buf := make([]byte, hugeMessage)
		buf[0], buf[hugeMessage-1] = 1, 1
		_, err := c.Recv(bounded(t), victimRank, liveTag, buf)
		var gone *pml.PeerError
		require.ErrorAs(t, err, &gone)
		assert.ErrorContains(t, gone, "rank 1 has failed: ")
		assert.Equal(t, []byte{0, 1}, []byte{buf[0], buf[hugeMessage-1]}, "it must have begun and not ended")
		assert.ErrorContains(t, c.Send(bounded(t), victimRank, liveTag, nil), "rank 1 has failed: ")

		st, err := c.Recv(bounded(t), pml.AnySource, liveTag, buf)
		require.NoError(t, err)
		assert.Contains(t, string(buf[:st.Count]), "rank 1 has failed: ")
		assert.NoError(t, departure(t, c, survivorRank), "it closes in order")
		assert.NoError(t, processes[survivorRank].Wait())
	})
}

func TestARankKilledBeforeAnyContactIsNamed(t *testing.T) {
	transport, processes := spawn(t, "default", "bystander")
	require.NoError(t, processes[1].Process.Kill())
	assert.Error(t, departure(t, open(t, transport), 1))
}

func bystander(*pml.Comm) error { select {} }
