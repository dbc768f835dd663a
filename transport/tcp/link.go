package tcp

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fairmatch/fairmatch/pml"
)

// A link is all that a rank keeps about one peer.
type link struct {
	t           *Transport
	rank        int
	life        context.Context
	end         context.CancelCauseFunc
	stopDialing context.CancelFunc
	accepted    chan session
	wake        chan struct{}
	heard       atomic.Bool

	mu      sync.Mutex
	origin  origin
	queue   []byte
	refusal error
}

type origin uint8

const (
	dialing origin = iota
	answering
	settled
)

var errGoodbye = fmt.Errorf("the peer has %w", pml.ErrClosed)

func (t *Transport) newLink(rank int, o origin) *link {
	l := &link{t: t, rank: rank, origin: o, accepted: make(chan session, 1), wake: make(chan struct{}, 1)}
	l.life, l.end = context.WithCancelCause(t.life)
	var dialCtx context.Context
	dialCtx, l.stopDialing = context.WithCancel(l.life)
	t.links[rank].Store(l)
	t.used = append(t.used, l)
	t.goroutines.Go(func() {
		s, err := l.connect(dialCtx, o == dialing)
		if err == nil {
			context.AfterFunc(l.life, func() { _ = s.socket.Close() })
			t.goroutines.Go(func() { l.write(s) })
			t.goroutines.Go(func() { l.beat(s) })
			err = l.read(s)
			_ = s.socket.Close()
		}
		l.end(err)
		err = context.Cause(l.life)
		l.mu.Lock()
		l.refusal, l.queue = err, nil
		l.mu.Unlock()
		if errors.Is(err, errGoodbye) {
			err = nil
		}
		(*t.receiver.Load()).Left(rank, err)
	})
	return l
}

func (l *link) push(f frameHead, payload []byte, then error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.refusal != nil {
		return l.refusal
	}
	l.queue, l.refusal = append(f.append(l.queue), payload...), then
	select {
	case l.wake <- struct{}{}:
	default:
	}
	return nil
}

func (l *link) send(h pml.Header, payload []byte) error {
	return l.push(frameHead{packetFrame, len(payload), h}, payload, nil)
}

func (l *link) leave(refusal error, reason string) {
	reason = reason[:min(len(reason), maxReason)]
	_ = l.push(frameHead{kind: goodbyeFrame, length: len(reason)}, []byte(reason), refusal)
}

func (l *link) write(s session) {
	var batch []byte
	for {
		select {
		case <-l.life.Done():
			return
		case <-l.wake:
		}
		l.mu.Lock()
		batch, l.queue = l.queue, batch[:0]
		l.mu.Unlock()
		_, _ = s.stream.Write(batch)
	}
}

func (l *link) beat(s session) {
	period := min(l.t.timeout, s.timeout) / 4
	for silence := time.Duration(0); l.life.Err() == nil; silence += period {
		if l.heard.Swap(false) {
			silence = 0
		} else if silence >= l.t.timeout {
			l.end(fmt.Errorf("it has been silent for %v", l.t.timeout))
		}
		_ = l.push(frameHead{kind: heartbeatFrame}, nil, nil)
		sleep(l.life, period)
	}
}

func (l *link) read(s session) error {
	r := bufio.NewReaderSize(s.stream, 32<<10)
	for need := wordSize; ; {
		b, err := r.Peek(need)
		if err != nil {
			return fmt.Errorf("its connection broke: %w", err)
		}
		l.heard.Store(true)
		f, size, err := parseHead(b)
		if err != nil {
			return err
		}
		if need = packetHead; size == 0 {
			continue
		}
		need = wordSize
		_, _ = r.Discard(size)
		body := &io.LimitedReader{R: r, N: int64(f.length)}
		switch f.kind {
		case goodbyeFrame:
			if reason, _ := io.ReadAll(body); f.length > 0 {
				return fmt.Errorf("it has given this rank up: %q", reason)
			}
			return errGoodbye
		case packetFrame:
			if err := (*l.t.receiver.Load()).DeliverFrom(l.rank, f.header, f.length, body); err != nil && !errors.Is(err, pml.ErrClosed) {
				l.leave(err, err.Error())
			}
			_, _ = io.Copy(io.Discard, body)
		}
	}
}
