package match_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/fairmatch/fairmatch/internal/engines"
	"github.com/fairmatch/fairmatch/match"
	"github.com/fairmatch/fairmatch/policies"
)

func send(e *engine, source, tag, times int) {
	for range times {
		_, _, _ = e.Arrive(match.Envelope{Source: source, Tag: tag}, 0)
	}
}

func take(e *engine, source, tag, times int) {
	for range times {
		_, _, _, _ = e.Take(source, tag)
	}
}

func TestArrivalNumbersASourcesOldestMessageOrElseTheNextToCome(t *testing.T) {
	e := match.New[int, int](policies.RoundRobin())
	send(e, 0, 5, 2)
	send(e, 1, 6, 1)
	send(e, 1, 5, 2)
	for ask, want := range map[[2]int]uint64{
		{0, 5}: 1, {1, 5}: 4, {1, match.AnyTag}: 3, {0, 6}: 6, {2, 5}: 6, {match.AnySource, 5}: 6,
	} {
		assert.Equal(t, want, engines.Of(e).Arrival(ask[0], ask[1]), "%v", ask)
	}
	assert.Zero(t, e.Figures().MaxBypass, "to look is not to choose")
}

func TestABacklogHasTheWorstBypassAmongItsSixteenOldestMessages(t *testing.T) {
	e := match.New[int, int](policies.LowestRank())
	backlogs := func() []engines.Backlog {
		return slices.SortedFunc(engines.Of(e).Backlogs(), func(a, b engines.Backlog) int { return a.Source - b.Source })
	}
	send(e, 0, 5, 4) // so that no count starts at zero
	take(e, match.AnySource, 5, 2)
	take(e, match.AnySource, match.AnyTag, 2)
	assert.Empty(t, backlogs())

	send(e, 0, 5, 9)
	send(e, 1, 6, 15)
	send(e, 1, 5, 1)
	send(e, 2, 6, 16)
	send(e, 2, 5, 1)
	assert.Equal(t, []engines.Backlog{{Source: 0, Arrival: 5}, {Source: 1, Arrival: 14}, {Source: 2, Arrival: 30}}, backlogs())
	take(e, match.AnySource, 5, 7)
	take(e, match.AnySource, match.AnyTag, 2)
	assert.Equal(t, []engines.Backlog{{Source: 1, Arrival: 14, Bypass: 7}, {Source: 2, Arrival: 30, Bypass: 2}}, backlogs())

	seen := 0
	engines.Of(e).Backlogs()(func(engines.Backlog) bool { seen++; return false })
	assert.Equal(t, 1, seen)
}
