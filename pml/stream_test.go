package pml

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/inbox"
	"github.com/fairmatch/fairmatch/internal/schedule"
	"github.com/fairmatch/fairmatch/pml/internal/wire"
)

const streamed = 1 << 20

// A nearPeer is rank 0's transport to a rank 1 that shares its memory, and waits for a long send.
type nearPeer struct {
	inbox.Shared[Header]
	rts                 bool // is in the inbox
	attending, attended int  // now, and at most
	how                 string
	step                *wire.Step // is in the inbox
	rests               int
}

func (*nearPeer) Rank() int              { return 0 }
func (*nearPeer) Size() int              { return 2 }
func (*nearPeer) Close() error           { return nil }
func (*nearPeer) Reaches(rank int) bool  { return rank == 1 }
func (*nearPeer) Watch()                 {}
func (p *nearPeer) Rest()                { p.rests++ }
func (*nearPeer) Nudge(int)              {}
func (*nearPeer) Offer(_, _ []byte)      {}
func (*nearPeer) Recall()                {}
func (*nearPeer) Attended(_, _ int) bool { return true }
func (p *nearPeer) Ready() bool          { return p.rts }

func (p *nearPeer) Start(r Receiver) error {
	r.(inbox.Host[Header]).Adopt(p, nil)
	return nil
}

func (p *nearPeer) Attend(change int) {
	p.attending += change
	p.attended = max(p.attended, p.attending)
}

func (p *nearPeer) Drain(to inbox.Sink[Header], _ bool) {
	if s := p.step; s != nil {
		p.step = nil
		_ = to.Deliver(1, Header(s.Header(0)), nil)
	}
	if p.rts {
		p.rts = false
		_ = to.Deliver(1, Header(wire.RTS(0, wire.Envelope{Size: streamed}, 1)), []byte("an offer....")[:inbox.OfferSize])
	}
}

func (p *nearPeer) Send(_ int, h Header, _ []byte) error {
	if h := wire.Header(h); h.Kind() == wire.KindCTS && h.Size() > 0 {
		p.how = "streamed"
	}
	return nil
}

func (p *nearPeer) Fetch(int, [inbox.OfferSize]byte, int, []byte) bool {
	p.how = "fetched"
	return true
}

// Streaming needs both ends until it is over. So a rank offers it only from a call that cannot return sooner.
func TestAnExchangeStreamsOnlyThroughCallsThatWaitForIt(t *testing.T) {
	for name, c := range map[string]struct {
		wait     func(ctx context.Context, recv, send *Request)
		how      string
		attended int
	}{
		"WaitAll":                   {func(ctx context.Context, recv, send *Request) { _ = WaitAll(ctx, recv, nil, send, nil) }, "streamed", 1},
		"Wait for the send":         {func(ctx context.Context, _, send *Request) { _, _ = send.Wait(ctx) }, "streamed", 1},
		"Wait for the receive":      {func(ctx context.Context, recv, _ *Request) { _, _ = recv.Wait(ctx) }, "streamed", 0},
		"WaitAll without the send":  {func(ctx context.Context, recv, _ *Request) { _ = WaitAll(ctx, recv) }, "streamed", 0},
		"Test, which does not wait": {func(_ context.Context, recv, _ *Request) { _, _, _ = recv.Test() }, "fetched", 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			peer := new(nearPeer)
			ep, err := New(peer)
			require.NoError(t, err)
			recv, err := ep.Comm().Irecv(1, 0, make([]byte, streamed))
			require.NoError(t, err)
			peer.rts = true
			send, err := ep.Comm().Isend(1, 0, make([]byte, streamed))
			require.NoError(t, err)

			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			c.wait(ctx, recv, send)
			assert.Equal(t, c.how, peer.how, name)
			assert.Equal(t, c.attended, peer.attended, name)
			assert.Zero(t, peer.attending, name)
		})
	}
}

// While a call watches the inbox, senders wake nobody. So it must hand the watch back, however soon it ends.
func TestABroadcastThatNeedNotAskStillRestsForAListener(t *testing.T) {
	peer := new(nearPeer)
	ep, err := New(peer)
	require.NoError(t, err)
	recv, err := ep.Comm().Irecv(1, 0, nil)
	require.NoError(t, err)
	recv.Done()

	bcast := schedule.Call{Signature: schedule.Signature{Kind: schedule.Bcast, Root: 1}, Build: func(p *schedule.Plan) {
		p.Ask(1, nil)
		p.BarrierUnlessAhead()
	}}
	peer.step, peer.rests = &wire.Step{Form: wire.FormAhead}, 0
	peer.step.Call, peer.step.Data = bcast.Pack()
	require.NoError(t, (*runner)(ep.Comm()).Run(t.Context(), bcast))
	assert.Equal(t, 1, peer.rests)
}
