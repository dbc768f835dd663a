package policytest

import (
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/match"
	"github.com/fairmatch/fairmatch/policies"
)

// A holdBack is a policy for ranks 0 and 1. It says for how many receives a message
// of rank 1 is put off, by its size.
type holdBack func(size int) int

func (h holdBack) NewScheduler() match.Scheduler { return h }
func (h holdBack) Open(int) match.Chooser        { return &holding{wait: h} }

type holding struct {
	wait    holdBack
	waiting [2]bool
	left    int
}

func (h *holding) Add(m match.Candidate) {
	if h.waiting[m.Source] = true; m.Source == 1 {
		h.left = h.wait(m.Size)
	}
}

func (h *holding) Replace(taken, next match.Candidate) {
	h.Remove(taken)
	h.Add(next)
}

func (h *holding) Remove(taken match.Candidate) { h.waiting[taken.Source], h.left = false, h.left-1 }

func (h *holding) Choose() int {
	if h.waiting[1] && (h.left <= 0 || !h.waiting[0]) {
		return 1
	}
	return 0
}

const never = math.MaxInt

// impatient returns a trial whose patience is only 8,192 receives. A wait is suspect at
// 32 of them, or at last at 128.
func impatient(policy match.Policy, promises Promises, haste int) trial {
	t := newTrial(policy, promises)
	t.haste, t.forSize = haste, 8192-fullPatience
	return t
}

// starvedAfter takes the receives at the first look past the patience. Looks come every
// eight laps, and later every sixteenth of the laps so far.
func starvedAfter(others string) *fault {
	return &fault{starves, "The loop keeps coming back to the same queues, and a message from source 1 is never served.\n" +
		"It still waited after " + others + " others had been chosen for tag 0 and received."}
}

func TestASuspectHasTheSmallestMessageThatWaitedAndAWindowOnEachSend(t *testing.T) {
	const start = "send 0; 3: receive * refill; send 1 size=9, send 2 size=5; "
	r := newTrial(script("0"), Promises{}).play(start + "24: send 0, send 3 size=7 window=1, receive *")
	assert.Equal(t, []suspect{{
		program: parse(start + "24: send 0 window=2, send 3 size=7 window=1, receive *"), size: 5, waited: 24, senders: 4, work: 58,
	}}, r.suspects)
	assert.Zero(t, r.program[3].steps[0].window)
}

func TestALoopIsSuspectIfOneMessageWaitsThroughItsEndWhileOthersAreChosen(t *testing.T) {
	for name, c := range map[string]struct {
		loop    string
		answers script
		waited  []int
	}{
		"a short loop":             {"23: receive * refill", "0", nil},
		"nothing is received":      {"24: probe *", "0", nil},
		"nothing is chosen":        {"24: receive 0 refill", "0", nil},
		"chosen only at first":     {"11: send 0; 24: receive *, receive 1, send 1 tag=1", "0", nil},
		"by a probe":               {"24: probe+receive * refill", "0", []int{24}},
		"for the second half":      {"24: receive * refill", "0x11 1 0", []int{12}},
		"for less":                 {"24: receive * refill", "0x12 1 0", nil},
		"for the last thousand":    {"2100: receive * refill", "0x1099 1 0", []int{1000}},
		"for less than that":       {"2100: receive * refill", "0x1100 1 0", nil},
		"on communicator 1":        {"send 0 comm=1, send 1 comm=1; 24: receive * comm=1 refill", "0", []int{24}},
		"a message of 7.5 MiB":     {"receive 1, send 1 size=7864320; 24: receive * refill", "0", nil},
		"one that is a byte short": {"receive 1, send 1 size=7864319; 24: receive * refill", "0", []int{24}},
	} {
		r := newTrial(c.answers, Promises{}).play("send 0, send 1; " + c.loop)
		require.Nil(t, r.fault, name)
		var waited []int
		for _, s := range r.suspects {
			waited = append(waited, s.waited)
		}
		assert.Equal(t, c.waited, waited, name)
	}
}

func TestPatienceAllowsForCrowdsSizesAndTurns(t *testing.T) {
	shares := func(s Shares) Promises { return Promises{Shares: &s} }
	weight, cost := func(source int) int { return 1 + source%3 }, func(size int) int { return 4 + size }
	for _, c := range []struct {
		promises Promises
		sends    string
		want     int
	}{
		{Promises{}, "send 0", 1 << 20},
		{Promises{}, "send 0 followers=15", 1 << 20},
		{Promises{}, "send 0 followers=31", 1 << 19},
		{Promises{}, "send 0 followers=299", 1 << 16},
		{Promises{}, "send 0 size=100", 1<<20 + 200},
		{Promises{}, "send 0 size=2147483647", 1<<20 + 1<<25},
		{shares(Shares{Weight: weight}), "send 0 followers=3", 1<<20 + 3},
		{shares(Shares{Weight: weight, Cost: cost, Quantum: 100}), "send 0 followers=3", 1<<20 + 75},
		{shares(Shares{Weight: weight, Random: true}), "send 0 followers=3", 1<<20 + 3*32},
		{shares(Shares{Cost: byBytes.Cost, Quantum: 100}), "send 0 size=5", 1<<20 + 10 + 100},
		{shares(Shares{Quantum: 1 << 30}), "send 0", 1<<20 + 1<<24},
	} {
		r := newTrial(script("0"), c.promises).play(c.sends)
		assert.Equal(t, c.want, r.patience(r.comms[0].anyTag.queues[0]), c.sends)
	}
}

func TestAnEndlessLoopEndsWhenAllAreServedOrOneHasStarved(t *testing.T) {
	const both = "send 0, send 1; receive * refill"
	for name, c := range map[string]struct {
		under   trial
		program string
		want    *fault
		work    int
	}{
		"at first":             {impatient(script("0"), Promises{}, firstHaste), both, starvedAfter("33"), 68},
		"after other receives": {impatient(script("0"), Promises{}, firstHaste), "send 0; 20: receive * refill; send 1; receive * refill", starvedAfter("33"), 108},
		"just at the limit":    {impatient(script("0"), Promises{}, firstHaste), "send 0, send 1; 8: receive * refill", starvedAfter("32"), 66},
		"one short of it":      {impatient(script("0"), Promises{}, firstHaste), "send 0, send 1; 7: receive * refill", starvedAfter("39"), 80},
		"served just before":   {impatient(holdBack(always(32)), Promises{}, firstHaste), both, nil, 68},
		"at last":              {impatient(script("0"), Promises{}, lastHaste), both, starvedAfter("129"), 260},
		"in full":              {impatient(script("0"), Promises{}, 1), both, starvedAfter("8,514"), 17030},
		"with no patience":     {impatient(script("0"), Promises{}, 2*8192), both, starvedAfter("9"), 20},
		"among many":           {impatient(script("0"), Promises{}, firstHaste), "send 0 followers=6; receive * refill", starvedAfter("57"), 121},
		"others run out":       {impatient(policies.LowestRank(), Promises{}, firstHaste), "9: send 0 tag=1; send 1; receive * tag=1", nil, 19},
		"work runs out":        {impatient(script("0"), Promises{}, firstHaste), "send 0 size=134217728, send 1; receive * refill", nil, 1_740_852},
		"a fault in the first lap": {impatient(script("7 0"), Promises{}, firstHaste), both,
			&fault{choosesWrongly, "Choose returned source 7, which has no message waiting with tag 0."}, 3},
		"too large to judge": {impatient(script("0"), Promises{Shares: &Shares{Quantum: beyondAll - 8192}}, firstHaste), both, nil, 20},
	} {
		r := c.under.play(c.program)
		assert.Equal(t, c.want, r.fault, name)
		assert.Equal(t, c.work, r.work, name)
		assert.Equal(t, parse(c.program), r.program, name)
		if c.under.haste == 1 {
			assert.Len(t, r.events, 1, "a full run keeps only its last event")
		}
	}
}

func TestAPromiseThatBreaksInAnEndlessLoopIsToldWithItsLaps(t *testing.T) {
	under := impatient(policies.LowestRank(), Promises{MaxBypass: always(100)}, lastHaste)
	const steps = "send 3, send 5; receive * refill"
	assert.Equal(t, parse("send 3, send 5; 105: receive * refill"), under.play(steps).program, "they come eight at a time")

	r, left := under.pursue([]suspect{{program: parse(steps)}, {}}, 0, 1000)
	assert.Empty(t, left)
	assert.Equal(t, parse("send 0, send 1; 101: receive * refill"), r.program)
	assert.Equal(t, breaksBound, r.fault.charge)
	assert.Zero(t, r.haste)
}

func TestOnlyAWaitThatOutlastsAllPatienceIsStarvation(t *testing.T) {
	const steps = "send 0 size=40000, send 1 size=40000, send 0 tag=5; 3: receive * refill, probe * tag=*"
	bySize := func(limit, small int) holdBack {
		return func(size int) int { return map[bool]int{true: small, false: never}[size < limit] }
	}
	for name, c := range map[string]struct {
		policy   holdBack
		promised bool
		story    string
		haste    int
	}{
		"endless":               {always(never), true, "send 0, send 1; receive * refill", firstHaste},
		"but not promised":      {always(never), false, "", firstHaste},
		"not even suspect":      {always(20), true, "", firstHaste},
		"suspect at first":      {always(50), true, "", lastHaste},
		"suspect at last":       {always(8000), true, "", lastHaste},
		"endless unless empty":  {bySize(1, 200), true, "send 0 size=1024, send 1 size=1024; receive * refill", firstHaste},
		"endless only if large": {bySize(2000, 50), true, "send 0 size=1024, send 1 size=2500; receive * refill", firstHaste},
	} {
		under := impatient(c.policy, Promises{NoStarvation: c.promised}, firstHaste)
		r, _ := under.pursue([]suspect{{program: parse(steps)}}, 0, 1)
		assert.Equal(t, c.haste, under.haste, name)
		if c.story == "" {
			assert.Nil(t, r, name)
		} else if assert.NotNil(t, r, name) {
			assert.Equal(t, parse(c.story), r.program, name)
			assert.Equal(t, starvedAfter("8,514"), r.fault, name)
			assert.True(t, r.cutShort, name)
		}
	}
}

func TestConfirmingTakesItsRunsFromTheWorkAndKeepsOnlyTheShares(t *testing.T) {
	for _, promises := range []Promises{{ProbesAgree: true}, {ProbesAgree: true, Shares: &Shares{Quantum: 10_000}}} {
		under := impatient(holdBack(always(never)), promises, firstHaste)
		runs := under.keepRuns()
		work := 0
		require.NotNil(t, confirm(under.play("send 0, send 1; 2: receive * refill"), &work))
		for _, r := range (*runs)[1:] {
			work += r.work
		}
		assert.Zero(t, work)
		assert.Equal(t, promises.Shares != nil, (*runs)[len(*runs)-1].promises.ProbesAgree)
	}
}

func TestSuspectsAreTriedInOrderOfPromiseWithinTheirAllowances(t *testing.T) {
	tried := func(promises Promises, c config, haste int, suspects ...suspect) (tagsAndSizes [][2]int) {
		under := newTrial(policies.RoundRobin(), promises)
		runs := under.keepRuns()
		for tag := range suspects { // each takes 109 of work
			suspects[tag].program = parse(fmt.Sprintf("100: send 0 tag=%d size=3; probe 0", tag))
		}
		require.Nil(t, searchSuspects(under, suspects, c))
		for _, r := range *runs {
			assert.Equal(t, haste, r.haste)
			assert.Equal(t, parse("probe 0"), r.program[1:])
			tagsAndSizes = append(tagsAndSizes, [2]int{r.program[0].steps[0].tag, r.program[0].steps[0].size})
		}
		assert.Same(t, &(*runs)[0].events[0], &(*runs)[1].events[0], "a run that passed gives its events to the next")
		return tagsAndSizes
	}
	assert.Equal(t, [][2]int{{6, 3}, {5, 3}, {4, 3}, {3, 1024}, {2, 1024}, {1, 1024}, {0, 1024}},
		tried(Promises{NoStarvation: true}, config{programs: 100, maxSize: hugeSize}, firstHaste,
			suspect{work: 5000, senders: 8, waited: 1}, suspect{work: 6000, senders: 8, waited: 2},
			suspect{work: 6000, senders: 9}, suspect{work: 5000, senders: 9},
			suspect{size: 2, work: 1}, suspect{size: 1, work: 4999, senders: 9}, suspect{size: 1, work: 2}))

	// The allowance is 300 for each pass.
	assert.Equal(t, [][2]int{{0, 3}, {1, 3}, {2, 500}},
		tried(Promises{}, config{programs: 1, maxSize: 500}, lastHaste,
			suspect{work: 1}, suspect{work: 190}, suspect{work: 191}, suspect{work: 191}, suspect{work: 5000}))
}

func TestTheSearchOfSuspectsEndsAtTheFirstFault(t *testing.T) {
	broken, sound := parse("send 0, send 1; receive * refill"), parse("send 0; receive *")
	for _, suspects := range [][]suspect{
		{{program: broken}, {program: sound, work: slowSuspect}},
		{{program: sound}, {program: broken, work: slowSuspect, senders: 9}, {program: sound, work: slowSuspect}},
	} {
		r := searchSuspects(newTrial(policies.LowestRank(), Promises{MaxBypass: always(5)}), suspects, config{programs: 100})
		require.NotNil(t, r)
		assert.Equal(t, breaksBound, r.fault.charge)
	}
}

func TestEachOfTwoSourcesSizesDoubleWhileItsWaitIsShort(t *testing.T) {
	sizes := func(policy match.Policy, maxSize int) (bySource [2][]int) {
		under := newTrial(policy, Promises{})
		runs := under.keepRuns()
		require.Nil(t, searchSizes(under, config{maxSize: maxSize}))
		for i, r := range *runs {
			large := r.program[0].steps[1]
			small := fmt.Sprintf("send %d size=1024 window=2", 1-large.source)
			assert.Equal(t, parse(fmt.Sprintf("%s, send %d size=%d; %[1]s, receive *", small, large.source, large.size)), r.program)
			want := [2]int{firstHaste, 0}
			if large.size > 1024 {
				want = [2]int{1, 8 * (*runs)[i-1].work}
			}
			assert.Equal(t, want, [2]int{r.haste, r.forSize})
			bySource[large.source] = append(bySource[large.source], large.size)
		}
		return bySource
	}
	assert.Equal(t, [2][]int{}, sizes(policies.RoundRobin(), 1023))
	assert.Equal(t, [2][]int{{1024, 2048, 4096, 5000}, {1024, 2048, 4096, 5000}}, sizes(policies.RoundRobin(), 5000))
	assert.Equal(t, [2][]int{{1024, 2048}, {1024}}, sizes(policies.LowestRank(), 2048), "source 1 waits at any size")
	assert.Equal(t, []int{1 << 30}, sizes(policies.RoundRobin(), math.MaxInt)[0][20:], "to count out that one is slow")
}

func TestAMessageThatStarvesForItsSizeIsToldAtThatSize(t *testing.T) {
	LongSearch(t)
	policy := holdBack(func(size int) int { return map[bool]int{true: never}[size > 3000] })
	r := searchSizes(newTrial(policy, Promises{}), config{maxSize: hugeSize})
	require.NotNil(t, r)
	assert.True(t, r.cutShort)
	assert.Equal(t, `policy policytest.holdBack starves a source (seed 1):
   1. source 0 sends with tag 0, size 1024, if it has fewer than 2 waiting
   2. source 1 sends with tag 0, size 4096
      repeat for ever:
   3.     source 0 sends with tag 0, size 1024, if it has fewer than 2 waiting
   4.     receive from any source, tag 0  -> 0 each time
`+starvedAfter("1,050,878").detail, r.story(policy, 1))
}
