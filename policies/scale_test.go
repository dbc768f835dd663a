package policies_test

import (
	"fmt"
	"testing"

	"github.com/fairmatch/fairmatch/match"
	"github.com/fairmatch/fairmatch/policies"
)

// BenchmarkManyClasses is the kit's backlog at its hardest for these two policies:
// each source has a group of its own, or a tag with one of 1,001 priorities.
func BenchmarkManyClasses(b *testing.B) {
	for _, sources := range []int{1, 16, 256, 4096} {
		groups, priorities := make([][]int, sources), map[int]int{}
		for source := range sources {
			groups[source], priorities[source] = []int{source}, source%1001
		}
		for tags, policy := range []match.Policy{policies.Grouped(groups, policies.Weighted(policies.Shares{})), policies.TagPriority(priorities)} {
			b.Run(fmt.Sprintf("%v/sources=%d", policy, sources), func(b *testing.B) {
				e := match.New[int, int](policy)
				for i := range 2 * sources {
					_, _, _ = e.Arrive(match.Envelope{Source: i % sources, Tag: i % sources * tags}, 0)
				}
				b.ReportAllocs()
				for b.Loop() {
					_, env, found, err := e.Take(match.AnySource, match.AnyTag)
					if !found {
						b.Fatal(err)
					}
					_, _, _ = e.Arrive(env, 0)
				}
			})
		}
	}
}
