package policyname

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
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
