package pml

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	"github.com/fairmatch/fairmatch/internal/container/list"
	"github.com/fairmatch/fairmatch/internal/engines"
)

// A RequestSet is a list of requests that a server waits on again and again. Unlike
// [WaitAny] it is fair to sources, and Wait and Test cost the same for any size of set.
//
//   - Among one communicator's completed receives, its policy chooses the source, as
//     it would for a receive with both wildcards.
//   - A source's messages come out in the order in which they met their receives. So a
//     small one waits for an earlier large one whose data is still coming. Other
//     sources do not.
//   - A receive that failed without a message comes after the messages that it could
//     hide: those of the source that it names if that has left, and otherwise all on
//     its communicator.
//   - Each communicator's receives take one turn together, and each other request,
//     a cancelled one too, takes a turn of its own, in the order of becoming ready.
//
// Give a communicator one pool, since a source's messages in one wait behind those
// that it has in another. A weight acts only while its source has another completed
// receive, so where receives name their source, give each source two.
//
// A request stays in the set, at its index, until it is removed or replaced. It may
// be started, waited for, cancelled or freed as usual meanwhile. If a message leaves
// the set by any way but the set's own Wait or Test, that still counts as a turn of
// its source. A request is in one place at a time: adding it again, to any set, moves it.
//
// A set is safe for goroutines, and each result goes to one of them. It needs no
// closing, and keeps the memory of its largest size. The zero RequestSet is empty, and
// must not be copied once used.
type RequestSet struct {
	// The order of the locks is editing, a rank's, and then mu.
	editing sync.Mutex
	members []*setMember // by index
	free    []int        // indices that Remove has given back

	mu      sync.Mutex
	turns   list.List[*turn] // what Wait can return
	pending list.List[*turn] // members that have started and not completed
	active  int
	comms   map[*Comm]*setComm
	cache   engines.Cache // of their engines
	sweepAt int           // the size of comms at which those with no members are dropped
	home    *Endpoint     // where Wait parks
	polled  []*Endpoint   // those whose transports are; never changed in place
	waiters []*waiter
	ready   chan struct{} // see Ready
	closed  bool          // ready is
}

// A turn is that of one member, or else of a communicator's receives.
type turn struct {
	comm   *setComm
	member *setMember
	in     *list.List[*turn] // turns or pending, or nil
	node   list.Node[*turn]
}

// moveTo puts t at the back of l, or if that is nil, in no list.
func (t *turn) moveTo(l *list.List[*turn]) {
	if t.in != nil {
		t.in.Remove(&t.node)
	}
	if t.in, t.node.Value = l, t; l != nil {
		l.PushBack(&t.node)
	}
}

// NewRequestSet returns a set in which each request has its index in requests. They
// may be of any kind, communicator and rank, and need not have started. A nil one
// keeps its index for [RequestSet.Replace].
func NewRequestSet(requests ...*Request) *RequestSet {
	s := &RequestSet{members: make([]*setMember, len(requests))}
	members := make([]setMember, len(requests))
	var lock rankLock
	for i, r := range requests {
		m := &members[i]
		s.members[i], m.set, m.index, m.request = m, s, i, r
		if r != nil {
			lock.hold(r.ep)
			m.order = r.decidedAt()
		}
	}
	lock.release()
	// The policy hears of the messages in the order in which they came.
	byOrder := slices.Clone(s.members)
	slices.SortFunc(byOrder, func(a, b *setMember) int { return cmp.Or(cmp.Compare(a.order, b.order), a.index-b.index) })
	for _, m := range byOrder {
		m.join(m.request)
	}
	return s
}

// Add puts r in the set, and returns its index: one that Remove has given back, or
// else the next. If r has matched already, Add steps over the later messages that
// its source has in the set.
func (s *RequestSet) Add(r *Request) (index int) {
	s.editing.Lock()
	defer s.editing.Unlock()
	if n := len(s.free); n > 0 {
		index, s.free = s.free[n-1], s.free[:n-1]
	} else {
		index = len(s.members)
		s.members = append(s.members, &setMember{set: s, index: index})
	}
	s.members[index].removed = false
	s.members[index].join(r)
	return index
}

// Replace puts r, which may be nil, in the place of the request at index. That is how
// a loop renews a request that is not persistent. The old one goes on outside the set.
func (s *RequestSet) Replace(index int, r *Request) error {
	s.editing.Lock()
	defer s.editing.Unlock()
	m, err := s.at("replace", index)
	if err != nil {
		return err
	}
	// A waiter must not find the set idle between the two.
	s.addActive(+1)
	defer s.addActive(-1)
	m.leave()
	m.join(r)
	return nil
}

// Remove takes the request at index out of the set, and frees the index. The request
// goes on, and keeps any result that has not been collected.
func (s *RequestSet) Remove(index int) error {
	s.editing.Lock()
	defer s.editing.Unlock()
	m, err := s.at("remove", index)
	if err != nil {
		return err
	}
	m.leave()
	m.removed, s.free = true, append(s.free, index)
	return nil
}

func (s *RequestSet) at(call string, index int) (*setMember, error) {
	if index < 0 || index >= len(s.members) || s.members[index].removed {
		return nil, fmt.Errorf("%s: bad index %d: the set never gave it out, or it was removed", call, index)
	}
	return s.members[index], nil
}

func (s *RequestSet) addActive(change int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.active += change
	s.signal()
}

// commFor returns the set's state for c, with one more member counted.
func (s *RequestSet) commFor(c *Comm) *setComm {
	s.mu.Lock()
	defer s.mu.Unlock()
	sc := s.comms[c]
	if sc == nil {
		if len(s.comms) >= s.sweepAt {
			s.sweep()
		}
		sc = newSetComm(c)
		engines.Of(sc.engine).UseCache(&s.cache)
		s.keep(sc)
	}
	sc.members++
	return sc
}

func (s *RequestSet) keep(sc *setComm) {
	s.comms[sc.comm] = sc
	ep := sc.comm.ep
	if ep.polled() && !slices.Contains(s.polled, ep) {
		s.polled = append(slices.Clip(s.polled), ep)
	}
	if s.home == nil || ep.polled() {
		s.home = ep
	}
}

// idleComms is how many communicators with no members a set may always remember. A
// policy's state should outlast the gap between a request and its replacement.
const idleComms = 16

// sweep forgets the communicators that have no members.
func (s *RequestSet) sweep() {
	old := s.comms
	s.comms, s.polled, s.home = map[*Comm]*setComm{}, nil, nil
	for _, sc := range old {
		if sc.members > 0 {
			s.keep(sc)
		} else {
			engines.Of(sc.engine).UseCache(nil)
		}
	}
	s.sweepAt = 2*len(s.comms) + idleComms
}
