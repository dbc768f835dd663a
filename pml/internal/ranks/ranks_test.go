package ranks_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/pml/internal/ranks"
)

const size = 12

func TestAListAgreesWithASlice(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		var want []int
		var l ranks.List
		for range 1 + random.IntN(4) {
			stride := []int{-3, -1, 1, 2, 5}[random.IntN(5)]
			for rank := random.IntN(size); uint(rank) < size && !slices.Contains(want, rank); rank += stride {
				want, l = append(want, rank), l.Add(rank)
			}
		}
		requireSame(t, want, l)

		out := slices.Sorted(slices.Values(want))
		requireSame(t, slices.DeleteFunc(below(size), func(rank int) bool { return slices.Contains(out, rank) }), ranks.Without(size, out))
	}
	requireSame(t, below(size), ranks.Without(size, nil))
}

func below(n int) (all []int) {
	for rank := range n {
		all = append(all, rank)
	}
	return all
}

func requireSame(t *testing.T, want []int, l ranks.List) {
	require.True(t, slices.Equal(want, slices.Collect(l.All)), "%v is not %v", l, want)
	require.Equal(t, len(want), l.Len())
	require.Equal(t, slices.Equal(want, below(size)), l.IsAll(size))
	require.Equal(t, slices.IsSorted(want), l.Ascends())
	for i, rank := range want {
		require.Equal(t, rank, l.At(i))
	}
	for lo := range size {
		if i, found := l.Index(lo); found != slices.Contains(want, lo) || found && want[i] != lo {
			t.Fatalf("%v has %d at %d, %v", want, lo, i, found)
		}
		for hi := lo; hi <= size; hi++ {
			if l.Meets(lo, hi) != slices.ContainsFunc(want, func(rank int) bool { return lo <= rank && rank < hi }) {
				t.Fatalf("%v, from %d up to %d", want, lo, hi)
			}
		}
	}
	parsed, rest, ok := ranks.Parse(append(l.Append(nil), 9), size)
	require.True(t, ok)
	require.Equal(t, l, parsed)
	require.Equal(t, []byte{9}, rest)
}

func TestEvenlySpacedRanksAreOneRun(t *testing.T) {
	var l ranks.List
	for rank := 9000; rank > 0; rank -= 3 {
		l = l.Add(rank)
	}
	require.Equal(t, ranks.List{{First: 9000, Stride: -3, Len: 3000}}, l)
}

func TestParseRefusesWhatIsNotAListOfRanks(t *testing.T) {
	for name, ints := range map[string][]int{
		"nothing": {}, "a run cut short": {1, 0, 1}, "a run missing": {2, 0, 1, 1},
		"a first rank too low": {1, -1, 1, 2}, "a first rank too high": {1, size, -1, 2},
		"a last rank too low": {1, 1, -1, 3}, "a last rank too high": {1, 1, 1, size},
		"a bad run before a good one": {2, -1, 1, 2, 3, 1, 1},
		"no stride":                   {1, 0, 0, 2}, "an empty run": {1, 1, 1, 0}, "too many ranks": {2, 0, 1, size, 0, 1, 1},
		"a stride too long": {1, 0, size + 1, 1}, "a stride too long backwards": {1, 0, -size - 1, 1},
		"a last stride too far": {1, 2, 2, 6}, "a run whose end overflows": {2, 0, 1, 1, 1, 2, math.MinInt + 1},
	} {
		_, _, ok := ranks.Parse(ranks.AppendInts(nil, ints...), size)
		require.False(t, ok, name)
	}
}

func run(first, stride, n int) ranks.Run { return ranks.Run{First: first, Stride: stride, Len: n} }

func TestParseTakesRunsAtItsLimits(t *testing.T) {
	for _, want := range []ranks.List{nil, {run(0, size, 1)}, {run(size-1, -size, 1)}, {run(size-1, -1, size)}} {
		got, rest, ok := ranks.Parse(want.Append(nil), size)
		require.Equal(t, []any{want, []byte{}, true}, []any{got, rest, ok})
	}
}

func TestTheShortestLists(t *testing.T) {
	require.True(t, ranks.List{run(3, -1, 1), run(4, 1, 2)}.Ascends(), "one rank has no direction")
	require.False(t, ranks.List{run(3, 1, 2), run(4, 1, 1)}.Ascends())
	require.False(t, ranks.List{run(0, 1, 2), run(2, 1, 1)}.IsAll(2))
	require.Equal(t, ranks.List{run(3, 1, 1), run(3, 1, 1)}, ranks.List{run(3, 1, 1)}.Add(3), "a stride is never 0")
	for rank := range ranks.Without(size, []int{2}).All {
		require.Zero(t, rank)
		break
	}
	out := []int{0, 1}
	require.Equal(t, ranks.List{run(1, 1, size-1)}, ranks.Without(size, out[:1]))
	require.Equal(t, []int{0, 1}, out)
}
