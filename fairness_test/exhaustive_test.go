package fairness_test

import (
	"flag"
	"math/bits"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/match"
	"github.com/fairmatch/fairmatch/policies"
)

var depth = flag.Int("depth", 2, "the most messages that wait from one source, in the exhaustive search")

// A watch follows one source's oldest message for one pattern.
type watch struct{ victim, pattern int }

// A position is a node, and what a watch remembers of the way there.
type position struct {
	*node
	answered  int8  // the source of the pattern's last answer, if that still waits; or -1
	passedFor uint8 // a bit for each source that the victim was passed over for
}

// follow returns the position after e, and whether e passes the victim over for
// the same source a second time.
func (w watch) follow(p position, e edge) (next position, twice bool) {
	next = p
	next.node = e.to
	source := e.answer.Source
	if e.source == match.AnySource && e.tag == w.pattern && p.answered != int8(source) {
		next.answered = int8(source)
		if source != w.victim && p.queues[w.victim].oldest(w.pattern) >= 0 {
			twice = p.passedFor&(1<<source) != 0
			next.passedFor |= 1 << source
		}
	}
	if q := p.queues[source]; e.call == "take" && q.oldest(e.answer.Tag) == q.oldest(w.pattern) {
		if next.answered == int8(source) {
			next.answered = -1
		}
		if source == w.victim {
			next.passedFor = 0
		}
	}
	return next, twice
}

// A verdict covers every program, however long, that keeps within the graph.
type verdict struct {
	positions int
	worst     []move // a shortest program that passes the victim over the most times
	bypass    int    // that many
	twice     bool   // its last move does so a second time for one source
}

func (w watch) search(start *node) (v verdict) {
	type visit struct {
		position
		from int
		by   *move
	}
	visits := []visit{{position: position{node: start, answered: -1}}}
	seen := map[position]bool{visits[0].position: true}
	for i := 0; i < len(visits) && !v.twice; i++ {
		for _, e := range visits[i].edges {
			next, twice := w.follow(visits[i].position, e)
			if seen[next] && !twice {
				continue
			}
			seen[next] = true
			visits = append(visits, visit{next, i, e.move})
			bypass := bits.OnesCount8(next.passedFor)
			if twice {
				bypass++
			}
			if bypass > v.bypass || twice {
				v = verdict{bypass: bypass, twice: twice}
				for at := len(visits) - 1; at > 0; at = visits[at].from {
					v.worst = append(v.worst, *visits[at].by)
				}
				slices.Reverse(v.worst)
			}
			if twice {
				break
			}
		}
	}
	v.positions = len(seen)
	return v
}

func TestExhaustiveSearchFindsTheBoundTrueAndTight(t *testing.T) {
	t.Parallel()
	nodes := explore(policies.RoundRobin(), *depth)

	edges, queues := 0, map[[sources]queue]bool{}
	for _, n := range nodes {
		edges += len(n.edges)
		queues[n.queues] = true
	}
	each := 1<<(*depth+1) - 1 // the sequences of two tags, up to that length
	require.Len(t, queues, each*each*each, "some contents of the queues were never reached")

	positions := 0
	for _, pattern := range patterns {
		for victim := range sources {
			v := watch{victim, pattern}.search(nodes[0])
			positions += v.positions
			require.False(t, v.twice, "source %d is passed over twice for one source: %v", victim, v.worst)
			require.Equal(t, sources-1, v.bypass, "the bound is not tight for source %d, pattern %d", victim, pattern)
			assert.Equal(t, sources-1, play(policies.RoundRobin(), v.worst).Figures().Sources[victim].MaxBypass, "%v", v.worst)
		}
	}
	t.Logf("%d states of the engine, %d transitions, %d states with their histories", len(nodes), edges, positions)
}

func TestExhaustiveSearchRefutesThePoliciesThatStarve(t *testing.T) {
	t.Parallel()
	for _, policy := range []match.Policy{policies.LowestRank(), policies.SharedCursor()} {
		v := watch{victim: 2, pattern: 0}.search(explore(policy, 2)[0])
		require.True(t, v.twice, "%v", policy)
		assert.Equal(t, v.bypass, play(policy, v.worst).Figures().MaxBypass, "%v: %v", policy, v.worst)
		t.Logf("%v: %v", policy, v.worst)
	}
}
