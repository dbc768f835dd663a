package main

import (
	"compress/gzip"
	"encoding/json"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// auditJSON spells out the field names, which programs rely on.
type auditJSON struct {
	Operations int   `json:"operations"`
	Illegal    int   `json:"illegal"`
	MaxBypass  int   `json:"max_bypass"`
	MaxWait    int   `json:"max_wait"`
	Starved    []int `json:"starved"`
	Served     []int `json:"served"`
}

func auditAsJSON(t *testing.T, wantStatus int, stdin string, args ...string) (got auditJSON) {
	t.Helper()
	status, stdout, stderr := fairmatch(t, stdin, append([]string{"audit", "--json"}, args...)...)
	require.Equal(t, wantStatus, status, stderr)
	require.NoError(t, json.Unmarshal([]byte(stdout), &got))
	return got
}

func traceText(t require.TestingT, name string) string {
	text, err := os.ReadFile(tracePath(name))
	require.NoError(t, err)
	return string(text)
}

func TestAuditGivesTheRecordedFigures(t *testing.T) {
	starved := map[string][]int{"openmpi-two-tags": {1, 2, 3, 5, 6}, "openmpi-probe-any": {1, 3, 5}}
	for _, r := range recordedTraces {
		t.Run(r.name, func(t *testing.T) {
			want := auditJSON{r.operations, 0, r.maxBypass, r.maxWait, append([]int{}, starved[r.name]...), r.served}
			assert.Equal(t, want, auditAsJSON(t, 0, "", tracePath(r.name)))
			assert.Equal(t, want, auditAsJSON(t, 0, traceText(t, r.name), "-"))
		})
	}
}

func TestAuditTellsWhoStarvedAndSinceWhen(t *testing.T) {
	_, stdout, _ := fairmatch(t, "", "audit", tracePath("openmpi-two-tags"))
	assert.Contains(t, stdout, "Starved:      5 sources (1-3, 5, 6)\n")
	assert.Contains(t, stdout, "Worst wait:   began on line 2, for message 2 (source 2, tag 1, comm 0)\n")
}

func TestAuditCatchesAnEditThatMakesAMessageOvertake(t *testing.T) {
	// Messages 4 and 11 are source 4's first two.
	edited := strings.NewReplacer(`"match":4}`, `"match":11}`, `"match":11}`, `"match":4}`).Replace(traceText(t, "openmpi-two-tags"))
	assert.Equal(t, 1, auditAsJSON(t, 1, edited, "-").Illegal)

	status, stdout, _ := fairmatch(t, edited, "audit", "-")
	assert.Equal(t, 1, status)
	assert.Contains(t, stdout, "line 843: overtaking: receive 3 (any source, tag 1, comm 0) got message 11, which overtakes message 4 ")
}

func TestTraceCommandsExit2OnBadUsageOrInput(t *testing.T) {
	for _, c := range []struct {
		stdin string
		args  []string
		want  string
	}{
		{"", nil, "takes one trace, a file or - for standard input, but got 0"},
		{"", []string{"a", "b"}, "but got 2"},
		{"", []string{"no-such.jsonl"}, "open no-such.jsonl: "},
		{"", []string{"."}, ".: this is a directory"},
		{"", []string{"main.go"}, "main.go: line 1: want a JSON object"},
		{traceText(t, "mpich-1")[:100] + "\n{}", []string{"-", "--json"}, "standard input: line 2: "},
	} {
		for _, command := range []string{"audit", "replay"} {
			status, stdout, stderr := fairmatch(t, c.stdin, append([]string{command}, c.args...)...)
			assert.Equal(t, 2, status)
			assert.Empty(t, stdout)
			assert.Contains(t, stderr, c.want)
		}
	}
}

func TestAuditOfSeveralFilesSuggestsTheirFolder(t *testing.T) {
	_, _, stderr := fairmatch(t, "", "audit", "rank-0.json", "rank-1.json")
	assert.Contains(t, stderr, "\n\nUsage: fairmatch audit TRACE-OR-FOLDER [flags]\nFor an MPI job, give its folder, not the files in it\n")
}

func TestTraceCommandsStateTheirLimits(t *testing.T) {
	for _, command := range []string{"audit", "replay"} {
		_, help, _ := fairmatch(t, "", command, "--help")
		assert.Contains(t, help, "limits are 1,024 MiB of text and 10,000,000 lines.")
	}
}

func TestEmptyTraceIsLegalButGetsAWarning(t *testing.T) {
	assert.Equal(t, auditJSON{Starved: []int{}, Served: []int{}}, auditAsJSON(t, 0, "", "-"))
	for _, command := range []string{"audit", "replay"} {
		status, _, stderr := fairmatch(t, "\n", command, "-")
		assert.Zero(t, status)
		assert.Equal(t, "fairmatch: warning: standard input has no operations\n", stderr)
	}
}

func TestMaxBypassSetsTheLimitAndTheExitStatus(t *testing.T) {
	trace := tracePath("openmpi-two-tags")
	assert.Empty(t, auditAsJSON(t, 0, "", trace, "--max-bypass=120").Starved)
	assert.Equal(t, []int{2, 3, 5, 6}, auditAsJSON(t, 1, "", trace, "--max-bypass=119").Starved)
	assert.Len(t, auditAsJSON(t, 1, "", trace, "--max-bypass=0").Starved, 6)

	status, _, stderr := fairmatch(t, "", "audit", trace, "--max-bypass=-1")
	assert.Equal(t, 2, status)
	assert.Contains(t, stderr, "bad --max-bypass -1")
}

func TestUnderMaxBypassAnEmptyInputFails(t *testing.T) {
	for _, stdin := range []string{"", "\n", `{"op":"arr`} {
		status, stdout, stderr := fairmatch(t, stdin, "audit", "-", "--max-bypass=100")
		assert.Equal(t, 2, status)
		assert.Empty(t, stdout)
		assert.Contains(t, stderr, "fairmatch: standard input has no operations")
	}
}

func TestACutOffTraceGetsAWarningAndTheVerdictOnTheRest(t *testing.T) {
	lines := strings.SplitAfter(traceText(t, "openmpi-two-tags"), "\n")
	whole := strings.Join(lines[:1000], "")
	var zipped strings.Builder
	zipper := gzip.NewWriter(&zipped)
	_, err := io.WriteString(zipper, whole+lines[1000][:20])
	require.NoError(t, err)
	require.NoError(t, zipper.Flush())

	for _, cut := range []string{whole + lines[1000][:20], whole + "\x00\x00\x00", zipped.String()} {
		for _, args := range [][]string{{"audit", "-"}, {"audit", "-", "--max-bypass=9"}, {"replay", "-"}} {
			wantStatus, want, _ := fairmatch(t, whole, args...)
			status, stdout, stderr := fairmatch(t, cut, args...)
			assert.Equal(t, wantStatus, status)
			assert.Equal(t, want, stdout)
			assert.Contains(t, stderr, "fairmatch: warning: standard input: line 1001: the trace is cut off")
		}
		_, stdout, _ := fairmatch(t, cut, "audit", "-", "--json")
		assert.Contains(t, stdout, `"cut_off":true`)
	}
}

// FuzzTraceCommands holds that no input crashes either command, that they refuse
// the same inputs, and that the engine never gives an answer that is illegal.
func FuzzTraceCommands(f *testing.F) {
	for _, name := range []string{"forced-1", "openmpi-1"} {
		f.Add(strings.Join(strings.SplitAfter(traceText(f, name), "\n")[:25], ""))
	}
	f.Fuzz(func(t *testing.T, text string) {
		audited, _, auditErr := fairmatch(t, text, "audit", "-")
		replayed, _, replayErr := fairmatch(t, text, "replay", "-", "--policy", "shared-cursor")
		require.Equal(t, auditErr, replayErr)
		require.LessOrEqual(t, audited, replayed)
	})
}
