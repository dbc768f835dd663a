package policytest

import "github.com/fairmatch/fairmatch/match"

// A communicator is an engine under test, and the kit's own record of what
// waits in it. Nothing in the record comes from the engine but its answers.
type communicator struct {
	engine   *match.Engine[*message, struct{}]
	patterns []*pattern
	now      moment
	largest  float64 // the highest cost of a message so far
}

// A moment counts the changes to a communicator's queues.
type moment struct{ arrived, taken int }

type message struct {
	match.Envelope
	id           int64 // in order of arrival
	taken        bool
	weight, cost float64 // only if shares are promised
}

type pattern struct {
	tag        int
	queues     []*queue // one for each source that has ever had a message here
	answer     *message // the latest
	answeredAt moment
	stretch    int // counts the messages that were taken unchosen, each of which ends every lead
}

// A queue holds one source's messages that fit one pattern, oldest first.
type queue struct {
	source     int
	messages   []*message // the first is never a taken one
	passedOver int        // of the first
	ignored    int        // the same since it was last an answer, less the times with no receive between
	leads      []lead     // over each other queue, by its position; only if shares are promised
}

func (q *queue) head() *message {
	if len(q.messages) == 0 {
		return nil
	}
	return q.messages[0]
}

func (c *communicator) pattern(tag int) *pattern {
	for _, p := range c.patterns {
		if p.tag == tag {
			return p
		}
	}
	p := &pattern{tag: tag}
	c.patterns = append(c.patterns, p)
	return p
}

func (c *communicator) patternsOf(m *message) [2]*pattern {
	return [2]*pattern{c.pattern(m.Tag), c.pattern(match.AnyTag)}
}

func (c *communicator) senders() int { return len(c.pattern(match.AnyTag).queues) }

// position returns the index of a source's queue, making one if need be.
func (p *pattern) position(source int) int {
	for i, q := range p.queues {
		if q.source == source {
			return i
		}
	}
	p.queues = append(p.queues, &queue{source: source})
	return len(p.queues) - 1
}

// allows reports whether MPI's rules allow m, or nil for nothing, as the answer
// to a probe or receive for p from source.
func (p *pattern) allows(source int, m *message) bool {
	nothing := true
	for _, q := range p.queues {
		if head := q.head(); head != nil && (source == match.AnySource || source == q.source) {
			if head == m {
				return true
			}
			nothing = false
		}
	}
	return nothing && m == nil
}

func (c *communicator) add(m *message) {
	c.now.arrived++
	for _, p := range c.patternsOf(m) {
		i := p.position(m.Source)
		p.queues[i].messages = append(p.queues[i].messages, m)
	}
}

func (c *communicator) remove(m *message) {
	c.now.taken++
	m.taken = true
	for _, p := range c.patternsOf(m) {
		i := p.position(m.Source)
		q := p.queues[i]
		for len(q.messages) > 0 && q.messages[0].taken {
			q.messages, q.passedOver, q.ignored = q.messages[1:], 0, 0
		}
		if len(q.messages) == 0 {
			p.endStretches(i)
		}
	}
}
