package rma

import (
	"context"
	"errors"
	"fmt"
	"unsafe"

	"github.com/fairmatch/fairmatch/pml"
)

// MaxBuffered is the most bytes that a window holds for the operations that its
// rank has issued. One that would exceed it waits for room, or until its context
// ends. One that is larger by itself waits until nothing else is buffered.
//
// An operation counts as the data that it sends and fetches, and 16 bytes. Each
// message that carries operations counts 512 more.
const MaxBuffered = 16 << 20

// ErrOutOfRange means that an access did not lie within the target's memory.
// No part of it was issued.
var ErrOutOfRange = errors.New("outside the window")

// An Op is how [Window.Accumulate] combines a value with the element at the target.
type Op int

// The ops act as Go's +, min and max do: integers wrap round, and a NaN spreads.
const (
	Sum Op = iota + 1
	Min
	Max
)

// Put issues a write of buf to the target's memory at offset. It copies buf,
// which the caller may reuse at once.
//
// Here and elsewhere, the target may be this rank, or [pml.ProcNull] to do nothing.
func (w *Window[T]) Put(ctx context.Context, target, offset int, buf []T) error {
	return w.issue(ctx, target, header{put, offset, len(buf)}, buf, nil)
}

// Get issues a read of the target's memory at offset into buf. The window owns
// buf until a flush has completed the read, or Close has returned.
func (w *Window[T]) Get(ctx context.Context, target, offset int, buf []T) error {
	return w.issue(ctx, target, header{get, offset, len(buf)}, nil, buf)
}

// Accumulate is Put, but combines each value with the element that is there.
func (w *Window[T]) Accumulate(ctx context.Context, target, offset int, buf []T, op Op) error {
	if op < Sum || op > Max {
		return fmt.Errorf("accumulate on rank %d: bad op %d: want Sum, Min or Max", target, op)
	}
	return w.issue(ctx, target, header{kind(op), offset, len(buf)}, buf, nil)
}

// FetchAdd issues an atomic addition of delta to one element, whose earlier
// value goes to *old. The window owns *old as it does the buffer of a Get.
func (w *Window[T]) FetchAdd(ctx context.Context, target, offset int, delta T, old *T) error {
	if old == nil {
		return fmt.Errorf("fetch-and-add on rank %d: old is nil: to add without fetching, use Accumulate", target)
	}
	return w.issue(ctx, target, header{fetchAdd, offset, 1}, []T{delta}, unsafe.Slice(old, 1))
}

func (w *Window[T]) issue(ctx context.Context, target int, h header, src, dst []T) error {
	if target == pml.ProcNull {
		return nil
	}
	err := w.checkRank(target)
	switch {
	case err != nil:
		return fmt.Errorf("%v: %w", h.kind, err)
	case h.offset < 0 || h.offset > w.lens[target]-h.count:
		err = fmt.Errorf("offset %d, length %d is %w, whose length there is %d", h.offset, h.count, ErrOutOfRange, w.lens[target])
	default:
		err = w.origin.issue(ctx, target, h, src, dst)
	}
	if err != nil {
		return fmt.Errorf("%v on rank %d: %w", h.kind, target, err)
	}
	return nil
}

func (w *Window[T]) checkRank(target int) error {
	if target < 0 || target >= len(w.lens) {
		return fmt.Errorf("bad rank %d: want 0 to %d or ProcNull", target, len(w.lens)-1)
	}
	return nil
}
