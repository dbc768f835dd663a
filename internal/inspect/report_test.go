package inspect

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRunLooksTwiceWithAPauseBetween(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start, first := time.Now(), Look{Views: []*View{{}}}
		var given []*Look
		var at []time.Duration
		report, err := Run(t.Context(), func(before *Look) Look {
			if given, at = append(given, before), append(at, time.Since(start)); before == nil {
				return first
			}
			return Look{Views: []*View{{Activity: 1, PID: 7}}}
		})
		require.NoError(t, err)
		assert.Equal(t, []*Look{nil, &first}, given)
		assert.Equal(t, []time.Duration{0, 200 * time.Millisecond}, at)
		assert.Equal(t, Report{
			Summary: "1 rank: 1 moving messages.", Findings: []Finding{},
			Ranks: []Rank{{State: Active, PID: 7, WaitsFor: []int{}, Waits: []string{}}},
		}, report)
	})
}

func TestRunEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for last := 1; last <= 2; last++ {
			ctx, cancel := context.WithCancel(t.Context())
			looks := 0
			_, err := Run(ctx, func(*Look) Look {
				if looks++; looks == last {
					cancel()
				}
				return Look{}
			})
			cancel()
			require.ErrorIs(t, err, context.Canceled)
			assert.Equal(t, last, looks)
		}
	})
}

func TestAReportAsText(t *testing.T) {
	r := Report{Summary: "All told.", Findings: []Finding{{Kind: Cycle, Text: "one", Details: []string{"a", "b"}}, {Kind: Gone, Text: "two"}}}
	assert.Equal(t, "cycle: one\n  a\n  b\nleft: two\nAll told.\n", r.String())
}

func TestLongListsAndTimesAreCutShort(t *testing.T) {
	assert.Equal(t, "ranks 0, 2, 4, 6, 8, 10, 12, 14", ranks([]int{0, 2, 4, 6, 8, 10, 12, 14}))
	assert.Equal(t, "ranks 0, 2, 4, 6, 8, 10, 12, 14 and 1 more", ranks([]int{0, 2, 4, 6, 8, 10, 12, 14, 16}))
	assert.Equal(t, "a or b or c", some([]string{"a", "b", "c"}, " or "))
	assert.Equal(t, "a or b or 2 others", some([]string{"a", "b", "c", "d"}, " or "))
	assert.Equal(t, "9.9s", age(9999*time.Millisecond))
	assert.Equal(t, "10s", age(10999*time.Millisecond))
}
