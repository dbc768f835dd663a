package jobaudit

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/mpijob/rankfile"
	"github.com/fairmatch/fairmatch/internal/trace/audit"
)

func starvingJob(size int) []rankfile.File {
	files := job(size, "lowest-rank")
	files[0].Comms = world(served(1, 99), passedOver(2, 99))
	return files
}

func assertWarns(t *testing.T, r Report, want ...string) {
	t.Helper()
	require.Len(t, r.Warnings, len(want), r.Warnings)
	for i := range want {
		assert.Contains(t, r.Warnings[i], want[i])
	}
}

func refusal(t *testing.T, path string) string {
	t.Helper()
	_, err := Audit(path, audit.Limit{})
	require.Error(t, err)
	return err.Error()
}

func TestOtherFilesInTheFolderAreIgnored(t *testing.T) {
	folder := save(t, starvingJob(3)...)
	for _, name := range []string{".rank-1.json", "report.html", "rank-0.json.bak", "spawned-notes"} {
		put(t, folder, name, "{")
	}
	r, _ := judge(t, folder)
	assertWarns(t, r)
}

func TestWhatIsLeftOfAJobIsJudged(t *testing.T) {
	files := starvingJob(9)
	files[0].State, files[1].State, files[2].State = rankfile.Running, rankfile.Aborted, rankfile.Exited
	folder := save(t, files[:5]...)
	put(t, folder, "rank-3.json", `{"format":"fairm`)
	require.NoError(t, os.Rename(filepath.Join(folder, "rank-4.json"), filepath.Join(folder, "rank-5.json")))

	r, text := judge(t, folder)
	assert.Equal(t, []int{3, 4, 5, 6, 7, 8}, r.Missing)
	assert.Equal(t, "Rank 0 starved 1 of 2 senders, by the files of 3 of 9 ranks. The job had not finished.", r.Headline())
	assert.Contains(t, text, "; still waiting\n")
	assertWarns(t, r, "rank-3.json: bad JSON at byte 16: unexpected end of JSON input; rank-5.json: the file says that it is rank 4's",
		"ranks 3-8 are missing", "rank 0 had not finished", "rank 1 called MPI_Abort", "rank 2 exited without")
}

func TestAFolderWithNothingToJudgeIsRefused(t *testing.T) {
	folder := t.TempDir()
	put(t, folder, ".rank-0.json", "{")
	assert.Contains(t, refusal(t, folder), "no rank's file in it")
	put(t, folder, "run1", "")
	assert.Contains(t, refusal(t, folder), "(it has run1)")
	put(t, folder, "rank-0.json", "{}")
	assert.Contains(t, refusal(t, folder), "no rank's file can be read: rank-0.json: not a rank's file")
}

func TestALaterVersionIsRefused(t *testing.T) {
	files := starvingJob(3)
	files[2].Version++
	assert.Contains(t, refusal(t, save(t, files...)), "rank-2.json: the file has version 2")
}

func TestRunsAreNotMixed(t *testing.T) {
	later := func(files []rankfile.File, by time.Duration) []rankfile.File {
		for i := range files {
			files[i].Started = files[i].Started.Add(by)
		}
		return files
	}
	old := starvingJob(5)
	old[4].Comms = old[0].Comms

	r, _ := judge(t, save(t, append(old, later(job(3, "lowest-rank"), time.Second)...)...))
	assert.Equal(t, []int{0, 0, 0}, r.Served)
	assertWarns(t, r, "left out: ranks 3, 4 of 5 under lowest-rank, started 2026-01-02 03:04:05 UTC")

	assert.Regexp(t, `different runs \(ranks 0, 1 of 5 under native, .*; ranks 2-4 of 5 under lowest-rank, `,
		refusal(t, save(t, append(old, later(job(5, "native"), time.Second)[:2]...)...)))

	r, _ = judge(t, save(t, append(old, later(job(5, "lowest-rank"), time.Hour)[:2]...)...))
	assertWarns(t, r, "ranks 2-4 last wrote well before another rank started")
}

func TestOneFileIsJudgedByItself(t *testing.T) {
	folder := save(t, starvingJob(3)...)
	r, _ := judge(t, filepath.Join(folder, "rank-0.json"))
	assert.Equal(t, []int{2}, r.Starved)
	assert.Empty(t, r.Missing)
	assertWarns(t, r, "only what rank 0 of 3 received")
}

func TestSpawnedJobsAreMentioned(t *testing.T) {
	folder := save(t, job(1, "native")...)
	require.NoError(t, os.Rename(save(t, starvingJob(3)...), filepath.Join(folder, "spawned-1")))
	r, _ := judge(t, folder)
	assert.Empty(t, r.Starved)
	assert.Equal(t, []string{"spawned-1"}, r.Spawned)
	assertWarns(t, r, "audit each subfolder by itself (spawned-1)")
}

func TestTracesAreAuditedForIllegalAnswers(t *testing.T) {
	const illegal = `{"op":"probe","comm":0,"source":1,"tag":0,"match":7}` + "\n"
	files := starvingJob(5)
	for rank := range 4 {
		files[rank].Traced = true
	}
	folder := save(t, files...)
	put(t, folder, rankfile.TraceName(0), "")
	put(t, folder, rankfile.TraceName(1), illegal+illegal[:9])
	put(t, folder, rankfile.TraceName(2)+".gz", strings.Repeat(illegal, 2))
	put(t, folder, rankfile.TraceName(4), illegal)

	r, text := judge(t, folder)
	assert.Equal(t, 3, r.Illegal)
	assert.Contains(t, text, "3 answers in 3 traces\n                rank-1.trace.jsonl: line 1: not-waiting: ")
	assertWarns(t, r, "rank 3 kept a trace, but", "rank 4 kept no trace in this run", "rank-1.trace.jsonl: line 2: the trace is cut off")
}
