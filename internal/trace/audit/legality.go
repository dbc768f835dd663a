package audit

import (
	"fmt"

	"github.com/fairmatch/fairmatch/internal/trace"
	"github.com/fairmatch/fairmatch/internal/trace/tracefile"
)

// judgeAnswer judges a probe, a matched probe or a post. The answer m is nil if
// it is null, or names no message.
func (a *auditor) judgeAnswer(asked envelope, m *message) {
	e, v := &a.entry, asked.view()
	switch {
	case e.Match == trace.None:
		if missed := a.queues.oldest(asked); missed != nil {
			a.illegal(MissedMessage, missed.arrived, func() string {
				return fmt.Sprintf("found nothing, but %s fits and has waited since line %d", a.message(missed), missed.arrived)
			})
		}
	case m == nil:
		a.illegal(NotWaiting, a.line(), func() string {
			return fmt.Sprintf("got message %d, which has not arrived", e.Match)
		})
	case m.received != 0:
		a.illegal(NotWaiting, a.line(), func() string {
			return fmt.Sprintf("got %s, which was already received on line %d", a.message(m), m.received)
		})
	case m.in(v) != asked:
		a.illegal(Mismatch, a.line(), func() string {
			return fmt.Sprintf("got %s, which does not fit it", a.message(m))
		})
	case !m.leads(v &^ anySource):
		older := first(m.places[v&^anySource].queue.messages)
		a.illegal(Overtaking, older.arrived, func() string {
			return fmt.Sprintf("got message %d, which overtakes %s: that one fits too, and arrived first, on line %d",
				m.id, a.message(older), older.arrived)
		})
	}
}

// judgeArrival judges where m went. The answer r is nil if it is null, or names
// no receive.
func (a *auditor) judgeArrival(m *message, r *receive) {
	e := &a.entry
	var earliest *receive
	if a.posted > 0 {
		earliest = a.queues.earliest(m)
	}
	switch {
	case e.Match == trace.None:
		if earliest != nil {
			a.illegal(MissedReceive, earliest.posted, func() string {
				return fmt.Sprintf("was left waiting, but %s fits and has been posted since line %d", a.receive(earliest), earliest.posted)
			})
		}
	case r == nil:
		a.illegal(NotPosted, a.line(), func() string {
			return fmt.Sprintf("went to receive %d, which has not been posted", e.Match)
		})
	case r.ended != 0:
		a.illegal(NotPosted, a.line(), func() string {
			return fmt.Sprintf("went to %s, which %s", a.receive(r), r.fate())
		})
	case m.in(r.view()) != r.envelope:
		a.illegal(Mismatch, a.line(), func() string {
			return fmt.Sprintf("went to %s, which it does not fit", a.receive(r))
		})
	case r != earliest:
		a.illegal(WrongReceive, earliest.posted, func() string {
			return fmt.Sprintf("went to receive %d, but %s fits too, and was posted first, on line %d",
				r.id, a.receive(earliest), earliest.posted)
		})
	default:
		// Only an earlier illegal answer can leave a message that r fits waiting.
		if older := a.queues.oldest(m.in(r.view() &^ anySource)); older != nil {
			a.illegal(Overtaking, older.arrived, func() string {
				return fmt.Sprintf("went to receive %d, and so overtakes %s: that one fits too, and arrived first, on line %d",
					r.id, a.message(older), older.arrived)
			})
		}
	}
}

func (a *auditor) judgeCancel(r *receive) {
	switch posted := r.ended == 0; {
	case a.entry.Cancelled && !posted:
		a.illegal(WrongCancel, a.line(), func() string { return "succeeded, but the receive " + r.fate() })
	case !a.entry.Cancelled && posted:
		a.illegal(WrongCancel, a.line(), func() string {
			return fmt.Sprintf("failed, but nothing has matched the receive since it was posted on line %d", r.posted)
		})
	}
}

// A violationKey is what makes two illegal answers repeats of each other.
type violationKey struct {
	kind  Kind
	about int32 // the line of the message or receive left out, or else of the answer
}

// illegal counts the current answer as illegal. The predicate completes a
// sentence about the operation, and is called only if that is to be listed.
func (a *auditor) illegal(kind Kind, about int32, predicate func() string) {
	r := &a.report
	r.Illegal++
	if i, ok := a.listed[violationKey{kind, about}]; ok {
		r.Findings[i].Repeats++
	} else if len(r.Findings) < MaxListed {
		a.listed[violationKey{kind, about}] = len(r.Findings)
		r.Findings = append(r.Findings, Finding{Line: a.entry.Line, Kind: kind, Explanation: a.entry.Question() + " " + predicate()})
	}
}

func (a *auditor) message(m *message) string {
	return fmt.Sprintf("message %d %s", m.id, a.envelope(m.envelope))
}

func (a *auditor) receive(r *receive) string {
	return fmt.Sprintf("receive %d %s", r.id, a.envelope(r.envelope))
}

func (a *auditor) envelope(env envelope) string {
	return tracefile.Envelope(a.comms[env.comm].name, int(env.source), int(env.tag))
}

// fate says how r stopped being posted.
func (r *receive) fate() string {
	if r.cancelled {
		return fmt.Sprint("was already cancelled on line ", r.ended)
	}
	return fmt.Sprint("was already matched on line ", r.ended)
}
