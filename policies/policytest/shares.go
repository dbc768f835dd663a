package policytest

import (
	"cmp"
	"fmt"
)

// Shares claim that sources whose queues never empty get their weights' shares,
// each within one quantum and one largest message.
//
// The kit checks every two sources a and b, over every stretch of a run in
// which both have a message waiting for a pattern, and the program takes that
// pattern's candidates only as the policy chooses them. With got the cost of what
// each received, and largest the highest cost of any message so far:
//
//	got(a)/Weight(a) - got(b)/Weight(b) <= 2*Quantum + largest/Weight(a) + largest/Weight(b)
//
// A turn is a source's weight times the quantum. Some source's turn must be
// 5,000 messages at most, because a run may be too short to refute longer ones.
type Shares struct {
	// Weight returns a source's weight, 1 or more. Nil gives each source 1.
	Weight func(source int) int
	// Cost returns what a message of size bytes counts for, 1 or more. Nil
	// counts messages.
	Cost func(size int) int
	// Quantum is the cost that a source may receive in one turn, for each unit
	// of its weight. Zero means 1.
	Quantum int
}

// A lead is what two sources have received, over the latest stretch that puts
// the first furthest ahead.
type lead struct {
	ahead, behind float64
	stretch       int // the pattern's, or else the lead is over
}

// lead returns the lead of the group at position a over the one at b.
func (p *pattern) lead(a, b int) *lead {
	g := p.groups[a]
	g.leads = append(g.leads, make([]lead, len(p.groups)-len(g.leads))...)
	if g.leads[b].stretch != p.stretch {
		g.leads[b] = lead{stretch: p.stretch}
	}
	return &g.leads[b]
}

const maxTurn = maxBound / 2 // a lead of two turns is allowed

// refutable refuses shares that even a policy that starves would keep to for as
// long as a run lasts.
func (s *Shares) refutable(ranks int) error {
	var r run
	lightest := r.claim(s.Weight, 0)
	for source := range min(ranks, maxSources) {
		lightest = min(lightest, r.claim(s.Weight, source))
	}
	turn := float64(lightest) * float64(cmp.Or(s.Quantum, 1)) / float64(r.claim(s.Cost, largeSize))
	if turn > maxTurn {
		return fmt.Errorf("policytest: bad shares: the shortest turn, a weight times the quantum, is %.0f messages: "+
			"want %d at most, or a run may be too short to break the promise", turn, maxTurn)
	}
	return nil
}

// price sets a new message's cost, and learns its group's weight.
func (r *run) price(c *communicator, m *message) *fault {
	weight, cost := r.claim(r.promises.Shares.Weight, m.group), r.claim(r.promises.Shares.Cost, m.Size)
	switch {
	case weight < 1:
		return cannotBeChecked.because("Shares.Weight(%d) is %d: want 1 or more.", m.group, weight)
	case cost < 1:
		return cannotBeChecked.because("Shares.Cost(%d) is %d: want 1 or more.", m.Size, cost)
	}
	if r.weights[m.group] == 0 {
		r.weights[m.group] = weight
	}
	m.cost = float64(cost)
	c.largest = max(c.largest, m.cost)
	return nil
}

// account counts m, which is about to be taken, towards the shares of p.
func (r *run) account(c *communicator, p *pattern, m *message) *fault {
	switch {
	case p.queues[p.position(m.Source)].head() != m:
		return nil
	case p.answer != m:
		p.stretch++
		return nil
	}
	a := p.groupPosition(m.group)
	if p.groups[a].reweighed {
		p.groups[a].reweighed = false
		return nil
	}
	quantum, weight := float64(cmp.Or(r.promises.Shares.Quantum, 1)), float64(r.weights[m.group])
	for b, other := range p.groups {
		if other.messages == 0 || other.reweighed || b == a {
			continue
		}
		otherWeight := float64(r.weights[other.number])
		ours, theirs := p.lead(a, b), p.lead(b, a)
		ours.ahead += m.cost
		if theirs.behind += m.cost; theirs.ahead*weight <= theirs.behind*otherWeight {
			theirs.ahead, theirs.behind = 0, 0
		}
		// Both sides are multiplied by both weights, so that nothing is rounded.
		gap := ours.ahead*otherWeight - ours.behind*weight
		allowed := 2*quantum*weight*otherWeight + c.largest*(weight+otherWeight)
		r.strain = max(r.strain, gap/allowed)
		if gap > allowed {
			return breaksShares.because("While both had messages waiting with %s, %s (weight %.0f) received "+
				"a cost of %.0f, and %s (weight %.0f) only %.0f.\nFor each unit of weight that is a lead of %.6g. "+
				"A quantum of %.0f and a largest cost of %.0f allow %.6g.",
				tagName(p.tag), r.groupName(m.group), weight, ours.ahead, r.groupName(other.number), otherWeight, ours.behind,
				gap/weight/otherWeight, quantum, c.largest, allowed/weight/otherWeight)
		}
	}
	return nil
}

// endStretches is for the group at position a, which has no message left or has a
// new weight.
func (p *pattern) endStretches(a int) {
	clear(p.groups[a].leads)
	for _, g := range p.groups {
		if a < len(g.leads) {
			g.leads[a] = lead{}
		}
	}
}
