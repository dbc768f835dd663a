package audit

// sourceViews are those in which a message can be its source's oldest: for its
// tag's pattern, and for that of any tag.
var sourceViews = [...]view{exact, anyTag}

// leads reports whether m, which waits, is the first in its queue of view v.
func (m *message) leads(v view) bool { return m.places[v].prev == nil }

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

func (a *auditor) finish() Report {
	r := &a.report
	if r.Operations = len(a.lines); r.Operations > 0 {
		r.SecondHalfLine, r.LastLine = int(a.lines[r.Operations/2]), a.entry.Line
	}

	for _, m := range a.messages {
		if m.received != 0 {
			continue
		}
		s := a.sources[m.source]
		s.Waiting++
		s.Starved = s.Starved || int(m.arrived) < r.SecondHalfLine
		for _, v := range sourceViews {
			if m.leads(v) {
				a.endDelay(m, v, 0)
			}
		}
	}
	for _, receipt := range r.Receipts {
		if int(receipt.Line) >= r.SecondHalfLine {
			a.sources[receipt.Source].Starved = false
		}
	}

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
