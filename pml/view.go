package pml

import (
	"fmt"
	"slices"
	"time"

	"github.com/fairmatch/fairmatch/internal/container/list"
	"github.com/fairmatch/fairmatch/internal/engines"
	"github.com/fairmatch/fairmatch/internal/inspect"
	"github.com/fairmatch/fairmatch/internal/schedule"
	"github.com/fairmatch/fairmatch/pml/internal/contextid"
	"github.com/fairmatch/fairmatch/pml/internal/wire"
)

// sampledMessages bounds what a view lists of one source's backlog.
const sampledMessages = 16

// rankSight is what a rank keeps so that it can be looked at. No call of the program's reads the
// clock for it: a look notes the time for whatever it is the first to see.
type rankSight struct {
	sent, arrived uint64
	sleepers      list.List[*waiter]
	serial        uint64 // of the last sleep that was stamped

	activity uint64
	movedAt  time.Time

	onNote  func(src int, note []byte)
	departs chan struct{} // tells the rank's log, if it has one
}

// commSight is the same for a communicator.
type commSight struct {
	name   string
	maker  schedule.Kind   // the call that made it
	missed pattern         // by the last probe that found nothing, since the last view
	oldest map[int]arrival // of each source
}

// A pattern's zero value is none, so it has the source plus 2.
type pattern struct{ source, tag int32 }

type arrival struct {
	number uint64
	seen   time.Time
}

// An inside is an endpoint as an [inspect.Endpoint].
type inside Endpoint

func init() {
	inspect.EndpointOf = func(ep any) inspect.Endpoint { return (*inside)(ep.(*Endpoint)) }
}

func (in *inside) Stamp() uint64 {
	ep := (*Endpoint)(in)
	ep.lock()
	defer ep.unlock()
	ep.stamp(time.Now())
	return ep.sight.activity
}

func (ep *Endpoint) stamp(now time.Time) {
	s := &ep.sight
	stored, _ := ep.stored()
	activity := s.sent + 2*s.arrived - uint64(stored) + uint64(ep.fragments)
	for _, c := range ep.allComms() {
		activity += c.collectives.entered + uint64(c.collectives.shrinks.entered)
		c.stampOldest(now)
	}
	if activity != s.activity || s.movedAt.IsZero() {
		s.activity, s.movedAt = activity, now
	}
	ep.stampSleepers(now)
}

func (c *Comm) stampOldest(now time.Time) {
	before := c.sight.oldest
	c.sight.oldest = nil
	for b := range engines.Of(c.engine).Backlogs() {
		a := before[b.Source]
		if a.number != b.Arrival {
			a = arrival{b.Arrival, now}
		}
		if c.sight.oldest == nil {
			c.sight.oldest = map[int]arrival{}
		}
		c.sight.oldest[b.Source] = a
	}
}

func (in *inside) View(limit time.Time) *inspect.View {
	ep := (*Endpoint)(in)
	ep.lock()
	defer ep.unlock()
	if ep.closed {
		return &inspect.View{Rank: ep.rank, Closed: true}
	}
	now := time.Now()
	ep.stamp(now)
	v := &inspect.View{Rank: ep.rank, Activity: ep.sight.activity, Quiet: now.Sub(ep.sight.movedAt), Peers: ep.peerViews()}
	v.Polling = ep.loop.Polling()
	ep.loop.Progress() // so that the next view shows only later polls

	ops := ep.listOperations(now, limit)
	v.Blocked, v.Sleepers, v.Pending = ops.blocked, ops.sleepers, ops.pending
	for _, c := range ep.allComms() {
		if missed := c.sight.missed; missed != (pattern{}) {
			v.Probed = append(v.Probed, ops.describe(&op{comm: c, kind: probeOp, state: posted, rank: int(missed.source) - 2, tag: int(missed.tag)}))
			c.sight.missed = pattern{}
		}
		c.empty.Store(false) // so that the next probe takes the lock, and notes its pattern
		v.Comms = append(v.Comms, c.view(now, ops.comms[c]))
	}
	return v
}

func (c *Comm) view(now time.Time, withMembers bool) inspect.Comm {
	v := inspect.Comm{ID: c.identity(), Name: c.sight.name, Size: c.size, Entered: c.collectives.entered, Shrinks: uint64(c.collectives.shrinks.entered)}
	for _, o := range c.collectiveOps() {
		v.Active = append(v.Active, o.describeCollective())
	}
	if maker := c.sight.maker; maker >= schedule.ActiveRun && maker <= schedule.NewWindow {
		v.Maker = maker.String()
	}
	if withMembers {
		v.Members = c.members()
	}
	for b := range engines.Of(c.engine).Backlogs() {
		backlog := inspect.Backlog{
			Source: c.worldRank(b.Source), PassedOver: b.Bypass, Waited: now.Sub(c.sight.oldest[b.Source].seen),
		}
		for env := range c.engine.Unexpected(b.Source) {
			if backlog.More = backlog.Count == sampledMessages; backlog.More {
				break
			}
			if backlog.Count++; !slices.Contains(backlog.Tags, env.Tag) {
				backlog.Tags = append(backlog.Tags, env.Tag)
			}
		}
		v.Waiting = append(v.Waiting, backlog)
	}
	if v.Waiting != nil {
		v.Policy = c.policyName()
	}
	if r := c.ep.existingReserve(c.id); r != nil {
		v.Lanes = r.view()
	}
	return v
}

func (c *Comm) policyName() string {
	if named, ok := c.policy.(fmt.Stringer); ok {
		return named.String()
	}
	return fmt.Sprintf("%T", c.policy)
}

// identity is the same at all of c's ranks, and differs from that of any other communicator.
func (c *Comm) identity() string {
	if c.id == contextid.World {
		return inspect.World
	}
	return contextid.Name(c.id, c.worldRank(0))
}

// members returns c's ranks in the world, or nil if they are the same there.
func (c *Comm) members() (world []int) {
	for rank := 0; rank < c.size && c.group != nil; rank++ {
		world = append(world, c.worldRank(rank))
	}
	return world
}

func (r *reserve) view() (lanes []inspect.Lane) {
	for l := range r.lanes.Values() {
		v := inspect.Lane{Peer: l.peer.rank, Spent: l.credit.Spent(r.ep.limits.reserve(true))}
		if a := r.accounts.Get(uint64(v.Peer)); a != nil {
			v.Charged = a.Charged()
		}
		lanes = append(lanes, v)
	}
	for a := range r.accounts.Values() {
		if r.lanes.Get(uint64(a.peer.rank)) == nil {
			lanes = append(lanes, inspect.Lane{Peer: a.peer.rank, Charged: a.Charged()})
		}
	}
	return lanes
}

// peerViews leaves out the peers of which there is nothing to say.
func (ep *Endpoint) peerViews() (views []inspect.Peer) {
	denied := map[int]bool{}
	for a := range ep.allAccounts {
		if a.Waiting() {
			denied[a.peer.rank] = true
		}
	}
	for _, s := range ep.peerSnapshots() {
		v := inspect.Peer{Stored: s.Envelopes, Held: s.Held, Denied: denied[s.Rank], Left: s.Left}
		if p := ep.peers.Get(uint64(s.Rank)); p != nil {
			v.Spent, v.Charged = p.lane.credit.Spent(ep.limits.reserve(false)), p.account.Charged()
		}
		if v != (inspect.Peer{}) {
			v.Peer = s.Rank
			views = append(views, v)
		}
	}
	return views
}

func (in *inside) OnNote(f func(src int, note []byte)) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.sight.onNote = f
}

func (in *inside) SendNote(dst int, note []byte) {
	ep := (*Endpoint)(in)
	ep.lock()
	defer ep.unlock()
	if _, gone := ep.departed[dst]; !gone && !ep.closed {
		ep.peer(dst).sendControl(wire.Note(), note)
	}
}

func (in *inside) Left(rank int) string {
	in.mu.Lock()
	defer in.mu.Unlock()
	if cause, gone := in.departed[rank]; gone {
		return (&PeerError{Rank: rank, Err: cause}).Error()
	}
	return ""
}

func (p *peer) handleNote(note []byte) {
	if onNote := p.ep.sight.onNote; onNote != nil {
		onNote(p.rank, slices.Clone(note))
	}
}
