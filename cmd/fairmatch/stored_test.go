package main

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/policyname"
	"github.com/fairmatch/fairmatch/internal/report/htmlreport"
	"github.com/fairmatch/fairmatch/internal/report/simreport"
	"github.com/fairmatch/fairmatch/internal/trace/audit"
	"github.com/fairmatch/fairmatch/internal/trace/replay"
	"github.com/fairmatch/fairmatch/pml"
)

// stored has files that the first release wrote.
const stored = "testdata/8e74670"

// eachStored runs a test on each stored file with an ending. It gives the path without that.
func eachStored(t *testing.T, ending string, test func(t *testing.T, stem string)) {
	paths, err := filepath.Glob(filepath.Join(stored, "*"+ending))
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) { test(t, strings.TrimSuffix(path, ending)) })
	}
}

func readStored(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

// leaves returns each value in a JSON text, and the length of each list, by its path.
func leaves(t *testing.T, text string) map[string]string {
	all := map[string]string{}
	var walk func(path string, value any)
	walk = func(path string, value any) {
		switch value := value.(type) {
		case map[string]any:
			for key, inner := range value {
				walk(path+"."+key, inner)
			}
		case []any:
			all[path] = fmt.Sprint("a list of ", len(value))
			for i, inner := range value {
				walk(fmt.Sprintf("%s[%d]", path, i), inner)
			}
		default:
			all[path] = fmt.Sprintf("%#v", value)
		}
	}
	var value any
	require.NoError(t, json.Unmarshal([]byte(text), &value))
	walk("", value)
	return all
}

// openWhole decodes a stored result, and checks that it is all there when it is encoded again.
func openWhole[T any](t *testing.T, path string) (result T) {
	text := readStored(t, path)
	require.NoError(t, json.Unmarshal([]byte(text), &result))
	again, err := json.Marshal(result)
	require.NoError(t, err)
	assert.Subset(t, leaves(t, string(again)), leaves(t, text))
	return result
}

func assertOnlyGainedColumns(t *testing.T, before, now string) {
	want, err := csv.NewReader(strings.NewReader(before)).ReadAll()
	require.NoError(t, err)
	got, err := csv.NewReader(strings.NewReader(now)).ReadAll()
	require.NoError(t, err)
	for i := range got {
		got[i] = got[i][:len(want[0])]
	}
	assert.Equal(t, want, got)
}

func TestStoredResultsOpenWhole(t *testing.T) {
	eachStored(t, ".sim.json", func(t *testing.T, stem string) {
		report := openWhole[simreport.Report](t, stem+".sim.json")
		var table strings.Builder
		require.NoError(t, report.WriteCSV(&table))
		assertOnlyGainedColumns(t, readStored(t, stem+".sim.csv"), table.String())
		require.NoError(t, htmlreport.WritePicture(io.Discard, report.Runs))
	})
	eachStored(t, ".audit.json", func(t *testing.T, stem string) { openWhole[audit.Report](t, stem+".audit.json") })
	eachStored(t, ".replay.json", func(t *testing.T, stem string) { openWhole[replay.Report](t, stem+".replay.json") })
	eachStored(t, ".snapshot.json", func(t *testing.T, stem string) { openWhole[pml.Snapshot](t, stem+".snapshot.json") })
}

// formerRules is the value of --policy that does what the first release did under these names.
func formerRules(names ...string) string {
	for i, name := range names {
		if former, ok := policyname.Former(name); ok {
			names[i] = former.Name
		}
	}
	return strings.Join(names, ",")
}

func asFirstNamed(output string) string { return strings.ReplaceAll(output, "-from-zero", "") }

func TestStoredRunsRepeat(t *testing.T) {
	eachStored(t, ".sim.json", func(t *testing.T, stem string) {
		report := openWhole[simreport.Report](t, stem+".sim.json")
		command, _, _ := strings.Cut(strings.TrimPrefix(report.Command, "fairmatch sim"), "--name")
		var names []string
		for _, run := range report.Runs {
			names = append(names, run.Policy)
		}
		again := simOutput(t, policyFlag.ReplaceAllString(command, ""), "--csv", "--name", report.Name, "--policy", formerRules(names...))
		assertOnlyGainedColumns(t, readStored(t, stem+".sim.csv"), asFirstNamed(again))
	})
}

var policyFlag = regexp.MustCompile(`--policy \S+`)

func TestStoredTracesGiveTheStoredResults(t *testing.T) {
	eachStored(t, ".jsonl.gz", func(t *testing.T, stem string) {
		status, stdout, stderr := fairmatch(t, "", "audit", "--json", stem+".jsonl.gz")
		require.Zero(t, status)
		require.Empty(t, stderr)
		want := leaves(t, readStored(t, stem+".audit.json"))
		// The first release overlooked a starved source that was served in the end.
		maps.DeleteFunc(want, func(path, value string) bool {
			return strings.HasPrefix(path, ".starved") || strings.HasSuffix(path, ".starved") && value == "false"
		})
		assert.Subset(t, leaves(t, stdout), want)

		all := formerRules("lowest-rank", "round-robin", "age-ordered", "weighted", "shared-cursor")
		_, stdout, _ = fairmatch(t, "", "replay", "--json", "--policy", all, stem+".jsonl.gz")
		assert.Subset(t, leaves(t, asFirstNamed(stdout)), leaves(t, readStored(t, stem+".replay.json")))
	})
}
