package pml

import (
	"context"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/inbox"
	"github.com/fairmatch/fairmatch/internal/schedule"
	"github.com/fairmatch/fairmatch/pml/internal/wire"
)

// A slowPeer is a nearPeer that grants no credit, and whose one packet only a call will drain.
type slowPeer struct {
	nearPeer
	header  *wire.Header
	payload []byte
	onSend  func()
}

func newSlowPeer(t *testing.T) (*slowPeer, *Comm) {
	p := &slowPeer{onSend: func() {}}
	ep, err := New(p)
	require.NoError(t, err)
	return p, ep.Comm()
}

func (p *slowPeer) Start(r Receiver) error {
	r.(inbox.Host[Header]).Adopt(p, nil)
	return nil
}

func (p *slowPeer) Send(int, Header, []byte) error {
	p.onSend()
	return nil
}

func (p *slowPeer) Ready() bool { return p.header != nil }

func (p *slowPeer) Drain(to inbox.Sink[Header], _ bool) {
	if h := p.header; h != nil {
		p.header = nil
		_ = to.Deliver(1, Header(*h), p.payload)
	}
}

func TestAWaitWhoseContextHasEndedStillLooksInTheInbox(t *testing.T) {
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for name, wait := range map[string]func(*Request) error{
		"Wait":    func(r *Request) error { _, err := r.Wait(ended); return err },
		"WaitAll": func(r *Request) error { return WaitAll(ended, r) },
	} {
		peer, c := newSlowPeer(t)
		recv, err := c.Irecv(1, 0, nil)
		require.NoError(t, err)
		peer.header = new(wire.Eager(c.id, 0))
		assert.NoError(t, wait(recv), name)
	}
}

// Nothing would ever end the send, since the revocation has already failed those that were pending.
func TestASendThatMeetsARevocationAsItLooksForCreditFails(t *testing.T) {
	peer, c := newSlowPeer(t)
	for held := false; !held; {
		send, err := c.Isend(1, 0, nil)
		require.NoError(t, err)
		held = send.Cancel()
	}
	var err error
	peer.header = new(wire.Step{Form: wire.FormFault}.Header(c.id))
	peer.payload, err = json.Marshal(schedule.Fault{Witness: 1, Void: true, Lasting: true})
	require.NoError(t, err)
	_, err = c.Isend(1, 0, nil)
	require.ErrorIs(t, err, ErrRevoked)
}

func TestACollectiveThatIsSendingItsLastStepAwaitsNobody(t *testing.T) {
	peer, c := newSlowPeer(t)
	var waiting []bool
	peer.onSend = func() {
		_, w := schedule.Of(c).Awaited()
		waiting = append(waiting, w)
	}
	spec := schedule.Barrier(schedule.KindBarrier)
	spec.Build = func(p *schedule.Plan) { p.Send(1, nil) }
	c.ep.lock()
	c.peer(1) // whose greeting would otherwise make the step queue
	c.ep.unlock()
	waiting = nil
	require.NoError(t, schedule.Of(c).Run(t.Context(), spec))
	require.Equal(t, []bool{false}, waiting)
}
