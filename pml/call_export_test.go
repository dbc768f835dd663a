package pml

import (
	"fmt"
	"math"
)

// Leftovers lists what c's rank still keeps for collective calls, on any of its communicators.
func Leftovers(c *Comm) (all []string) {
	ep := c.ep
	ep.lock()
	defer ep.unlock()
	note := func(n int, what string) {
		if n != 0 {
			all = append(all, fmt.Sprint(n, " ", what))
		}
	}
	note(ep.listeners, "listeners")
	for _, c := range ep.allComms() {
		note(len(c.collectives.active), "calls")
		note(len(c.collectives.shrinks.pending), "shrinks")
		note(c.collectives.mail.Len(), "early steps")
	}
	for p := range ep.peers.Values() {
		if p.bulk != nil {
			note(p.bulk.out.Offered(), "offers")
		}
	}
	if ep.contexts.Keep(math.MaxUint64, earlyPacket{}) {
		all = append(all, "a creation")
	}
	return all
}

// SkipCalls has it as if c had made n more collective calls.
func SkipCalls(c *Comm, n uint64) {
	c.ep.lock()
	defer c.ep.unlock()
	c.collectives.entered += n
}
