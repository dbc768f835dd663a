package policytest

import (
	"errors"
	"fmt"
	"runtime"
	"strings"

	"github.com/fairmatch/fairmatch/internal/trace"
	"github.com/fairmatch/fairmatch/match"
)

// A trial is a policy and what it is held to.
type trial struct {
	policy   match.Policy
	promises Promises
	groupOf  map[int]int // the ranks that promises.Groups lists
	// starvation asks for a worse breach of the bound: a message that goes far
	// past it without once being the answer, while others are received.
	starvation bool
}

// A run is one program's passage through fresh engines, up to the first fault.
type run struct {
	trial
	program  program // the loops that were begun, with the laps that were begun
	fault    *fault
	events   []event
	cutShort bool // the fault is from a longer run, of which this is the start

	comms    [2]communicator
	weights  map[int]int // by group, as they are now; only if shares are promised
	changed  []int       // the groups whose weights are to be set back
	messages int64
	step     int     // the one in hand, counted through the program
	strain   float64 // the nearest that any source has come to a limit, as a fraction
	overtime int     // the operations left for loops that run on
	claiming bool    // a function of the promises is running, so a panic is not the policy's
}

// An event is an operation, with its answer.
type event struct {
	trace.Op
	step int
	from int // the source that the policy chose, if Op.Match has a message or the choice was wrong
}

// run keeps its events in spare, which may be those of a run that is not wanted.
func (t trial) run(p program, overtime int, spare []event) (r *run) {
	r = &run{trial: t, overtime: overtime, events: spare[:0], weights: map[int]int{}}
	defer func() {
		switch value := recover(); {
		case value == nil:
		case r.claiming:
			r.fault = cannotBeChecked.because("A function in the promises panicked: %v%s", value, panicFrames())
		default:
			r.fault = panics.because("panic: %v%s", value, panicFrames())
		}
	}()
	defer r.restoreWeights()
	for _, l := range p {
		if r.fault = r.loop(l); r.fault != nil {
			break
		}
	}
	return r
}

// loop runs l, and doubles the laps of a long one for as long as its second half
// has made things worse. That is how a generous bound gets broken too.
func (r *run) loop(l loop) *fault {
	first := r.program.steps()
	r.program = append(r.program, loop{steps: l.steps})
	begun := &r.program[len(r.program)-1].laps
	halfway := r.strain
	for *begun < l.laps {
		*begun++
		for i, s := range l.steps {
			r.step = first + i
			if f := r.perform(s); f != nil {
				return f
			}
		}
		if *begun == l.laps/2 {
			halfway = r.strain
		}
		if more := l.laps * len(l.steps); *begun == l.laps && l.laps >= longLoop && r.strain > halfway && more <= r.overtime {
			r.overtime -= more
			l.laps, halfway = 2*l.laps, r.strain
		}
	}
	return nil
}

func (r *run) perform(s step) *fault {
	if c := &r.comms[s.comm]; c.engine == nil {
		c.engine = match.New[*message, struct{}](r.policy)
	}
	if s.action == reweigh {
		r.reweigh(r.group(s.source), s.size)
		return nil
	}
	if s.action == send {
		for i := range 1 + s.followers {
			if f := r.arrive(s.comm, match.Envelope{Source: s.source + i, Tag: s.tag, Size: s.size}); f != nil {
				return f
			}
		}
		return nil
	}
	if s.action != receive {
		m, f := r.ask(trace.Probe, s)
		if m == nil || f != nil || s.action == probe {
			return f
		}
		s.source, s.tag = m.Source, m.Tag
	}
	m, f := r.ask(trace.Mprobe, s)
	if m == nil || f != nil || !s.refill {
		return f
	}
	return r.arrive(s.comm, m.Envelope)
}

func (r *run) arrive(comm int, env match.Envelope) *fault {
	c := &r.comms[comm]
	r.messages++
	m := &message{Envelope: env, id: r.messages, group: r.group(env.Source)}
	r.record(trace.Op{Kind: trace.Arrive, Comm: comm, Source: env.Source, Tag: env.Tag, Size: env.Size, ID: m.id})
	if r.promises.Shares != nil {
		if f := r.price(c, m); f != nil {
			return f
		}
	}
	c.add(m)
	if _, _, err := c.engine.Arrive(env, m); err != nil {
		return cannotBeChecked.because("The engine refused a message: %v.", err)
	}
	return nil
}

// ask performs a probe or a matched probe, and returns the message that it found.
func (r *run) ask(kind trace.Kind, s step) (*message, *fault) {
	c := &r.comms[s.comm]
	e := r.record(trace.Op{Kind: kind, Comm: s.comm, Source: s.source, Tag: s.tag})
	call := c.engine.Probe
	if kind == trace.Mprobe {
		call = c.engine.Take
	}
	m, _, _, err := call(s.source, s.tag)
	if m != nil {
		e.Match, e.from = m.id, m.Source
	}

	p := c.pattern(s.tag)
	if wrong, ok := errors.AsType[*match.ChoiceError](err); ok {
		e.from = wrong.Source
		return nil, choosesWrongly.because("Choose returned source %d, which has no message waiting with %s.", wrong.Source, tagName(s.tag))
	}
	if err != nil || !p.allows(s.source, m) {
		return nil, choosesWrongly.because("The engine let through an answer that MPI's rules forbid (error: %v).", err)
	}
	if m == nil {
		return nil, nil
	}
	if s.source == match.AnySource {
		if f := r.judge(c, p, m); f != nil {
			return nil, f
		}
	}
	if kind == trace.Probe {
		return m, nil
	}
	if r.promises.Shares != nil {
		for _, p := range c.patternsOf(m) {
			if f := r.account(c, p, m); f != nil {
				return nil, f
			}
		}
	}
	c.remove(m)
	return m, nil
}

// claim calls a function of the promises, for which nil means 1.
func (r *run) claim(f func(int) int, argument int) int {
	if f == nil {
		return 1
	}
	r.claiming = true
	result := f(argument)
	r.claiming = false
	return result
}

// record notes an operation before it is performed, in case the policy panics.
func (r *run) record(op trace.Op) *event {
	op.Match = trace.None
	r.events = append(r.events, event{Op: op, step: r.step})
	return &r.events[len(r.events)-1]
}

func (r *run) trace() (lines []byte) {
	for _, e := range r.events {
		lines = e.Append(lines)
	}
	return lines
}

// panicFrames lists the calls that led from an engine or a run to the panic in progress.
// It is for the deferred function that recovers.
func panicFrames() string {
	const ownFrames = 3 // runtime.Callers, this function and the deferred one
	callers := make([]uintptr, 32)
	frames := runtime.CallersFrames(callers[:runtime.Callers(ownFrames, callers)])
	var b strings.Builder
	for {
		f, more := frames.Next()
		inEngine := strings.Contains(f.Function, "/fairmatch/match.")
		if !more || inEngine && b.Len() > 0 || strings.Contains(f.Function, "/policytest.(*run).") {
			return b.String()
		}
		if !strings.HasPrefix(f.Function, "runtime.") {
			fmt.Fprintf(&b, "\n    %s\n        %s:%d", f.Function, f.File, f.Line)
		}
	}
}
