package main

import (
	"encoding/csv"
	"encoding/json"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const shipped = "--workload ../../examples/workloads/"

func TestEachShippedWorkloadAnswersItsQuestion(t *testing.T) {
	for flags, want := range map[string]string{
		"open-loop.yaml --ranks 9 --duration 20ms --sweep load=0.5,2": "lowest-rank starves senders with load 2. That begins between offered loads of 0.5 and 2.",
		"sizes.yaml --duration 10ms":                                  "answers, after a median wait of 21µs.",
		"sizes.yaml --duration 10ms --set weight=2 --policy weighted": "weighted 0.66",
		"sizes.yaml --duration 10ms --sweep size=256,16KiB":           "under round-robin, and 21µs under weighted-bytes, with size 16KiB.",
		"sizes.yaml --duration 1ms --sweep size=256,32KiB":            "It leaves out matching and rendezvous.",
		"price.yaml --duration 3ms --set cost=1us":                    "500,000",
		"price.yaml --duration 3ms --match-cost 3us":                  "250,000",
		"services.yaml --duration 2ms --sweep collect=set,waitany":    "Requests of reports",
	} {
		assert.Contains(t, strings.Join(strings.Fields(simOutput(t, shipped+flags)), " "), want, flags)
	}
}

func TestSweepsAndPoliciesAddUpOnAnyNumberOfCores(t *testing.T) {
	flags := shipped + "services.yaml --duration 1ms --csv --policy weighted --policy lowest-rank --sweep think=50us..200us:x4 --sweep seed=1 --sweep seed=2"
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	alone := simOutput(t, flags)
	runtime.GOMAXPROCS(4)
	require.Equal(t, alone, simOutput(t, flags))

	rows, err := csv.NewReader(strings.NewReader(alone)).ReadAll()
	require.NoError(t, err)
	require.Len(t, rows, 1+2*2*2)
	last := map[string]string{}
	for i, column := range rows[0] {
		last[column] = rows[8][i]
	}
	assert.Subset(t, last, map[string]string{
		"policy": "lowest-rank", "sweep": "think,seed", "sweep_value": "200us,2", "seed": "2", "duration_ns": "1000000",
		"think_ns": "", "parameter.think": "200000", "parameter.collect": "set",
	})
	assert.Contains(t, last, "reports.wait_p99_at_least")

	again, _ := strings.CutPrefix(simAsJSON(t, strings.Replace(flags, "--csv", "", 1)).Command, "fairmatch sim")
	assert.Equal(t, alone, simOutput(t, again+" --csv"))
}

func TestSeedsAreSummedUp(t *testing.T) {
	flags := shipped + "open-loop.yaml --ranks 5 --duration 1ms --policy round-robin --sweep seed=1..6 --sweep load=0.5,0.7"
	var got struct {
		Runs    []struct{ Throughput float64 }
		Summary []struct {
			Sweep      map[string]string
			Seeds      int
			Confidence float64
			Figures    map[string]struct{ Low, High float64 }
		}
	}
	require.NoError(t, json.Unmarshal([]byte(simOutput(t, flags+" --json")), &got))
	require.Len(t, got.Summary, 2)
	s, low, high := got.Summary[1], 1e9, 0.0
	for i := 1; i < len(got.Runs); i += 2 {
		low, high = min(low, got.Runs[i].Throughput), max(high, got.Runs[i].Throughput)
	}
	assert.Equal(t, []any{"0.7", 6, 62.0 / 64}, []any{s.Sweep["load"], s.Seeds, s.Confidence})
	assert.Equal(t, []float64{low, high}, []float64{s.Figures["throughput"].Low, s.Figures["throughput"].High})
	assert.Less(t, low, high)
	assert.Contains(t, strings.Join(strings.Fields(simOutput(t, flags)), " "), "the median of 6 seeds, with its 96% confidence interval")
}

func TestATraceOfLargeMessagesReplays(t *testing.T) {
	path := filepath.Join(t.TempDir(), "rank0.jsonl")
	simOutput(t, shipped+"sizes.yaml --duration 2ms --set size=32KiB --policy weighted-bytes --trace", path)
	runs := replayAsJSON(t, 1, path, "--policy", "weighted-bytes,weighted").Runs
	assert.Zero(t, runs[0].Differences)
	assert.Positive(t, runs[1].Differences)
}

func TestChartsAreSavedAsSVGAndPDF(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "new")
	simOutput(t, "--ranks 8 --policy lowest-rank --charts", folder)
	for name, want := range map[string]string{
		"how-long-requests-waited.svg": ">at least: the run ended first<", "throughput.svg": "ms<", "who-was-served-lowest-rank.pdf": "%PDF-",
	} {
		text, err := os.ReadFile(filepath.Join(folder, name))
		require.NoError(t, err)
		assert.Contains(t, string(text), want, name)
	}
}
