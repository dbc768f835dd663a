package launch

import (
	"errors"
	"testing"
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

type departures struct {
	pml.Receiver
	left []int
}

func (*departures) Deliver(int, pml.Header, []byte) error { return nil }
func (d *departures) Left(peer int, _ error)              { d.left = append(d.left, peer) }

// A heardOnce is shared memory that has had a packet from one rank.
type heardOnce struct {
	inbox.Shared[pml.Header]
	from int
}

func (m heardOnce) Heard(rank int) bool { return rank == m.from }

func TestTheLaunchersNewsNeverOvertakesARanksPackets(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		launcher, got := new(exchange.Presence), new(departures)
		launcher.Leave() // so that it needs no connection
		w := &witness{Receiver: got, launcher: launcher, sources: make([]source, 4), shared: heardOnce{from: 3}}
		for rank := range 4 {
			go w.hearOf(t.Context(), rank, errors.New("it exited"))
		}
		assert.NoError(t, w.Deliver(0, pml.Header{}, nil))
		time.Sleep(settleTime / 2)
		assert.NoError(t, w.Deliver(1, pml.Header{}, nil))
		time.Sleep(time.Hour)
		synctest.Wait()
		assert.Equal(t, []int{2}, got.left)
	})
}

func TestAWatchedTransportKeepsItsTraits(t *testing.T) {
	inner, err := tcp.Listen(0, 2, "secret", tcp.WithPeerTimeout(time.Hour), tcp.WithTLS(nil))
	require.NoError(t, err)
	assert.Equal(t, traits.New(time.Hour, true), traits.Of(watch(inner, nil)))
	assert.NoError(t, inner.Close())
}
