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

// lead returns the lead of the queue at position a over the one at b.
func (p *pattern) lead(a, b int) *lead {
	q := p.queues[a]
	q.leads = append(q.leads, make([]lead, len(p.queues)-len(q.leads))...)
	if q.leads[b].stretch != p.stretch {
		q.leads[b] = lead{stretch: p.stretch}
	}
	return &q.leads[b]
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

// price sets a new message's cost and its source's weight.
func (r *run) price(c *communicator, m *message) *fault {
	weight, cost := r.claim(r.promises.Shares.Weight, m.Source), r.claim(r.promises.Shares.Cost, m.Size)
	switch {
	case weight < 1:
		return cannotBeChecked.because("Shares.Weight(%d) is %d: want 1 or more.", m.Source, weight)
	case cost < 1:
		return cannotBeChecked.because("Shares.Cost(%d) is %d: want 1 or more.", m.Size, cost)
	}
	m.weight, m.cost = float64(weight), float64(cost)
	c.largest = max(c.largest, m.cost)
	return nil
}

// account counts m, which is about to be taken, towards the shares of p.
func (r *run) account(c *communicator, p *pattern, m *message) *fault {
	a := p.position(m.Source)
	switch {
	case p.queues[a].head() != m:
		return nil
	case p.answer != m:
		p.stretch++
		return nil
	}
	quantum := float64(cmp.Or(r.promises.Shares.Quantum, 1))
	for b, q := range p.queues {
		other := q.head()
		if other == nil || other == m {
			continue
		}
		ours, theirs := p.lead(a, b), p.lead(b, a)
		ours.ahead += m.cost
		if theirs.behind += m.cost; theirs.ahead*m.weight <= theirs.behind*other.weight {
			theirs.ahead, theirs.behind = 0, 0
		}
		// Both sides are multiplied by both weights, so that nothing is rounded.
		gap := ours.ahead*other.weight - ours.behind*m.weight
		allowed := 2*quantum*m.weight*other.weight + c.largest*(m.weight+other.weight)
		r.strain = max(r.strain, gap/allowed)
		if gap > allowed {
			return breaksShares.because("While both had messages waiting with %s, source %d (weight %.0f) received "+
				"a cost of %.0f, and source %d (weight %.0f) only %.0f.\nFor each unit of weight that is a lead of %.6g. "+
				"A quantum of %.0f and a largest cost of %.0f allow %.6g.",
				tagName(p.tag), m.Source, m.weight, ours.ahead, other.Source, other.weight, ours.behind,
				gap/m.weight/other.weight, quantum, c.largest, allowed/m.weight/other.weight)
		}
	}
	return nil
}

// endStretches is for the source at position a, whose queue has emptied.
func (p *pattern) endStretches(a int) {
	clear(p.queues[a].leads)
	for _, q := range p.queues {
		if a < len(q.leads) {
			q.leads[a] = lead{}
		}
	}
}
