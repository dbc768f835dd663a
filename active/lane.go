package active

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/fairmatch/fairmatch/pml"
)

// A lane holds the messages for one destination until pml takes them.
//
// A goroutine empties the lane whenever there is anything in it, so no message
// waits for others or for a timer. Batches form because messages are added
// while that goroutine is busy, or is waiting for the destination to catch up.
type lane struct {
	mu       sync.Mutex
	open     batch
	sealed   [][]byte      // full batches, oldest first
	backlog  int           // bytes in sealed
	room     chan struct{} // closed when sealed is taken; nil if nobody waits
	draining bool

	filled   chan struct{} // tells the goroutine that sealed is not empty
	partials int           // batches that left before they were full; the goroutine's own
}

const (
	// The program waits once the backlog is as large as this many batches.
	backlogBatches = 4
	// After this many partial batches, the next waits until the destination has
	// taken them all. A busy destination thus gets few and large batches.
	partialsPerFence = 4
	// A run keeps this many buffers for reuse.
	freeLimit = 32
)

var (
	errNoRun        = errors.New("the context is not from Run: pass on the one that the program or handler was given")
	errUnregistered = errors.New("the handler was not given to Run")
)

func (h *handler) send(ctx context.Context, dst int, data []byte) error {
	s := scopeOf(ctx)
	switch {
	case s == nil:
		return errNoRun
	case ctx.Err() != nil:
		return whyEnded(ctx)
	case dst == pml.ProcNull:
		return nil
	case uint(dst) >= uint(len(s.run.lanes)):
		return badRank{dst, len(s.run.lanes)}
	}
	r := s.run
	l := r.lanes[dst].Load()
	if l == nil {
		r.lanes[dst].CompareAndSwap(nil, &lane{filled: make(chan struct{}, 1)})
		l = r.lanes[dst].Load()
	}

	l.mu.Lock()
	if !s.inHandler && l.backlog >= backlogBatches*r.batchBytes {
		if err := l.awaitRoom(ctx, r); err != nil {
			l.mu.Unlock()
			return err
		}
	}
	if l.open.last != h || !h.packed || len(l.open.bytes)+len(data) > r.batchBytes {
		if err := l.beginSection(r, dst, h, len(data)); err != nil {
			l.mu.Unlock()
			return err
		}
	}
	l.open.bytes = append(l.open.bytes, data...)
	l.mu.Unlock()
	return nil
}

// awaitRoom waits, unlocked, until the present backlog is taken. It does not look
// again, or handlers that kept the lane full would starve it.
func (l *lane) awaitRoom(ctx context.Context, r *run) error {
	if l.room == nil {
		l.room = make(chan struct{})
	}
	room := l.room
	l.mu.Unlock()
	defer l.mu.Lock()
	select {
	case <-room:
		return nil
	case <-ctx.Done():
	case <-r.ctx.Done():
		ctx = r.ctx
	}
	return fmt.Errorf("waiting for room there: %w", whyEnded(ctx))
}

// beginSection readies the open batch for a message of the given size.
func (l *lane) beginSection(r *run, dst int, h *handler, size int) error {
	number, ok := r.numbers[h]
	if !ok {
		return errUnregistered
	}
	if uint64(size) > maxMessageBytes {
		return fmt.Errorf("%d bytes are too many for one message: it must be under 4 GiB", size)
	}
	if l.open.last != nil && len(l.open.bytes)+headerBytes+size > r.batchBytes {
		l.seal()
		select {
		case l.filled <- struct{}{}:
		default:
		}
	}
	if l.open.last == nil {
		if err := l.beginBatch(r, dst); err != nil {
			return err
		}
	}
	l.open.begin(h, number)
	return nil
}

// beginBatch counts a batch as sent from its first message on, so termination
// cannot overlook one that is still in a lane.
func (l *lane) beginBatch(r *run, dst int) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ended.Load() {
		return whyEnded(r.ctx)
	}
	r.counts.Sent++
	if !l.draining {
		l.draining = true
		r.goroutines.Go(func() { l.drain(r, dst) })
	}
	select {
	case l.open.bytes = <-r.freeBuffers:
	default:
		if l.backlog > 0 { // so this one is likely to fill too; others grow as needed
			l.open.bytes = make([]byte, 0, r.batchBytes)
		}
	}
	return nil
}

func (l *lane) seal() {
	l.open.finish()
	l.sealed = append(l.sealed, l.open.bytes)
	l.backlog += len(l.open.bytes)
	l.open = batch{}
}

// take returns the full batches or, failing those, the partial one. If there is
// none, the lane's goroutine must end. The empty list is for the lane to reuse.
func (l *lane) take(empty [][]byte) (batches [][]byte, partial bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if partial = len(l.sealed) == 0 && l.open.last != nil; partial {
		l.seal()
	}
	batches, l.sealed, l.backlog = l.sealed, empty, 0
	l.draining = len(batches) > 0
	if l.room != nil {
		close(l.room)
		l.room = nil
	}
	select {
	case <-l.filled:
	default:
	}
	return batches, partial
}

func (l *lane) drain(r *run, dst int) {
	for batches, partial := l.take(nil); len(batches) > 0; batches, partial = l.take(batches[:0]) {
		for i, bytes := range batches {
			if err := r.comm.Send(r.ctx, dst, batchTag, bytes); err != nil {
				r.lostBatch(err)
				return
			}
			batches[i] = nil
			if cap(bytes) <= 2*r.batchBytes {
				select {
				case r.freeBuffers <- bytes[:0]:
				default:
				}
			}
		}
		if partial {
			if l.partials++; l.partials%partialsPerFence == 0 {
				l.fence(r, dst)
			}
		}
	}
}

// fence waits until dst has taken every batch so far, or another is full.
func (l *lane) fence(r *run, dst int) {
	taken, err := r.comm.Issend(dst, batchTag, nil)
	if err != nil {
		return // the next batch will get the same error
	}
	select {
	case <-taken.Done():
	case <-l.filled:
	case <-r.ctx.Done():
	}
}
