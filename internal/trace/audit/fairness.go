package audit

import (
	"cmp"
	"slices"
)

// sourceViews are those in which a message can be its source's oldest: for its
// tag's pattern, and for that of any tag.
var sourceViews = [...]view{exact, anyTag}

// leads reports whether m, which waits, is the first in its queue of view v.
func (m *message) leads(v view) bool { return first(m.places[v].queue.messages) == m }

// choose counts an answer to a wildcard source against every source but m's. It
// takes constant time, because the count is the pattern's, and each source only
// remembers how much of it does not apply.
func choose(m *message, v view) {
	if pattern := m.places[v].queue; pattern.answered != m {
		pattern.answered = m
		pattern.choices++
		m.places[v&^anySource].queue.unpassed++
	}
}

// beginDelay notes that m becomes its source's oldest in view v.
func (a *auditor) beginDelay(m *message, v view) {
	q := m.places[v].queue
	q.since = a.line()
	q.unpassed = m.places[v|anySource].queue.choices
	q.received = a.comms[m.comm].received
}

// endDelay adds up what m suffered as its source's oldest in view v.
func (a *auditor) endDelay(m *message, v view, endLine int) {
	q, s := m.places[v].queue, a.sources[m.source]
	d := Delay{
		Message: m.id, Comm: a.comms[m.comm].name, Source: s.Source, Tag: int(m.tag),
		Pattern: int(m.in(v).tag), Line: int(q.since), EndLine: endLine,
	}

	d.Count = m.places[v|anySource].queue.choices - q.unpassed
	s.PassedOver += d.Count
	s.MaxBypass = max(s.MaxBypass, d.Count)
	keepWorst(&a.report.WorstBypass, d)
	if d.Count > a.limit(m.comm) {
		worst := a.overLimit[m.sender()]
		keepWorst(&worst, d)
		a.overLimit[m.sender()] = worst
	}

	if v == anyTag {
		d.Count = a.comms[m.comm].received - q.received
		s.MaxWait = max(s.MaxWait, d.Count)
		keepWorst(&a.report.WorstWait, d)
	}
}

// keepWorst keeps the longest delay, and of equal ones the first to begin.
func keepWorst(worst **Delay, d Delay) {
	if w := *worst; d.Count > 0 && (w == nil || d.Count > w.Count || d.Count == w.Count && d.Line < w.Line) {
		*worst = new(d)
	}
}

// limit is the communicator's so far. It can only rise, as more sources send.
func (a *auditor) limit(comm int32) int { return a.report.Limit.For(a.comms[comm].senders) }

func (a *auditor) listStarvations() {
	r := &a.report
	for from, d := range a.overLimit {
		if limit := a.limit(from.comm); d.Count > limit {
			r.Starvations = append(r.Starvations, Starvation{*d, limit})
			a.sources[from.source].Starved = true
		}
	}
	// There are no ties, since a line begins the delays of only one sender.
	slices.SortFunc(r.Starvations, func(a, b Starvation) int { return cmp.Or(b.Count-a.Count, a.Line-b.Line) })
}

func (a *auditor) finish() Report {
	r := &a.report
	for _, m := range a.messages {
		if m.received != 0 {
			continue
		}
		a.sources[m.source].Waiting++
		a.noteLeftUnasked(m)
		for _, v := range sourceViews {
			if m.leads(v) {
				a.endDelay(m, v, 0)
			}
		}
	}
	a.listStarvations()
	a.listUnasked()
	a.finishCollection()

	r.Served = make([]int, len(a.sources))
	for _, s := range a.sources {
		if s == nil {
			continue
		}
		r.Sources = append(r.Sources, *s)
		r.Served[s.Source] = s.Served
		r.MaxBypass, r.MaxWait = max(r.MaxBypass, s.MaxBypass), max(r.MaxWait, s.MaxWait)
		if s.Starved {
			r.Starved = append(r.Starved, s.Source)
		}
	}
	return *r
}
