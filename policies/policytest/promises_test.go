package policytest

import (
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/match"
	"github.com/fairmatch/fairmatch/policies"
)

// A verdict is what a run says of a script's answers to a program: nothing, if they
// keep the promise. A run stops at its first fault, so the figures in that show too
// that the answers before it were allowed.
type verdict struct {
	program string
	answers script
	detail  string
}

type verdicts map[string]verdict

func (all verdicts) hold(t *testing.T, under trial, c charge) {
	t.Helper()
	for name, v := range all {
		var want *fault
		if v.detail != "" {
			want = &fault{c, v.detail}
		}
		under.policy = v.answers
		assert.Equal(t, want, under.play(v.program).fault, name)
	}
}

func TestAMessageIsPassedOverByEachChoiceOfAnotherSource(t *testing.T) {
	const (
		thrice = "A message from source 2 was passed over 3 times for tag 0, and still waits.\nWith 3 senders the bound is 2."
		probes = "\nA probe made the choice %s. A probe counts as a choice whenever its answer differs from the last answer."
		three  = "send 0 followers=2; "
	)
	verdicts{
		"up to the bound":                {three + "9: receive * refill", "0 1 2 0 1 2 0 1 2", ""},
		"past it":                        {three + "9: receive * refill", "0 1 0", thrice},
		"a probe that repeats itself":    {three + "9: probe *", "0", ""},
		"probes that differ":             {three + "9: probe *", "0 1 0", thrice + fmt.Sprintf(probes, "3 times")},
		"one probe among receives":       {three + "probe *; 9: receive * refill", "0 1 0", thrice + fmt.Sprintf(probes, "once")},
		"probes that lead to a receive":  {three + "9: probe+receive * refill", "0 1 0", thrice},
		"receives that name a source":    {three + "9: receive 0 refill", "0", ""},
		"a source that has left":         {three + "receive 1, receive 2; 9: receive * refill", "0", ""},
		"behind a message that is taken": {three + "send 2; 3: receive * refill, receive * refill, receive 2 refill", "0 1 0 1 0 1", ""},
		"each pattern by itself":         {three + "2: receive * refill, receive * tag=* refill", "0 0 1 1", ""},
		"senders of other tags":          {"send 0, send 2, send 1 tag=5; 9: receive * refill", "0", thrice},
		"senders of other communicators": {"send 7 comm=1; " + three + "9: receive * refill", "0 1 0", thrice},
	}.hold(t, newTrial(nil, Promises{MaxBypass: func(senders int) int { return senders - 1 }}), breaksBound)
}

func TestFarPastTheBoundOnlyReceivesCountSinceAMessageWasLastTheAnswer(t *testing.T) {
	harsh := newTrial(nil, Promises{MaxBypass: always(1)})
	harsh.farPastBound = true
	const passed = "A message from source 1 was passed over %d times for tag 0, and still waits.\nWith %d senders the bound is 1."
	verdicts{
		"never the answer": {"send 0, send 1; 99: receive * refill", "0", fmt.Sprintf(passed, 22, 2)},
		"once the answer":  {"send 0, send 1; 10: receive * refill; probe *; 99: receive * refill", "0x10 1 0", fmt.Sprintf(passed, 10+1+22, 2)},
		"with no receive between": {"send 0, send 1, send 2; 10: receive * refill; 2: probe *; 99: receive * refill", "0x10 2 0 0 2 0",
			fmt.Sprintf(passed, 23, 3) + probesCounted(2)},
	}.hold(t, harsh, breaksBound)
}

func TestOldestFirstGoesByThePatternsCandidates(t *testing.T) {
	verdicts{
		"in order":          {"send 2, send 0, send 1; 3: receive *", "2 0 1", ""},
		"older, on its tag": {"send 2 tag=5, send 0; receive *", "0", ""},
		"out of order": {"send 2, send 0 tag=5, send 1; 3: receive * tag=*", "2 1",
			"The answer for any tag was source 1, though the message from source 0 had arrived earlier."},
	}.hold(t, newTrial(nil, Promises{OldestFirst: true}), skipsOldest)
}

func TestAProbesAnswerStandsUntilTheQueuesChange(t *testing.T) {
	const changed = "A probe for tag 0 reported the message from source 0. Nothing was taken, yet the next answer was source 1."
	const probed = "send 0 followers=2, probe *, "
	for afterArrival, promises := range map[string]Promises{"": {ProbesAgree: true}, changed: {ProbesAgreeAcrossArrivals: true}} {
		verdicts{
			"the same":        {probed + "receive *", "0", ""},
			"another":         {probed + "receive *", "0 1", changed},
			"another pattern": {probed + "receive * tag=*", "0 1", ""},
			"after a receive": {probed + "receive 2, probe *", "0 1", ""},
			"after arrival":   {probed + "send 2, probe *", "0 1", afterArrival},
		}.hold(t, newTrial(nil, promises), probesDisagree)
	}
}

func TestAGroupsRanksTakeTurns(t *testing.T) {
	const skipped = "For tag 0, a message from source %d was passed over %d times for other ranks of group %d, which has %[2]d senders."
	verdicts{
		"other groups do not count": {"send 0 followers=2; 9: receive * refill", "0 2 2 2 1 0 1 2", ""},
		"twice for one rank":        {"send 0 followers=2; 9: receive * refill", "0 2 0", fmt.Sprintf(skipped, 1, 2, 0)},
		"a rank that has left":      {"send 0, send 1, receive 1; 9: receive * refill", "0", ""},
		"the ranks not listed":      {"send 2 followers=3; 9: receive * refill", "3 4 3", fmt.Sprintf(skipped, 5, 3, 2)},
	}.hold(t, newTrial(nil, Promises{Groups: [][]int{{0, 1}, {2}}}), skipsInGroup)
}

func TestALowerPriorityWaitsForAsManyReceivesAsItIsLower(t *testing.T) {
	const (
		early = "The answer was source %d, with tag 5 of priority 1, though source 1 had tag 7 of priority 3.\n" +
			"The lower priority had waited through %d receives, and needs 2."
		all = "send 0 tag=5, send 1 tag=7, send 2 tag=5; 9: receive * tag=* refill"
	)
	verdicts{
		"in time":                  {all, "1 1 0 1 1 2 1 1 0", ""},
		"at once":                  {all, "0", fmt.Sprintf(early, 0, 0)},
		"one too soon":             {all, "1 0", fmt.Sprintf(early, 0, 1)},
		"too soon after its peer":  {all, "1 1 0 1 2", fmt.Sprintf(early, 2, 1)},
		"too soon after it came":   {"send 1 tag=7; 5: receive 1 tag=7 refill; " + all, "1 0", fmt.Sprintf(early, 0, 1)},
		"probes of one priority":   {"send 0 tag=5, send 2 tag=5; 2: probe * tag=*", "0 2", ""},
		"an urgent one has left":   {"send 0 tag=5, send 1 tag=7, receive 1 tag=7, send 2 tag=5, receive * tag=*", "2", ""},
		"one tag is not the claim": {"send 0 tag=5, send 2 tag=5, send 1 tag=7; 2: receive * tag=5; receive * tag=*", "0 2 1", ""},
		"nor does it use a turn":   {"send 0 tag=5, send 2 tag=5, send 1 tag=7; 2: receive 1 tag=7 refill; receive * tag=5, receive * tag=*", "0 2", ""},
	}.hold(t, newTrial(nil, Promises{Priorities: map[int]int{5: 1, 7: 3}}), skipsUrgent)
}

func TestAnInvariantSeesEachAnswerWithItsPatternsPast(t *testing.T) {
	var seen []Answer
	invariant := func(a Answer) error {
		assert.IsType(t, new(recital), a.Chooser)
		assert.Equal(t, len(a.Received), cap(a.Received), "an append would write to the kit's slice")
		a.Chooser = nil
		if seen = append(seen, a); len(seen) == 3 {
			return errors.New("enough")
		}
		return nil
	}
	r := newTrial(script("1 2 1"), Promises{Invariant: invariant}).play("send 9 comm=1, send 1 size=10, send 2 tag=5, send 2, send 1, send 3, send 2, " +
		"receive *, receive 2, receive 3, probe *, probe * tag=*, probe *")
	m := func(source int, arrival uint64) match.Candidate {
		return match.Candidate{Source: source, Arrival: arrival}
	}
	first := match.Candidate{Source: 1, Arrival: 1, Size: 10}
	assert.Equal(t, []Answer{
		{Tag: 0, Chosen: first, Candidates: []match.Candidate{first, m(2, 3), m(3, 5)}},
		{Tag: 0, Chosen: m(2, 6), Candidates: []match.Candidate{m(1, 4), m(2, 6)}, Received: []match.Candidate{first, m(2, 3), m(3, 5)}},
		{Tag: match.AnyTag, Chosen: m(1, 4), Candidates: []match.Candidate{m(2, 2), m(1, 4)}, Received: []match.Candidate{first, m(3, 5)}},
	}, seen)
	assert.Equal(t, &fault{breaksInvariant, "When the answer for any tag was source 1: enough"}, r.fault)
}

func TestAPanicIsBlamedOnWhoeverWasCalled(t *testing.T) {
	setsNothing := func(_, _ int) error { return nil }
	const steps = "send 0, reweigh 0 weight=2, probe *, send 0 tag=1"
	for name, promises := range map[string]Promises{
		"MaxBypass": {MaxBypass: func(int) int { panic("mine") }, Shares: &Shares{}, SetWeight: setsNothing},
		"Invariant": {Invariant: func(Answer) error { panic("mine") }, Shares: &Shares{}, SetWeight: setsNothing},
		"SetWeight": {Shares: &Shares{}, SetWeight: func(_, _ int) error { panic("mine") }},
	} {
		f := newTrial(policies.RoundRobin(), promises).play(steps).fault
		require.Equal(t, cannotBeChecked, f.charge, name)
		assert.Regexp(t, `^A function in the promises panicked: mine\n    \S+\.func\d+\n        \S+promises_test.go:\d+$`, f.detail, name)
	}

	// The script has no answer to give, and each of these has returned by then.
	for name, promises := range map[string]Promises{
		"Weight":    {Shares: &Shares{Weight: always(1)}, SetWeight: func(_, _ int) error { return errors.ErrUnsupported }},
		"SetWeight": {Shares: &Shares{}, SetWeight: setsNothing},
	} {
		under := newTrial(script(""), promises)
		f := under.play(steps).fault
		require.Equal(t, panics, f.charge, name)
		assert.Regexp(t, `^panic: runtime error: index out of range \[0\] with length 0\n    \S+\.Choose\n        \S+notation_test.go:\d+$`, f.detail)
		assert.Zero(t, under.watchdog.calls.Load()%2, "the call is over")
	}
	opens := 0
	tiring := recipe(func() match.Scheduler {
		if opens++; opens == 2 {
			panic("tired")
		}
		return policies.RoundRobin().NewScheduler()
	})
	r := newTrial(tiring, Promises{Invariant: func(Answer) error { return nil }}).play("send 0, probe *, send 0 comm=1")
	assert.Equal(t, panics, r.fault.charge)
}

func TestPromisesAreValidUpToTheirLimits(t *testing.T) {
	badAt := func(n, bound int) Promises {
		return Promises{MaxBypass: func(senders int) int { return map[int]int{n: bound}[senders] }}
	}
	const badBound, badPriority = ": want 0 to 10000, or else promise NoStarvation", ": want 0 or more, for a tag from 0 to 2147483647"
	for _, c := range []struct {
		promises Promises
		ranks    int
		want     string
	}{
		{badAt(1, 10_000), 9, ""},
		{badAt(0, -1), 9, ""},
		{badAt(9, -1), 9, ""},
		{badAt(4, -1), 3, ""},
		{badAt(3, -1), 3, "bad bound -1 from MaxBypass(3)" + badBound},
		{badAt(8, 10_001), 9, "bad bound 10001 from MaxBypass(8)" + badBound},
		{Promises{Groups: [][]int{{0, 0}, {8}}}, 9, ""},
		{Promises{Groups: [][]int{{9}}}, 9, "bad rank 9 in the promised groups: want 0 to 8, or more ranks from WithRanks"},
		{Promises{Groups: [][]int{{-1}}}, 9, "bad rank -1 in the promised groups: want 0 to 8, or more ranks from WithRanks"},
		{Promises{Priorities: map[int]int{0: 0, match.MaxTag: 1}}, 9, ""},
		{Promises{Priorities: map[int]int{3: -1, 4: -2}}, 9, "bad promised priority -1 for tag 3" + badPriority},
		{Promises{Priorities: map[int]int{pastMaxTag: 1}}, 9, fmt.Sprint("bad promised priority 1 for tag ", pastMaxTag, badPriority)},
	} {
		assertError(t, c.want, c.promises.validate(c.ranks))
	}
}

// pastMaxTag is not a constant, so that this file compiles where int has 32 bits.
var pastMaxTag = func(n int) int { return n + 1 }(match.MaxTag)

// assertError takes "" for no error.
func assertError(t *testing.T, want string, err error) {
	t.Helper()
	if want == "" {
		assert.NoError(t, err)
	} else {
		assert.EqualError(t, err, want)
	}
}

func TestOptionsHaveTheirDefaultsAndLimits(t *testing.T) {
	c, err := newConfig(nil)
	require.NoError(t, err)
	assert.Equal(t, config{seed: 1, programs: 3000, ranks: 1024, maxSize: 4 << 20}, c)

	c, err = newConfig([]Option{WithSeed(9), WithPrograms(1), WithRanks(2), WithMaxSize(0), WithTraceFile("t")})
	require.NoError(t, err)
	assert.Equal(t, config{seed: 9, programs: 1, ranks: 2, tracePath: "t"}, c)

	if pastMaxTag > 0 {
		_, err = newConfig([]Option{WithRanks(pastMaxTag)})
		assert.NoError(t, err)
		_, err = newConfig([]Option{WithRanks(pastMaxTag + 1)})
		assert.EqualError(t, err, "bad number of ranks 2147483649: want 2 to 2147483648")
	}
}
