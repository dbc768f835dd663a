package pml

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/inbox"
	"github.com/fairmatch/fairmatch/pml/internal/wire"
)

// The ranks of a spy's job, beside its own. Only the first shares its memory, and it has greeted
// all but the last.
const nearRank, farRank, newRank = 1, 2, 3

// spyOffer is the payload of an RTS whose data can be fetched.
const spyOffer = "an offer...."

// A spy is rank 0's transport, in virtual time. It notes what the rank asks of it, and the test
// plays the other ranks.
type spy struct {
	inbox.Shared[Header]
	Receiver
	t     *testing.T
	ep    *Endpoint
	c     *Comm
	drain func() // from Adopt

	mail     []spyPacket // in the inbox
	trickles bool        // each packet comes just as a call drains, so Ready never sees one
	drains   int
	attended bool
	onSend   func(wire.Header) error
	onFetch  func() bool
	closeErr error

	goroutines sync.WaitGroup
	mu         sync.Mutex
	calls      []string
}

type spyPacket struct {
	header  wire.Header
	payload string
}

// withSpy runs a test, closes its rank, and checks that nothing is left over.
func withSpy(t *testing.T, name string, test func(*testing.T, *spy), options ...Option) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, func(t *testing.T) { test(t, newSpy(t, options...)) }) })
}

func newSpy(t *testing.T, options ...Option) *spy {
	s := &spy{t: t, onSend: func(wire.Header) error { return nil }, onFetch: func() bool { return true }}
	var err error
	s.ep, err = New(s, options...)
	require.NoError(t, err)
	s.c = s.ep.Comm()
	t.Cleanup(func() {
		_ = s.ep.Close() // a test that frees a send checks this itself
		s.goroutines.Wait()
		s.assertNothingIsLeftOver()
	})
	s.ep.lock()
	s.ep.peer(nearRank)
	s.ep.peer(farRank)
	s.ep.unlock()
	s.expect("to 1: hello", "to 2: hello")
	return s
}

func (s *spy) assertNothingIsLeftOver() {
	t, ep := s.t, s.ep
	ep.mu.Lock()
	defer ep.mu.Unlock()
	listeners := 1 // Close
	if ep.clock.shared != nil {
		listeners++
	}
	assert.Equal(t, []int{listeners, 0, 0, 0}, []int{ep.listeners, ep.spinning, ep.performing, len(ep.pairs)})
	assert.False(t, ep.hasWork() || ep.fetches.running || ep.freed.pending.Front() != nil || ep.sight.sleepers.Front() != nil)
	for o := ep.free.ops.Get(); o != nil; o = ep.free.ops.Get() {
		assert.True(t, o.comm == nil && o.buf == nil && o.err == nil && o.source == nil && o.message == message{}, "a free op refers to nothing")
		assert.True(t, o.state == inactive && !o.requested && !o.pinned && o.hooks.Front() == nil, "and is as new")
	}
	for w := ep.free.waiters.Get(); w != nil; w = ep.free.waiters.Get() {
		assert.False(t, w.attends || w.Woken() || w.one.op != nil || len(w.several) > 0, "a free waiter is as new")
		assert.False(t, slices.ContainsFunc(w.several[:cap(w.several)], func(h hook) bool { return h.then != nil }))
	}
	for a := ep.free.actions.Get(); a != nil; a = ep.free.actions.Get() {
		assert.Zero(t, *a)
	}
}

func (s *spy) note(format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls = append(s.calls, fmt.Sprintf(format, args...))
}

// noted returns the calls since the last time, once the rank has come to rest.
func (s *spy) noted() (calls []string) {
	synctest.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	calls, s.calls = s.calls, nil
	return calls
}

func (s *spy) expect(calls ...string) {
	s.t.Helper()
	require.Equal(s.t, calls, s.noted())
}

// sent is noted, for packets alone.
func (s *spy) sent() []string {
	return slices.DeleteFunc(s.noted(), func(call string) bool { return !strings.HasPrefix(call, "to ") })
}

func (*spy) Rank() int             { return 0 }
func (*spy) Size() int             { return 4 }
func (*spy) Reaches(rank int) bool { return rank == nearRank }
func (*spy) Offer(offer, _ []byte) { copy(offer, spyOffer) }
func (s *spy) Close() error        { return s.closeErr }
func (s *spy) Ready() bool         { return len(s.mail) > 0 && !s.trickles }
func (s *spy) Watch()              { s.note("watch") }
func (s *spy) Rest()               { s.note("rest") }
func (s *spy) Recall()             { s.note("recall") }
func (s *spy) Nudge(rank int)      { s.note("nudge %d", rank) }
func (s *spy) Attend(change int)   { s.note("attend %+d", change) }

func (s *spy) Start(r Receiver) error {
	s.Receiver, s.drain = r, r.(inbox.Host[Header]).Adopt(s, nil)
	return nil
}

func (s *spy) Attended(rank, size int) bool {
	s.note("would %d stream %d?", rank, size)
	return s.attended
}

func (s *spy) Fetch(rank int, offer [inbox.OfferSize]byte, offset int, buf []byte) bool {
	assert.Equal(s.t, spyOffer, string(offer[:]))
	s.note("fetch from %d: %d at %d", rank, len(buf), offset)
	buf[0]++
	return s.onFetch()
}

func (s *spy) Drain(to inbox.Sink[Header], all bool) {
	if s.drains++; len(s.mail) > 0 {
		s.note("%s", map[bool]string{false: "drain", true: "drain all"}[all])
	}
	for more := true; more && len(s.mail) > 0; more = !s.trickles {
		p := s.mail[0]
		s.mail = s.mail[1:]
		assert.NoError(s.t, to.Deliver(nearRank, Header(p.header), []byte(p.payload)))
	}
}

func (s *spy) Send(dst int, header Header, payload []byte) error {
	h := wire.Header(header)
	err, what := s.onSend(h), fmt.Sprint("kind ", h.Kind())
	switch kind := h.Kind(); {
	case h == wire.Closing():
		what = "closing"
	case kind == wire.KindHello:
		what = "hello"
	case kind == wire.KindEager:
		what = fmt.Sprint("eager with tag ", h.Envelope(0).Tag)
	case kind == wire.KindRTS:
		what = fmt.Sprint("RTS of ", h.Size(), strings.Replace(string(payload), spyOffer, " with an offer", 1))
	case kind == wire.KindCTS:
		what = fmt.Sprintf("CTS %d for %d by %d", h.ID(), h.Size(), h.FragmentBytes())
	case kind == wire.KindFragment:
		what = fmt.Sprint("fragment of ", len(payload))
	case kind == wire.KindCredit:
		what = "credit"
	case kind == wire.KindAck:
		what = fmt.Sprint("ack of ", h.Size())
	}
	s.note("to %d: %s", dst, what)
	return err
}

// A spyPoller is the part of a spy that reaches beyond the host.
type spyPoller struct {
	spy            *spy
	onPoll, onRest func()
}

func (p *spyPoller) Rest() { p.spy.note("rest the poller"); p.onRest() }
func (p *spyPoller) Poll() { p.spy.note("poll"); p.onPoll() }

func (s *spy) addPoller() *spyPoller {
	p := &spyPoller{s, func() {}, func() {}}
	s.ep.poller = p
	return p
}

func (s *spy) deliver(src int, h wire.Header, payload string) {
	s.t.Helper()
	require.NoError(s.t, s.Deliver(src, Header(h), []byte(payload)))
}

// announce delivers the RTS of a message, whose id is its tag.
func (s *spy) announce(src, tag, size int, offer string) {
	s.t.Helper()
	s.deliver(src, wire.RTS(0, wire.Envelope{Tag: tag, Size: size}, uint32(tag)), offer)
}

func (s *spy) started(r *Request, err error) *Request {
	s.t.Helper()
	require.NoError(s.t, err)
	return r
}

func (s *spy) irecv(src, tag, size int) *Request {
	return s.started(s.c.Irecv(src, tag, make([]byte, size)))
}

func (s *spy) isend(dst, tag, size int) *Request {
	return s.started(s.c.Isend(dst, tag, make([]byte, size)))
}

func (s *spy) issend(dst, tag, size int) *Request {
	return s.started(s.c.Issend(dst, tag, make([]byte, size)))
}

// within returns a context that ends after so many seconds.
func (s *spy) within(seconds int) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), time.Duration(seconds)*time.Second)
	s.t.Cleanup(cancel)
	return ctx
}

// begin returns once a call has blocked. Its error comes on the channel.
func (s *spy) begin(call func() error) <-chan error {
	ended := make(chan error, 1)
	s.goroutines.Go(func() { ended <- call() })
	synctest.Wait()
	return ended
}

func (s *spy) beginWait(r *Request) <-chan error {
	return s.begin(func() error { _, err := r.Wait(s.t.Context()); return err })
}

// outcome waits a moment for a request, and returns its status or its error as text.
func (s *spy) outcome(r *Request) string {
	st, err := r.Wait(s.within(1))
	if err != nil {
		return err.Error()
	}
	return fmt.Sprint(st)
}
