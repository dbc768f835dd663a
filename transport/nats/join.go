package nats

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	natsgo "github.com/nats-io/nats.go"

	"github.com/fairmatch/fairmatch/internal/bootstrap/absent"
	"github.com/fairmatch/fairmatch/internal/traits"
)

// Hellos are repeated, ever more slowly, since nobody may be listening yet.
const firstHello, slowestHello = 4 * time.Millisecond, 250 * time.Millisecond

// Join connects to NATS as one rank of a job of size ranks, and waits until every
// rank has done so, in any order. If ctx ends first, the error wraps ctx's and
// names the ranks that are missing. Once Join has returned, ctx has no effect.
//
// The url is a server, or several with commas between them. Credentials in it
// never appear in an error. Every rank of the job needs the same secret, which
// should be random and the job's own: [crypto/rand.Text] makes a good one.
//
// The caller must close the transport, or the [pml.Endpoint] that has taken it.
func Join(ctx context.Context, url string, rank, size int, secret string, options ...Option) (*Transport, error) {
	c, err := configure(url, rank, size, secret, options)
	if err != nil {
		return nil, err
	}
	t := newTransport(c)
	if err = t.connect(ctx); err != nil {
		err = absent.ServerError{Err: err}
	} else {
		err = t.runBootstrap(ctx)
		if close(t.joined); err != nil {
			t.disconnect()
		}
	}
	if err != nil {
		return nil, fmt.Errorf("meet over NATS as job %q: %w", c.job, err)
	}
	t.hiddenTraits = traits.WithRun(t.hiddenTraits, string(t.run[:]))
	t.workers.Go(t.publish)
	t.workers.Go(t.runTimers)
	return t, nil
}

// A bootstrap is one rank's part in the protocol that [joinMessage] describes.
type bootstrap struct {
	t    *Transport
	self token
	done chan struct{}

	mu          sync.Mutex
	sealer      *sealer
	inbox       *natsgo.Subscription // of t.run
	roster      *roster              // at rank 0
	missing     string               // elsewhere, what rank 0 last said
	authFailure string               // what was wrong with the last unreadable join message
	over        bool
	err         error
}

func (t *Transport) runBootstrap(ctx context.Context) (err error) {
	b := &bootstrap{t: t, done: make(chan struct{})}
	rand.Read(b.self[:])
	if b.sealer, err = newSealer(&t.config, token{}); err != nil {
		return err
	}
	if t.config.rank == 0 {
		b.roster = newRoster(t.config.size, b.self)
		if err := b.prepare(b.self); err != nil || b.roster.complete() {
			return err
		}
	}
	sub, err := t.subscribe(t.subjects.bootstrap(t.config.rank), b.receive)
	if err != nil {
		return err
	}
	if t.config.rank != 0 { // rank 0 stays, for those who miss the start
		defer sub.Unsubscribe() //nolint:errcheck // it fails only if there is no subscription left
	}
	for pause := firstHello; ; pause = min(pause*3/2, slowestHello) {
		b.step(b.hello)
		select {
		case <-b.done:
			return b.err
		case <-ctx.Done():
			b.step(func() { b.giveUp(fmt.Errorf("%s: %w", b.absences(), ctx.Err())) })
		case err := <-t.refused:
			b.step(func() { b.giveUp(fmt.Errorf("the server refused: %w", err)) })
		case <-time.After(pause):
		}
	}
}

// step runs f under the lock, unless the bootstrap is over.
func (b *bootstrap) step(f func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.over {
		f()
	}
}

func (b *bootstrap) hello() {
	if err := b.t.learnLimit(); err != nil {
		b.giveUp(err)
		return
	}
	b.send(joinHello, 0, b.t.run, b.t.limit.encode())
}

func (b *bootstrap) finish(err error) {
	b.over, b.err = true, err
	close(b.done)
}

func (b *bootstrap) giveUp(err error) {
	if b.roster != nil {
		b.broadcast(joinAbort, err.Error())
	} else {
		b.send(joinBye, 0, b.t.run, "")
	}
	b.finish(err)
}

// absences says whom this rank waits for. Without a server, it can blame no rank.
func (b *bootstrap) absences() string {
	if !b.t.conn.IsConnected() {
		err := fmt.Errorf("no connection to the server at %s", b.t.hosts)
		b.t.noteHealth(func(h *health) { err = h.explain(err) })
		return err.Error()
	}
	text := b.missing
	if b.roster != nil {
		text = b.roster.absences()
	} else if text == "" {
		text = fmt.Sprintf("%v, or has another secret, and only it can tell who else is missing", absent.Error([]int{0}, b.t.config.size))
	}
	if b.authFailure != "" {
		text += " (a process with " + b.authFailure + " used the job's name)"
	}
	return text
}

// prepare gets ready for the frames of a run, before rank 0 can start it.
func (b *bootstrap) prepare(run token) (err error) {
	t := b.t
	if b.inbox != nil {
		_ = b.inbox.Unsubscribe() // it fails only if there is no subscription left
	}
	t.run = run
	if t.sealer, err = newSealer(&t.config, run); err != nil {
		return err
	}
	if t.opener, err = newSealer(&t.config, run); err != nil {
		return err
	}
	b.inbox, err = t.subscribe(t.subjects.inbox(run, t.config.rank), func(m *natsgo.Msg) {
		if <-t.joined; b.err == nil && t.run == run {
			t.receive(m)
		}
	})
	return err
}

func (b *bootstrap) send(kind joinKind, rank int, to token, text string) {
	c := &b.t.config
	n := joinMessage{kind: kind, rank: c.rank, size: c.size, timeout: c.peerTimeout, from: b.self, to: to, text: text}
	// A join message that cannot leave is sent again after the next hello.
	_ = b.t.conn.Publish(b.t.subjects.bootstrap(rank), b.sealer.seal(n.message(), rank))
}

func (b *bootstrap) receive(m *natsgo.Msg) {
	b.mu.Lock()
	defer b.mu.Unlock()
	_, body, ok := b.sealer.open(m.Data, b.t.config.rank)
	if !ok {
		if len(m.Data) >= bodyOffset+joinFields+tagSize {
			b.authFailure = "another secret"
			if m.Data[0] != version {
				b.authFailure = fmt.Sprintf("protocol version %d, not %d,", m.Data[0], version)
			}
		}
		return
	}
	switch n, ok := parseJoinMessage(body); {
	case !ok || n.from == b.self:
	case b.roster != nil:
		b.handleAtRoot(&n)
	case !b.over && n.to == b.self:
		b.handleFromRoot(&n)
	}
}

// handleFromRoot acts on a join message from rank 0.
func (b *bootstrap) handleFromRoot(n *joinMessage) {
	switch {
	case n.kind == joinAbort:
		b.finish(errors.New("rank 0 gave up: " + n.text))
	case n.kind == joinStart && n.from == b.t.run:
		b.t.limit.adopt(n.text)
		b.finish(nil)
	case n.kind == joinWait && n.from == b.t.run:
		b.missing = n.text
	case n.kind == joinWait:
		b.missing = n.text
		if err := b.prepare(n.from); err != nil {
			b.giveUp(err)
			return
		}
		b.hello()
	}
}

// handleAtRoot acts on a join message to rank 0.
func (b *bootstrap) handleAtRoot(n *joinMessage) {
	switch {
	case b.over:
		if b.err == nil && n.kind == joinHello && b.roster.claimedBy(n.rank, n.from) {
			b.send(joinStart, n.rank, n.from, b.t.limit.encode())
		}
	case n.to != b.self:
		if n.kind == joinHello {
			b.send(joinWait, n.rank, n.from, b.roster.absencesBeside(n.rank))
		}
	case n.kind == joinBye:
		b.roster.release(n.rank, n.from)
	case n.kind == joinAbort:
		b.giveUp(errors.New(n.text))
	default: // a hello, or the answer of a second rank 0 to ours
		b.admit(n)
	}
}

func (b *bootstrap) admit(n *joinMessage) {
	c := &b.t.config
	if n.kind == joinHello {
		b.t.limit.adopt(n.text)
	}
	err := b.t.learnLimit()
	switch {
	case err != nil:
	case n.size != c.size:
		err = fmt.Errorf("rank %d is in a job of %d ranks, and rank 0 in one of %d: give every rank the same", n.rank, n.size, c.size)
	case n.timeout != c.peerTimeout:
		err = fmt.Errorf("rank %d has a peer timeout of %v, and rank 0 has %v: give every rank the same", n.rank, n.timeout, c.peerTimeout)
	case !b.roster.claim(n.rank, n.from):
		err = fmt.Errorf("two processes claim rank %d: give each run its own secret", n.rank)
	}
	switch {
	case err != nil:
		b.send(joinAbort, n.rank, n.from, err.Error())
		b.giveUp(err)
	case b.roster.complete():
		b.broadcast(joinStart, b.t.limit.encode())
		b.finish(nil)
	default:
		b.send(joinWait, n.rank, n.from, b.roster.absences())
	}
}

func (b *bootstrap) broadcast(kind joinKind, text string) {
	for rank, s := range b.roster.slots {
		if rank != 0 && s.taken {
			b.send(kind, rank, s.holder, text)
		}
	}
}
