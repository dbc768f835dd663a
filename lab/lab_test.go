package lab

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/match"
	"github.com/fairmatch/fairmatch/policies"
	"github.com/fairmatch/fairmatch/sim"
)

func mine(t *testing.T, line string, options ...Option) (status int, output string) {
	var out strings.Builder
	status = execute(t.Context(), strings.Fields("bin/mine "+line), nil, &out, &out, options)
	return status, out.String()
}

func TestAUsersPolicyGetsWhatABuiltInOneDoes(t *testing.T) {
	t.Chdir(t.TempDir())
	own := Policy("copy", policies.AgeOrdered())
	_, out := mine(t, "sim --sweep ranks=4,9 --csv --html page.html", own)
	rows := strings.Fields(out)
	require.Len(t, rows, 1+2*4)
	assert.Equal(t, strings.Replace(rows[8], "age-ordered", "copy", 1), rows[5])
	page, err := os.ReadFile("page.html")
	require.NoError(t, err)
	assert.Contains(t, string(page), "copy, ranks 9")
	assert.Contains(t, string(page), ">mine sim --sweep ranks=4,9 --html page.html<")

	status, out := mine(t, "sim --ranks 9 --workload flood --policy copy --trace rank0.jsonl", own)
	require.Zero(t, status, out)
	_, out = mine(t, "replay rank0.jsonl --policy all", own)
	assert.Contains(t, out, "No difference under copy, age-ordered.")
	_, out = mine(t, "sim --help", own)
	assert.Contains(t, out, "  mine sim --workload pool")
}

func TestAPolicyFuncGetsTheSeedAndTheFilesWeights(t *testing.T) {
	var got []Run
	own := PolicyFunc("own", func(r Run) match.Policy { got = append(got, r); return policies.RoundRobin() })
	file := filepath.Join("..", "examples", "workloads", "sizes.yaml")
	status, out := mine(t, "sim --duration 1us --policy own --sweep seed=7,8 --set weight=3 --workload "+file, own)
	require.Zero(t, status, out)
	require.Len(t, got, 3, "one for replay, and one for each run")
	assert.Equal(t, []uint64{7, 8}, []uint64{got[1].Seed, got[2].Seed})
	assert.Equal(t, map[int]int{1: 3, 2: 3, 3: 3, 4: 3, 5: 3, 6: 3, 7: 3, 8: 3}, got[2].Weights)
}

func TestASeededPolicyReplaysItsOwnTrace(t *testing.T) {
	t.Chdir(t.TempDir())
	own := PolicyFunc("own", func(r Run) match.Policy {
		return policies.Weighted(policies.Shares{Quantum: 1 + int(r.Seed)})
	})
	mine(t, "sim --ranks 4 --workload flood --policy own --trace rank0.jsonl", own)
	status, out := mine(t, "replay rank0.jsonl --policy own", own)
	assert.Zero(t, status, out)
}

// broken answers with a rank that has no message.
type broken struct{ match.Chooser }

func (b broken) NewScheduler() match.Scheduler { return b }
func (broken) Open(tag int) match.Chooser {
	return broken{policies.RoundRobin().NewScheduler().Open(tag)}
}
func (broken) Choose() int { return 99 }

func TestASweepThatFailsKeepsTheRunsThatEnded(t *testing.T) {
	own := PolicyFunc("own", func(r Run) match.Policy {
		return map[bool]match.Policy{false: policies.RoundRobin(), true: broken{}}[r.Seed == 2]
	})
	status, out := mine(t, "sim --ranks 4 --policy own --sweep seed=1,2", own)
	assert.Equal(t, 2, status)
	assert.Regexp(t, `(?s)own is fair with 1 of 1 seed.*Left out, as they had not ended: 1 run.*mine: own, seed 2: rank 0: .*99`, out)
}

func TestABadAdditionIsRefused(t *testing.T) {
	for want, option := range map[string]Option{
		`the name "weighted" is taken`:                          Policy("weighted", policies.RoundRobin()),
		`the name "ray" is taken`:                               Workload("ray", sim.Incast()),
		`bad name "a,b" for a policy`:                           Policy("a,b", policies.RoundRobin()),
		`the name "all" is taken`:                               Policy("all", policies.RoundRobin()),
		`the name "others" is taken`:                            Policy("others", policies.RoundRobin()),
		`the name "first" is taken: give your policy another`:   Policy("first", policies.RoundRobin()),
		`the name "first" is taken: give your workload another`: Workload("first", sim.Incast()),
		`bad name "-a" for a workload`:                          Workload("-a", sim.Incast()),
		"the policy none is nil":                                Policy("none", nil),
	} {
		status, out := mine(t, "sim", Policy("first", policies.RoundRobin()), Workload("first", sim.Incast()), option)
		assert.Equal(t, 2, status)
		assert.Contains(t, out, "mine: "+want)
	}
}

func TestTheFirstWorkloadOfAUserIsTheDefault(t *testing.T) {
	own := []Option{Workload("three", sim.Burst(3)), Workload("five", sim.Burst(5))}
	for flags, want := range map[string]string{"": `(?s)^three:.*sender 3 times`, " --workload five": `(?s)^five:.*sender 5 times`} {
		status, out := mine(t, "sim --ranks 2 --policy round-robin"+flags, own...)
		assert.Zero(t, status)
		assert.Regexp(t, want, out)
	}
	_, out := mine(t, "--help", own...)
	assert.Regexp(t, `(?s)mine replay trace.jsonl.*\n  audit .*\n  replay .*\n  sim `, out)
}

func TestAPolicyMayChangeItsWeights(t *testing.T) {
	var got []int
	spoil := func(r Run) match.Policy {
		got = append(got, len(r.Weights))
		clear(r.Weights)
		return policies.RoundRobin()
	}
	mine(t, "sim --duration 1us --policy a,b --workload ../examples/workloads/sizes.yaml", PolicyFunc("a", spoil), PolicyFunc("b", spoil))
	assert.Equal(t, []int{0, 0, 8, 8}, got)
}

func TestMainExitsWithTheCommandsStatus(t *testing.T) {
	if os.Getenv("LAB_TEST_MAIN") != "" {
		os.Args = []string{"mine.exe", "sim", "--ranks", "1"}
		Main()
		return
	}
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), "LAB_TEST_MAIN=1")
	out, err := cmd.CombinedOutput()
	assert.EqualError(t, err, "exit status 2")
	assert.Contains(t, string(out), "mine: bad number of ranks 1")
}
