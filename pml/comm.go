package pml

import (
	"cmp"
	"slices"
	"sync/atomic"

	"github.com/fairmatch/fairmatch/internal/engines"
	"github.com/fairmatch/fairmatch/match"
	"github.com/fairmatch/fairmatch/pml/internal/contextid"
	"github.com/fairmatch/fairmatch/policies"
)

// A Comm is one rank's handle on a communicator: a set of ranks, with queues
// and a policy of its own. It never sees another communicator's messages. It is
// safe for goroutines.
type Comm struct {
	ep         *Endpoint
	unusable   error // nil once it is created, until it is revoked, freed or closed
	revoked    error // see Revoke; or nil
	engine     *engine
	id         contextid.ID
	reserved   bool // its sends have lanes of their own
	rank, size int
	group      *group // nil if its ranks are the world's

	// Blocked probes take nothing, so they are posted in an engine of their own,
	// in which no message ever waits and the policy is never asked.
	probes *engine
	// empty lets a wildcard probe miss without the lock. A probe sets it if no message
	// waits, and it is cleared when one does or the communicator ends.
	empty atomic.Bool
	waits collectWaits
	sight commSight

	unfinished []*unfinished // by place; nearly always nil

	policy      match.Policy
	number      int // in traces and snapshots: the order of creation at this rank
	collectives collectives

	watch     watchState
	failures  *failures     // see WatchFailures
	departure chan struct{} // see Departed
}

type engine = match.Engine[message, *op]

// Rank returns this rank's number in c.
func (c *Comm) Rank() int { return c.notNil().rank }

// Size returns the number of ranks in c.
func (c *Comm) Size() int { return c.notNil().size }

// Endpoint returns the rank that c belongs to.
func (c *Comm) Endpoint() *Endpoint { return c.notNil().ep }

func (c *Comm) open(id contextid.ID, g *group, rank, size int) {
	c.id, c.group, c.rank, c.size = id, g, rank, size
	c.engine = match.New[message, *op](c.policy)
	engines.Of(c.engine).UseCache(&c.ep.free.engines)
	c.unusable = nil
}

func (c *Comm) probeQueue() *engine {
	if c.probes == nil {
		c.probes = match.New[message, *op](policies.LowestRank())
		engines.Of(c.probes).UseCache(&c.ep.free.engines)
	}
	return c.probes
}

func (c *Comm) worldRank(rank int) int {
	if c.group == nil {
		return rank
	}
	return c.group.worldRank(rank)
}

func (c *Comm) peer(rank int) *peer { return c.ep.peer(c.worldRank(rank)) }

func (c *Comm) rankOf(worldRank int) (rank int, member bool) {
	if c.group == nil {
		return worldRank, true
	}
	return c.group.rankOf(worldRank)
}

// comm returns the communicator that takes messages with this id, or nil.
func (ep *Endpoint) comm(id contextid.ID) *Comm {
	c := ep.world
	if id != contextid.World {
		c = ep.comms[id]
	}
	if c == nil || c.revoked != nil {
		return nil
	}
	return c
}

// allComms returns the rank's communicators, oldest first.
func (ep *Endpoint) allComms() []*Comm {
	all := []*Comm{ep.world}
	for _, c := range ep.comms {
		all = append(all, c)
	}
	slices.SortFunc(all, func(a, b *Comm) int { return cmp.Compare(a.number, b.number) })
	return all
}

// shutDown fails everything that waits on c, and whatever is tried later.
func (c *Comm) shutDown(why error) {
	c.unusable = why
	c.empty.Store(false)
	c.failPosted(func(*op) error { return why })
	c.failCollectives(why)
	c.signalDeparture()
}

// failPosted fails each posted receive and blocked probe for which why gives an
// error.
func (c *Comm) failPosted(why func(*op) error) {
	posted := c.engine.Posted()
	if c.probes != nil {
		posted = append(posted, c.probes.Posted()...)
	}
	for _, r := range posted {
		if err := why(r.Value); err != nil {
			r.Value.withdraw()
			r.Value.fail(err)
		}
	}
}
