package tcp

import (
	"context"
	"net"
	"slices"
	"time"
)

const (
	// maxStrangers bounds the connections that have yet to prove the secret.
	// Further ones wait in the system's queue.
	maxStrangers = 256

	// While they do, a stranger gets this share of the timeout. So silent ones
	// delay a real peer, but cannot hold the door shut.
	crowdedShare = 30

	// acceptPause lets a shortage of file descriptors pass.
	acceptPause = 20 * time.Millisecond
)

// A stranger is an accepted connection in its handshake.
type stranger struct {
	since time.Time
	life  context.Context
	end   context.CancelFunc
}

func (t *Transport) accept() {
	var strangers []stranger // oldest first
	for t.life.Err() == nil {
		socket, err := t.listener.AcceptTCP()
		if err != nil {
			sleep(t.life, acceptPause)
			continue
		}
		strangers = t.makeRoom(strangers)
		life, end := context.WithTimeout(t.life, t.timeout)
		strangers = append(strangers, stranger{time.Now(), life, end})
		t.goroutines.Go(func() {
			defer end()
			t.answer(life, socket)
		})
	}
}

func (t *Transport) makeRoom(strangers []stranger) []stranger {
	strangers = slices.DeleteFunc(strangers, func(s stranger) bool { return s.life.Err() != nil })
	if len(strangers) < maxStrangers {
		return strangers
	}
	oldest := strangers[0]
	sleep(oldest.life, t.timeout/crowdedShare-time.Since(oldest.since))
	oldest.end()
	return strangers[1:]
}

// answer takes a connection through its handshake, unless ctx ends first.
func (t *Transport) answer(ctx context.Context, socket *net.TCPConn) {
	keep := context.AfterFunc(ctx, func() { _ = socket.Close() })
	s, who, err := t.examine(socket)
	if !keep() || err != nil {
		_ = socket.Close()
		return
	}
	l, v := t.judge(who)
	_, _ = s.stream.Write([]byte{byte(v)}) // the first read will fail too
	if v != welcome {
		_ = socket.Close()
		return
	}
	l.accepted <- s
}

// judge decides on a dialer that knows the secret. After a welcome, the link
// waits for the session.
func (t *Transport) judge(who claim) (*link, verdict) {
	switch {
	case who.size != uint32(t.size):
		return nil, wrongSize
	case who.to != uint32(t.rank) || who.from == who.to || who.from >= who.size:
		return nil, wrongRank
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if l := t.links[who.from].Load(); l != nil {
		return l, l.cross()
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
