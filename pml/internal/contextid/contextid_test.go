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
