package shm

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/fairmatch/fairmatch/internal/awake"
	"github.com/fairmatch/fairmatch/internal/ring"
	"github.com/fairmatch/fairmatch/pml"
)

var (
	errDied    = errors.New("its process ended without a goodbye")
	errSilent  = errors.New("it has been silent")
	errGivenUp = errors.New("it has given this rank up")
)

// beatsPerTimeout lets a few heartbeats be late before a peer gives up.
const beatsPerTimeout = 4

// beat shows the peers that this process runs, and looks whether they do. It counts beats
// rather than read the clock, so a job survives being suspended as a whole.
func (t *Transport) beat(ctx context.Context, period time.Duration) {
	for timer := time.NewTimer(period); ; timer.Reset(period) {
		select {
		case <-ctx.Done():
			return
		case <-timer.C:
		}
		t.own.beats.Add(1)
		for i := range t.links {
			l := &t.links[i]
			l.locked(func() { l.listen(period) })
		}
		t.auditDue.Store(true)
		t.callForChores()
	}
}

// listen also makes up for whatever garbage in the peer's memory may have hidden.
func (l *link) listen(period time.Duration) {
	if !l.open {
		return
	}
	peer := l.peer.Load()
	l.flush()
	l.writer.Vouch()
	peer.activate(l.t.index)
	if beats := peer.beats.Load(); beats != l.beats {
		l.beats, l.silence = beats, 0
	} else if l.silence += period; l.silence >= l.t.timeout {
		l.end(fmt.Errorf("%w for %v", errSilent, l.t.timeout))
	}
	if peer.magic.Load() != magic {
		l.end(ring.ErrCorrupt)
	} else if l.writer.Refused() {
		l.end(errGivenUp)
	}
}

// callForChores has the next drain look for links that have ended.
func (t *Transport) callForChores() {
	t.chores.Store(true)
	t.home.wake()
}

func (s *shared) doChores(to sink) {
	s.chores.Store(false)
	audit := s.auditDue.Swap(false)
	for i := range s.links {
		l := &s.links[i]
		src, ended := &l.source, l.ended.Load()
		switch {
		case src.finished:
		case ended != nil && src.reader.Ready():
			s.own.activate(i) // it may have died before it could
			s.chores.Store(true)
		case ended != nil:
			l.report(to, l.explain(*ended))
		case !audit || l.peer.Load() == nil:
		case l.overwritten():
			l.report(to, ring.ErrCorrupt)
		case len(src.pieces) == 0:
			src.pieces = nil
		}
	}
}

func (l *link) overwritten() bool {
	return l.t.own.magic.Load() != magic || l.source.reader.Check() != nil
}

// explain knows that garbage may hide why a peer has gone, and that a rank which closes says
// goodbye only to those that it has written to.
func (l *link) explain(cause error) error {
	if l.overwritten() {
		return ring.ErrCorrupt
	}
	if peer := l.peer.Load(); errors.Is(cause, errDied) && peer.closed.Load() != 0 && l.source.reader.Position() == 0 {
		return errGoodbye
	}
	return cause
}

// report gives a peer up, and tells it why, in case it can still hear.
func (l *link) report(to sink, cause error) {
	l.source.finished, l.source.pieces = true, nil
	inOrder := errors.Is(cause, errGoodbye)
	l.locked(func() {
		if !inOrder {
			l.signal(goodbyeRecord, cause.Error())
			l.source.reader.Refuse()
		}
		l.shut(cause)
	})
	if inOrder {
		cause = nil
	}
	l.t.beforeLeft(l.rank)
	to.Left(l.rank, cause)
}

// leave sends the goodbye behind the backlog, and makes later sends fail.
func (l *link) leave() {
	if l.open {
		l.put(goodbyeRecord, pml.Header{}, nil)
	}
	if l.open = false; l.refusal == nil {
		l.refusal = errClosed
	}
}

// awaitFlush is for Close, when nothing reads the rings any more. What has been written needs
// no waiting for, since it is in the peer's own memory. The backlogs take turns, so that a
// peer which makes no room costs the others nothing.
func (t *Transport) awaitFlush() (err error) {
	var waiting []*link
	for i := range t.links {
		if t.links[i].stalled.Load() {
			waiting = append(waiting, &t.links[i])
		}
	}
	if waiting == nil {
		return nil
	}
	patience, cancel := awake.WithTimeout(context.Background(), t.timeout)
	defer cancel()
	for pause := 50 * time.Microsecond; len(waiting) > 0; pause = min(2*pause, 2*time.Millisecond) {
		time.Sleep(pause)
		waiting = slices.DeleteFunc(waiting, func(l *link) bool {
			l.locked(l.flush)
			switch ended := l.ended.Load(); {
			case !l.stalled.Load(), l.peer.Load().closed.Load() != 0, ended != nil && !errors.Is(*ended, errSilent):
			case ended != nil || patience.Err() != nil:
				err = errors.Join(err, fmt.Errorf("close: rank %d may have missed the last packets: it did not take them within %v", l.rank, t.timeout))
			default:
				return false
			}
			return true
		})
	}
	return err
}
