package policytest

import (
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
)

const ahead = "While both had messages waiting with tag 0, %s received a cost of %d, and %s only %d.\nFor each unit of weight that is a lead of %s."

func TestALeadIsCountedOverTheStretchThatMakesItLongest(t *testing.T) {
	lead := func(ours, theirs int) string {
		return fmt.Sprintf(ahead, "source 0 (weight 1)", ours, "source 1 (weight 1)", theirs, "5. A quantum of 1 and a largest cost of 1 allow 4")
	}
	const both, four = "2: send 0, send 1; ", "4: receive * refill; "
	verdicts{
		"from the start":              {both + "99: receive * refill", "0", lead(5, 0)},
		"less what the other gets":    {both + "99: receive * refill", "0 0 1 0", lead(6, 1)},
		"from when they were level":   {both + "99: receive * refill", "0 1 0", lead(5, 0)},
		"being behind earns nothing":  {both + "99: receive * refill", "1 1 1 0", lead(5, 0)},
		"the later of the two":        {"2: send 1, send 0; 99: receive * refill", "0", lead(5, 0)},
		"over a third source":         {"send 0, send 0, send 2, receive *, send 1; 99: receive * refill", "2 0", lead(5, 0)},
		"a source that is alone":      {both + "2: receive *; 99: receive * refill", "1 1 0", ""},
		"a receive out of turn":       {both + four + "receive 0 refill; " + four + "receive 1 refill; 4: receive * refill", "0", ""},
		"and then a new stretch":      {both + four + "receive 0 refill; 99: receive * refill", "0", lead(5, 0)},
		"the leader's queue empties":  {both + "2: receive * refill; 2: receive *; 2: send 0; 4: receive * refill", "0", ""},
		"the laggard's queue empties": {both + four + "2: receive *; send 1; 4: receive * refill", "0x4 1 1 0", ""},
		"a probe makes the choice":    {both + "99: probe *, receive 0 refill", "0", lead(5, 0)},
	}.hold(t, newTrial(nil, Promises{Shares: &Shares{}}), breaksShares)
}

var byBytes = Shares{Weight: func(source int) int { return source + 2 }, Cost: func(size int) int { return size }, Quantum: 5}

func TestALeadIsInCostForEachUnitOfWeight(t *testing.T) {
	const allowed = ". A quantum of 5 and a largest cost of 10 allow 18.3333" // 2*5 + 10/2 + 10/3
	const both, light, heavy = "2: send 0 size=10, send 1 size=6; 99: receive * refill", "source 0 (weight 2)", "source 1 (weight 3)"
	verdicts{
		"the lighter leads":      {both, "0 1 0 0 0 1 0", fmt.Sprintf(ahead, light, 50, heavy, 12, "21"+allowed)},
		"the heavier leads":      {both, "1 1 1 0 1", fmt.Sprintf(ahead, heavy, 72, light, 10, "19"+allowed)},
		"a lead that is made up": {both, "1 1 0 1", fmt.Sprintf(ahead, heavy, 60, light, 0, "20"+allowed)},
		"a lead that is not":     {both, "0 1 1 0", fmt.Sprintf(ahead, light, 50, heavy, 12, "21"+allowed)},
	}.hold(t, newTrial(nil, Promises{Shares: &byBytes}), breaksShares)

	verdicts{
		"groups": {"send 5 size=10, send 6 size=10, send 9 size=6; 99: receive * refill", "5 6 5 6",
			fmt.Sprintf(ahead, "group 0 (weight 2)", 40, "group 1 (weight 3)", 0, "20"+allowed)},
	}.hold(t, newTrial(nil, Promises{Shares: &byBytes, Groups: [][]int{{5, 6}}}), breaksShares)
}

func TestRandomSharesAllowEightStandardDeviationsOverTheWholeStretch(t *testing.T) {
	const room = ". A quantum of %d and a largest cost of %d, with room for chance, allow %s"
	verdicts{
		// 4 + 8*sqrt(138 * 1 * 2)
		"equal": {"2: send 0, send 1; 999: receive * refill", "1 0",
			fmt.Sprintf(ahead, "source 0 (weight 1)", 138, "source 1 (weight 1)", 1, "137"+fmt.Sprintf(room, 1, 1, "136.906"))},
	}.hold(t, newTrial(nil, Promises{Shares: &Shares{Random: true}}), breaksShares)

	random := byBytes
	random.Random = true
	verdicts{
		// 18.3333 + 8*sqrt(570 * 10 * (1/2+1/3))
		"by bytes": {"2: send 0 size=10, send 1 size=6; 999: receive * refill", "0",
			fmt.Sprintf(ahead, "source 0 (weight 2)", 1140, "source 1 (weight 3)", 0, "570"+fmt.Sprintf(room, 5, 10, "569.695"))},
		// 10.8333 + 8*sqrt(288 * 5 * (1/2+1/3))
		"under a quantum": {"2: send 0 size=1, send 1 size=1; 999: receive * refill", "0",
			fmt.Sprintf(ahead, "source 0 (weight 2)", 576, "source 1 (weight 3)", 0, "288"+fmt.Sprintf(room, 5, 1, "287.961"))},
	}.hold(t, newTrial(nil, Promises{Shares: &random}), breaksShares)
}

func TestStrainIsTheNearestThatALoopCameToALimit(t *testing.T) {
	for name, c := range map[string]struct {
		promises Promises
		answers  script
		receives int
		want     float64
	}{
		"a bound":            {Promises{MaxBypass: always(9)}, "0x3 1 0", 5, 0.3},
		"no bound":           {Promises{OldestFirst: true}, "0", 1, 0},
		"shares":             {Promises{Shares: &Shares{}}, "0x3 1", 4, 0.75},
		"a small lead":       {Promises{Shares: &Shares{}}, "0", 1, 0.25},
		"a lead by chance":   {Promises{Shares: &Shares{Random: true}}, "0", 9, 0},
		"a lead past chance": {Promises{Shares: &Shares{Random: true}}, "0", 18, 18.0 / 52},
	} {
		r := newTrial(c.answers, c.promises).play(fmt.Sprintf("2: send 0, send 1; %d: receive * refill", c.receives))
		assert.InDelta(t, c.want, r.strain, 1e-9, name)
	}
}

func TestANewWeightHoldsFromItsSourcesNextMessage(t *testing.T) {
	lead := func(weight, cost, otherWeight int, rest string) string {
		return fmt.Sprintf(ahead, fmt.Sprintf("source 0 (weight %d)", weight), cost, fmt.Sprintf("source 1 (weight %d)", otherWeight), 0, rest)
	}
	const both, ofOne = "2: send 0, send 1; ", ". A quantum of 1 and a largest cost of 1 allow "
	refuse9 := func(_, weight int) error { return map[int]error{9: errors.ErrUnsupported}[weight] }
	verdicts{
		"the old lead is over":   {both + "4: receive * refill; reweigh 0 weight=1; 5: receive * refill", "0", ""},
		"and a new one begins":   {both + "reweigh 0 weight=2; 9: receive * refill", "0", lead(2, 8, 1, "4"+ofOne+"3.5")},
		"with no arrival since":  {"10: send 0, send 1; reweigh 0 weight=2; 9: receive *", "0", lead(2, 8, 1, "4"+ofOne+"3.5")},
		"the other is not taken": {both + "reweigh 1 weight=2; 99: receive * refill", "0", ""},
		"the other is taken":     {both + "reweigh 1 weight=2; 5: receive * refill", "1 0", lead(1, 4, 2, "4"+ofOne+"3.5")},
		"before it has sent":     {"reweigh 1 weight=2; " + both + "4: receive * refill", "0", lead(1, 4, 2, "4"+ofOne+"3.5")},
		"while it has none":      {both + "2: receive 1; reweigh 1 weight=2, send 1; 4: receive * refill", "0", lead(1, 4, 2, "4"+ofOne+"3.5")},
		"on each communicator":   {"2: send 0 comm=1, send 1 comm=1; reweigh 1 weight=2; 99: receive * comm=1 refill", "0", ""},
		"a change is refused":    {both + "reweigh 1 weight=9; 5: receive * refill", "0", lead(1, 5, 1, "5"+ofOne+"4")},
	}.hold(t, newTrial(nil, Promises{Shares: &Shares{}, SetWeight: refuse9}), breaksShares)
}

func TestEachWeightThatChangedIsSetBackOnce(t *testing.T) {
	var calls [][2]int
	set := func(group, weight int) error {
		calls = append(calls, [2]int{group, weight})
		return map[int]error{1: errors.ErrUnsupported}[group]
	}
	newTrial(script("0"), Promises{Shares: &byBytes, SetWeight: set, Groups: [][]int{{5}, {6}}}).
		play("reweigh 9 weight=7, reweigh 6 weight=7, reweigh 5 weight=8, reweigh 9 weight=9")
	assert.Equal(t, [][2]int{{2, 7}, {1, 7}, {0, 8}, {2, 9}, {2, 4}, {0, 2}}, calls)
}

func TestSetWeightMustTakeOneOfTheUsualSources(t *testing.T) {
	const refuses = "policytest: SetWeight refuses each of 0 to %d, which most programs keep to: unsupported operation"
	for _, c := range []struct {
		takes, ranks int
		groups       [][]int
		want         string
	}{
		{0, 99, nil, ""},
		{7, 99, nil, ""},
		{8, 99, nil, fmt.Sprintf(refuses, 7)},
		{3, 3, nil, fmt.Sprintf(refuses, 2)},
		{1, 99, [][]int{{5}}, ""},
		{2, 99, [][]int{{5}}, fmt.Sprintf(refuses, 1)},
	} {
		set := func(source, weight int) error {
			if assert.Equal(t, source+2, weight, "the weight has changed"); source != c.takes {
				return errors.ErrUnsupported
			}
			return nil
		}
		assertError(t, c.want, newTrial(nil, Promises{Shares: &byBytes, SetWeight: set, Groups: c.groups}).someWeightChanges(c.ranks))
	}
}

func TestSomeUsualSourcesTurnMustBeShortEnoughToRefute(t *testing.T) {
	const long = "policytest: bad shares: the shortest turn, a weight times the quantum, is %d messages: " +
		"want 5000 at most, or a run may be too short to break the promise"
	lightAt := func(light int) func(int) int {
		return func(source int) int { return map[bool]int{true: 5000, false: 5001}[source == light] }
	}
	for _, c := range []struct {
		shares         Shares
		ranks, maxSize int
		want           string
	}{
		{Shares{Weight: lightAt(0)}, 99, 0, ""},
		{Shares{Weight: lightAt(7)}, 99, 0, ""},
		{Shares{Weight: lightAt(8)}, 99, 0, fmt.Sprintf(long, 5001)},
		{Shares{Weight: lightAt(3)}, 3, 0, fmt.Sprintf(long, 5001)},
		{Shares{Weight: always(3), Quantum: 1 << 27, Cost: byBytes.Cost}, 99, 1 << 30, fmt.Sprintf(long, 3<<11)},
		{Shares{Weight: always(3), Quantum: 1 << 27, Cost: byBytes.Cost}, 99, 1 << 10, fmt.Sprintf(long, 3<<17)},
	} {
		assertError(t, c.want, c.shares.refutable(config{ranks: c.ranks, maxSize: c.maxSize}))
	}
}
