package policytest

import "cmp"

// Shares claim that sources whose queues never empty get their weights' shares,
// each within one quantum and one largest message.
//
// The kit checks every two sources a and b, over every stretch of a run in
// which both have a message waiting for a pattern, and the program takes that
// pattern's candidates only as the policy chooses them. With got the cost of what
// each received, and largest the highest cost of any message so far:
//
//	got(a)/Weight(a) - got(b)/Weight(b) <= 2*Quantum + largest/Weight(a) + largest/Weight(b)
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
type lead struct{ ahead, behind float64 }

// price sets a new message's cost and its source's weight.
func (s *Shares) price(c *communicator, m *message) *fault {
	weight, cost := 1, 1
	if s.Weight != nil {
		weight = s.Weight(m.Source)
	}
	if s.Cost != nil {
		cost = s.Cost(m.Size)
	}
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
		p.leads = [maxSources][maxSources]lead{}
		return nil
	}
	quantum := float64(cmp.Or(r.promises.Shares.Quantum, 1))
	for b, q := range p.queues {
		other := q.head()
		if other == nil || other == m {
			continue
		}
		ours, theirs := &p.leads[a][b], &p.leads[b][a]
		ours.ahead += m.cost
		if theirs.behind += m.cost; theirs.ahead*m.weight <= theirs.behind*other.weight {
			*theirs = lead{}
		}
		// Both sides are multiplied by both weights, so that nothing is rounded.
		gap := ours.ahead*other.weight - ours.behind*m.weight
		allowed := 2*quantum*m.weight*other.weight + c.largest*(m.weight+other.weight)
		r.strain = max(r.strain, gap/allowed)
		if gap > allowed {
			return breaksShares.because("While both had messages waiting with %s, source %d (weight %.0f) received "+
				"a cost of %.0f, and source %d (weight %.0f) only %.0f.\nThe quantum is %.0f, and the largest message cost %.0f.",
				tagName(p.tag), m.Source, m.weight, ours.ahead, other.Source, other.weight, ours.behind, quantum, c.largest)
		}
	}
	return nil
}

// endStretches is for the source at position a, whose queue has emptied.
func (p *pattern) endStretches(a int) {
	for b := range p.queues {
		p.leads[a][b], p.leads[b][a] = lead{}, lead{}
	}
}
