package policytest

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/match"
)

// changesAt is a policy whose schedulers answer source 0, but for the nth, which answers 1.
func changesAt(n int) match.Policy {
	return recipe(func() match.Scheduler {
		if n--; n == 0 {
			return script("1").NewScheduler()
		}
		return script("0").NewScheduler()
	})
}

// failsAfter is a policy whose first n schedulers answer source 1. The rest give an illegal answer.
func failsAfter(n int) match.Policy {
	return recipe(func() match.Scheduler {
		if n--; n < 0 {
			return script("7").NewScheduler()
		}
		return script("1").NewScheduler()
	})
}

func TestOnlyAWildcardThatFindsAMessageIsAChoice(t *testing.T) {
	r := newTrial(script("0"), Promises{}).play("probe *, send 0, probe 0, probe *, send 0 comm=1, probe * comm=1")
	assert.Equal(t, r.events[3:4], r.choices())
}

func TestAnswersAreIrreproducibleIfOneOfEightMoreRunsDiffers(t *testing.T) {
	repeat := func(policy match.Policy, steps string) *run {
		c := comparison{usual: newTrial(policy, Promises{})}
		return c.irreproducible(&run{program: parse(steps)}, remembers)
	}
	const steps = "send 0, send 1, probe *"
	r := repeat(changesAt(9), steps)
	require.NotNil(t, r)
	assert.Equal(t, &fault{remembers, "In step 3 it chose source 0. With the same calls, a later scheduler chose source 1."}, r.fault)
	assert.Nil(t, repeat(changesAt(10), steps))
	assert.Nil(t, repeat(script("7"), steps), "other faults are left to the main search")
}

func TestADifferenceIsBlamedOnlyIfItComesAgainFortyTimes(t *testing.T) {
	blamed := &fault{charge: sharesState}
	for name, c := range map[string]struct {
		usual  script
		other  match.Policy
		steps  string
		want   *fault
		varied bool
	}{
		"no difference":        {"0", script("0"), "send 0, send 1, probe *", nil, false},
		"another fault":        {"7", script("7"), "send 0, send 1, probe *", nil, false},
		"always":               {"0", script("1"), "send 0, send 1, probe *", blamed, true},
		"only the first time":  {"0", changesAt(1), "send 0, send 1, probe *", nil, true},
		"not the second time":  {"1", changesAt(3), "send 0, send 1, probe *", nil, true},
		"until a run fails":    {"0", failsAfter(3), "send 0, send 1, probe *", nil, true},
		"on communicator 1":    {"0", script("1"), "send 0 comm=1, send 1 comm=1, probe * comm=1", nil, false},
		"if that is the first": {"0", script("1"), "send 0 comm=1, send 0, send 1, probe *", nil, true},
	} {
		other := newTrial(c.other, Promises{})
		compared := comparison{
			usual: newTrial(c.usual, Promises{}), coin: rand.New(rand.NewPCG(1, 1)),
			other: func(p program) *run { return other.run(p, 0, nil) },
			blame: func(_, _ event) *fault { return blamed },
		}
		others, usuals := other.keepRuns(), compared.usual.keepRuns()
		assert.Equal(t, c.want, compared.try(parse(c.steps), nil).fault, name)
		assert.Equal(t, c.varied, compared.varied != nil, name)
		if c.want != nil {
			assert.Equal(t, 4+2*40, len(*others)+len(*usuals), "each toss takes two runs")
		}
	}
}
