package main

import (
	"bufio"
	"context"
	"encoding/csv"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// simJSON spells out the field names, which programs rely on.
type simJSON struct {
	Command     string `json:"command"`
	Interrupted bool   `json:"interrupted"`
	Runs        []struct {
		Policy         string  `json:"policy"`
		Value          string  `json:"sweep_value"`
		Served         []int   `json:"served"`
		Jain           float64 `json:"jain"`
		MaxBypass      int     `json:"max_bypass"`
		MaxWait        int     `json:"max_wait"`
		MaxCollectWait int     `json:"max_collect_wait"`
		Starved        []int   `json:"starved"`
		Intervals      []struct {
			Replies     int `json:"replies"`
			OwnRequests int `json:"own_requests"`
		} `json:"intervals"`
	} `json:"runs"`
}

// simOutput runs sim with the words of flags, and then the further arguments.
func simOutput(t *testing.T, flags string, more ...string) string {
	t.Helper()
	status, stdout, stderr := fairmatch(t, "", append(strings.Fields("sim "+flags), more...)...)
	require.Zero(t, status, stderr)
	return stdout
}

func simAsJSON(t *testing.T, flags string, more ...string) (got simJSON) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(simOutput(t, "--json "+flags, more...)), &got))
	return got
}

func TestSimByDefaultShowsStarvationAndTwoCures(t *testing.T) {
	runs := simAsJSON(t, "").Runs
	require.Len(t, runs, 3)
	for i, policy := range []string{"lowest-rank", "round-robin", "age-ordered"} {
		assert.Equal(t, policy, runs[i].Policy)
		require.Len(t, runs[i].Served, 256)
	}
	assert.Contains(t, runs[0].Starved, 255)
	assert.Less(t, runs[0].Jain, 0.1)
	assert.Equal(t, []int{}, runs[1].Starved)
	assert.Equal(t, []int{40, 254, 254}, []int{runs[1].Served[255], runs[1].MaxBypass, runs[1].MaxWait})
}

func TestSimGivesAWorkloadsOwnSettingsTheirTypes(t *testing.T) {
	for flags, want := range map[string]map[string]any{
		"--workload incast":                nil,
		"--workload ray --busy 2":          {"share": 0.15, "busy": 2.0},
		"--workload ray --share 0":         {"share": 0.0, "busy": 1.0},
		"--workload flood --outstanding 7": {"outstanding": 7.0},
		"--workload waitany":               {"by_index": false},
		"--workload waitany --by-index":    {"by_index": true},
		"--workload burst --events 9":      {"events": 9.0},
		"--workload pool --collect SET":    {"pool": 256.0, "collect": "set", "outstanding": 1000.0},
	} {
		var got struct {
			Runs []struct {
				Settings struct{ Workload map[string]any }
			}
		}
		require.NoError(t, json.Unmarshal([]byte(simOutput(t, "--json --ranks 4 --duration 1ms "+flags)), &got))
		assert.Equal(t, want, got.Runs[0].Settings.Workload, flags)
	}
}

func TestSimPrintsWhatTheManualShows(t *testing.T) {
	manual, err := os.ReadFile("../../docs/simulator.md")
	require.NoError(t, err)
	assert.Contains(t, strings.ReplaceAll(string(manual), "\r\n", "\n"), "$ fairmatch sim\n"+simOutput(t, "")+"```")
}

func TestSimTellsEachWorkloadsStoryIn80Columns(t *testing.T) {
	for flags, want := range map[string]string{
		"--workload ray --duration 1ms":                                             "in 2011",
		"--workload flood --ranks 16 --outstanding 60":                              "age-ordered starves nobody, but rank 1 got ",
		"--workload two-tags --ranks 16":                                            "shared-cursor starves ranks 1, 2, 7-15",
		"--workload waitany --ranks 9":                                              "lowest-rank serves every sender 40 times",
		"--workload waitany --ranks 9 --by-index":                                   "The policy has no say here",
		"--workload burst --events 510":                                             "round-robin serves every sender 2 times",
		"--policy round-robin --duration 100us":                                     "The run is too short to judge by",
		"--workload burst --events 100":                                             "round-robin serves every sender 1 time.",
		"--workload burst --events 2550 --duration 9ms --policy age-ordered":        "got 0. The run ended before the burst was worked off.",
		"--workload ray --ranks 64 --share 0.5 --duration 5ms --policy round-robin": "Rank 0 gets the least because it is busy",
		"--workload pool":                                                           "round-robin with waitany starves nobody, but rank 1 got 98% of all the answers",
		"--workload pool --policy all --pool 16":                                    "round-robin with set serves every sender 1,000 times",
		"--workload pool --sweep pool=1,16,256":                                     "is unfair with --pool 16 and 256. Rank 1 fills the pool, and WaitAny takes completed receives in order, so the others wait behind up to 255 messages",
		"--workload keep-up --duration 20ms":                                        "round-robin-from-zero answers all equally often, but rank 1's mean place in a burst is 1.00",
		"--workload keep-up --duration 1ms --policy lowest-rank":                    "lowest-rank gives mean places in a burst of 1.00 to 6.00, but with 7 bursts that may be chance.",
		"--workload keep-up --duration 2ms --policy round-robin":                    "round-robin favours no sender",
		"--workload keep-up --duration 1ns":                                         "had no request to answer",
		"--ranks 2 --duration 1ns":                                                  "serves every sender 1 time",
		"--sweep ranks=3,16,40":                                                     "lowest-rank starves senders with --ranks 16 and 40.",
	} {
		text := simOutput(t, flags)
		assert.Contains(t, strings.Join(strings.Fields(text), " "), want, flags)
		assert.NotContains(t, text, "\x1b", "only a terminal gets colour")
		for line := range strings.SplitSeq(text, "\n") {
			assert.LessOrEqual(t, utf8.RuneCountInString(line), 80, line)
		}
	}
}

func TestSimRayFollowsTheHighestRank(t *testing.T) {
	runs := simAsJSON(t, "--workload ray --ranks 64 --share 0.5 --duration 10ms --interval 2ms").Runs
	require.Len(t, runs[0].Intervals, 5)
	assert.Zero(t, runs[0].Intervals[4].OwnRequests)
	assert.Positive(t, runs[0].Intervals[4].Replies)
	assert.Positive(t, runs[1].Intervals[4].OwnRequests)
}

func TestSimsOwnCommandGivesTheSameBytes(t *testing.T) {
	flags := "--seed 9 --sweep receive=recv,mprobe --jitter 1500ns --ranks 20 --workload waitany --by-index"
	again, ok := strings.CutPrefix(simAsJSON(t, flags).Command, "fairmatch sim")
	require.True(t, ok)
	for _, format := range []string{"", " --json", " --csv"} {
		assert.Equal(t, simOutput(t, flags+format), simOutput(t, again+format))
	}
	assert.Equal(t, `fairmatch sim --ranks 2 --name 'it'\''s $x'`, simAsJSON(t, "--ranks 2 --name", "it's $x").Command)
}

func TestSimSweepEqualsItsSeparateRuns(t *testing.T) {
	swept := simAsJSON(t, "--policy lowest-rank --sweep ranks=5..6,30").Runs
	require.Len(t, swept, 3)
	for i, ranks := range []string{"5", "6", "30"} {
		alone := simAsJSON(t, "--policy lowest-rank --ranks "+ranks).Runs[0]
		alone.Value = ranks
		assert.Equal(t, alone, swept[i])
	}
}

func TestSimCSVHasTheFiguresAndKeepsANameText(t *testing.T) {
	runs := simAsJSON(t, "--ranks 8").Runs
	for name, want := range map[string]string{
		`<b>&", x`: `<b>&", x`, "=1+1": "'=1+1", "+1": "'+1", "-1": "'-1", "@SUM(A1)": "'@SUM(A1)", " =1": "' =1", "\tx": "'\tx",
	} {
		rows, err := csv.NewReader(strings.NewReader(simOutput(t, "--ranks 8 --csv --name", name))).ReadAll()
		require.NoError(t, err)
		require.Len(t, rows, 1+len(runs))
		for i, run := range runs {
			got := map[string]string{}
			for j, column := range rows[0] {
				got[column] = rows[1+i][j]
			}
			assert.Subset(t, got, map[string]string{
				"name": want, "policy": run.Policy, "jain": strconv.FormatFloat(run.Jain, 'f', -1, 64),
				"starved": strconv.Itoa(len(run.Starved)), "max_bypass": strconv.Itoa(run.MaxBypass),
			})
		}
	}
}

func TestSimCSVAddsColumnsOnlyAtTheEnd(t *testing.T) {
	lines := strings.Fields(simOutput(t, "--workload pool --csv"))
	require.Len(t, lines, 3)
	assert.Equal(t, "name,workload,policy,sweep,sweep_value,ranks,receive,seed,live,elapsed_ns,interrupted,senders,starved,served,"+
		"jain,max_bypass,max_wait,wait_median_ns,wait_p99_ns,wait_worst_ns,max_depth,throughput,max_collect_wait,"+
		"service_ns,think_ns,latency_ns,jitter_ns,duration_ns,interval_ns,match_cost_ns,scan_cost_ns,share,busy,outstanding,by_index,events,pool,collect,"+
		"offered_load,unfinished,wait_median_at_least,wait_p99_at_least,wait_worst_at_least,own_requests,replies", lines[0])
	assert.Regexp(t, "^,pool,round-robin,collect,waitany,7,.*,255,10000,0,5000,2000,60000000,,0,0,,,1000,,,256,waitany,", lines[1])
	assert.Regexp(t, "^,pool,round-robin,collect,set,7,.*,5,10000,0,5000,2000,60000000,,0,0,,,1000,,,256,set,", lines[2])
}

func TestAuditShowsAPoolsWaitToBeCollected(t *testing.T) {
	path, page := filepath.Join(t.TempDir(), "rank0.jsonl"), filepath.Join(t.TempDir(), "page.html")
	for collect, want := range map[string]int{"waitany": 255, "set": 5} {
		var audited struct {
			MaxCollectWait int `json:"max_collect_wait"`
		}
		run := simAsJSON(t, "--workload pool --collect "+collect+" --trace", path).Runs[0]
		_, stdout, _ := fairmatch(t, "", "audit", path, "--json")
		require.NoError(t, json.Unmarshal([]byte(stdout), &audited))
		assert.Equal(t, []int{want, want}, []int{run.MaxCollectWait, audited.MaxCollectWait})
		assert.Zero(t, replayAsJSON(t, 0, path).Differences)

		_, stdout, _ = fairmatch(t, "", "audit", path, "--html", page)
		html, err := os.ReadFile(page)
		require.NoError(t, err)
		for _, text := range []string{stdout, string(html)} {
			assert.Contains(t, text, "while the program collected "+strconv.Itoa(want)+" other messages")
		}
	}
}

func TestSimTraceReplaysUnderItsPolicy(t *testing.T) {
	for _, clock := range []string{"", "--live --duration 20ms"} {
		path := filepath.Join(t.TempDir(), "rank0.jsonl")
		run := simAsJSON(t, clock+" --ranks 16 --policy lowest-rank --trace", path).Runs[0]
		received := auditAsJSON(t, 0, "", path).Served
		if clock == "" {
			assert.Equal(t, run.Served, received)
		}
		assert.InDeltaSlice(t, run.Served, received, 1, "a live run can end between a pick-up and its answer")
		assert.Zero(t, replayAsJSON(t, 0, path, "--policy", "lowest-rank").Differences)
	}
}

func TestSimShowsProgressAndOnCtrlCTheResultsSoFar(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	progress, stderr := io.Pipe()
	defer stderr.Close()
	firstLine := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(progress).ReadString('\n')
		firstLine <- line
		if self, err := os.FindProcess(os.Getpid()); runtime.GOOS == "windows" || err != nil || self.Signal(os.Interrupt) != nil {
			cancel()
		}
		_, _ = io.Copy(io.Discard, progress)
	}()
	var stdout strings.Builder
	require.Equal(t, 130, execute(ctx, strings.Fields("sim --duration 1h --json"), nil, &stdout, stderr))
	assert.Contains(t, <-firstLine, "% done, running lowest-rank")

	var got simJSON
	require.NoError(t, json.Unmarshal([]byte(stdout.String()), &got))
	assert.True(t, got.Interrupted)
	require.Len(t, got.Runs, 1)
	assert.Contains(t, got.Runs[0].Starved, 255)
}

func TestARefusedCommandLeavesFilesAlone(t *testing.T) {
	dir := t.TempDir()
	old, fresh := filepath.Join(dir, "old"), filepath.Join(dir, "fresh")
	require.NoError(t, os.WriteFile(old, []byte("precious"), 0o600))
	for _, args := range [][]string{
		{"sim", "--ranks", "1", "--html", old},
		{"sim", "--trace", old},
		{"sim", "--policy", "round-robin", "--trace", fresh, "--html", fresh},
		{"audit", old, "--html", old},
		{"audit", old, "--html", fresh},
		{"audit", fresh, "--html", old},
	} {
		status, _, _ := fairmatch(t, "", args...)
		assert.Equal(t, 2, status, args)
		text, err := os.ReadFile(old)
		require.NoError(t, err)
		assert.Equal(t, "precious", string(text), args)
		assert.NoFileExists(t, fresh, args)
	}
}
