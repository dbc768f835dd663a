package shm

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/fairmatch/fairmatch/internal/inbox"
	"github.com/fairmatch/fairmatch/internal/park"
	"github.com/fairmatch/fairmatch/internal/traits"
	"github.com/fairmatch/fairmatch/pml"
)

// A Transport is one rank's end of a job in shared memory. It implements [pml.Transport]
// and [pml.Poller], and is safe for goroutines.
type Transport struct {
	hiddenTraits
	config
	home    *home
	own     *segment
	address address

	// SetPeers sets these.
	byRank  []*link // nil for this rank, and for those on other hosts
	links   []link  // of the host's ranks, this one among them
	index   int
	crowded bool            // the host has more ranks than cores
	active  []atomic.Uint64 // as much of own.active as those need
	others  pml.Transport
	poller  pml.Poller // others, if it can be polled

	// drain takes a lock and calls Drain. Start sets it.
	drain      func()
	beforeLeft func(peer int)
	cursor     int // the source that had the last turn; under that lock
	chores     atomic.Bool
	auditDue   atomic.Bool
	watcher    watcher

	epoch       atomic.Uint32
	cannotFetch atomic.Bool

	mu         sync.Mutex // orders SetPeers, Start and Close
	started    atomic.Bool
	closing    atomic.Bool
	stop       context.CancelFunc
	goroutines sync.WaitGroup
	close      func() error
}

type hiddenTraits = traits.Traits

// shared is a Transport as pml sees it: an [inbox.Shared].
type shared Transport

var (
	errClosed  = fmt.Errorf("the transport is %w", pml.ErrClosed)
	errNoPeers = errors.New("the peers' addresses are not known: call SetPeers first")
)

// Open makes the transport of one rank of a job of size ranks. Its error wraps
// [errors.ErrUnsupported] if no other process could open this one's memory: on systems other
// than Linux, without its own /proc, in a program that is set-user-ID, or under a limit or a
// filter that forbids the memory.
//
// The caller must close the transport, or the [pml.Endpoint] that has taken it.
func Open(rank, size int, options ...Option) (*Transport, error) {
	c, err := configure(rank, size, options)
	if err != nil {
		return nil, err
	}
	t := &Transport{hiddenTraits: traits.New(c.timeout, false), config: c, stop: func() {}, beforeLeft: func(int) {}}
	if t.home, t.own, t.address, err = openHome(segmentBytes(size)); err != nil {
		return nil, fmt.Errorf("open shared memory: %w", err)
	}
	t.own.magic.Store(magic)
	t.epoch.Store(rand.Uint32())
	t.address.epochAt, t.address.timeout = uint64(uintptr(unsafe.Pointer(&t.epoch))), c.timeout
	t.close = sync.OnceValue(t.shutDown)
	return t, nil
}

// Addr returns what peers need to find this rank's memory. It is no secret.
func (t *Transport) Addr() string { return t.address.String() }

// Reaches reports whether t shares memory with the rank whose [Transport.Addr] this is. That
// rank then says the same of t. They must be on one host, run as one user, and share their
// namespaces of processes, users and networks.
func (t *Transport) Reaches(addr string) bool {
	a, ok := parseAddress(addr)
	return ok && a.host == t.address.host
}

// SetPeers gives the address of every rank, in order of rank. Call it once, before the
// transport is started. Ranks that reach each other must be given the same addresses for all that they reach.
//
// Packets for the ranks that t does not reach go by others, which may be nil if there are no
// such ranks. Their addresses may be empty. If SetPeers succeeds, t will start and close others.
func (t *Transport) SetPeers(addresses []string, others pml.Transport) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case t.closing.Load():
		return errClosed
	case t.byRank != nil:
		return errors.New("the peers' addresses are already set")
	case len(addresses) != t.size:
		return fmt.Errorf("got %d addresses for %d ranks", len(addresses), t.size)
	case addresses[t.rank] != t.Addr():
		return fmt.Errorf("the address of rank %d is %q, but this is that rank, at %q", t.rank, addresses[t.rank], t.Addr())
	case others != nil && (others.Rank() != t.rank || others.Size() != t.size):
		return fmt.Errorf("the other transport is rank %d of %d, and this one rank %d of %d", others.Rank(), others.Size(), t.rank, t.size)
	}
	var near []int
	for rank, addr := range addresses {
		if t.Reaches(addr) {
			near = append(near, rank)
		} else if others == nil {
			return fmt.Errorf("rank %d, at %q, shares no memory with this one, and there is no other transport", rank, addr)
		}
	}
	if len(near) > maxRanksOnHost {
		return fmt.Errorf("%d ranks on one host is over the limit of %d", len(near), maxRanksOnHost)
	}
	t.others = others
	if !traits.Unpolled(others) {
		t.poller, _ = others.(pml.Poller)
	}
	t.link(near, addresses)
	return nil
}

func (t *Transport) link(near []int, addresses []string) {
	t.byRank, t.links = make([]*link, t.size), make([]link, len(near))
	t.active = t.own.active[:(len(near)+63)/64]
	ranksPerCore := park.RanksPerCore(len(near), runtime.NumCPU())
	t.crowded = ranksPerCore > 1
	t.tick *= time.Duration(min(ranksPerCore, mostTicks))
	shortest := t.timeout
	for i, rank := range near {
		l := &t.links[i]
		l.t, l.rank, l.index = t, rank, i
		l.address, _ = parseAddress(addresses[rank])
		l.source.reader.Open(t.own.ring(i, len(near)))
		if shortest = min(shortest, l.address.timeout); rank == t.rank {
			t.index, l.source.finished = i, true
		} else {
			t.byRank[rank] = l
		}
	}
	var life context.Context
	life, t.stop = context.WithCancel(context.Background())
	t.goroutines.Go(func() { t.beat(life, shortest/beatsPerTimeout) })
}

// Rank returns this rank's number.
func (t *Transport) Rank() int { return t.rank }

// Size returns the number of ranks in the job.
func (t *Transport) Size() int { return t.size }

// Start is for [pml.New] to call. What peers have sent so far is waiting in the rings.
func (t *Transport) Start(r pml.Receiver) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case t.closing.Load():
		return errClosed
	case t.started.Load():
		return errors.New("the transport is already started")
	case t.byRank == nil:
		return errNoPeers
	}
	s := (*shared)(t)
	if host, ok := r.(inbox.Host[pml.Header]); ok {
		t.drain = host.Adopt(s, t.poller)
	} else {
		var mu sync.Mutex
		t.drain = func() {
			mu.Lock()
			defer mu.Unlock()
			s.Drain(r, true)
		}
	}
	t.started.Store(true)
	t.home.wake()
	t.goroutines.Go(s.watch)
	if t.others != nil {
		return t.others.Start(r)
	}
	return nil
}

// Reaches is part of [inbox.Shared].
func (s *shared) Reaches(rank int) bool { return s.byRank[rank] != nil }

// Heard is part of [inbox.Shared].
func (s *shared) Heard(rank int) bool {
	l := s.byRank[rank]
	if l != nil && l.source.reader.Ready() {
		s.own.activate(l.index) // it may have died before it could
		s.home.wake()
		return true
	}
	return l != nil && l.source.reader.Position() > 0
}

// BeforeLeft is part of [inbox.Shared].
func (s *shared) BeforeLeft(f func(peer int)) { s.beforeLeft = f }

// Send passes a packet to dst. It never waits, and is done with payload when it returns.
func (t *Transport) Send(dst int, h pml.Header, payload []byte) error {
	if uint(dst) >= uint(len(t.byRank)) || t.byRank[dst] == nil || len(payload) > pml.MaxPayload {
		return t.sendFar(dst, h, payload)
	}
	l := t.byRank[dst]
	var err error
	if l.mu.Lock(); l.open && len(payload) <= l.inline && !l.stalled.Load() && l.writer.Put(int(packetRecord), h, payload) {
		l.announce()
		l.writer.Prepare(len(payload), l.source.reader.Position())
	} else {
		err = l.send(h, payload)
	}
	l.mu.Unlock()
	return err
}

func (t *Transport) sendFar(dst int, h pml.Header, payload []byte) error {
	switch {
	case t.byRank == nil:
		return errNoPeers
	case uint(dst) >= uint(t.size) || dst == t.rank:
		return fmt.Errorf("bad destination %d: want 0 to %d, other than this rank, %d", dst, t.size-1, t.rank)
	case len(payload) > pml.MaxPayload:
		return fmt.Errorf("a payload of %d bytes is over the limit of %d", len(payload), pml.MaxPayload)
	}
	return t.others.Send(dst, h, payload)
}

// Poll is part of [pml.Poller].
func (t *Transport) Poll() {
	if !t.started.Load() {
		return
	}
	s := (*shared)(t)
	if s.Watch(); s.Ready() {
		t.drain()
	}
	if t.poller != nil {
		t.poller.Poll()
	}
}

// Rest is part of [pml.Poller].
func (t *Transport) Rest() {
	if !t.started.Load() {
		return
	}
	if (*shared)(t).Rest(); t.poller != nil {
		t.poller.Rest()
	}
}

// Close says goodbye to each peer. It waits only for packets that have found no room in
// their receiver's memory, and for the peer timeout at most. Its error names the peers that
// ran out that time. Closing again returns the same result.
func (t *Transport) Close() error { return t.close() }

func (t *Transport) shutDown() error {
	t.mu.Lock()
	t.closing.Store(true)
	t.mu.Unlock()
	if t.started.Load() {
		t.drain() // which waits for one that is in progress
	}
	t.own.closed.Store(1)

	for i := range t.links {
		t.links[i].locked(t.links[i].leave)
	}
	err := t.awaitFlush()
	if t.release(); t.others != nil {
		err = errors.Join(err, t.others.Close())
	}
	return err
}

func (t *Transport) release() {
	for i := range t.links {
		l := &t.links[i]
		l.locked(func() { l.shut(errClosed) })
	}
	t.stop()
	t.home.close()
	t.goroutines.Wait()
}
