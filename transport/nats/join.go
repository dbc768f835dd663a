package nats

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	natsgo "github.com/nats-io/nats.go"

	"github.com/fairmatch/fairmatch/internal/absent"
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
	err = t.connect(ctx)
	if err == nil {
		err = t.meet(ctx)
		if close(t.joined); err != nil {
			t.disconnect()
		}
	}
	if err != nil {
		return nil, fmt.Errorf("meet over NATS as job %q: %w", c.job, err)
	}
	t.workers.Go(t.publish)
	t.workers.Go(t.keepTime)
	return t, nil
}

// A lobby is one rank's part in the meeting that [note] describes.
type lobby struct {
	t    *Transport
	self token
	done chan struct{}

	mu       sync.Mutex
	sealer   *sealer
	inbox    *natsgo.Subscription // of t.run
	roll     *roll                // at rank 0
	missing  string               // elsewhere, what rank 0 last said
	stranger string               // what was wrong with the last unreadable note
	over     bool
	err      error
}

func (t *Transport) meet(ctx context.Context) (err error) {
	l := &lobby{t: t, done: make(chan struct{})}
	rand.Read(l.self[:])
	if l.sealer, err = newSealer(&t.config, token{}); err != nil {
		return err
	}
	if t.config.rank == 0 {
		l.roll = newRoll(t.config.size, l.self)
		if err := l.prepare(l.self); err != nil || l.roll.complete() {
			return err
		}
	}
	sub, err := t.subscribe(t.subjects.lobby(t.config.rank), l.receive)
	if err != nil {
		return err
	}
	if t.config.rank != 0 { // rank 0 stays, for those who miss the start
		defer sub.Unsubscribe() //nolint:errcheck // it fails only if there is no subscription left
	}
	for pause := firstHello; ; pause = min(pause*3/2, slowestHello) {
		l.step(func() { l.send(helloNote, 0, t.run, "") })
		select {
		case <-l.done:
			return l.err
		case <-ctx.Done():
			l.step(func() { l.giveUp(fmt.Errorf("%s: %w", l.absences(), ctx.Err())) })
		case err := <-t.refused:
			l.step(func() { l.giveUp(fmt.Errorf("the server refused: %w", err)) })
		case <-time.After(pause):
		}
	}
}

// step runs f under the lock, unless the meeting is over.
func (l *lobby) step(f func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.over {
		f()
	}
}

func (l *lobby) finish(err error) {
	l.over, l.err = true, err
	close(l.done)
}

func (l *lobby) giveUp(err error) {
	if l.roll != nil {
		l.tellAll(abortNote, err.Error())
	} else {
		l.send(byeNote, 0, l.t.run, "")
	}
	l.finish(err)
}

func (l *lobby) absences() string {
	text := l.missing
	if l.roll != nil {
		text = l.roll.absences()
	} else if text == "" {
		text = fmt.Sprintf("%v, or has another secret, and only it can tell who else is missing", absent.Error([]int{0}, l.t.config.size))
	}
	if l.stranger != "" {
		text += " (a process with " + l.stranger + " used the job's name)"
	}
	l.t.noteHealth(func(h *health) {
		if h.offline {
			text += " (this rank has lost its server)"
		}
	})
	return text
}

// prepare gets ready for the frames of a run, before rank 0 can start it.
func (l *lobby) prepare(run token) (err error) {
	t := l.t
	if l.inbox != nil {
		_ = l.inbox.Unsubscribe() // it fails only if there is no subscription left
	}
	t.run = run
	if t.sealer, err = newSealer(&t.config, run); err != nil {
		return err
	}
	if t.opener, err = newSealer(&t.config, run); err != nil {
		return err
	}
	l.inbox, err = t.subscribe(t.subjects.inbox(run, t.config.rank), func(m *natsgo.Msg) {
		if <-t.joined; l.err == nil && t.run == run {
			t.receive(m)
		}
	})
	return err
}

func (l *lobby) send(kind noteKind, rank int, to token, text string) {
	c := &l.t.config
	n := note{kind: kind, rank: c.rank, size: c.size, timeout: c.peerTimeout, from: l.self, to: to, text: text}
	// A note that cannot leave is made good by the next hello.
	_ = l.t.conn.Publish(l.t.subjects.lobby(rank), l.sealer.seal(n.message(), rank))
}

func (l *lobby) receive(m *natsgo.Msg) {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, body, ok := l.sealer.open(m.Data, l.t.config.rank)
	if !ok {
		if len(m.Data) >= bodyOffset+noteFields+tagSize {
			l.stranger = "another secret"
			if m.Data[0] != version {
				l.stranger = fmt.Sprintf("protocol version %d, not %d,", m.Data[0], version)
			}
		}
		return
	}
	switch n, ok := parseNote(body); {
	case !ok || n.from == l.self:
	case l.roll != nil:
		l.host(&n)
	case !l.over && n.to == l.self:
		l.follow(&n)
	}
}

// follow acts on a note from rank 0.
func (l *lobby) follow(n *note) {
	switch {
	case n.kind == abortNote:
		l.finish(errors.New("rank 0 gave up: " + n.text))
	case n.kind == startNote && n.from == l.t.run:
		l.finish(nil)
	case n.kind == waitNote && n.from == l.t.run:
		l.missing = n.text
	case n.kind == waitNote:
		l.missing = n.text
		if err := l.prepare(n.from); err != nil {
			l.giveUp(err)
			return
		}
		l.send(helloNote, 0, n.from, "")
	}
}

// host acts on a note to rank 0.
func (l *lobby) host(n *note) {
	switch {
	case l.over:
		if l.err == nil && n.kind == helloNote && l.roll.seated(n.rank, n.from) {
			l.send(startNote, n.rank, n.from, "")
		}
	case n.to != l.self:
		if n.kind == helloNote {
			l.send(waitNote, n.rank, n.from, l.roll.absencesBeside(n.rank))
		}
	case n.kind == byeNote:
		l.roll.vacate(n.rank, n.from)
	case n.kind == abortNote:
		l.giveUp(errors.New(n.text))
	default: // a hello, or the answer of a second rank 0 to ours
		l.admit(n)
	}
}

func (l *lobby) admit(n *note) {
	c := &l.t.config
	var err error
	switch {
	case n.size != c.size:
		err = fmt.Errorf("rank %d is in a job of %d ranks, and rank 0 in one of %d: give every rank the same", n.rank, n.size, c.size)
	case n.timeout != c.peerTimeout:
		err = fmt.Errorf("rank %d has a peer timeout of %v, and rank 0 has %v: give every rank the same", n.rank, n.timeout, c.peerTimeout)
	case !l.roll.seat(n.rank, n.from):
		err = fmt.Errorf("two processes claim rank %d: give each run its own secret", n.rank)
	}
	switch {
	case err != nil:
		l.send(abortNote, n.rank, n.from, err.Error())
		l.giveUp(err)
	case l.roll.complete():
		l.tellAll(startNote, "")
		l.finish(nil)
	default:
		l.send(waitNote, n.rank, n.from, l.roll.absences())
	}
}

func (l *lobby) tellAll(kind noteKind, text string) {
	for rank, s := range l.roll.seats {
		if rank != 0 && s.taken {
			l.send(kind, rank, s.holder, text)
		}
	}
}
