package active

import (
	"context"
	"errors"
	"fmt"
)

// A scope is the context of the program or of the handlers. It tells a send
// which run it belongs to, and whether it may wait.
type scope struct {
	context.Context
	run       *run
	inHandler bool
}

type scopeKey struct{}

func (s *scope) Value(key any) any {
	if key == (scopeKey{}) {
		return s
	}
	return s.Context.Value(key)
}

// scopeOf returns the scope that ctx is or is derived from, or nil.
func scopeOf(ctx context.Context) *scope {
	s, ok := ctx.(*scope)
	if !ok {
		s, _ = ctx.Value(scopeKey{}).(*scope)
	}
	return s
}

// refuseInHandler keeps a handler from a call that waits for other ranks.
func refuseInHandler(ctx context.Context, call string) error {
	if s := scopeOf(ctx); s != nil && s.inHandler {
		return fmt.Errorf("%s waits for other ranks, so a handler must not call it", call)
	}
	return nil
}

// whyEnded returns the error of a context that has ended, with its cause.
func whyEnded(ctx context.Context) error {
	err, cause := ctx.Err(), context.Cause(ctx)
	if errors.Is(cause, err) {
		return cause
	}
	return fmt.Errorf("%w: %w", err, cause)
}
