package audit

import (
	"fmt"

	"github.com/fairmatch/fairmatch/internal/text/prose"
)

// A CollectWait is a stretch of the trace in which a source had matched receives on a
// communicator, and the program collected none of them.
type CollectWait struct {
	Comm    int `json:"comm"`
	Source  int `json:"source"`
	Count   int `json:"count"` // of the messages collected meanwhile
	Line    int `json:"line"`
	EndLine int `json:"end_line,omitzero"` // 0 if it never ended
}

func (w *CollectWait) String() string {
	until := "the end"
	if w.EndLine != 0 {
		until = fmt.Sprint("line ", w.EndLine)
	}
	return fmt.Sprintf("source %d (comm %d) had matched, and waited from line %d to %s while the program collected %s",
		w.Source, w.Comm, w.Line, until, prose.Count(w.Count, "other message"))
}

// A backlog is a sender's receives that have matched and are yet to be collected.
type backlog struct {
	sender
	receives  int
	since     int // the line on which the present wait began
	collected int // the communicator's count then
}

// hand gives m to r, which is nil for a matched probe or an illegal answer.
func (a *auditor) hand(m *message, r *receive) {
	if r == nil || !r.awaitsCollect {
		a.comms[m.comm].collected++
		return
	}
	b := a.backlogs[m.sender()]
	if b == nil {
		b = &backlog{sender: m.sender(), since: a.entry.Line, collected: a.comms[m.comm].collected}
		a.backlogs[b.sender] = b
	}
	b.receives++
	r.backlog, r.awaitsCollect = b, false
}

func (a *auditor) collect(r *receive) {
	b := r.backlog
	if r.backlog, r.awaitsCollect = nil, false; b == nil {
		return
	}
	a.endCollectWait(b, a.entry.Line)
	a.comms[b.comm].collected++
	b.since, b.collected = a.entry.Line, a.comms[b.comm].collected
	if b.receives--; b.receives == 0 {
		delete(a.backlogs, b.sender)
	}
}

func (a *auditor) endCollectWait(b *backlog, endLine int) {
	c, s, r := &a.comms[b.comm], a.sources[b.source], &a.report
	count := c.collected - b.collected
	s.MaxCollectWait = max(s.MaxCollectWait, count)
	if count > r.MaxCollectWait || count > 0 && count == r.MaxCollectWait && b.since < r.WorstCollectWait.Line {
		r.MaxCollectWait, r.WorstCollectWait = count, &CollectWait{c.name, s.Source, count, b.since, endLine}
	}
}

func (a *auditor) finishCollection() {
	for _, b := range a.backlogs {
		a.sources[b.source].Uncollected += b.receives
		a.endCollectWait(b, 0)
	}
}
