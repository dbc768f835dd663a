package policytest_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/fairmatch/fairmatch/match"
	"github.com/fairmatch/fairmatch/policies"
	"github.com/fairmatch/fairmatch/policies/policytest"
)

var noFavourite = policytest.Promises{NoRankFavoured: true}

func TestCatchesAPolicyThatFavoursSomeRanks(t *testing.T) {
	longSearch(t)
	for _, policy := range []match.Policy{
		policies.RoundRobinFromZero(), policies.WeightedFromZero(policies.Shares{}), policies.LowestRank(),
		policies.SharedCursor(), oneCursor, // these carry the cursor over from the last burst
		policies.Grouped([][]int{{1023}}, policies.RoundRobin()),
	} {
		assert.ErrorContains(t, policytest.Verify(policy, noFavourite, policytest.WithPrograms(1)), "favours some ranks", "%v", policy)
	}
	policytest.Check(t, atRandom, noFavourite, policytest.WithPrograms(1), policytest.WithRanks(5))
}

func TestTellsOfAPanicInALateBurst(t *testing.T) {
	longSearch(t)
	tiring := building(func() match.Scheduler { return &tires{Scheduler: policies.RoundRobin().NewScheduler()} })
	err := policytest.Verify(tiring, noFavourite, policytest.WithPrograms(1))
	assert.ErrorContains(t, err, "in burst 5001:\npanic: tired")
	assert.NotContains(t, err.Error(), "1, panic", "the bursts that are told had no panic")
}

type tires struct {
	match.Scheduler
	opened int
}

func (s *tires) Open(tag int) match.Chooser {
	if s.opened++; s.opened > 10_000 {
		panic("tired")
	}
	return s.Scheduler.Open(tag)
}

func TestCatchesFalseClaimsOfGroupsAndPriorities(t *testing.T) {
	longSearch(t)
	groups := [][]int{{100, 101, 102}, {200}}
	equalGroups := policytest.Promises{Groups: groups, Shares: &policytest.Shares{}}
	urgent := func(priority int) policytest.Promises {
		return policytest.Promises{Priorities: map[int]int{7: priority}, MaxBypass: func(senders int) int { return senders * (priority + 2) }}
	}
	priority := func(priority int) match.Policy { return policies.TagPriority(map[int]int{7: priority}) }
	const unkept = "keep to its priorities"
	falseClaims{
		"round-robin claiming groups":       {policies.RoundRobin(), equalGroups, unequal},
		"a rank in the wrong group":         {policies.Grouped([][]int{{100, 101}, {200, 102}}, policies.RoundRobin()), equalGroups, "group"},
		"lowest-rank between groups":        {policies.Grouped(groups, policies.LowestRank()), equalGroups, unequal},
		"age-ordered within groups":         {policies.AgeOrdered(), policytest.Promises{Groups: groups}, "ranks turns"},
		"round-robin claiming a priority":   {policies.RoundRobin(), urgent(5), unkept},
		"a priority that is one too low":    {priority(4), urgent(5), unkept},
		"a priority that hardly ever ages":  {priority(1000), urgent(5), passedOver},
		"a priority that is on another tag": {policies.TagPriority(map[int]int{8: 5}), urgent(5), unkept},
	}.areCaught(t, max(*seeds/5, 1), soon)
}

// A lateWeights is weighted round-robin that reads a source's weight only at
// certain times.
type lateWeights struct {
	weights map[int]int
	when    string
}

func (p lateWeights) String() string                { return "weights read " + p.when }
func (p lateWeights) NewScheduler() match.Scheduler { return p }

func (p lateWeights) Open(tag int) match.Chooser {
	return &lateChooser{p, faithful.NewScheduler().Open(tag), map[int]int{}, map[int]int{}}
}

type lateChooser struct {
	lateWeights
	match.Chooser
	weight, spent map[int]int
}

func (c *lateChooser) Add(m match.Candidate) {
	c.weight[m.Source], c.spent[m.Source] = c.weights[m.Source], 0
	c.Chooser.Add(m)
}

func (c *lateChooser) Replace(taken, next match.Candidate) {
	source := taken.Source
	if c.when == "for each message" || c.when == "for each turn" && c.spent[source] == 0 {
		c.weight[source] = c.weights[source]
	}
	if c.spent[source]++; c.spent[source] >= c.weight[source] {
		c.spent[source] = 0
		c.Chooser.Replace(taken, next)
	}
}

func TestCatchesAPolicyThatIsLateToChangeAWeight(t *testing.T) {
	longSearch(t)
	verify := func(when string) error {
		p := lateWeights{map[int]int{}, when}
		set := func(source, weight int) error { p.weights[source] = weight; return nil }
		err := policytest.Verify(p, policytest.Promises{Shares: &policytest.Shares{}, SetWeight: set})
		for source, weight := range p.weights {
			assert.Equal(t, 1, weight, "the weight of source %d was not set back", source)
		}
		t.Log(err)
		return err
	}
	assert.NoError(t, verify("for each message"))
	for _, when := range []string{"on arrival", "for each turn"} {
		err := verify(when)
		assert.ErrorContains(t, err, unequal)
		assert.ErrorContains(t, err, "the weight of source")
	}
}
