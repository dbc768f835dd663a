package policytest

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/fairmatch/fairmatch/policies"
)

func TestEachVariantOffersItsSimplerProgramsBoldestFirst(t *testing.T) {
	each := func(format string, values ...int) (programs []string) {
		for _, v := range values {
			programs = append(programs, fmt.Sprintf(format, v))
		}
		return programs
	}
	for name, c := range map[string]struct {
		variant variant
		program string
		want    []string
	}{
		"smaller crowds": {smallerCrowds, "send 0 followers=5, send 1 followers=3",
			[]string{"send 0, send 1", "send 0 followers=3, send 1 followers=3", "send 0 followers=4, send 1 followers=3"}},
		"no crowd":          {smallerCrowds, "send 0 size=8", nil},
		"smaller sizes":     {smallerSizes, "send 0 size=8, send 1", each("send 0 size=%d, send 1", 0, 4, 6, 7)},
		"rough sizes":       {roughSizes(5), "send 0 size=1600, send 1 size=9", each("send 0 size=%d, send 1 size=9", 100, 800)},
		"rough, near least": {roughSizes(5), "send 0 size=6", each("send 0 size=%d", 5, 5)},
		"rough, at least":   {roughSizes(5), "send 0 size=5", nil},
		"lighter":           {lighter(5), "send 0 size=9, send 1 size=5, send 2 size=6", []string{"send 0 size=5, send 1 size=5, send 2 size=6", "send 0 size=9, send 1 size=5, send 2 size=5"}},
		"shorter": {shorter, "send 0, send 1; 9: send 0, receive *", []string{
			"9: send 0, receive *", "send 0, send 1",
			"send 1; 9: send 0, receive *", "send 0; 9: send 0, receive *", "send 0, send 1; 9: receive *", "send 0, send 1; 9: send 0",
			"send 1; 9: receive *", "send 0; 9: send 0, receive *",
		}},
		"hoisted": {hoisted, "send 0; 2: send 1, probe *", []string{
			"send 0; send 1; 2: probe *", "send 0; 2: send 1; 2: probe *", "send 0; probe *; 2: send 1", "send 0; 2: probe *; 2: send 1",
		}},
		"hoisted from the only loop": {hoisted, "2: send 1, send 1", []string{
			"send 1; 2: send 1", "2: send 1; 2: send 1", "send 1; 2: send 1", "2: send 1; 2: send 1",
		}},
		"no loop to hoist from": {hoisted, "send 1, probe *", nil},
		"one step to hoist":     {hoisted, "9: probe *", nil},
		"fewer laps": {fewerLaps, "3: send 0; send 1; 2: send 2; 9: probe *", []string{
			"send 0; send 1; 2: send 2; 9: probe *", "2: send 0; send 1; 2: send 2; 9: probe *", "3: send 0; send 1; send 2; 9: probe *",
		}},
		"fewer last laps":    {fewerLastLaps, "2: send 0; 63: probe *", each("2: send 0; %d: probe *", 1, 32, 48, 56, 60, 62)},
		"but not a long few": {fewerLastLaps, "64: probe *", each("%d: probe *", 1, 33, 49, 57, 61)},
		"renamed": {renamed, "send 2 comm=1 tag=1, send 0, receive * tag=*, receive 2 tag=1", []string{
			"send 2 tag=1, send 0, receive * tag=*, receive 2 tag=1",
			"send 0 comm=1 tag=1, send 0, receive * tag=*, receive 0 tag=1", "send 1 comm=1 tag=1, send 0, receive * tag=*, receive 1 tag=1",
			"send 2 comm=1, send 0, receive * tag=*, receive 2",
		}},
		"sorted": {sorted, "send 5, probe *, send 3, send 5, send 4, send 0", []string{
			"send 3, probe *, send 5, send 3, send 4, send 0", "send 5, probe *, send 3, send 5, send 0, send 4",
		}},
		"plainer": {plainer, "send 0 tag=3 followers=5, probe+receive * tag=* refill", []string{
			"send 0 tag=3 followers=5, probe+receive * tag=*", "send 0 tag=3 followers=5, probe+receive * refill",
			"send 0 tag=3 followers=2, probe+receive * tag=* refill", "send 0 tag=3 followers=5, receive * tag=* refill",
		}},
		"unwindowed": {unwindowed, "send 0, send 1 window=2", []string{"send 0, send 1"}},
	} {
		var want []program
		for _, text := range c.want {
			want = append(want, parse(text))
		}
		// A variant stops at the program that is taken up, and says whether one was.
		for taken := 1; taken <= len(want)+1; taken++ {
			var got []program
			p := parse(c.program)
			exhausted := c.variant(p, func(simpler program) bool {
				got = append(got, simpler.clone())
				simpler[len(simpler)-1].laps++ // as shrinkRun may
				return len(got) != taken
			})
			assert.Equal(t, want[:min(taken, len(want))], got, name)
			assert.Equal(t, taken > len(want), exhausted, name)
			assert.Equal(t, parse(c.program), p, "%s changed its argument", name)
		}
	}
}

func TestShrinkingKeepsToTheChargeAndToAShortRun(t *testing.T) {
	failing := func(c charge, events int) run { return run{fault: &fault{charge: c}, events: make([]event, events)} }
	for name, c := range map[string]struct {
		first, next run
		shrinks     bool
	}{
		"the same charge":    {failing(panics, 1), failing(panics, 1), true},
		"another":            {failing(panics, 1), failing(hangs, 1), false},
		"none":               {failing(panics, 1), run{}, false},
		"none to begin with": {run{}, failing(panics, 1), false},
		"longer, but short":  {failing(panics, 1), failing(panics, 500), true},
		"no longer short":    {failing(panics, 1), failing(panics, 501), false},
		"twice as long":      {failing(panics, 400), failing(panics, 800), true},
		"over twice":         {failing(panics, 400), failing(panics, 801), false},
	} {
		c.first.program = parse("send 0, send 0")
		r := shrink(&c.first, []variant{shorter}, func(p program, _ []event) *run {
			assert.NotEmpty(t, p)
			next := c.next
			next.program = p
			return &next
		})
		assert.Equal(t, c.shrinks, r.program.steps() == 1, name)
	}
}

func TestShrinkingEndsWhenItsWorkIsSpent(t *testing.T) {
	for _, f := range []*fault{nil, {charge: panics}} {
		tries := 0
		first := &run{fault: &fault{charge: panics}, program: parse("send 0 size=100 followers=100, send 1 size=100, send 2 size=100, send 3 size=100, send 4 size=100")}
		shrink(first, []variant{lighter(0), smallerCrowds}, func(p program, _ []event) *run {
			tries++
			return &run{fault: f, program: p, work: 500_000}
		})
		assert.Equal(t, 4, tries)
	}
}

func TestAShrunkProgramHasLapsToSpareInItsLastLoop(t *testing.T) {
	// With one receive in the loop, the fault takes twice the laps.
	under := newTrial(policies.LowestRank(), Promises{MaxBypass: always(99)})
	r := shrinkRun(under.play("send 4 size=8, send 9; 60: receive * tag=* refill, probe+receive * tag=* refill"))
	assert.Equal(t, parse("send 0, send 1; 100: receive * refill"), r.program)
}

func TestASingleLapIsGivenMoreOnlyToGoFarPastTheBound(t *testing.T) {
	for far, want := range map[bool]int{false: 1, true: 82} {
		under := newTrial(script("7"), Promises{})
		under.farPastBound = far
		runs, most := under.keepRuns(), 0
		shrinkRun(under.play("send 0, probe *"))
		for _, r := range *runs {
			most = max(most, r.program[len(r.program)-1].laps)
		}
		assert.Equal(t, want, most)
	}
}

func TestEachAttemptAtShrinkingReusesTheEventsOfARunThatIsNotWanted(t *testing.T) {
	first := &run{fault: &fault{charge: panics}, program: parse("send 0, send 1, send 2, send 3"), events: make([]event, 9)}
	var given []int
	shrink(first, []variant{shorter}, func(p program, spare []event) *run {
		given = append(given, len(spare))
		next := &run{program: p, events: make([]event, len(given))}
		if len(given) == 3 {
			next.fault = first.fault
		}
		return next
	})
	assert.Equal(t, []int{0, 1, 2, 9, 4}, given[:5])
}
