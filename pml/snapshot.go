package pml

import (
	"cmp"
	"slices"
	"time"

	"github.com/fairmatch/fairmatch/internal/inspect"
	"github.com/fairmatch/fairmatch/match"
)

// A Snapshot is a view inside a rank at one moment. It marshals as JSON.
type Snapshot struct {
	Rank   int    `json:"rank"`
	Limits Limits `json:"limits"`
	// Envelopes and Bytes are what messages that have come, and have not been
	// received, take from the budget. See [Limits] for how bytes are counted.
	Envelopes int `json:"envelopes"`
	Bytes     int `json:"bytes"`
	// Discarded counts messages that came for a communicator after it was freed.
	Discarded int `json:"discarded"`

	Comms []CommSnapshot `json:"comms"` // oldest first, so the world is Comms[0]
	Peers []PeerSnapshot `json:"peers"` // those that this rank knows of, by rank

	// Operations has those that goroutines are blocked in, and then some of the others in progress.
	Operations []Operation `json:"operations,omitempty"`
}

// An Operation is a send, a receive, a probe or a collective call in progress.
type Operation struct {
	Call string `json:"call"` // as errors name it
	// Stage says what it waits for: a message, if "posted"; room in the receiver's budget, if
	// "held"; its receive, if "announced"; its data, if "moving"; other ranks, if "collective".
	Stage string `json:"stage"`
	Comm  string `json:"comm"` // a [CommSnapshot].ID
	Peer  int    `json:"peer"` // in the world, or -1
	Tag   int    `json:"tag"`
	Size  int    `json:"size"`
	Moved int    `json:"moved,omitempty"`
	// Blocked says that a goroutine sleeps until it, or another in one list with it, completes.
	Blocked bool `json:"blocked,omitempty"`
	// Waited counts from the first snapshot or inspection that found it blocked, since no call
	// reads the clock. A rank from launch.Join looks once a second by itself.
	Waited time.Duration `json:"waited_ns,omitempty"`
}

// A CommSnapshot shows one communicator's queues, and how fairly it has served
// its sources. Ranks in it are the communicator's own.
type CommSnapshot struct {
	// Comm counts the communicators made at this rank, as in its trace.
	Comm int `json:"comm"`
	Rank int `json:"rank"`
	Size int `json:"size"`
	// ID is the same at all its ranks, and no other communicator of the job has it.
	ID   string `json:"id"`
	Name string `json:"name,omitempty"` // see [Comm.SetName]
	// Members has its ranks in the world, in its own order. It is nil if they are the same there.
	Members []int `json:"members,omitempty"`
	// Collectives counts the collective calls that this rank has entered on it.
	Collectives int `json:"collectives,omitempty"`

	Unexpected []Entry `json:"unexpected"` // in order of arrival
	Posted     []Entry `json:"posted"`     // receives and matched probes, earliest first
	Probes     []Entry `json:"probes"`     // blocked probes, earliest first

	match.Figures

	// A message that has matched a request waits a second time, until the program
	// collects it. MaxCollectWait is the highest of Collection's.
	MaxCollectWait int `json:"max_collect_wait,omitempty"`
	// Collection has each source that has matched a request, by rank.
	Collection []CollectionFigures `json:"collection,omitempty"`
}

// CollectionFigures show how one source's messages wait in requests that they have
// matched. The program collects a message when Wait, Test or one of their kin
// returns its request, or when it frees that. A blocking receive or a matched probe
// collects its message at the match.
type CollectionFigures struct {
	Source      int `json:"source"`
	Uncollected int `json:"uncollected"` // now
	// MaxCollectWait is the most messages collected on the communicator in a row while
	// the source had matched requests, and none of those was collected.
	MaxCollectWait int `json:"max_collect_wait"`
}

// An Entry is a waiting message with its size, or a waiting receive with the
// size of its buffer. A wildcard is -1.
type Entry struct {
	Source int `json:"source"`
	Tag    int `json:"tag"`
	Size   int `json:"size"`
}

// A PeerSnapshot shows flow control between this rank and another.
type PeerSnapshot struct {
	Rank int `json:"rank"` // in the world
	// Envelopes and Bytes are the peer's part of those in the [Snapshot].
	Envelopes int `json:"envelopes"`
	Bytes     int `json:"bytes"`
	// Held counts sends to the peer that wait here for room in its budget, and
	// Announced those that wait for its receive.
	Held      int `json:"held"`
	Announced int `json:"announced"`
	// Left says how the peer left the job, if it has.
	Left string `json:"left,omitempty"`
}

// Snapshot returns the rank's state. It holds up the rank for a time in
// proportion to what it lists, and works after Close too. If the rank is being
// traced, it flushes the trace, which then ends at the same moment.
func (ep *Endpoint) Snapshot() Snapshot {
	notNil(ep, errNilEndpoint).lock()
	defer ep.unlock()
	_ = ep.recorder.Flush() // an error sticks, and Close returns it
	s := Snapshot{Rank: ep.rank, Limits: ep.limits, Discarded: ep.discarded, Peers: ep.peerSnapshots()}
	for _, p := range s.Peers {
		s.Envelopes += p.Envelopes
		s.Bytes += p.Bytes
	}
	for _, c := range ep.allComms() {
		s.Comms = append(s.Comms, c.snapshot())
	}
	s.Operations = ep.operationSnapshots()
	return s
}

func (ep *Endpoint) operationSnapshots() (all []Operation) {
	var now time.Time
	if ep.sight.sleepers.Front() != nil { // as is never so in the simulator
		now = time.Now()
		ep.stampSleepers(now)
	}
	add := func(ops []inspect.Op, blocked bool, waited time.Duration) {
		for _, o := range ops {
			all = append(all, Operation{o.Call, string(o.Stage), o.Comm, o.Peer, o.Tag, o.Size, o.Moved, blocked, waited})
		}
	}
	l := ep.listOperations(now, time.Time{})
	for _, call := range l.blocked {
		add(call.Ops, true, call.Waited)
	}
	add(l.pending, false, 0)
	return all
}

func (ep *Endpoint) peerSnapshots() []PeerSnapshot {
	all := make([]PeerSnapshot, 0, ep.peers.Len())
	for p := range ep.peers.Values() {
		s := PeerSnapshot{Rank: p.rank}
		if p.bulk != nil {
			s.Announced = p.bulk.out.Offered()
		}
		all = append(all, s)
	}
	for _, gone := range ep.world.departures() {
		if ep.peers.Get(uint64(gone.Rank)) == nil {
			all = append(all, PeerSnapshot{Rank: gone.Rank})
		}
	}
	for i, s := range all {
		if gone, cause := ep.departure(s.Rank); gone {
			all[i].Left = (&PeerError{Rank: s.Rank, Err: cause}).Error()
		}
	}
	slices.SortFunc(all, func(a, b PeerSnapshot) int { return cmp.Compare(a.Rank, b.Rank) })
	ep.countLanes(all)
	return all
}

// countLanes fills in what each peer's lanes hold, in both directions. The list is sorted.
func (ep *Endpoint) countLanes(all []PeerSnapshot) {
	of := func(p *peer) *PeerSnapshot {
		i, _ := slices.BinarySearchFunc(all, p.rank, func(s PeerSnapshot, rank int) int { return cmp.Compare(s.Rank, rank) })
		return &all[i]
	}
	for l := range ep.allLanes {
		of(l.peer).Held += l.held
	}
	for a := range ep.allAccounts {
		s, stored := of(a.peer), a.Stored()
		s.Envelopes += stored.Envelopes
		s.Bytes += stored.Bytes
	}
}

// Snapshot returns c's part of [Endpoint.Snapshot]. It is the zero value for a
// communicator that has been freed, or is not yet created.
func (c *Comm) Snapshot() CommSnapshot {
	c.notNil().ep.lock()
	defer c.ep.unlock()
	if c.engine == nil {
		return CommSnapshot{}
	}
	return c.snapshot()
}

func (c *Comm) snapshot() CommSnapshot {
	waiting, _ := c.engine.Len()
	s := CommSnapshot{
		Comm: c.number, Rank: c.rank, Size: c.size, Figures: c.engine.Figures(),
		ID: c.identity(), Name: c.sight.name, Members: c.members(), Collectives: int(c.collectives.entered),
		Unexpected: make([]Entry, 0, waiting), Posted: postedEntries(c.engine), Probes: postedEntries(c.probes),
	}
	s.MaxCollectWait, s.Collection = c.waits.figures()
	for _, st := range c.waitingUnfinished() {
		s.Unexpected = append(s.Unexpected, Entry{Source: st.Source, Tag: st.Tag, Size: st.Count})
	}
	for env := range c.engine.Unexpected(AnySource) {
		s.Unexpected = append(s.Unexpected, Entry(env))
	}
	return s
}

func postedEntries(e *engine) []Entry {
	entries := []Entry{}
	if e != nil {
		for _, r := range e.Posted() {
			entries = append(entries, Entry{Source: r.Source, Tag: r.Tag, Size: len(r.Value.buf)})
		}
	}
	return entries
}
