package nats

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheRosterNamesWhoIsMissing(t *testing.T) {
	r := newRoster(9, token{1})
	require.Equal(t, "ranks 1-8 of 9 did not turn up", r.absences())
	require.Equal(t, "ranks 1-3, 5-8 of 9 did not turn up", r.absencesBeside(4))
	for rank := range 8 {
		require.True(t, r.claim(rank, token{1}))
	}
	r.release(2, token{1})
	require.Equal(t, "rank 8 of 9 did not turn up", r.absences())
	r.claim(8, token{1})
	r.claim(2, token{1}) // a late copy of its hello
	require.Equal(t, "rank 2 of 9 gave up waiting", r.absences())
	require.True(t, r.claim(2, token{2}) && r.complete())
	require.Equal(t, "the last rank came too late", r.absences())
	require.True(t, r.claimedBy(8, token{1}))
	require.False(t, r.claimedBy(9, token{1}), "it is of a larger job")
}

func TestALongListOfTheMissingFitsInAJoinMessage(t *testing.T) {
	r := newRoster(maxSize, token{1})
	for rank := range maxSize {
		if rank < 1000 || rank%5 == 0 {
			r.claim(rank, token{1})
		}
	}
	require.Contains(t, r.absences(), "1096-1099 and 5673 more of 8192 did not turn up")
	require.Less(t, len(r.absences()), maxText-100)
}
