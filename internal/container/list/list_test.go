package list_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/fairmatch/fairmatch/internal/container/list"
)

func TestAListActsAsASlice(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var l list.List[int]
		var twin []*list.Node[int]
		made := 0
		node := func() *list.Node[int] { made++; return &list.Node[int]{Value: made} }
		t.Repeat(map[string]func(*rapid.T){
			"insert": func(t *rapid.T) {
				var prev *list.Node[int]
				at, n := rapid.IntRange(0, len(twin)).Draw(t, "at"), node()
				if at > 0 {
					prev = twin[at-1]
				}
				l.InsertAfter(prev, n)
				twin = slices.Insert(twin, at, n)
			},
			"take all": func(t *rapid.T) {
				var other list.List[int]
				for range rapid.IntRange(0, 3).Draw(t, "count") {
					twin = append(twin, node())
					other.PushBack(twin[len(twin)-1])
				}
				l.TakeAll(&other)
				require.Nil(t, other.Front())
			},
			"remove": func(t *rapid.T) {
				if len(twin) == 0 {
					t.Skip()
				}
				at := rapid.IntRange(0, len(twin)-1).Draw(t, "at")
				l.Remove(twin[at])
				require.False(t, twin[at].Linked())
				require.Nil(t, twin[at].Next())
				twin = slices.Delete(twin, at, at+1)
			},
			"pop": func(t *rapid.T) {
				value, ok := l.PopFront()
				if require.Equal(t, len(twin) > 0, ok); ok {
					require.Equal(t, twin[0].Value, value)
					twin = twin[1:]
				}
			},
			"": func(t *rapid.T) {
				var values []int
				n := l.Back()
				for _, want := range slices.Backward(twin) {
					require.True(t, want == n && n.Linked())
					values, n = slices.Insert(values, 0, n.Value), l.Prev(n)
				}
				require.Nil(t, n)
				n = l.Front()
				for _, want := range twin {
					require.True(t, want == n)
					n = n.Next()
				}
				require.Nil(t, n)
				require.Equal(t, values, slices.Collect(l.All()))
			},
		})
	})
}

func TestAllStopsWhenAsked(t *testing.T) {
	var l list.List[int]
	for value := range 3 {
		l.PushBack(&list.Node[int]{Value: value})
	}
	var seen []int
	l.All()(func(value int) bool {
		seen = append(seen, value)
		return value < 1
	})
	require.Equal(t, []int{0, 1}, seen)
}
