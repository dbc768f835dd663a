package policytest

import "github.com/fairmatch/fairmatch/match"

// A communicator is an engine under test, and the kit's own record of what
// waits in it. Nothing in the record comes from the engine but its answers.
type communicator struct {
	engine   *match.Engine[*message, struct{}]
	patterns []*pattern
	now      moment
	largest  float64     // the highest cost of a message so far
	chosenAt map[int]int // by priority, now.taken once its latest choice is taken
}

// A moment counts the changes to a communicator's queues.
type moment struct{ arrived, taken int }

type message struct {
	match.Envelope
	id    int64 // in order of arrival
	taken bool
	group int     // its source's, or else the source itself
	cost  float64 // only if shares are promised
}

type pattern struct {
	tag        int
	queues     []*queue // one for each source that has ever had a message here
	groups     []*group // likewise
	answer     *message // the latest
	answeredAt moment
	stretch    int // counts the messages that were taken unchosen, each of which ends every lead
}

// A queue holds one source's messages that fit one pattern, oldest first.
type queue struct {
	source        int
	messages      []*message // the first is never a taken one
	passedOver    int        // of the first
	ignored       int        // the same since it was last an answer, less the times with no receive between
	passedInGroup int        // passedOver, for the ranks of its own group
	since         int        // now.taken when the first became so
}

// A group is the sources that have one share of a pattern. Unless groups are
// promised, each source is one.
type group struct {
	number            int
	senders, messages int    // ever, and waiting now
	leads             []lead // over each other group, by its position; only if shares are promised
	reweighed         bool   // since its last candidate was taken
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

// groupPosition returns the index of a group, making one if need be.
func (p *pattern) groupPosition(number int) int {
	for i, g := range p.groups {
		if g.number == number {
			return i
		}
	}
	p.groups = append(p.groups, &group{number: number})
	return len(p.groups) - 1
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
		senders := len(p.queues)
		i, j := p.position(m.Source), p.groupPosition(m.group)
		q, g := p.queues[i], p.groups[j]
		if q.messages = append(q.messages, m); len(q.messages) == 1 {
			q.since = c.now.taken
		}
		g.senders += len(p.queues) - senders
		g.messages++
	}
}

func (c *communicator) remove(m *message) {
	c.now.taken++
	m.taken = true
	for _, p := range c.patternsOf(m) {
		q := p.queues[p.position(m.Source)]
		for len(q.messages) > 0 && q.messages[0].taken {
			q.messages, q.passedOver, q.ignored = q.messages[1:], 0, 0
			q.passedInGroup, q.since = 0, c.now.taken
		}
		i := p.groupPosition(m.group)
		if p.groups[i].messages--; p.groups[i].messages == 0 {
			p.endStretches(i)
		}
	}
}
