package pml

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/fairmatch/fairmatch/internal/park"
	"github.com/fairmatch/fairmatch/internal/table"
)

// An Endpoint is one rank's end of a job: its communicators, its memory budget
// and its transport. It is safe for goroutines.
type Endpoint struct {
	// mu guards all of the rank's changing state, its communicators and requests
	// included, so that a call takes one lock. Release it with unlock.
	mu       sync.Mutex
	knocking atomic.Int32 // deliveries that found mu held; see poll.go
	outbox   outbox
	ring     *ring // of a local rank, once it has shown that it waits often
	clock    clock

	peers    table.Table[peer] // those in contact, by world rank
	recent   *peer             // the one last looked up
	budget   budget
	spare    spares
	slab     []Request
	slabUsed int
	habit    park.Habit
	streamed uint32 // counts data packets in either direction
	waits    int
	pace     pollPace
	awaited  int // goroutines and channels that a delivery must wake

	world    *Comm
	comms    map[commID]*Comm // all but world
	creation creation
	departed map[int]error // why each left, by world rank
	recorder *recorder
	closed   bool

	// quiet is signalled when the transport has returned: see op.busy and
	// outbox.flushing.
	quiet sync.Cond

	// The rest never changes.
	rank, size int
	limits     Limits
	transport  Transport
	poller     Poller     // the transport, if it is one
	local      *localRank // likewise
	close      func() error
}

// New puts a rank on a transport, and starts the transport. Closing the
// endpoint closes the transport; if New fails, that is left to the caller.
func New(t Transport, options ...Option) (*Endpoint, error) {
	if t == nil {
		return nil, errors.New("the transport is nil")
	}
	c, err := configure(t.Size(), options)
	if err != nil {
		return nil, err
	}
	return newEndpoint(t, c)
}

func newEndpoint(t Transport, c config) (*Endpoint, error) {
	ep := &Endpoint{rank: t.Rank(), size: t.Size(), limits: c.limits, transport: t, budget: newBudget(c.limits)}
	if ep.rank < 0 || ep.rank >= ep.size {
		return nil, fmt.Errorf("the transport has bad rank %d: want 0 to %d", ep.rank, ep.size-1)
	}
	ep.recent, ep.quiet.L = nobody, &ep.mu
	ep.poller, _ = t.(Poller)
	ep.local, _ = t.(*localRank)
	ep.close = sync.OnceValue(func() error { return errors.Join(ep.shutDown(), t.Close()) })
	if w := c.traces[ep.rank]; w != nil {
		ep.recorder = newRecorder(w)
	}
	ep.world = &Comm{ep: ep, policy: c.policy}
	ep.world.open(worldID, nil, ep.rank, ep.size)
	if err := t.Start((*inbound)(ep)); err != nil {
		return nil, fmt.Errorf("start the transport: %w", err)
	}
	return ep, nil
}

// Comm returns the world communicator, which has every rank of the job.
func (ep *Endpoint) Comm() *Comm { return ep.world }

// Limits returns the rank's limits, with the defaults filled in.
func (ep *Endpoint) Limits() Limits { return ep.limits }

// Close takes this rank out of the job. Every blocked call and active request
// ends with [ErrClosed], and the library lets go of their buffers. Sends that
// had completed can still be received; those that had not are abandoned.
//
// It closes the transport. Closing again returns the same result.
func (ep *Endpoint) Close() error { return ep.close() }

func (ep *Endpoint) shutDown() error {
	ep.mu.Lock()
	defer ep.mu.Unlock()
	ep.await(+1)
	ep.closed = true
	for _, c := range ep.allComms() {
		c.shutDown(errRankClosed)
	}
	for p := range ep.peers.Values() {
		ep.abandon(p, func(*op) error { return errRankClosed })
	}
	// What is queued may be the last step of a barrier that peers wait for.
	ep.flush()
	for ep.outbox.flushing > 0 {
		ep.quiet.Wait()
	}
	return ep.recorder.flush()
}

// unlock releases mu, after sending whatever was queued under it.
func (ep *Endpoint) unlock() {
	if ep.outbox.pending {
		ep.flushAndUnlock()
	} else {
		ep.mu.Unlock()
	}
}

// flushAndUnlock lets go even if a transport or a local receiver's policy
// panics. Otherwise a deferred Close would hang, and hide the panic.
func (ep *Endpoint) flushAndUnlock() {
	defer ep.mu.Unlock()
	ep.flush()
}
