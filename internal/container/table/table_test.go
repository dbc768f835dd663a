package table

import (
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestAgreesWithAMap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var table Table[uint64]
		model := map[uint64]*uint64{}
		t.Repeat(map[string]func(*rapid.T){
			"toggle a run of keys": func(t *rapid.T) {
				first := rapid.Uint64Range(0, 600).Draw(t, "first")
				for key := range rapid.Uint64Range(1, 600).Draw(t, "count") {
					key += first
					if table.Get(key) != model[key] {
						t.Fatalf("key %d moved or was lost", key)
					}
					if model[key] != nil {
						table.Delete(key)
						delete(model, key)
						continue
					}
					model[key] = table.Insert(key)
					require.Zero(t, *model[key])
					*model[key] = key
				}
			},
			"": func(t *rapid.T) {
				seen := 0
				for v := range table.Values() {
					if model[*v] != v {
						t.Fatalf("stray value %d", *v)
					}
					seen++
				}
				require.Equal(t, len(model), seen)
				require.Equal(t, len(model), table.Len())
			},
		})
	})
}

func TestGivesMemoryBack(t *testing.T) {
	var table Table[int]
	for key := range uint64(100_000) {
		table.Insert(key)
	}
	for key := range uint64(100_000) {
		table.Delete(key)
	}
	require.LessOrEqual(t, len(table.buckets), freeLimit)
	free := 0
	for table.free.Get() != nil {
		free++
	}
	require.Equal(t, freeLimit, free)
}

// Programs number their tags and ranks in strides, so strides must not pile
// up in a few buckets.
func TestStridesSpread(t *testing.T) {
	for _, stride := range []uint64{1, 2, 10, 1000, 1 << 8, 1 << 16, 1 << 32, 1<<32 + 1, 1 << 40} {
		var table Table[int]
		for i := range uint64(1 << 14) {
			table.Insert(i * stride)
		}
		steps := 0
		for _, e := range table.buckets {
			for depth := 1; e != nil; e, depth = e.next, depth+1 {
				steps += depth
			}
		}
		require.Less(t, float64(steps)/float64(table.Len()), 2.5, "mean steps of a look-up, stride %d", stride)
	}
}

func TestCommonKeysSpreadOut(t *testing.T) {
	// Keys that fell at random in a full table would take 1.5 steps.
	for name, shape := range map[string]struct {
		key   func(i uint64) uint64
		steps float64
	}{
		"ranks":              {func(i uint64) uint64 { return i }, 1},
		"ranks far apart":    {func(i uint64) uint64 { return i << 10 }, 2},
		"tags of one rank":   {func(i uint64) uint64 { return i << 32 }, 2},
		"two tags of a rank": {func(i uint64) uint64 { return i%2<<32 | i/2 }, 1.5},
	} {
		for size := uint64(64); size <= 1<<14; size *= 2 {
			var table Table[int]
			for i := range size {
				table.Insert(shape.key(i))
			}
			steps := 0
			for _, e := range table.buckets {
				for depth := 1; e != nil; depth, e = depth+1, e.next {
					steps += depth
				}
			}
			require.LessOrEqual(t, float64(steps)/float64(size), shape.steps, "%d %s", size, name)
		}
	}
}

// filled returns a table that had the keys below most, and now has those below left.
func filled(most, left uint64) *Table[uint64] {
	table := new(Table[uint64])
	for key := range most {
		*table.Insert(key) = key
	}
	for key := left; key < most; key++ {
		table.Delete(key)
	}
	return table
}

func TestBucketsFollowTheKeys(t *testing.T) {
	for _, c := range []struct {
		most, left      uint64
		buckets, shrunk int
	}{
		{0, 0, 0, 0}, {1, 1, 8, 8}, {8, 8, 8, 8}, {9, 9, 16, 16}, {16, 16, 16, 16}, {16, 7, 16, 8}, {100, 20, 128, 32},
		{1024, 0, 1024, 8}, {2048, 256, 2048, 512}, {2048, 255, 512, 256},
	} {
		table := filled(c.most, c.left)
		require.Len(t, table.buckets, c.buckets, "%+v", c)
		table.Shrink()
		require.Len(t, table.buckets, c.shrunk, "%+v", c)
		require.Nil(t, table.free.Get())
		for key := range c.left {
			require.Equal(t, key, *table.Get(key))
		}
	}
}

func TestShrinkIfEmptySparesATableThatIsInUseOrSmall(t *testing.T) {
	for _, c := range []struct {
		left          uint64
		keys, buckets int
	}{{0, 63, 8}, {0, 64, 64}, {1, 0, 64}} {
		table := filled(64, c.left)
		table.ShrinkIfEmpty(c.keys)
		require.Len(t, table.buckets, c.buckets, "%+v", c)
	}
}

func TestAThousandKeysComeAndGoWithoutAllocation(t *testing.T) {
	var table Table[int]
	require.Zero(t, testing.AllocsPerRun(20, func() {
		for key := range uint64(1024) {
			table.Insert(key)
		}
		for key := range uint64(1024) {
			table.Delete(key)
		}
	}))
}

func TestValuesStopsWhenAsked(t *testing.T) {
	seen := 0
	filled(8, 8).Values()(func(*uint64) bool {
		seen++
		return seen < 2
	})
	require.Equal(t, 2, seen)
}
