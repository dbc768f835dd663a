package policytest

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/trace"
	"github.com/fairmatch/fairmatch/match"
	"github.com/fairmatch/fairmatch/policies"
)

func TestAMeanPlaceMayBeOutByThreePercent(t *testing.T) {
	judge := func(firsts int) *fault {
		events := make([]event, 0, 3*bursts)
		for i := range bursts {
			first, second := 4, 7
			if i >= firsts {
				first, second = second, first
			}
			events = append(events, event{Op: trace.Op{Kind: trace.Probe}, from: first},
				event{Op: trace.Op{Kind: trace.Mprobe}, from: first}, event{Op: trace.Op{Kind: trace.Mprobe}, from: second})
		}
		return judgePlaces([]int{4, 7}, events)
	}
	assert.Nil(t, judge(5449))
	assert.Equal(t, &fault{favoursRanks, "Over 10,000 such bursts, the rest in random order, the mean place was 1.45 for source 4, 1.55 for source 7.\n" +
		"With 2 senders each should be within 3% of 1.5."}, judge(5451))
}

func TestBurstsComeInEveryOrderFromSetsOfRanksThatExist(t *testing.T) {
	LongSearch(t)
	sets := func(ranks int) (sets [][]int) {
		under := newTrial(policies.AgeOrdered(), Promises{MaxBypass: always(0)}) // which the bursts are not held to
		runs := under.keepRuns()
		require.Nil(t, searchBursts(under, config{ranks: ranks}))
		for i, r := range *runs {
			steps := r.program[0].steps
			n := len(steps) / bursts / 2
			assert.Equal(t, parse([]string{"receive *", "probe+receive * tag=*"}[i%2])[0].steps[0], steps[n])
			orders := map[[6]int]bool{}
			for burst := range slices.Chunk(steps, 2*n) {
				var order [6]int
				for place, s := range burst[:n] {
					order[place] = s.source
				}
				orders[order] = true
			}
			assert.Len(t, orders, map[int]int{2: 2, 3: 6, 4: 24, 6: 720}[n])
			if i%2 == 0 {
				sets = append(sets, program{{steps[:n], 1}}.values(sourceOf))
			}
		}
		return sets
	}
	assert.Equal(t, [][]int{{0, 1}, {0, 1, 2}, {0, 3, 5}}, sets(6))
	assert.Equal(t, [][]int{{0, 1}, {0, 1, 2}, {1, 2, 3, 4, 5, 6}, {0, 14, 50, 99}}, sets(100))
}

func TestAFaultInABurstIsToldAfterTheFirstTwo(t *testing.T) {
	const illegal = "Choose returned source 7, which has no message waiting with tag 0."
	drain := step{action: receive, source: match.AnySource}
	for answers, burst := range map[script]int{"0 1 0 7": 0, "0 1 0 1 7": 3, "0 1 0 1 0 7": 3, "0 1 0 1 0 1 7": 4} {
		under := newTrial(answers, Promises{})
		runs := under.keepRuns()
		r := runBursts(under, []int{0, 1}, drain, rand.New(rand.NewPCG(1, 1)))
		assert.Equal(t, 4*10_000, (*runs)[0].program.steps())
		want := illegal
		if burst > 0 {
			want = fmt.Sprintf("More such bursts followed, in random order. Then, in burst %d:\n%s", burst, illegal)
		}
		assert.Equal(t, &fault{choosesWrongly, want}, r.fault)
		assert.Equal(t, burst > 0, r.cutShort)
		assert.Equal(t, parse("send 0, send 1; 2: receive *; send 1, send 0; 2: receive *"), r.program)
	}
}
