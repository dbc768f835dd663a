package explain

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/match"
	"github.com/fairmatch/fairmatch/policies"
)

func TestPattern(t *testing.T) {
	assert.Equal(t, "rank 0, tag 0", Pattern(0, 0))
	assert.Equal(t, "rank 3, any tag", Pattern(3, match.AnyTag))
	assert.Equal(t, "any source, tag 7", Pattern(match.AnySource, 7))
}

func TestMiss(t *testing.T) {
	for _, tc := range []struct {
		tags   []int // waiting from rank 3
		source int
		want   string
	}{
		{nil, 3, "no message is waiting"},
		{[]int{8}, match.AnySource, "1 message waiting, none with that tag"},
		{[]int{8, 9}, 2, "rank 2 has no message waiting; other ranks have 2"},
		{[]int{8}, 3, "rank 3 has 1 message waiting, with tag 8"},
		{[]int{8, 8}, 3, "rank 3 has 2 messages waiting, all with tag 8"},
		{[]int{5, 4, 5, 3, 2, 1}, 3, "rank 3 has 6 messages waiting, with tags 5, 4, 3, 2, 1"},
		{[]int{1, 2, 3, 4, 5, 6, 7}, 3, "rank 3 has 7 messages waiting, with tags 1, 2, 3, 4, 5 and more"},
		{slices.Repeat([]int{8}, scanLimit), 3, "rank 3 has 1000 messages waiting, all with tag 8"},
		{append(slices.Repeat([]int{8}, scanLimit), 9), 3, "rank 3 has over 1000 messages waiting, the first of them with tag 8"},
	} {
		e := match.New[int, int](policies.RoundRobin())
		for _, tag := range tc.tags {
			_, _, err := e.Arrive(match.Envelope{Source: 3, Tag: tag}, 0)
			require.NoError(t, err)
		}
		assert.Equal(t, tc.want, Miss(e, tc.source))
	}
}

func TestRanges(t *testing.T) {
	for _, tc := range []struct {
		ranks []int
		want  string
		more  int
	}{
		{nil, "", 0},
		{[]int{4}, "4", 0},
		{[]int{4, 5}, "4, 5", 0},
		{[]int{4, 5, 6}, "4-6", 0},
		{[]int{0, 2, 3, 4, 5, 7}, "0, 2-5, 7", 0},
		{[]int{0, 2, 4, 5, 7, 8, 9}, "0, 2, 4", 4},
	} {
		list, more := Ranges(tc.ranks, 3)
		assert.Equal(t, tc.want, list)
		assert.Equal(t, tc.more, more, tc.want)
	}
}
