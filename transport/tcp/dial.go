package tcp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"time"
)

// Two ranks may dial each other at once. The lower rank's connection is then the
// one that they keep. No frame is sent before a welcome, so none can be lost or
// overtaken on the other.

// An origin says which end's connection a link is to have.
type origin uint8

const (
	dialing   origin = iota // this rank's, as things stand
	answering               // the peer's, which has been welcomed
	settled                 // no other, whether or not it got one
)

// redialPause spaces the attempts on a listener that has put the dialer off.
const redialPause = 50 * time.Millisecond

var (
	errCrossed  = errors.New("it is dialing this rank")
	errNoAnswer = errors.New("no answer")
)

// call returns the link to dst, which it starts to dial if there is none.
func (t *Transport) call(dst int) (*link, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch l := t.links[dst].Load(); {
	case t.closing.Load():
		return nil, errClosed
	case l != nil:
		return l, nil
	case t.addresses == nil:
		return nil, errors.New("the peers' addresses are not known: call SetPeers first")
	}
	return t.newLink(dst, dialing), nil
}

// cross answers a dialer whose rank already has a link.
func (l *link) cross() verdict {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.origin != dialing:
		return taken
	case l.t.rank < l.rank:
		return crossed
	}
	l.origin = answering
	l.stopDialing()
	return welcome
}

// connect returns the link's session, whichever end has dialed it.
func (l *link) connect(dialCtx context.Context, dials bool) (s session, err error) {
	if dials {
		s, err = l.dial(dialCtx)
	}
	l.mu.Lock()
	answered := l.origin == answering
	l.origin = settled
	l.mu.Unlock()
	if !answered {
		return s, err
	}
	if dials && err == nil {
		_ = s.socket.Close() // two processes claim the peer's rank
	}
	return <-l.accepted, nil
}

func (l *link) dial(ctx context.Context) (session, error) {
	t, address := l.t, l.t.addresses[l.rank]
	ctx, cancel := context.WithTimeout(ctx, t.timeout)
	defer cancel()
	for {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
		if err != nil && !expired(ctx) {
			return session{}, fmt.Errorf("it has closed, died or cannot be reached: %w", err)
		}
		if err == nil {
			var s session
			s, err = l.introduce(ctx, conn.(*net.TCPConn), address)
			if err == nil || errors.Is(err, errGoodbye) {
				return s, err
			}
		}
		switch {
		case expired(ctx):
			return session{}, fmt.Errorf("connect to %s: %w within %v", address, errNoAnswer, t.timeout)
		case !cutShort(err) && !errors.Is(err, errCrossed):
			return session{}, fmt.Errorf("connect to %s: %w", address, err)
		}
		// Either a connection will come of this, or the peer has just gone.
		// Another try tells which.
		sleep(ctx, redialPause)
	}
}

// introduce takes a connection through its handshake, and closes it on an error.
func (l *link) introduce(ctx context.Context, socket *net.TCPConn, address string) (session, error) {
	keep := context.AfterFunc(ctx, func() { _ = socket.Close() })
	s, v, err := l.t.introduce(socket, l.rank, address)
	if keep() && err == nil && v == welcome {
		return s, nil
	}
	_ = socket.Close()
	switch {
	case err != nil:
		return s, err
	case v == closing:
		return s, errGoodbye
	case v == crossed:
		return s, errCrossed
	case v == welcome:
		return s, ctx.Err()
	}
	return s, v.objection()
}

// expired is ahead of ctx.Err, which can lag behind a dial that has timed out.
func expired(ctx context.Context) bool {
	deadline, _ := ctx.Deadline()
	return ctx.Err() != nil || time.Until(deadline) <= 0
}

// cutShort tells a connection that broke from a peer that objected.
func cutShort(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && (op.Op == "read" || op.Op == "write") || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}
