package rank

import (
	"github.com/fairmatch/fairmatch/internal/trace"
	"github.com/fairmatch/fairmatch/match"
)

// A Comm is one communicator at this rank. Its receives are posted in the MPI
// library, so its engines hold only messages.
type Comm struct {
	policy     match.Policy
	unexpected *match.Engine[held, struct{}] // nil under native
	// ready has the receives that have completed, under the number of the list in
	// which MPI_Waitany found them. Its values are the messages' tags.
	ready *match.Engine[int, struct{}]

	figures *figures // nil if none are kept
	trace   *tracer  // likewise
}

// A Message is what MPI's status says of one.
type Message struct{ Source, Tag, Size int }

func (m Message) envelope() match.Envelope {
	return match.Envelope{Source: m.Source, Tag: m.Tag, Size: m.Size}
}

// held is a message that has been moved out of the library.
type held struct {
	id      uint64 // the caller's, and never 0
	traceID int64
}

// Arrive takes over a message that waited in the library.
func (c *Comm) Arrive(m Message, id uint64) error {
	h := held{id: id}
	if c.trace != nil {
		h.traceID = c.trace.arrive(c.figures.number, m)
	}
	if _, _, err := c.unexpected.Arrive(m.envelope(), h); err != nil || c.figures == nil {
		return err
	}
	c.figures.meet(m).held++
	c.figures.wait(Pattern{tag: m.Tag}, m.Source, m.Tag)
	c.figures.wait(Pattern{tag: match.AnyTag}, m.Source, m.Tag)
	return nil
}

// Ask answers a probe, a matched probe or a receive with a message's id, or 0.
func (c *Comm) Ask(kind trace.Kind, source, tag int) (id uint64, err error) {
	ask := c.unexpected.Take
	if kind == trace.Probe {
		ask = c.unexpected.Probe
	}
	h, env, found, err := ask(source, tag)
	if !found || c.figures == nil {
		return h.id, err
	}
	if c.trace != nil {
		c.trace.answer(trace.Op{Kind: kind, Comm: c.figures.number, Source: source, Tag: tag, Match: h.traceID})
	}
	if source == match.AnySource {
		c.figures.choose(Pattern{tag: tag}, env.Source)
	}
	if kind != trace.Probe {
		c.figures.sources[env.Source].held--
		c.figures.serve(env.Source, env.Tag)
		// A probe that names its source does not reach the policy.
		for _, tag := range [...]int{env.Tag, match.AnyTag} {
			if _, next, found, _ := c.unexpected.Probe(env.Source, tag); found {
				c.figures.wait(Pattern{tag: tag}, next.Source, next.Tag)
			}
		}
	}
	return h.id, nil
}

// Ready says that a receive in a list of MPI_Waitany has completed.
func (c *Comm) Ready(list int, m Message) error {
	if c.ready == nil {
		c.ready = match.New[int, struct{}](c.policy)
	}
	if c.figures != nil {
		c.figures.meet(m)
		c.figures.wait(Pattern{list: list}, m.Source, m.Tag)
	}
	_, _, err := c.ready.Arrive(match.Envelope{Source: m.Source, Tag: list, Size: m.Size}, m.Tag)
	return err
}

// Choose returns the source whose completed receive is next in a list.
func (c *Comm) Choose(list int) (source int, err error) {
	_, env, found, err := c.ready.Probe(match.AnySource, list)
	if found && c.figures != nil {
		c.figures.choose(Pattern{list: list}, env.Source)
	}
	return env.Source, err
}

// Collect says that the program has been given a receive that was Ready.
func (c *Comm) Collect(list, source int) error {
	if _, _, _, err := c.ready.Take(source, list); err != nil || c.figures == nil {
		return err
	}
	c.figures.leave(Pattern{list: list}, source)
	if tag, _, found, _ := c.ready.Probe(source, list); found {
		c.figures.wait(Pattern{list: list}, source, tag)
	}
	return nil
}

// The rest are called only if figures are kept.

// Post says that a receive found nothing here, and went to the library.
func (c *Comm) Post(id uint64, source, tag int) {
	if c.trace != nil {
		c.trace.post(id, c.figures.number, source, tag)
	}
	switch {
	case c.policy != nil:
	case source == match.AnySource:
		c.figures.post(id, Pattern{tag: tag})
	default:
		// It takes a message that was seen waiting now, however late the program collects it.
		c.figures.take(source, tag)
	}
}

// Complete says what message the library gave to a posted receive.
func (c *Comm) Complete(id uint64, list int, m Message) {
	if c.trace != nil {
		c.trace.complete(id, m)
	}
	c.figures.meet(m)
	if c.policy != nil {
		c.figures.count(m.Source) // it was not among those that wait here
		return
	}
	c.figures.collect(id)
	if list != 0 {
		c.figures.leave(Pattern{list: list}, m.Source)
	}
	c.figures.serve(m.Source, m.Tag)
}

// Cancel says that a posted receive ended with no message that is known.
func (c *Comm) Cancel(id uint64) {
	if c.trace != nil {
		c.trace.cancel(id)
	}
	c.figures.collect(id)
}

// Answered says that the library chose m.
func (c *Comm) Answered(p Pattern, m Message) {
	c.Waiting(p, m)
	c.figures.choose(p, m.Source)
}

// Waiting says that m was seen in the library, as its source's oldest for p.
func (c *Comm) Waiting(p Pattern, m Message) {
	c.figures.meet(m)
	c.figures.wait(p, m.Source, m.Tag)
}

// Absent says that a source has nothing in the library for p.
func (c *Comm) Absent(p Pattern, source int) { c.figures.leave(p, source) }
