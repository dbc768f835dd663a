package policytest

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/fairmatch/fairmatch/policies"
)

func TestAStoryTellsEachKindOfStep(t *testing.T) {
	promises := Promises{Shares: &Shares{}, SetWeight: func(_, _ int) error { return nil }}
	r := newTrial(policies.RoundRobin(), promises).play("probe *, send 1 size=1 byTag, send 2 tag=3 followers=1, send 2 tag=4 followers=1 byTag; " +
		"2: send 0 window=1, send 0 window=2 size=9; reweigh 2 weight=5, probe * tag=*, receive 2 tag=3; " +
		"2: probe * tag=4; 8: probe+receive * refill; 9: receive * refill; 3: receive * tag=3")
	r.fault = breaksShares.because("The detail.")
	assert.Equal(t, `policy round-robin does not keep to its shares (seed 7):
   1. probe any source, tag 0  -> none
   2. source 1 sends with tag 0, size 1
   3. sources 2 to 3 each send with tag 3
   4. source 2 sends with each of tags 4 to 5
      repeat 2 times:
   5.     source 0 sends with tag 0, if it has none waiting
   6.     source 0 sends with tag 0, size 9, if it has fewer than 2 waiting
   7. the weight of source 2 is set to 5
   8. probe any source, any tag  -> 1
   9. receive from source 2, tag 3
      repeat 2 times:
  10.     probe any source, tag 4  -> 2 each time
      repeat 8 times:
  11.     probe any source, tag 0, then receive what it reports; the sender sends another  -> 1, 0, 1, 0, 1, 0, 1, 0
      repeat 9 times:
  12.     receive from any source, tag 0; the sender sends another  -> 1, 0, 1, 0, 1, 0, ..., 0, 1
      repeat 3 times:
  13.     receive from any source, tag 3  -> 3, none, none
The detail.`, r.story(r.policy, 7))
}

func TestAStoryEndsOnTheCallThatWentWrong(t *testing.T) {
	r := newTrial(script("0 7"), Promises{Groups: [][]int{{0}}, Shares: &Shares{}, SetWeight: func(_, _ int) error { return nil }}).
		play("reweigh 4 weight=2, send 0 comm=1; 5: probe * comm=1, probe * comm=0")
	story := func(answer string) string {
		return "policy policytest.script " + string(r.fault.charge) + ` (seed 1):
   1. on communicator 0, the weight of group 1 is set to 2
   2. on communicator 1, source 0 sends with tag 0
      repeat 2 times:
   3.     on communicator 1, probe any source, tag 0  -> 0, ` + answer + `
   4.     on communicator 0, probe any source, tag 0  -> none
Choose returned source 7, which has no message waiting with tag 0.`
	}
	for c, answer := range map[charge]string{choosesWrongly: "7 (illegal)", panics: "panic", hangs: "no return"} {
		r.fault.charge, r.cutShort = c, false
		assert.Equal(t, story(answer), r.story(r.policy, 1))
		r.cutShort = true
		assert.Equal(t, story("none"), r.story(r.policy, 1), "the fault came later")
	}
}

func TestAStepThatWasNotReachedHasNoAnswer(t *testing.T) {
	r := newTrial(script("7"), Promises{}).play("send 0, probe *, receive *")
	assert.Empty(t, r.answers(2, r.program[0].steps[2]))
}

func TestAFaultOnOneHighRanksArrivalSuggestsWithRanks(t *testing.T) {
	for program, want := range map[string]string{
		"send 2":         "\nIf the job has only ranks 0 to 1, give the option WithRanks(2).",
		"send 1":         "",
		"probe 2":        "",
		"send 2, send 2": "",
	} {
		assert.Equal(t, want, newTrial(script("0"), Promises{}).play(program).hint(), program)
	}
}
