package policytest

import (
	"encoding/binary"
	"hash/crc32"
	"reflect"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// What a policy remembers may do harm only after its queues have emptied, or only if they have not.
func TestSomeProgramsDrainTheQueuesBeforeTheyGoOn(t *testing.T) {
	g := newGenerator(Promises{}, config{seed: 1, ranks: 1024, maxSize: hugeSize}, 0)
	drains := func(l loop) bool { return reflect.DeepEqual(l, cast{}.drain(2*longLoop)) }
	for name, draw := range map[string]func() program{
		"short":   func() program { return g.short(tinyPrograms, []int{0}) },
		"history": g.history,
	} {
		drained := 0
		for range 400 {
			p := draw()
			require.False(t, drains(p[0]) || drains(p[len(p)-1]), name)
			if slices.ContainsFunc(p, drains) {
				drained++
			}
		}
		assert.InDelta(t, 100, drained, 60, name)
	}
}

// kinds has a search for each setting that the generator goes by.
var kinds = map[string]struct {
	promises Promises
	config
	checksum uint32
}{
	"default":         {Promises{}, config{seed: 1, ranks: 1024, maxSize: hugeSize}, 0xe31a6966},
	"many ranks":      {Promises{}, config{seed: 2, ranks: 1 << 20, maxSize: 1 << 30}, 0xa106a974},
	"two ranks":       {Promises{}, config{seed: 3, ranks: 2, maxSize: 0}, 0xb0a890f7},
	"a small quantum": {Promises{Shares: &Shares{Quantum: 2, Random: true}}, config{seed: 4, ranks: 7, maxSize: 3 << 20}, 0xd8e5d947},
	"named in promises": {
		Promises{Groups: [][]int{{1, 50}, {70}}, Priorities: map[int]int{0: 1, 9: 2}, Shares: &Shares{Quantum: 1}, SetWeight: func(_, _ int) error { return nil }},
		config{seed: 5, ranks: 100, maxSize: 100_000}, 0xdee0b52b,
	},
}

func TestProgramsKeepToTheRanksSizesAndPromises(t *testing.T) {
	for name, k := range kinds {
		g, ranks, tags := newGenerator(k.promises, k.config, 0), map[int]bool{}, map[int]bool{}
		for n := range 1200 {
			for _, s := range g.program(n).all() {
				last := s.source
				if !s.byTag {
					last += s.followers
				}
				if s.source < -1 || s.source < 0 && s.action == send || last >= k.ranks || s.followers < 0 ||
					s.size < 0 || s.size > k.maxSize || s.action == reweigh && k.promises.SetWeight == nil {
					t.Fatalf("%s: program %d has the step %+v", name, n, *s)
				}
				ranks[last], tags[s.tag] = true, true
			}
		}
		for _, rank := range append(slices.Concat(k.promises.Groups...), 0, k.ranks-1) {
			assert.True(t, ranks[rank], "%s: rank %d", name, rank)
		}
		for tag := range k.promises.Priorities {
			assert.True(t, tags[tag] && tags[1], "%s: tag %d, and one that is not listed", name, tag)
		}
	}
}

// A user keeps the seed that once found a fault, and the kit's reach was
// measured on these programs. So after a deliberate change, run this package's tests with
// -whole before you take the new checksums.
func TestASeedNamesItsPrograms(t *testing.T) {
	LongSearch(t)
	bit := func(set bool) int {
		if set {
			return 1
		}
		return 0
	}
	for name, k := range kinds {
		g := newGenerator(k.promises, k.config, 0)
		var sum uint32
		var b []byte
		for n := range 3000 {
			for _, l := range g.program(n) {
				b = binary.AppendVarint(b[:0], int64(l.laps))
				for _, s := range l.steps {
					for _, field := range [...]int{int(s.action), s.comm, s.source, s.tag, s.size, s.weight, s.followers, bit(s.byTag), s.window, bit(s.refill)} {
						b = binary.AppendVarint(b, int64(field))
					}
				}
				sum = crc32.Update(sum, crc32.IEEETable, b)
			}
		}
		assert.Equal(t, k.checksum, sum, name)
	}
}

func TestACastIsOfDifferentRanksThatExist(t *testing.T) {
	for ranks := 2; ranks <= 10; ranks++ {
		g := newGenerator(Promises{}, config{seed: 1, ranks: ranks}, 0)
		for range 200 {
			sources := slices.Sorted(slices.Values(g.cast(maxSources).sources))
			n := len(sources)
			require.True(t, n >= 2 && sources[0] >= 0 && sources[n-1] < ranks && len(slices.Compact(sources)) == n, "%v of %d", sources, ranks)
		}
	}
}

func TestAMarathonOfBytesPasses32BitsUnlessTheQuantumIsTiny(t *testing.T) {
	for _, c := range []struct{ quantum, maxSize, size, laps int }{
		{0, 1 << 30, 4 << 20, 2200},
		{1, 4 << 20, 4 << 20, 2200},
		{2, 4 << 20, 16 << 10, 2200},
		{511, 4 << 20, 511 << 13, 2200},
		{512, 1 << 20, 1 << 20, 8800},
		{0, 1000, 1000, 135_072},
	} {
		p := newGenerator(Promises{Shares: &Shares{Quantum: c.quantum}}, config{ranks: 8, maxSize: c.maxSize}, 0).marathon(2)
		assert.Equal(t, []int{c.size, c.size, c.laps}, []int{p[0].steps[0].size, p[0].steps[1].size, p[1].laps}, "%+v", c)
	}
}
