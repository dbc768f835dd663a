package launch

import (
	"context"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fairmatch/fairmatch/internal/awake"
	"github.com/fairmatch/fairmatch/internal/bootstrap/exchange"
	"github.com/fairmatch/fairmatch/internal/inbox"
	"github.com/fairmatch/fairmatch/internal/traits"
	"github.com/fairmatch/fairmatch/pml"
)

// settleTime lets the first packet of a rank that has gone arrive before the news does.
const settleTime = 500 * time.Millisecond

// A watched is a transport under fairmatch run. It tells the launcher of each
// departure before the program can act on it, so that the launcher knows which
// failure caused which. And it hears from the launcher of ranks that have gone
// without closing, which the transport reports only if it was in touch with them.
type watched struct {
	pml.Transport
	traits.Traits
	launcher  *exchange.Presence
	listening sync.WaitGroup
}

func watch(t pml.Transport, launcher *exchange.Presence) pml.Transport {
	w := &watched{Transport: t, Traits: traits.Of(t), launcher: launcher}
	if poller, ok := t.(pml.Poller); ok {
		return struct {
			*watched
			pml.Poller
		}{w, poller}
	}
	return w
}

func (w *watched) Start(r pml.Receiver) error {
	through := &witness{Receiver: r, launcher: w.launcher, sources: make([]source, w.Size())}
	if err := w.Transport.Start(through); err != nil {
		return err
	}
	w.listening.Go(func() {
		listening, stop := context.WithCancel(context.Background())
		defer stop()
		w.launcher.Listen(func(rank int, cause error) {
			w.listening.Go(func() { through.hearOf(listening, rank, cause) })
		})
	})
	return nil
}

func (w *watched) Send(dst int, h pml.Header, payload []byte) error {
	err := w.Transport.Send(dst, h, payload)
	if err != nil {
		w.launcher.Saw(dst)
	}
	return err
}

func (w *watched) Close() error {
	w.launcher.Leave()
	err := w.Transport.Close()
	w.launcher.Close()
	w.listening.Wait()
	return err
}

// A witness is the receiving half of a [watched].
type witness struct {
	pml.Receiver
	launcher *exchange.Presence
	sources  []source
	shared   inbox.Shared[pml.Header] // or nil
}

type source struct {
	heard   atomic.Bool
	payload payloadWitness // kept here, so that a fragment allocates nothing
}

// hearOf passes on the launcher's news of a rank, unless a packet has come from it.
// More may then be on the way, and the transport reports the rank after the last.
func (w *witness) hearOf(ctx context.Context, rank int, cause error) {
	settling, cancel := awake.WithTimeout(ctx, settleTime)
	defer cancel()
	if <-settling.Done(); ctx.Err() == nil && !w.sources[rank].heard.Load() && (w.shared == nil || !w.shared.Heard(rank)) {
		w.Left(rank, cause)
	}
}

func (w *witness) hear(src int) *source {
	s := &w.sources[src]
	if !s.heard.Load() {
		s.heard.Store(true)
	}
	return s
}

func (w *witness) Deliver(src int, h pml.Header, payload []byte) error {
	w.hear(src)
	return w.Receiver.Deliver(src, h, payload)
}

func (w *witness) Left(peer int, cause error) {
	w.launcher.Saw(peer)
	w.Receiver.Left(peer, cause)
}

func (w *witness) DeliverFrom(src int, h pml.Header, n int, r io.Reader) error {
	s := w.hear(src)
	s.payload = payloadWitness{r, w.launcher, src}
	return w.Receiver.DeliverFrom(src, h, n, &s.payload)
}

// Adopt is that of pml's receiver, which drains shared memory without a call of Deliver.
func (w *witness) Adopt(s inbox.Shared[pml.Header], others inbox.Poller) (drain func()) {
	w.shared = s
	s.BeforeLeft(w.launcher.Saw)
	return w.Receiver.(inbox.Host[pml.Header]).Adopt(s, others)
}

// A payloadWitness sees a source die in the middle of a packet.
type payloadWitness struct {
	payload  io.Reader
	launcher *exchange.Presence
	src      int
}

func (p *payloadWitness) Read(b []byte) (int, error) {
	n, err := p.payload.Read(b)
	if err != nil && n < len(b) {
		p.launcher.Saw(p.src)
	}
	return n, err
}
