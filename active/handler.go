package active

import (
	"context"
	"errors"
	"fmt"
	"reflect"
)

// A Handler is a function that runs, at the rank that a message is sent to,
// when the message arrives. It has no state of its own, so any number of
// goroutines, ranks and runs may share one.
type Handler[T any] struct {
	handler
	contents func(T) []byte // of a slice; nil if T travels as itself
}

// AnyHandler is a [*Handler] of any message type, as [Run] takes them.
type AnyHandler interface{ untyped() *handler }

// A handler is the part of a Handler that does not depend on its type.
type handler struct {
	name   string
	layout string
	// packed is set if messages have one size, above zero, and so can share a
	// section of a batch.
	packed bool
	// deliver calls the function for each message of a section.
	deliver func(s *scope, source int, section []byte) error
	err     error // why it cannot be used
}

// NewHandler returns a handler for messages of type T. Its name identifies it
// among the ranks, and in errors.
//
// A message travels as its bytes in memory, so T must be a number or a bool, or
// an array or struct of those. [Run] refuses any other.
//
// The function's context is for its own sends, and ends with the run. If the
// function returns an error or panics, the run fails at every rank.
func NewHandler[T any](name string, f func(ctx context.Context, source int, message T) error) *Handler[T] {
	h := &Handler[T]{handler: describe[T](name, f != nil)}
	h.packed = sizeOf[T]() > 0
	h.deliver = func(s *scope, source int, section []byte) error {
		for {
			var message T
			section = section[copy(bytesOf(&message), section):]
			if err := f(s, source, message); err != nil || len(section) == 0 || s.run.ended.Load() {
				return err
			}
		}
	}
	return h
}

// NewSliceHandler is [NewHandler] for messages of varying length. The function
// gets a new slice each time, which it may keep.
func NewSliceHandler[E any](name string, f func(ctx context.Context, source int, message []E) error) *Handler[[]E] {
	h := &Handler[[]E]{handler: describe[E](name, f != nil), contents: contentsOf[E]}
	h.layout = "[]" + h.layout
	if h.err == nil && sizeOf[E]() == 0 {
		h.err = errors.New("the elements of a slice must take up at least a byte")
	}
	h.deliver = func(s *scope, source int, section []byte) error {
		message := make([]E, len(section)/sizeOf[E]())
		copy(contentsOf(message), section)
		return f(s, source, message)
	}
	return h
}

func describe[T any](name string, hasFunction bool) handler {
	h := handler{name: name}
	if h.layout, h.err = layoutOf(reflect.TypeFor[T]()); !hasFunction {
		h.err = errors.New("its function is nil")
	}
	return h
}

func (h *Handler[T]) untyped() *handler {
	if h == nil {
		return nil
	}
	return &h.handler
}

// Send copies message, and has the handler of this name called with it at rank
// dst, which may be this one. Messages to one rank are handled in the order
// sent, whichever handlers they are for. A send to [pml.ProcNull] does nothing.
//
// The context must be one that [Run] gave out, or be derived from one. With the
// program's, Send waits while dst is full. With a handler's it never waits, and
// what dst has no room for is kept at this rank, without limit.
//
// If Send returns an error, the message has not been sent.
func (h *Handler[T]) Send(ctx context.Context, dst int, message T) error {
	if h == nil {
		return fmt.Errorf("send to rank %d: the handler is nil", dst)
	}
	data := bytesOf(&message)
	if h.contents != nil {
		data = h.contents(message)
	}
	if err := h.send(ctx, dst, data); err != nil {
		if _, bad := errors.AsType[badRank](err); bad {
			return fmt.Errorf("send %q: %w", h.name, err)
		}
		return fmt.Errorf("send %q to rank %d: %w", h.name, dst, err)
	}
	return nil
}
