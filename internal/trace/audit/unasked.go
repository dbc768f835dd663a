package audit

import (
	"cmp"
	"slices"
)

// lastAsked returns the line of the last probe or receive that m fits, or one no
// later than its arrival if there has been none since.
func (m *message) lastAsked() (line int32) {
	for v := range views {
		line = max(line, m.places[v].queue.asked)
	}
	return line
}

// longWait is how many messages may be received ahead of one that nothing asks
// for, before that is worth telling. It is not about choices, so the user's limit
// on them has no say.
func (a *auditor) longWait(comm int32) int { return Limit{}.For(a.comms[comm].senders) }

// noteLongUnasked keeps m if it has long been its source's oldest, and nothing has
// asked for it in that time. The line is that of the operation which now does.
func (a *auditor) noteLongUnasked(m *message, askedLine int) {
	q := m.places[anyTag].queue
	count := a.comms[m.comm].received - q.received
	if !m.leads(anyTag) || count <= a.longWait(m.comm) || m.lastAsked() > q.since {
		return
	}
	if u := a.unasked[m.sender()]; u == nil || count > u.Count || askedLine == 0 {
		a.unasked[m.sender()] = a.newUnasked(m, q.since, count, askedLine)
	}
}

// noteLeftUnasked is called for each message that waits at the end, in order of
// arrival.
func (a *auditor) noteLeftUnasked(m *message) {
	a.noteLongUnasked(m, 0)
	u := a.unasked[m.sender()]
	if m.lastAsked() < m.arrived {
		if u == nil || u.AskedLine != 0 {
			u = a.newUnasked(m, m.arrived, a.comms[m.comm].received-int(m.receivedBefore), 0)
			a.unasked[m.sender()] = u
		}
		u.Waiting++
	} else if u != nil && u.AskedLine == 0 && int(m.lastAsked()) <= u.Line {
		u.Waiting++
	}
}

func (a *auditor) newUnasked(m *message, line int32, count, askedLine int) *Unasked {
	return &Unasked{
		Message: m.id, Comm: a.comms[m.comm].name, Source: int(m.source), Tag: int(m.tag),
		Count: count, Line: int(line), AskedLine: askedLine,
	}
}

func (a *auditor) listUnasked() {
	r := &a.report
	for from, u := range a.unasked {
		// The communicator may have gained senders since.
		if u.AskedLine == 0 || u.Count > a.longWait(from.comm) {
			r.Unasked = append(r.Unasked, *u)
		}
	}
	slices.SortFunc(r.Unasked, func(a, b Unasked) int { return cmp.Or(b.Count-a.Count, a.Line-b.Line) })
}
