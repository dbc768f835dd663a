package meet

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/fairmatch/fairmatch/internal/secret"
)

const (
	firstPause, longestPause = 5 * time.Millisecond, 250 * time.Millisecond

	// lastWordTime is how long a rank that has given up waits to hear who was missing.
	lastWordTime = 2 * time.Second
)

// ErrUnreachable means that the context ended with no word from a meeting point.
var ErrUnreachable = errors.New("no answer from the meeting point")

// A Ticket admits one rank to its job's meeting.
type Ticket struct {
	Address, Secret string
	Rank, Size      int
}

// Attend leaves this rank's card at the meeting point, and returns every rank's.
// It dials until ctx ends, since ranks start in any order. The card is made for
// the local address of the connection, and travels as JSON.
func Attend[Card any](ctx context.Context, t Ticket, card func(local net.IP) Card) ([]Card, error) {
	var last error
	for wait := firstPause; ; wait = min(2*wait, longestPause) {
		o, err := attempt(ctx, t, card)
		switch {
		case errors.Is(err, secret.ErrMismatch):
			return nil, fmt.Errorf("meet at %s: %w", t.Address, err)
		case err != nil:
			// An attempt that ctx cut short tells the least.
			if last == nil || ctx.Err() == nil && !errors.Is(err, context.DeadlineExceeded) {
				last = err
			}
		case o.Error != "" && ctx.Err() != nil:
			return nil, fmt.Errorf("%s: %w", o.Error, ctx.Err())
		case o.Error != "":
			return nil, errors.New(o.Error)
		case len(o.Cards) != t.Size:
			return nil, fmt.Errorf("meet at %s: got %d cards for %d ranks", t.Address, len(o.Cards), t.Size)
		default:
			return o.Cards, nil
		}
		if pause(ctx, wait); ctx.Err() != nil {
			return nil, fmt.Errorf("%w at %s (%w): %w", ErrUnreachable, t.Address, last, ctx.Err())
		}
	}
}

func attempt[Card any](ctx context.Context, t Ticket, card func(net.IP) Card) (o outcome[Card], err error) {
	conn, err := (&net.Dialer{Timeout: patience}).DialContext(ctx, "tcp", t.Address)
	if err != nil {
		return o, err
	}
	defer conn.Close()

	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	err = prove(conn, t)
	if !stop() {
		return o, errors.New("it took the connection, but did not greet this rank")
	}
	if err != nil {
		return o, err
	}

	// From here on, a rank that stops waiting says so, and learns who is missing.
	if err := arrive(conn, t, card(conn.LocalAddr().(*net.TCPAddr).IP)); err != nil {
		return o, err
	}
	defer context.AfterFunc(ctx, func() {
		// If either fails, so does the read below.
		_ = conn.SetDeadline(time.Now().Add(lastWordTime))
		_, _ = conn.Write([]byte{0})
	})()
	err = json.NewDecoder(io.LimitReader(conn, int64(t.Size)*maxArrival)).Decode(&o)
	return o, err
}

func prove(conn net.Conn, t Ticket) error {
	if err := conn.SetDeadline(time.Now().Add(patience)); err != nil {
		return err
	}
	return secret.Offer(conn, t.Secret, []byte(binding))
}

func arrive[Card any](conn net.Conn, t Ticket, card Card) error {
	encoded, err := json.Marshal(card)
	if err != nil {
		return err
	}
	if err := json.NewEncoder(conn).Encode(arrival{version, t.Rank, t.Size, encoded}); err != nil {
		return err
	}
	return conn.SetDeadline(time.Time{})
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
