package fairness_test

import (
	"fmt"
	"slices"
	"strings"

	"github.com/fairmatch/fairmatch/match"
)

const sources, tags = 3, 2

var patterns = [...]int{0, 1, match.AnyTag}

// A move is one call on an engine.
type move struct {
	call        string // "arrive", "probe" or "take"
	source, tag int
}

func (m move) String() string {
	return strings.ReplaceAll(fmt.Sprintf("%s(source %d, tag %d)", m.call, m.source, m.tag), "-1", "any")
}

// everyMove leaves out only the calls that no policy hears of: a probe of one
// source, and a receive that is posted before its message.
func everyMove() (moves []move) {
	for _, tag := range patterns {
		moves = append(moves, move{"probe", match.AnySource, tag}, move{"take", match.AnySource, tag})
		for source := range sources {
			if moves = append(moves, move{"take", source, tag}); tag != match.AnyTag {
				moves = append(moves, move{"arrive", source, tag})
			}
		}
	}
	return moves
}

type engine = match.Engine[struct{}, struct{}]

// on makes the move, and returns the message that arrived or was found.
func (m move) on(e *engine) (env match.Envelope) {
	var err error
	found := true
	switch m.call {
	case "arrive":
		env = match.Envelope{Source: m.source, Tag: m.tag}
		_, _, err = e.Arrive(env, struct{}{})
	case "probe":
		_, env, found, err = e.Probe(m.source, m.tag)
	case "take":
		_, env, found, err = e.Take(m.source, m.tag)
	}
	if err != nil || !found {
		panic(fmt.Sprintf("%v: found %t, error %v", m, found, err))
	}
	return env
}

func play(policy match.Policy, moves []move) *engine {
	e := match.New[struct{}, struct{}](policy)
	for _, m := range moves {
		m.on(e)
	}
	return e
}

// A queue is the tags of one source's waiting messages as digits, oldest first.
type queue string

// oldest returns the position of the first message that fits, or -1.
func (q queue) oldest(tag int) int {
	if tag == match.AnyTag && q != "" {
		return 0
	}
	return strings.IndexByte(string(q), byte('0'+tag))
}

// A state is all that round-robin's answers depend on, by its rule.
type state struct {
	queues  [sources]queue
	cursors [len(patterns)]int
}

// stateOf reads a state from the outside, and spoils the engine. Once every rank
// has a message waiting, and so has the one after the last, a probe's answer is
// its pattern's cursor.
func stateOf(e *engine) (s state) {
	for source := range sources {
		for env := range e.Unexpected(source) {
			s.queues[source] += queue("01"[env.Tag : env.Tag+1])
		}
	}
	for source := range sources + 1 {
		for tag := range tags {
			move{"arrive", source, tag}.on(e)
		}
	}
	for i, tag := range patterns {
		s.cursors[i] = move{"probe", match.AnySource, tag}.on(e).Source
	}
	return s
}

// changes reports whether m would find a message, or room for one.
func (s state) changes(m move, depth int) bool {
	switch {
	case m.call == "arrive":
		return len(s.queues[m.source]) < depth
	case m.source != match.AnySource:
		return s.queues[m.source].oldest(m.tag) >= 0
	}
	return slices.ContainsFunc(s.queues[:], func(q queue) bool { return q.oldest(m.tag) >= 0 })
}

// A node is a state that an engine reached, and what it did next on each move.
type node struct {
	state
	path  []move
	edges []edge
}

type edge struct {
	*move
	answer match.Envelope
	to     *node
}

// explore returns every state that an engine can reach with up to depth
// messages from each source, the empty one first. An engine cannot be copied, so
// each edge comes from a new one that has replayed the path to its node.
func explore(policy match.Policy, depth int) []*node {
	moves := everyMove()
	nodes := []*node{{state: stateOf(play(policy, nil))}}
	known := map[state]*node{nodes[0].state: nodes[0]}
	for i := 0; i < len(nodes); i++ {
		from := nodes[i]
		for k, m := range moves {
			if !from.changes(m, depth) {
				continue
			}
			e := play(policy, from.path)
			answer := m.on(e)
			s := stateOf(e)
			if known[s] == nil {
				known[s] = &node{state: s, path: append(slices.Clip(from.path), m)}
				nodes = append(nodes, known[s])
			}
			from.edges = append(from.edges, edge{&moves[k], answer, known[s]})
		}
	}
	return nodes
}
