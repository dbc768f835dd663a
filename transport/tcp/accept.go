package tcp

import (
	"context"
	"net"
	"slices"
	"time"
)

const (
	// maxHandshakes bounds the connections that have yet to prove the secret.
	// Further ones wait in the system's queue.
	maxHandshakes = 256

	// At that limit, the oldest is dropped after the timeout divided by this. So
	// silent connections delay a real peer, but cannot keep it out.
	overloadDivisor = 30

	// acceptPause lets a shortage of file descriptors pass.
	acceptPause = 20 * time.Millisecond
)

// A handshake is an accepted connection that is not yet authenticated.
type handshake struct {
	since time.Time
	life  context.Context
	end   context.CancelFunc
}

func (t *Transport) accept() {
	var pending []handshake // oldest first
	for t.life.Err() == nil {
		socket, err := t.listener.AcceptTCP()
		if err != nil {
			sleep(t.life, acceptPause)
			continue
		}
		pending = t.makeRoom(pending)
		life, end := context.WithTimeout(t.life, t.timeout)
		pending = append(pending, handshake{time.Now(), life, end})
		t.goroutines.Go(func() {
			defer end()
			t.answer(life, socket)
		})
	}
}

func (t *Transport) makeRoom(pending []handshake) []handshake {
	pending = slices.DeleteFunc(pending, func(s handshake) bool { return s.life.Err() != nil })
	if len(pending) < maxHandshakes {
		return pending
	}
	oldest := pending[0]
	sleep(oldest.life, t.timeout/overloadDivisor-time.Since(oldest.since))
	oldest.end()
	return pending[1:]
}

// answer takes a connection through its handshake, unless ctx ends first.
func (t *Transport) answer(ctx context.Context, socket *net.TCPConn) {
	keep := context.AfterFunc(ctx, func() { _ = socket.Close() })
	s, who, err := t.serverHandshake(socket)
	if !keep() || err != nil {
		_ = socket.Close()
		return
	}
	l, v := t.authorize(who)
	_, _ = s.stream.Write([]byte{byte(v)}) // the first read will fail too
	if v != welcome {
		_ = socket.Close()
		return
	}
	l.accepted <- s
}

// authorize accepts or refuses a dialer that knows the secret. After a welcome, the link
// waits for the session.
func (t *Transport) authorize(who claim) (*link, reply) {
	switch {
	case who.size != uint32(t.size):
		return nil, wrongSize
	case who.to != uint32(t.rank) || who.from == who.to || who.from >= who.size:
		return nil, wrongRank
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if l := t.links[who.from].Load(); l != nil {
		return l, l.resolveCollision()
	}
	if t.closing.Load() {
		return nil, closing
	}
	return t.newLink(int(who.from), answering), welcome
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
