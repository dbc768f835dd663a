package contextid_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/fairmatch/fairmatch/pml/internal/contextid"
)

// Creations on different communicators overlap, and finish here in any order.
func TestAPacketIsKeptOnlyIfItsCommunicatorIsYetToCome(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var here contextid.Registry[contextid.ID]
		var leaders [3]contextid.Registry[struct{}]
		var pending, finished, kept []contextid.ID
		t.Repeat(map[string]func(*rapid.T){
			"begin": func(t *rapid.T) {
				leader := rapid.IntRange(0, 2).Draw(t, "leader")
				id := leaders[leader].New(leader)
				require.NotContains(t, slices.Concat(pending, finished, []contextid.ID{contextid.World}), id)
				here.Begin()
				pending = append(pending, id)
			},
			"finish": func(t *rapid.T) {
				if len(pending) == 0 {
					t.Skip()
				}
				i := rapid.IntRange(0, len(pending)-1).Draw(t, "which")
				require.Equal(t, kept, here.Finish(pending[i]))
				finished, kept = append(finished, pending[i]), nil
				pending = slices.Delete(pending, i, i+1)
			},
			"": func(t *rapid.T) {
				for _, id := range pending {
					require.True(t, here.Keep(id, id))
					kept = append(kept, id)
				}
				for _, id := range finished {
					require.False(t, here.Keep(id, id))
				}
			},
		})
	})
}

func TestAnIDIsEarlyOnlyIfItIsNewerThanAllThatHaveSettled(t *testing.T) {
	var here, leader contextid.Registry[int]
	first, second, third := leader.New(5), leader.New(5), leader.New(5)
	require.False(t, here.Keep(first, 0), "nothing is pending")
	here.Begin()
	here.Finish(second) // this rank had no part in the first
	here.Begin()
	require.Equal(t, []bool{false, false, true}, []bool{here.Keep(first, 1), here.Keep(second, 2), here.Keep(third, 3)})
	require.Equal(t, []int{3}, here.Finish(contextid.World))
	require.False(t, here.Keep(third, 4))
}

func TestARegistryDoesNotGrowWithItsCreations(t *testing.T) {
	var r contextid.Registry[int]
	require.Zero(t, testing.AllocsPerRun(1, func() {
		for range 100 {
			r.Begin()
			r.Finish(r.New(0))
		}
	}))
}

func TestANameHasTheLeaderItsCountAndTheFirstMember(t *testing.T) {
	var r contextid.Registry[int]
	require.Equal(t, "7.1.3", contextid.Name(r.New(7), 3))
	require.Equal(t, "2147483647.2.0", contextid.Name(r.New(1<<31-1), 0))
	require.Equal(t, "0.8589934591.0", contextid.Name(1<<33-1, 0))
}
