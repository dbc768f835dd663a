package simcmd

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/policyname"
	"github.com/fairmatch/fairmatch/internal/report/simreport"
	"github.com/fairmatch/fairmatch/internal/testkit/jobtest"
	"github.com/fairmatch/fairmatch/pml"
	"github.com/fairmatch/fairmatch/sim"
)

func planOf(t *testing.T, job *pml.Comm, line string, more ...string) (simreport.Report, []plannedRun, error) {
	f := flags{catalog: policyname.NewCatalog(), workloads: slices.Concat(builtIn, []Workload{Own("own", sim.Incast())})}
	f.declare(pflag.NewFlagSet("sim", pflag.ContinueOnError))
	require.NoError(t, f.set.Parse(append(strings.Fields(line), more...)))
	return f.plan("my sim", job)
}

func TestTheFlagsDecideTheRunsAndTheirOrder(t *testing.T) {
	for line, want := range map[string]string{
		"--workload pool":               "round-robin, collect waitany; round-robin, collect set",
		"--workload pool --collect set": "round-robin",
		"--policy weighted --sweep seed=1 --sweep ranks=2,3 --sweep think=0 --sweep seed=2 --sweep jitter=0,1us": "1,2,0,0; 1,2,0,1us; " +
			"1,3,0,0; 1,3,0,1us; 2,2,0,0; 2,2,0,1us; 2,3,0,0; 2,3,0,1us",
	} {
		report, plan, err := planOf(t, nil, line)
		require.NoError(t, err)
		var labels []string
		for _, p := range plan {
			labels = append(labels, strings.NewReplacer("weighted, seed ", "", " ranks ", "", " think ", "", " jitter ", "").Replace(report.Label(p.run)))
		}
		assert.Equal(t, want, strings.Join(labels, "; "))
	}
}

func TestASweepMayReachItsLimitsAndNotPassThem(t *testing.T) {
	for line, want := range map[string]string{
		"--policy round-robin --sweep seed=1..100 --sweep ranks=2..51":                    "",
		"--policy round-robin --sweep seed=1..61 --sweep ranks=2..83":                     "the sweeps and the policies make over 5000 runs: take fewer values",
		"--policy round-robin,lowest-rank --sweep seed=1..64 --ranks 131072":              "",
		"--policy round-robin,lowest-rank --sweep seed=1..64 --sweep ranks=131071,2":      "the runs have over 16777216 ranks in all: take fewer values",
		"--workload ray --policy round-robin --service 1ns --duration 1ns --interval 1ns": "",
	} {
		if _, _, err := planOf(t, nil, line); want == "" {
			assert.NoError(t, err, line)
		} else {
			assert.EqualError(t, err, want, line)
		}
	}
}

func TestARunOfOver128MiBIsLarge(t *testing.T) {
	file := filepath.Join(t.TempDir(), "pairs.yaml")
	require.NoError(t, os.WriteFile(file, []byte("classes: {a: {ranks: rest, sends: {to: a, service: 1us}}}"), 0o600))
	for _, tc := range []struct{ workload, most, large string }{{"incast", "26214", "26215"}, {"ray", "359", "360"}, {"own", "359", "360"}, {file, "359", "360"}} {
		for ranks, want := range map[string]bool{tc.most: false, tc.large: true} {
			_, plan, err := planOf(t, nil, "--ranks "+ranks+" --workload", tc.workload)
			require.NoError(t, err)
			assert.Equal(t, want, plan[0].isLarge, "%s with %s ranks", tc.workload, ranks)
		}
	}
	require.NoError(t, os.WriteFile(file, []byte("classes: {a: {ranks: 262, sends: {to: b, service: 1us}}, b: {ranks: 486}}"), 0o600))
	_, plan, err := planOf(t, nil, "--workload", file)
	require.NoError(t, err)
	assert.False(t, plan[0].isLarge, "this takes exactly 128 MiB")
}

func TestInAJobEachProcessIsOneRank(t *testing.T) {
	job := jobtest.Local(t, 3)[0]
	for _, line := range []string{"--live --workload keep-up", "--ranks 3 --live"} {
		report, plan, err := planOf(t, job, line)
		require.NoError(t, err)
		assert.Equal(t, []any{true, true, 3}, []any{report.Live, plan[0].config.Live, plan[0].run.Settings.Ranks})
		assert.Regexp(t, "^fairmatch run -n 3 'my sim' sim --.* --live$", report.Command)
	}
	_, _, err := planOf(t, job, "--live --ranks 4")
	assert.EqualError(t, err, "bad --ranks 4: this job has 3 processes, and each is one rank")
	_, _, err = planOf(t, job, "--live --policy weighted --trace x")
	assert.EqualError(t, err, "--trace works in one process only: run without a launcher")
}

func TestAFileWithWeightsIsRunUnderWeightedUnlessItNamesItsPolicies(t *testing.T) {
	file := filepath.Join(t.TempDir(), "w.yaml")
	for end, want := range map[string]string{
		"}}":                                   "lowest-rank round-robin age-ordered",
		", weight: 2}}":                        "lowest-rank round-robin age-ordered weighted",
		", weight: 2}}\npolicies: age-ordered": "age-ordered",
	} {
		require.NoError(t, os.WriteFile(file, []byte("classes: {a: {ranks: 1, sends: {to: b, service: 1us}}, b: {ranks: 1"+end), 0o600))
		_, plan, err := planOf(t, nil, "--workload", file)
		require.NoError(t, err)
		var policies []string
		for _, p := range plan {
			policies = append(policies, p.run.Policy)
		}
		assert.Equal(t, want, strings.Join(policies, " "))
	}
}
