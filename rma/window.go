package rma

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync"

	"github.com/fairmatch/fairmatch/pml"
)

// Number is the types that a window can hold. The ranks must share a byte order.
type Number interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 |
		~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 |
		~float32 | ~float64
}

// A Window is one rank's handle on memory that the ranks of a communicator have
// opened to each other. Offsets and lengths count elements. It is safe for
// goroutines.
type Window[T Number] struct {
	comm   *pml.Comm // the window's own
	mem    []T
	lens   []int // by rank
	origin origin[T]
	server *server[T]

	collective sync.Mutex // held through a Fence or a Close, and guards the rest
	team       team
	closed     bool
	closeErr   error
}

var (
	errClosed     = fmt.Errorf("window is %w", pml.ErrClosed)
	errCollective = errors.New("another goroutine is in Fence or Close on this window")
)

// withoutCall strips the news that a rank has left of the pml call that brought
// it, whose tag would mean nothing to the user.
func withoutCall(err error) error {
	if gone, ok := errors.AsType[*pml.PeerError](err); ok {
		return gone
	}
	return err
}

// New opens mem to every rank of c. Its length may differ from rank to rank, and
// may be 0. From now until Close has returned, touch mem only through
// [Window.Local].
//
// New is collective, like [pml.Comm.Dup], and T must be the same at all ranks.
// The window's messages travel on a duplicate of c, whose policy chooses among
// their origins.
func New[T Number](ctx context.Context, c *pml.Comm, mem []T) (*Window[T], error) {
	comm, err := duplicate(ctx, c)
	if err != nil {
		return nil, fmt.Errorf("new window: %w", withoutCall(err))
	}
	w := &Window[T]{comm: comm, mem: mem, team: team{comm: comm}}
	pool := new(buffers[T])
	w.origin.init(comm, pool)
	w.server = startServer(comm, pool, mem)
	if err := w.learnLens(ctx, len(mem)); err != nil {
		w.abandon(err)
		return nil, fmt.Errorf("new window: %w", withoutCall(err))
	}
	return w, nil
}

// duplicate is Dup, but leaves no rank waiting for this one if ctx ends.
func duplicate(ctx context.Context, c *pml.Comm) (*pml.Comm, error) {
	comm, creation, err := c.Idup(nil)
	if err != nil {
		return nil, err
	}
	if _, err := creation.Wait(ctx); err != nil {
		go func() {
			if _, late := creation.Wait(context.Background()); late == nil {
				(&team{comm: comm}).quit(err)
				_, _ = comm.Free()
			}
		}()
		return nil, err
	}
	return comm, nil
}

// learnLens gets every rank's length, so that an origin can check an access
// without asking.
func (w *Window[T]) learnLens(ctx context.Context, own int) error {
	// If a rank fails during Dup, that may succeed here and not at a neighbour.
	ctx, stop := w.team.watch(ctx)
	defer stop()
	element := int64(reflect.TypeFor[T]().Kind())<<8 | int64(sizeOf[T]())
	all, err := w.team.allGather(ctx, int64(own)<<16|element)
	if err != nil {
		return err
	}
	w.lens = make([]int, len(all))
	for rank, word := range all {
		if word&0xffff != element {
			return fmt.Errorf("the ranks differ in element type: rank %d has %v of %d bytes, and this one %v of %d",
				rank, reflect.Kind(word>>8&0xff), word&0xff, reflect.Kind(element>>8), element&0xff)
		}
		w.lens[rank] = int(word >> 16)
	}
	return nil
}

// Len returns the length of a rank's memory, or 0 if there is no such rank. It
// sends nothing.
func (w *Window[T]) Len(rank int) int {
	if rank < 0 || rank >= len(w.lens) {
		return 0
	}
	return w.lens[rank]
}

// Local calls f with this rank's memory, to read and write. No operation is
// applied there meanwhile, so f should be brief. It must not keep mem, or call a
// method of the window.
func (w *Window[T]) Local(f func(mem []T)) {
	w.server.memLock.Lock()
	defer w.server.memLock.Unlock()
	f(w.mem)
}

// Close is a last [Window.Fence], so it is collective and completes every
// operation outstanding. Later operations and flushes fail with [pml.ErrClosed],
// and closing again returns the same result.
//
// Even if that fence fails, the window has let go of its memory and of all
// buffers. Operations outstanding may then be lost, and flushes to this rank
// fail. One goroutine stays to tell them so, until the rank itself is closed.
//
// While another goroutine is in Fence or Close, it only returns an error.
func (w *Window[T]) Close(ctx context.Context) error {
	if !w.collective.TryLock() {
		return fmt.Errorf("close: %w", errCollective)
	}
	defer w.collective.Unlock()
	if w.closed {
		return w.closeErr
	}
	w.closed = true
	if err := w.fence(ctx, closeCall); err != nil {
		w.abandon(err)
		w.closeErr = fmt.Errorf("close: %w", withoutCall(err))
		return w.closeErr
	}
	_, _ = w.comm.Free() // fails only if the rank has closed, which does as well
	<-w.server.stopped
	return nil
}

// abandon ends the window at this rank alone. The communicator stays, since a
// flush to one that was freed would get no answer.
func (w *Window[T]) abandon(why error) {
	w.team.quit(why)
	w.origin.abandon()
	w.server.refuse()
}
