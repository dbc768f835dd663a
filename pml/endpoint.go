package pml

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/fairmatch/fairmatch/internal/container/cacheline"
	"github.com/fairmatch/fairmatch/internal/container/freelist"
	"github.com/fairmatch/fairmatch/internal/container/table"
	"github.com/fairmatch/fairmatch/internal/engines"
	"github.com/fairmatch/fairmatch/internal/inbox"
	"github.com/fairmatch/fairmatch/internal/park"
	"github.com/fairmatch/fairmatch/internal/trace"
	"github.com/fairmatch/fairmatch/internal/traits"
	"github.com/fairmatch/fairmatch/pml/internal/contextid"
	"github.com/fairmatch/fairmatch/pml/internal/detector"
	"github.com/fairmatch/fairmatch/pml/internal/flow"
)

// An Endpoint is one rank's end of a job: its communicators, its memory budget
// and its transport. It is safe for goroutines.
type Endpoint struct {
	// mu guards all of the rank's changing state, its communicators and requests
	// included, so that a call takes one lock. Take it with lock, and release it with unlock.
	mu     sync.Mutex
	inbox  atomic.Pointer[inbox.Inbox[Header]] // or nil; read without the lock too
	outbox outbox
	clock  clock
	closed bool

	peers    table.Table[peer] // those in contact, by world rank
	recent   *peer             // the one last looked up
	detector *detector.Ring    // once any rank watches for failures
	departed map[int]error     // why each left, by world rank; for one not in contact, see departure
	pool     flow.Pool[*account]
	reserves table.Table[*reserve] // by context

	world     *Comm
	comms     map[contextid.ID]*Comm // all but world
	contexts  contextid.Registry[earlyPacket]
	calls     rankCalls
	created   int // communicators
	discarded int // messages that came for freed ones

	pairs map[*op]*pair // by their whole
	freed freedSends

	free struct {
		ops      freelist.List[op]
		opsMade  int
		requests []Request // the rest of a slab
		slab     int       // its length
		actions  freelist.List[action]
		waiters  freelist.List[waiter]
		buffers  buffers
		engines  engines.Cache
	}

	fetches    longFetches
	performing int       // actions in progress that Close must wait for
	performed  sync.Cond // signalled after each action
	fragments  uint32    // counts them in either direction, so that a wait can spin while they move
	spinning   int       // goroutines, in calls that block
	listeners  int       // see listen
	inSet      bool      // a RequestSet is one of them
	loop       park.Loop // for calls that do not block; used without the lock too
	pace       pollPace
	recorder   *trace.Recorder
	sight      rankSight

	// The rest never changes.
	rank, size int
	limits     Limits
	transport  Transport
	shared     inbox.Shared[Header] // the inbox, if it is in shared memory
	poller     Poller               // what else can be polled: the transport, or its part beyond the host
	local      *localRank           // in a World, where every peer has these limits, and is reported if it leaves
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
	return newEndpoint(t, c, nil)
}

func newEndpoint(t Transport, c config, local *localRank) (*Endpoint, error) {
	ep := &Endpoint{rank: t.Rank(), size: t.Size(), limits: c.limits, transport: t, local: local, pool: c.limits.newPool()}
	if ep.rank < 0 || ep.rank >= ep.size {
		return nil, fmt.Errorf("the transport has bad rank %d: want 0 to %d", ep.rank, ep.size-1)
	}
	ep.recent, ep.performed.L = nobody, &ep.mu
	if !traits.Unpolled(t) {
		ep.poller, _ = t.(Poller)
	}
	ep.loop.Unpolled = local == nil && ep.poller == nil
	ep.close = sync.OnceValue(ep.closeOnce)
	if w := c.traces[ep.rank]; w != nil {
		ep.recorder = trace.NewRecorder(w)
	}
	ep.world = cacheline.New[Comm]()
	ep.world.ep, ep.world.policy = ep, c.policy
	ep.world.open(contextid.World, nil, ep.rank, ep.size)
	if err := t.Start((*inbound)(ep)); err != nil {
		return nil, fmt.Errorf("start the transport: %w", err)
	}
	if c.logger != nil {
		ep.startLog(c.logger)
	}
	return ep, nil
}

// Comm returns the world communicator, which has every rank of the job.
func (ep *Endpoint) Comm() *Comm { return notNil(ep, errNilEndpoint).world }

// Limits returns the rank's limits, with the defaults filled in.
func (ep *Endpoint) Limits() Limits { return notNil(ep, errNilEndpoint).limits }
