package match_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/engines"
	"github.com/fairmatch/fairmatch/match"
	"github.com/fairmatch/fairmatch/policies"
)

func TestForgettingASourceLosesNoMessageAndNoReceive(t *testing.T) {
	for _, tag := range []int{0, match.AnyTag} {
		e := match.New[string, string](policies.RoundRobin())
		_, _, _ = e.Arrive(match.Envelope{Source: 1}, "message")
		require.False(t, e.Forget(1))
		m, _, _, _ := e.Take(1, tag)
		require.Equal(t, "message", m)

		_, _, _, _ = e.Post(1, tag, "receive")
		require.True(t, e.Forget(1))
		require.Empty(t, e.Figures().Sources)
		for other := range 2000 { // which pushes the source's lane out of the cache
			_, _, _ = e.Arrive(match.Envelope{Source: 2, Tag: other}, "")
			_, _, _, _ = e.Take(2, other)
		}
		r, _, _ := e.Arrive(match.Envelope{Source: 1}, "")
		require.Equal(t, "receive", r)
		require.Equal(t, match.SourceFigures{Source: 1, Served: 1}, e.Figures().Sources[0])
	}
}

func TestAForgottenSourceStillCountsInTheMaxima(t *testing.T) {
	e := match.New[int, int](policies.LowestRank())
	send(e, 0, 0, 3)
	send(e, 0, 1, 2)
	send(e, 1, 0, 1)
	take(e, 0, 1, 2)
	take(e, match.AnySource, 0, 4)
	for _, source := range []int{1, 0, 1, 9, match.AnySource} {
		require.True(t, e.Forget(source))
	}
	require.Equal(t, match.Figures{MaxBypass: 3, MaxWait: 5, MaxDepth: 6, Sources: []match.SourceFigures{}}, e.Figures())
}

func TestASourceWithNoLaneIsForgottenAtOnce(t *testing.T) {
	after := func(sources int) int {
		e := match.New[int, int](policies.RoundRobin())
		for source := range sources {
			send(e, source, 0, 1)
			take(e, source, 0, 1)
			engines.Of(e).UseCache(nil)
			require.Len(t, e.Figures().Sources, 1)
			e.Forget(source)
		}
		return footprint(e)
	}
	require.Equal(t, after(1), after(20))
}
