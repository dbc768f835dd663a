package policyname

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/match"
	"github.com/fairmatch/fairmatch/policies"
)

func TestParse(t *testing.T) {
	all := []string{"lowest-rank", "round-robin", "age-ordered", "weighted", "shared-cursor"}
	for value, want := range map[string][]string{
		"round-robin":               {"round-robin"},
		"shared-cursor,lowest-rank": {"shared-cursor", "lowest-rank"},
		" Age-Ordered, age-ordered": {"age-ordered"},
		"all":                       all,
		"lowest-rank,ALL":           all,
		"all,round-robin-from-zero,weighted-from-zero,weighted-bytes": NewCatalog().Names(),
	} {
		chosen, err := NewCatalog().Parse(value)
		require.NoError(t, err)
		var got []string
		for _, p := range chosen {
			got = append(got, p.Name)
		}
		assert.Equal(t, want, got, value)
	}
}

func TestEachNameGivesItsOwnPolicy(t *testing.T) {
	for _, p := range NewCatalog().every() {
		assert.Equal(t, strings.TrimSuffix(p.Name, "-bytes"), fmt.Sprint(p.Policy))
	}
}

func TestBadValueIsNamedWithWhatIsAllowed(t *testing.T) {
	for value, want := range map[string]string{
		"RoundRobin":         `unknown policy "RoundRobin" (did you mean "round-robin"?)`,
		"round-robin,age":    `unknown policy "age" (did you mean "age-ordered"?)`,
		"lowset_rank":        `unknown policy "lowset_rank" (did you mean "lowest-rank"?)`,
		"al":                 `unknown policy "al" (did you mean "all"?)`,
		"fifo":               `unknown policy "fifo"`,
		"":                   `a policy's name is missing in ""`,
		"round-robin,,other": `a policy's name is missing in "round-robin,,other"`,
	} {
		_, err := Parse(value)
		assert.EqualError(t, err, want+": want "+Catalog{}.Allowed())
	}
}

func TestAUsersPoliciesComeFirstInAll(t *testing.T) {
	const five, rest = "lowest-rank, round-robin, age-ordered, weighted, shared-cursor", "; several of them with commas; or all, for the first "
	assert.Equal(t, five, strings.Join(Names(), ", "))
	assert.Equal(t, five+rest+"five", Catalog{}.Allowed())
	assert.Empty(t, NewCatalog().Own())

	c := NewCatalog(Named{Name: "Mine"})
	assert.Equal(t, []string{"Mine"}, c.Own())
	assert.Equal(t, "Mine, "+five+", round-robin-from-zero, weighted-from-zero, weighted-bytes"+rest+"6", c.Allowed())
	chosen, err := c.Parse("weighted-bytes", "all,mine")
	require.NoError(t, err)
	assert.Equal(t, "weighted-bytes, Mine, "+five, strings.Join(namesOf(chosen), ", "))
}

func TestASimulationsWeightsReachOnlyTheWeightedPolicies(t *testing.T) {
	weights := map[int]int{1: 3}
	want := map[string]match.Policy{
		"weighted":           policies.Weighted(policies.Shares{Weights: weights}),
		"weighted-bytes":     policies.Weighted(policies.Shares{Weights: weights, ByBytes: true}),
		"weighted-from-zero": policies.WeightedFromZero(policies.Shares{Weights: weights}),
	}
	for _, p := range NewCatalog().every() {
		if weighted := want[p.Name]; weighted != nil {
			assert.Equal(t, weighted, p.For(1, weights))
		} else {
			assert.Equal(t, p.Name, fmt.Sprint(p.For(1, weights)))
		}
	}
}

func TestOnlyTwoPoliciesHadAnotherRule(t *testing.T) {
	formers := map[string]string{}
	for _, name := range NewCatalog().Names() {
		if former, ok := Former(name); ok {
			formers[name] = former.Name
		}
	}
	assert.Equal(t, map[string]string{"round-robin": "round-robin-from-zero", "weighted": "weighted-from-zero"}, formers)
}
