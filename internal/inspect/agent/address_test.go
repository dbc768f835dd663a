package agent

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAJobsIDIsTheSameInEveryRelease(t *testing.T) {
	assert.Equal(t, "b8d5e150", JobID("shared"))
}

func TestAProgramsNameIsMadeFitForASocket(t *testing.T) {
	for program, want := range map[string]string{
		"": "_", "my-app_1.test": "my-app_1.test", "a b/\x1b": "a_b__", "abcdefghijklmnopqrstuvwxyz": "abcdefghijklmnopqrstuvwx",
	} {
		assert.Equal(t, want, shortName(program))
	}
}

func TestOnlyWhatAnAgentWouldWriteIsAnAddress(t *testing.T) {
	for name, want := range map[string]address{
		"0123abcd-0-1-70-my-app":        {"0123abcd", 0, 1, 70, "my-app"},
		"0123abcd-1048575-1048576-70-a": {"0123abcd", 1<<20 - 1, 1 << 20, 70, "a"},
	} {
		got, ok := parseAddress(name)
		assert.True(t, ok, name)
		assert.Equal(t, want, got)
	}
	for _, rest := range []string{"", "0-1-70-", "0-1-70-a\x1b", "00-1-70-a", "-1-1-70-a", "1-1-70-a", "0-1048577-70-a"} {
		_, ok := parseAddress("0123abcd-" + rest)
		assert.False(t, ok, rest)
	}
}

func TestAJobGoesByItsIDItsProgramOrAProcess(t *testing.T) {
	job := Job{"0123abcd", "my_app", 8, map[int]address{5: {"0123abcd", 5, 8, 70, "helper"}, 3: {"0123abcd", 3, 8, 71, "my_app"}}}
	assert.Equal(t, "0123abcd  my_app, 8 ranks, 2 on this host; rank 3 is pid 71", job.String())
	for name, want := range map[string]bool{"0123abcd": true, "my app": true, "helper": true, "70": true, "71": true, "0123": false, "5": false} {
		assert.Equal(t, want, job.Is(name), name)
	}
}
