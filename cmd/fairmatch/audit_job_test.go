package main

import (
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/mpijob/rankfile"
)

// saveJob leaves the files of a job in which rank 0 serves rank 1, and passes rank 2
// over, this many times.
func saveJob(t *testing.T, size, times int, name string) string {
	folder := t.TempDir()
	for rank := range size {
		f := rankfile.File{
			Format: rankfile.Format, Version: rankfile.Version, Rank: rank, Size: size,
			Policy: rankfile.Native, Program: name, State: rankfile.Finalized,
		}
		if rank == 0 && times > 0 {
			f.Comms = []rankfile.Comm{{Name: name, Sources: []rankfile.Source{
				{Source: 1, WorldRank: 1, Served: times},
				{Source: 2, WorldRank: 2, MaxWait: times, Waiting: 1, Worst: &rankfile.Bypass{Count: times, Waiting: true}},
			}}}
		}
		text, err := json.Marshal(f)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(filepath.Join(folder, rankfile.Name(rank)), text, 0o600))
	}
	return folder
}

func TestAuditOfAJobHasTheFieldsAndStatusesOfATrace(t *testing.T) {
	folder := saveJob(t, 4, 50, "app")
	want := auditJSON{Operations: 101, MaxBypass: 50, MaxWait: 50, Starved: []int{2}, Served: []int{0, 50, 0, 0}}
	for _, arg := range []string{folder, filepath.Join(folder, "rank-0.json")} {
		assert.Equal(t, want, auditAsJSON(t, 0, "", arg))
		assert.Equal(t, want, auditAsJSON(t, 1, "", arg, "--max-bypass=49"))
		assert.Equal(t, []int{}, auditAsJSON(t, 0, "", arg, "--max-bypass=50").Starved)
	}
}

func TestUnderMaxBypassAJobDoesNotPassForLackOfFigures(t *testing.T) {
	partial := saveJob(t, 4, 50, "app")
	require.NoError(t, os.Remove(filepath.Join(partial, "rank-3.json")))
	for folder, want := range map[string]string{partial: "the figures of", saveJob(t, 2, 0, "app"): "has no operations"} {
		status, _, stderr := fairmatch(t, "", "audit", folder)
		assert.Zero(t, status)
		assert.Regexp(t, "^fairmatch: warning: .*"+want, stderr)
		status, _, stderr = fairmatch(t, "", "audit", folder, "--max-bypass=50")
		assert.Equal(t, 2, status)
		assert.Contains(t, stderr, "so nothing shows that --max-bypass holds")
	}
	auditAsJSON(t, 1, "", partial, "--max-bypass=49")
}

func TestATraceMayHaveTheNameOfARanksFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "rank-0.json")
	require.NoError(t, os.WriteFile(path, []byte(traceText(t, "openmpi-two-tags")), 0o600))
	assert.Equal(t, 1080, auditAsJSON(t, 0, "", path).Operations)
}

func TestReplaySaysThatItNeedsATrace(t *testing.T) {
	folder := saveJob(t, 3, 50, "app")
	for arg, what := range map[string]string{folder: "a directory", filepath.Join(folder, "rank-0.json"): "a rank's figures"} {
		status, _, stderr := fairmatch(t, "", "replay", arg)
		assert.Equal(t, 2, status)
		assert.Contains(t, stderr, arg+": this is "+what+": want one rank's trace, such as the rank-0.trace.jsonl")
	}
}

func TestThePageMayLieInTheFolderButReplacesNoFileOfTheJob(t *testing.T) {
	folder := saveJob(t, 3, 50, "app")
	for _, arg := range []string{folder, filepath.Join(folder, "rank-0.json")} {
		auditAsJSON(t, 0, "", arg, "--html", filepath.Join(folder, "report.html"))
		status, _, stderr := fairmatch(t, "", "audit", arg, "--html", filepath.Join(folder, "rank-1.json"))
		assert.Equal(t, 2, status)
		assert.Contains(t, stderr, "would overwrite")
	}
	for _, name := range []string{"rank-0.html", "report.json"} {
		require.NoError(t, os.WriteFile(filepath.Join(folder, name), nil, 0o600))
		auditAsJSON(t, 0, "", folder, "--html", filepath.Join(folder, name))
	}
}

func TestADashIsStandardInputThoughAFolderHasThatName(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.Mkdir("-", 0o777))
	assert.Equal(t, 1, auditAsJSON(t, 0, `{"op":"probe","comm":0,"source":1,"tag":0,"match":null}`, "-").Operations)
}

func TestAnIllegalAnswerFailsAJob(t *testing.T) {
	folder := t.TempDir()
	require.NoError(t, rankfile.File{Size: 1, Policy: "weighted", State: rankfile.Finalized, Traced: true, OmittedServed: map[int]int{0: 1}}.Write(folder))
	require.NoError(t, os.WriteFile(filepath.Join(folder, rankfile.TraceName(0)), []byte(`{"op":"probe","comm":0,"source":0,"tag":0,"match":7}`), 0o600))
	auditAsJSON(t, 1, "", folder)
	auditAsJSON(t, 1, "", folder, "--max-bypass=9")
}

func TestThePageHasTheCommandThatRepeatsItAndItsFailureIsTheCommands(t *testing.T) {
	job := saveJob(t, 3, 5, "app")
	t.Chdir(t.TempDir())
	require.NoError(t, os.Rename(job, "job"))
	require.NoError(t, os.WriteFile("trace", []byte(`{"op":"probe","comm":0,"source":1,"tag":0,"match":null}`), 0o600))
	for _, input := range []string{"job", "trace"} {
		for _, flags := range []string{" --html page", " --max-bypass 7 --html page"} {
			auditAsJSON(t, 0, "", strings.Fields(input+flags)...)
			page, err := os.ReadFile("page")
			require.NoError(t, err)
			assert.Contains(t, string(page), "fairmatch audit "+input+flags)
		}
		for _, page := range []string{"", "no/such/page", input} {
			status, stdout, _ := fairmatch(t, "", "audit", input, "--html", page)
			assert.Equal(t, 2, status, page)
			assert.Empty(t, stdout, page)
		}
	}
}

func TestAVerdictThatCannotBePrintedIsAnError(t *testing.T) {
	reader, closed := io.Pipe()
	require.NoError(t, reader.Close())
	trace, job := tracePath("openmpi-two-tags"), saveJob(t, 3, 50, "app")
	for _, args := range [][]string{{"audit", trace, "--max-bypass=0"}, {"audit", job}, {"replay", trace}, {"replay", trace, "--json"}} {
		var stderr strings.Builder
		assert.Equal(t, 2, execute(t.Context(), args, nil, closed, &stderr), args)
		assert.Contains(t, stderr.String(), "closed pipe")
	}
}

// A remover removes its folder when it is written to.
type remover struct {
	strings.Builder
	folder string
}

func (r *remover) Write(p []byte) (int, error) {
	r.Builder.Write(p)
	return len(p), os.RemoveAll(r.folder)
}

func TestAPageWhoseFolderGoesDuringTheAuditIsAnError(t *testing.T) {
	for _, empty := range []string{"-", saveJob(t, 2, 0, "app")} { // so there is a warning before the page is saved
		var stdout strings.Builder
		stderr := remover{folder: t.TempDir()}
		page := filepath.Join(stderr.folder, "page")
		assert.Equal(t, 2, execute(t.Context(), []string{"audit", empty, "--html", page}, strings.NewReader(""), &stdout, &stderr))
		assert.Contains(t, stderr.String(), "fairmatch: --html: open "+page)
		assert.Empty(t, stdout.String())
	}
}
