// Package audit follows the answers that a trace records, and judges them: were
// they legal, and were they fair?
//
// It shares no code with the matching engine, so that it can judge the engine's
// traces as well as any other library's. Each operation takes constant time,
// whatever the depth of the queues and the number of sources.
package audit

import (
	"iter"

	"github.com/fairmatch/fairmatch/internal/trace"
	"github.com/fairmatch/fairmatch/internal/trace/tracefile"
)

// Trace audits the entries under the default limit. Its only error is theirs.
func Trace(entries iter.Seq2[tracefile.Entry, error]) (Report, error) {
	return TraceUnder(Limit{}, entries)
}

// TraceUnder is [Trace] under another limit.
func TraceUnder(limit Limit, entries iter.Seq2[tracefile.Entry, error]) (Report, error) {
	a := auditor{
		listed: map[violationKey]int{}, sent: map[sender]struct{}{},
		overLimit: map[sender]*Delay{}, unasked: map[sender]*Unasked{}, backlogs: map[sender]*backlog{},
	}
	// The lists are empty rather than nil, so that their JSON is never null.
	a.report = Report{
		Limit: limit, Starved: []int{}, Starvations: []Starvation{}, Unasked: []Unasked{},
		Sources: []Source{}, Findings: []Finding{},
	}
	for e, err := range entries {
		if err != nil {
			return Report{}, err
		}
		a.follow(e)
	}
	return a.finish(), nil
}

// An auditor keeps the queues that the recorded answers imply. It believes even
// an illegal answer as far as it can, since that is the state from which the
// library gave its next one.
type auditor struct {
	entry tracefile.Entry // the one being followed

	queues queues
	posted int // receives in the queues
	// These are in the order of the entries' indexes.
	messages []*message
	receives []*receive
	comms    []communicator

	sent      map[sender]struct{}
	overLimit map[sender]*Delay // the worst bypass, if it was over the limit at the time
	unasked   map[sender]*Unasked
	backlogs  map[sender]*backlog

	sources []*Source            // by rank; nil for one that has not sent
	listed  map[violationKey]int // indexes report.Findings
	report  Report
}

type communicator struct {
	name      int
	senders   int
	received  int // the clock of a wait
	collected int // and that of a wait to be collected
}

// A sender is a source on one communicator, which is given by its index.
type sender struct{ comm, source int32 }

func (m *message) sender() sender { return sender{m.comm, m.source} }

func (a *auditor) line() int32 { return int32(a.entry.Line) }

func (a *auditor) follow(e tracefile.Entry) {
	a.entry = e
	a.report.Operations++
	if e.Kind == trace.Collect {
		a.collect(a.receives[e.Index])
		return
	}
	if e.Kind == trace.Cancel {
		r := a.receives[e.Index]
		a.judgeCancel(r)
		if e.Cancelled && r.ended == 0 {
			a.unpost(r)
			r.cancelled = true
		}
		return
	}
	if e.CommIndex == len(a.comms) {
		a.comms = append(a.comms, communicator{name: e.Comm})
		a.queues = append(a.queues, map[uint64]*queue{})
	}
	env := envelope{int32(e.CommIndex), int32(e.Source), int32(e.Tag)}
	if e.Kind == trace.Arrive {
		a.arrive(env)
	} else {
		a.ask(env)
	}
}

func (a *auditor) arrive(env envelope) {
	e := &a.entry
	c := &a.comms[env.comm]
	m := &message{envelope: env, id: e.ID, arrived: a.line(), receivedBefore: int32(c.received)}
	a.messages = append(a.messages, m)
	if _, ok := a.sent[m.sender()]; !ok {
		a.sent[m.sender()] = struct{}{}
		c.senders++
	}
	if missing := e.Source + 1 - len(a.sources); missing > 0 {
		a.sources = append(a.sources, make([]*Source, missing)...)
	}
	if a.sources[m.source] == nil {
		a.sources[m.source] = &Source{Source: e.Source}
	}
	var r *receive
	if e.MatchIndex != trace.None {
		r = a.receives[e.MatchIndex]
	}
	a.judgeArrival(m, r)

	if e.Match == trace.None {
		a.enqueue(m)
		return
	}
	if r != nil && r.ended == 0 {
		a.unpost(r)
	}
	a.serve(m)
	a.hand(m, r)
}

// ask follows a probe, a matched probe or a post.
func (a *auditor) ask(asked envelope) {
	e := &a.entry
	var m *message
	if e.MatchIndex != trace.None {
		m = a.messages[e.MatchIndex]
	}
	a.judgeAnswer(asked, m)
	if m != nil && m.received == 0 {
		a.noteLongUnasked(m, e.Line)
	}
	if q := a.queues.get(asked); q != nil {
		q.asked = a.line()
	}

	var r *receive
	if e.Kind == trace.Post {
		r = &receive{envelope: asked, id: e.ID, posted: a.line(), awaitsCollect: e.AwaitsCollect}
		a.receives = append(a.receives, r)
		if e.Match == trace.None {
			r.node.Value = r
			a.queues.open(asked).receives.PushBack(&r.node)
			a.posted++
		} else {
			r.ended = r.posted
		}
	}
	if m == nil || m.received != 0 {
		return
	}
	if v := asked.view(); v&anySource != 0 && m.in(v) == asked {
		choose(m, v)
	}
	if e.Kind != trace.Probe {
		a.take(m)
		a.hand(m, r)
	}
}

func (a *auditor) unpost(r *receive) {
	q := a.queues.get(r.envelope)
	q.receives.Remove(&r.node)
	a.queues.dropIfEmpty(r.envelope, q)
	a.posted--
	r.ended = a.line()
}

func (a *auditor) enqueue(m *message) {
	m.places = new(places)
	for v := range views {
		p := &m.places[v]
		p.queue = a.queues.open(m.in(v))
		p.node.Value = m
		p.queue.messages.PushBack(&p.node)
	}
	for _, v := range sourceViews {
		if m.leads(v) {
			a.beginDelay(m, v)
		}
	}
}

func (a *auditor) take(m *message) {
	for _, v := range sourceViews {
		if m.leads(v) {
			a.endDelay(m, v, a.entry.Line)
		}
	}
	a.serve(m)

	for _, v := range sourceViews {
		if next := m.places[v].node.Next(); next != nil && m.leads(v) {
			a.beginDelay(next.Value, v)
		}
	}
	for v := range views {
		p := &m.places[v]
		p.queue.messages.Remove(&p.node)
		a.queues.dropIfEmpty(m.in(v), p.queue)
	}
	m.places = nil
}

func (a *auditor) serve(m *message) {
	m.received = a.line()
	a.comms[m.comm].received++
	a.sources[m.source].Served++
	a.report.Receipts = append(a.report.Receipts, Receipt{m.received, m.source})
}
