package pml

import (
	"context"
	"errors"
	"fmt"

	"github.com/fairmatch/fairmatch/internal/text/explain"
)

// WaitAll waits for every active request, and collects them. The error joins
// those of the requests; [Request.Result] has each one's own. If ctx ends first,
// they all stay active, and it names both those that have failed and those that are pending.
//
// Nil and inactive requests are skipped, but a freed one gives [ErrClosed].
func WaitAll(ctx context.Context, requests ...*Request) error {
	lock := rankLock{lazy: true}
	defer lock.release()
	lastSend := len(requests) - 1 // none after it waits for a CTS
	for i, r := range requests {
		if r == nil {
			continue
		}
		if lock.hold(r.ep); r.pending() {
			for lastSend >= i && !requests[lastSend].awaitsCTS(r.ep) {
				lastSend--
			}
			if _, completed := r.ep.waitAttending(ctx, r.op, lastSend >= i); !completed {
				return stalledAll(ctx, &lock, requests)
			}
		}
	}
	return collectAll(&lock, requests)
}

// awaitsCTS knows only of the requests of ep, whose lock is held.
func (r *Request) awaitsCTS(ep *Endpoint) bool {
	return r != nil && r.ep == ep && r.op != nil && r.op.state == awaitingCTS
}

// mostExplained bounds the pending requests whose delay an error explains, since each costs
// a search. The rest it only lists.
const mostExplained = 32

// stalledAll ends a WaitAll whose context has ended. Failures come first, as the likely cause.
func stalledAll(ctx context.Context, lock *rankLock, requests []*Request) error {
	var failures, delays []error
	var others []int
	for i, r := range requests {
		if r == nil {
			continue
		}
		switch lock.hold(r.ep); {
		case r.pending() && len(delays) < mostExplained:
			delays = append(delays, indexed(i, r.op.stalled(ctx)))
		case r.pending():
			others = append(others, i)
		case r.op != nil && r.op.err != nil && (r.op.state == done || r.freed()):
			failures = append(failures, indexed(i, r.op.err))
		}
	}
	if delays == nil {
		return collectAll(lock, requests)
	}
	if list, more := explain.Ranges(others, mostExplained); more > 0 {
		delays = append(delays, fmt.Errorf("also pending: requests %s and %d more", list, more))
	} else if others != nil {
		delays = append(delays, fmt.Errorf("also pending: %s %s", explain.Noun(len(others), "request"), list))
	}
	return errors.Join(append(failures, delays...)...)
}

// TestAll is WaitAll that never blocks. Unless all have completed, it collects
// none.
func TestAll(requests ...*Request) (done bool, err error) {
	testList(requests, func() bool {
		done, err = testAll(requests)
		return done
	})
	return done, err
}

func testAll(requests []*Request) (done bool, err error) {
	var lock rankLock
	defer lock.release()
	for _, r := range requests {
		if r == nil {
			continue
		}
		if lock.hold(r.ep); r.pending() {
			return false, nil
		}
	}
	return true, collectAll(&lock, requests)
}

func collectAll(lock *rankLock, requests []*Request) error {
	var failures []error
	for i, r := range requests {
		if r == nil {
			continue
		}
		if lock.hold(r.ep); r.completion() != 0 || r.freed() {
			if _, err := r.collect(); err != nil {
				failures = append(failures, indexed(i, err))
			}
		}
	}
	return errors.Join(failures...)
}
