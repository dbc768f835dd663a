package rma

import (
	"context"
	"errors"
	"fmt"
	"math/bits"
	"time"

	"github.com/fairmatch/fairmatch/pml"
)

// patience is how long a rank waits for a message of unknown source before it
// watches every rank for failure, which may take a connection to each.
const livenessInterval = time.Second

// A team runs a window's collectives. Each has a round for every power of two
// below the size, in which a rank sends to the one that far ahead of it, and
// receives from the one that far behind.
//
// A rank that cannot go on sends a fault to all those ahead, in place of whatever
// they expect next, and takes no further part. They do the same, so nobody hangs.
type team struct {
	comm *pml.Comm
	err  error // why this rank has quit
}

// A call starts each message of a team. It is one of these, or a fault.
type call int64

const (
	newCall call = iota
	fenceCall
	closeCall
)

// A fault is a reason and a rank, packed into a negative call.
type fault call

const (
	gaveUp fault = iota
	mismatched
	rankClosed
	rankFailed
	reasons
)

func newFault(reason fault, rank int) fault { return ^(fault(rank)*reasons + reason) }

func (f fault) rank() int { return int(^f / reasons) }

func (f fault) Error() string {
	switch ^f % reasons {
	case gaveUp:
		return fmt.Sprintf("rank %d gave up a collective call on the window", f.rank())
	case mismatched:
		return "some ranks called Fence and others Close: all must make the same calls, in the same order"
	}
	return f.Unwrap().Error()
}

// Unwrap returns a [*pml.PeerError] if a rank has left.
func (f fault) Unwrap() error {
	switch ^f % reasons {
	case rankClosed:
		return &pml.PeerError{Rank: f.rank()}
	case rankFailed:
		return &pml.PeerError{Rank: f.rank(), Err: errors.New("another rank lost contact with it")}
	}
	return nil
}

func (t *team) quit(why error) {
	if t.err != nil {
		return
	}
	t.err = why
	f, passedOn := errors.AsType[fault](why)
	if !passedOn {
		switch gone, ok := errors.AsType[*pml.PeerError](why); {
		case !ok:
			f = newFault(gaveUp, t.comm.Rank())
		case gone.Err == nil:
			f = newFault(rankClosed, gone.Rank)
		default:
			f = newFault(rankFailed, gone.Rank)
		}
	}
	for step := 1; step < t.comm.Size(); step *= 2 {
		_, _ = t.comm.Isend(t.ahead(step), teamTag, pml.Bytes([]fault{f})) // that rank may be the one that left
	}
}

func (t *team) ahead(step int) int { return (t.comm.Rank() + t.comm.Size() + step) % t.comm.Size() }

// round sends out, and returns as many words from the rank behind.
func (t *team) round(ctx context.Context, c call, step int, out []int64) ([]int64, error) {
	send, err := t.comm.Isend(t.ahead(step), teamTag, pml.Bytes(append([]int64{int64(c)}, out...)))
	if _, left := errors.AsType[*pml.PeerError](err); err != nil && !left {
		return nil, err
	}
	// If the rank ahead has left, the one behind may know what made it.
	in := make([]int64, 1+len(out))
	receive, recvErr := t.comm.Irecv(t.ahead(-step), teamTag, pml.Bytes(in))
	if recvErr == nil {
		_, recvErr = receive.Wait(ctx)
	}
	switch {
	case recvErr != nil && ctx.Err() != nil:
		return nil, fmt.Errorf("%w (no word from rank %d: it, or a rank that it waits for, has not got this far)", ended(ctx), t.ahead(-step))
	case recvErr != nil:
		return nil, recvErr
	case in[0] < 0:
		return nil, fault(in[0])
	case in[0] != int64(c):
		return nil, newFault(mismatched, 0)
	}
	// A barrier's send must not be left behind, as this rank may close next. Any
	// other might wait for ever for a rank that has quit, and a barrier comes later.
	if err == nil && len(out) == 0 {
		_, err = send.Wait(ctx)
	}
	return in[1:], err
}

// allGather returns every rank's word, by rank.
func (t *team) allGather(ctx context.Context, own int64) ([]int64, error) {
	n := t.comm.Size()
	behind := []int64{own} // by distance
	for step := 1; step < n; step *= 2 {
		in, err := t.round(ctx, newCall, step, behind[:min(step, n-step)])
		if err != nil {
			return nil, err
		}
		behind = append(behind, in...)
	}
	all := make([]int64, n)
	for distance, word := range behind {
		all[t.ahead(-distance)] = word
	}
	return all, nil
}

// reduceScatter returns the sum of what all ranks have in counts for this one.
func (t *team) reduceScatter(ctx context.Context, c call, counts []int64) (int64, error) {
	rank := t.comm.Rank()
	sums := append(counts[rank:], counts[:rank]...) // by distance ahead
	for step := 1 << bits.Len(uint(len(sums)-1)) / 2; step > 0; step /= 2 {
		in, err := t.round(ctx, c, step, sums[step:])
		if err != nil {
			return 0, err
		}
		sums = sums[:step]
		for i, count := range in {
			sums[i] += count
		}
	}
	return sums[0], nil
}

// barrier is the team's own, since a rank that has quit would never enter pml's.
func (t *team) barrier(ctx context.Context, c call) error {
	for step := 1; step < t.comm.Size(); step *= 2 {
		if _, err := t.round(ctx, c, step, nil); err != nil {
			return err
		}
	}
	return nil
}

// watch returns a context that also ends if any rank leaves. It is for waits that
// depend on ranks which this one may never have heard from, and so would not be
// told of.
func (t *team) watch(ctx context.Context) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	timer := time.AfterFunc(livenessInterval, func() {
		lookouts := make([]*pml.Request, t.comm.Size())
		for rank := range lookouts {
			r, err := t.comm.Irecv(rank, unusedTag, nil)
			if err != nil {
				cancel(departure{err})
				return
			}
			defer r.Cancel()
			lookouts[rank] = r
		}
		_, _, err := pml.WaitAny(ctx, lookouts...)
		cancel(departure{err})
	})
	return ctx, func() { timer.Stop(); cancel(nil) }
}

// A departure is the cause that watch gives, as opposed to one of the caller's.
type departure struct{ error }

// ended returns why ctx has ended.
func ended(ctx context.Context) error {
	if s, ok := errors.AsType[departure](context.Cause(ctx)); ok {
		return s.error
	}
	return ctx.Err()
}
