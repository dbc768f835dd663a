package main

import (
	"encoding/json"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/policyname"
)

// recordedTraces has the figures of each trace, from a separate model with
// plain lists.
var recordedTraces = []struct {
	name, policy                   string
	operations, maxBypass, maxWait int
	served                         []int
}{
	{"forced-1", "all", 1999, 0, 58, []int{0, 126, 105, 110, 119, 112, 118}},
	{"mpich-1", "age-ordered", 2000, 8, 38, []int{0, 106, 128, 103, 105, 121, 117}},
	{"openmpi-1", "shared-cursor", 2000, 10, 42, []int{0, 107, 130, 104, 104, 120, 117}},
	{"mpich-two-tags", "age-ordered", 1080, 5, 11, []int{0, 20, 20, 140, 20, 20, 20}},
	{"openmpi-two-tags", "shared-cursor", 1080, 120, 240, []int{0, 1, 0, 120, 119, 0, 0}},
	{"openmpi-probe-any", "shared-cursor", 960, 200, 120, []int{0, 0, 40, 0, 40, 0, 40}},
}

func tracePath(name string) string {
	return filepath.Join("..", "..", "testdata", "traces", name+".jsonl")
}

// replayJSON spells out the field names, which programs rely on.
type replayJSON struct {
	Operations  int `json:"operations"`
	Differences int `json:"differences"`
	Runs        []struct {
		Policy      string `json:"policy"`
		Differences int    `json:"differences"`
		MaxBypass   int    `json:"max_bypass"`
		MaxWait     int    `json:"max_wait"`
		Served      []int  `json:"served"`
		ExactUnder  string `json:"exact_under"`
	} `json:"runs"`
}

func replayAsJSON(t *testing.T, wantStatus int, args ...string) (got replayJSON) {
	t.Helper()
	status, stdout, stderr := fairmatch(t, "", append([]string{"replay", "--json"}, args...)...)
	require.Empty(t, stderr)
	assert.Equal(t, wantStatus, status)
	require.NoError(t, json.Unmarshal([]byte(stdout), &got))
	require.NotEmpty(t, got.Runs)
	return got
}

func TestReplayGivesTheRecordedAnswers(t *testing.T) {
	for _, want := range recordedTraces {
		t.Run(want.name, func(t *testing.T) {
			got := replayAsJSON(t, 0, tracePath(want.name), "--policy", want.policy)
			assert.Equal(t, want.operations, got.Operations)
			assert.Zero(t, got.Differences)
			for _, run := range got.Runs {
				assert.Equal(t, want.maxBypass, run.MaxBypass)
				assert.Equal(t, want.maxWait, run.MaxWait)
				assert.Equal(t, want.served, run.Served)
			}
		})
	}
}

func TestReplayDefaultsToRoundRobinAndExits1OnADifference(t *testing.T) {
	got := replayAsJSON(t, 1, tracePath("openmpi-two-tags"))
	assert.Equal(t, 119, got.Differences)
	assert.Equal(t, "round-robin", got.Runs[0].Policy)
	assert.Equal(t, []int{0, 20, 20, 140, 20, 20, 20}, got.Runs[0].Served)
}

func TestReplayAddsUpTheDifferencesOfSeveralPolicies(t *testing.T) {
	got := replayAsJSON(t, 1, tracePath("openmpi-1"), "--policy", "all")
	assert.Equal(t, 2000, got.Operations)
	assert.Len(t, got.Runs, len(policyname.All()))
	sum := 0
	for _, run := range got.Runs {
		assert.Equal(t, run.Policy == "shared-cursor", run.Differences == 0, run.Policy)
		sum += run.Differences
	}
	assert.Equal(t, sum, got.Differences)
}

func TestReplayTellsWhereAnswersFirstDiffer(t *testing.T) {
	_, stdout, _ := fairmatch(t, "", "replay", tracePath("openmpi-two-tags"), "--policy", "round-robin,shared-cursor")
	assert.Contains(t, stdout, `Under round-robin, the engine first differs here:
  line 843: receive 3 (any source, tag 1, comm 0)
    recorded: message 4 from source 4
    replayed: message 2 from source 2
`)
	assert.Contains(t, stdout, "\nNo difference under shared-cursor.\n")
}

func TestReplayComparesEveryKindOfAnswer(t *testing.T) {
	status, stdout, _ := fairmatch(t, `{"op":"post","comm":7,"source":1,"tag":0,"id":5,"match":9}
{"op":"arrive","comm":7,"source":1,"tag":0,"id":9,"match":null}
{"op":"cancel","id":5,"cancelled":true}`, "replay", "-")
	assert.Equal(t, 1, status)
	assert.Contains(t, stdout, `
  line 1: receive 5 (source 1, tag 0, comm 7)
    recorded: message 9, which has not arrived
    replayed: no match
  line 2: message 9 (source 1, tag 0, comm 7)
    recorded: no match
    replayed: receive 5
  line 3: cancel of receive 5
    recorded: cancelled
    replayed: not cancelled
`)
}

func TestReplayNamesABadPolicy(t *testing.T) {
	status, _, stderr := fairmatch(t, "", "replay", tracePath("mpich-1"), "--policy", "age")
	assert.Equal(t, 2, status)
	assert.Contains(t, stderr, `unknown policy "age" (did you mean "age-ordered"?)`)
}

func TestTracesOfTheFirstReleaseReplayUnderTheFormerRule(t *testing.T) {
	for _, policy := range []string{"round-robin", "weighted"} {
		path, former := filepath.Join(stored, "ray-"+policy+".jsonl.gz"), policy+"-from-zero"
		assert.Positive(t, replayAsJSON(t, 0, path, "--policy", former).Runs[0].MaxBypass)
		assert.Equal(t, former, replayAsJSON(t, 1, path, "--policy", policy).Runs[0].ExactUnder)
		_, stdout, _ := fairmatch(t, "", "replay", path, "--policy", "all")
		assert.Contains(t, stdout, "The trace replays exactly with --policy "+former+",")
	}
	for trace, status := range map[string]int{"forced-1": 0, "openmpi-1": 1} {
		assert.Empty(t, replayAsJSON(t, status, tracePath(trace)).Runs[0].ExactUnder, trace)
	}
}

func TestReplaySaysThatItIsNoPrediction(t *testing.T) {
	path := filepath.Join(t.TempDir(), "rank0.jsonl")
	simOutput(t, "--ranks 16 --policy lowest-rank --trace", path)
	runs := replayAsJSON(t, 1, path, "--policy", "lowest-rank", "--policy", "round-robin").Runs
	require.Len(t, runs, 2)
	assert.Equal(t, runs[0].Served, runs[1].Served)

	_, stdout, _ := fairmatch(t, "", "replay", path)
	assert.Contains(t, stdout, "in 600 of 600 receives, which name it: whoever they starved still starves")
	_, stdout, _ = fairmatch(t, "", "replay", tracePath("openmpi-two-tags"))
	assert.Contains(t, stdout, "The arrivals stay as recorded")
	assert.NotContains(t, stdout, "which name it")
	_, stdout, _ = fairmatch(t, "", "replay", path, "--policy", "lowest-rank")
	assert.NotContains(t, stdout, "as recorded")
}
