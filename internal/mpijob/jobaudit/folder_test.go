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
	assert.NotContains(t, text, "deadlock")
	assertWarns(t, r, "rank-3.json: bad JSON at byte 16: unexpected end of JSON input; rank-5.json: the file says that it is rank 4's",
		"ranks 3-8 are missing", "rank 0 had not finished", "rank 1 called MPI_Abort", "rank 2 exited without")
}

func TestAFolderWithNothingToJudgeIsRefused(t *testing.T) {
	folder := t.TempDir()
	put(t, folder, ".rank-0.json", "{")
	assert.Contains(t, refusal(t, folder), "no rank's file in it")
	put(t, folder, "run1", "")
	assert.Contains(t, refusal(t, folder), "(it has run1)")
	put(t, folder, "run2", "")
	put(t, folder, "run3", "")
	assert.Contains(t, refusal(t, folder), "(it has run1, run2, run3)")
	put(t, folder, "run4", "")
	assert.Contains(t, refusal(t, folder), "(it has run1, run2, run3, and 1 more)")
	put(t, folder, "rank-0.json", "{}")
	assert.Contains(t, refusal(t, folder), "no rank's file can be read: rank-0.json: not a rank's file")
	path := filepath.Join(folder, "rank-0.json")
	assert.Equal(t, path+`: not a rank's file: it lacks "format": "fairmatch-rank"`, refusal(t, path))
	_, err := auditFolder(filepath.Join(folder, "gone"), audit.Limit{})
	assert.ErrorIs(t, err, os.ErrNotExist)
}

func TestManyMissingRanksAreCounted(t *testing.T) {
	var even []rankfile.File
	for _, f := range job(26, "native") {
		if f.Rank%2 == 0 {
			even = append(even, f)
		}
	}
	r, _ := judge(t, save(t, even...))
	assertWarns(t, r, "the figures of ranks 1, 3, 5, 7, 9, 11, 13, 15, 17, 19, 21, 23 and 1 more are missing")
}

func TestARankMayStartHalfAMinuteAfterAnotherLastWrote(t *testing.T) {
	for late, want := range map[time.Duration][]string{32 * time.Second: nil, 32*time.Second + 1: {"rank 1 last wrote well before"}} {
		files := job(2, "native")
		files[0].Started = files[0].Started.Add(late)
		r, _ := judge(t, save(t, files...))
		assertWarns(t, r, want...)
	}
}

func TestOmittedCommunicatorsAreCountedOverAllRanks(t *testing.T) {
	for second, want := range []string{"for 1 more", "for 2 more"} {
		files := job(2, "native")
		files[0].OmittedComms, files[1].OmittedComms = 1, second
		r, _ := judge(t, save(t, files...))
		assertWarns(t, r, want)
	}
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

	assert.Regexp(t, `different runs \(ranks 2-4 of 5 under native, .*; ranks 0, 1 of 5 under lowest-rank, `,
		refusal(t, save(t, append(old, later(job(5, "native"), time.Second)[2:]...)...)))

	r, _ = judge(t, save(t, append(later(job(5, "native"), -time.Second), job(4, "weighted")...)...))
	assertWarns(t, r, "files from a different, earlier run are left out: rank 4 of 5 under native, ")

	r, _ = judge(t, save(t, append(old, later(job(5, "lowest-rank"), time.Hour)[:2]...)...))
	assertWarns(t, r, "ranks 2-4 last wrote well before another rank started")
}

func TestOneFileIsJudgedByItself(t *testing.T) {
	folder := save(t, starvingJob(3)...)
	r, _ := judge(t, filepath.Join(folder, "rank-0.json"))
	assert.Equal(t, []int{2}, r.Starved)
	assert.Empty(t, r.Missing)
	assertWarns(t, r, "only what rank 0 of 3 received")

	r, _ = judge(t, filepath.Join(save(t, job(2, "native")...), "rank-1.json"))
	assertWarns(t, r, "only what rank 1 of 2 received")
	r, _ = judge(t, filepath.Join(save(t, job(1, "native")...), "rank-0.json"))
	assertWarns(t, r)
	r, text := judge(t, stored+"traced/rank-0.json")
	assert.Contains(t, text, "\nIllegal:      none in 1 trace\n")
	assert.NotContains(t, faults(r), "Illegal:")
}

func TestSpawnedJobsAreMentioned(t *testing.T) {
	folder := save(t, job(1, "native")...)
	require.NoError(t, os.Rename(save(t, starvingJob(3)...), filepath.Join(folder, "spawned-1")))
	r, _ := judge(t, folder)
	assert.Empty(t, r.Starved)
	assert.Equal(t, []string{"spawned-1"}, r.Spawned)
	assertWarns(t, r, "audit each subfolder by itself (spawned-1)")
}

const illegal = `{"op":"probe","comm":0,"source":1,"tag":0,"match":7}` + "\n"

func TestTracesAreAuditedForIllegalAnswers(t *testing.T) {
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
	assert.Equal(t, "3 answers broke the matching rules. Rank 0 starved 1 of 2 senders.", r.Headline())
	assert.Equal(t, []string{"Starved:", "Illegal:"}, faults(r))
	assert.Contains(t, text, "3 answers in 3 traces\n                rank-1.trace.jsonl: line 1: not-waiting: ")
	assertWarns(t, r, "rank 3 kept a trace, but", "rank 4 kept no trace in this run", "rank-1.trace.jsonl: line 2: the trace is cut off")
}

func TestEvenOneIllegalAnswerIsToBeReported(t *testing.T) {
	files := job(3, "round-robin")
	for rank := range files {
		files[rank].Traced = true
	}
	folder := save(t, files...)
	put(t, folder, rankfile.TraceName(0), "hello\n"+illegal)
	put(t, folder, rankfile.TraceName(1), illegal+"hello\n"+illegal)
	require.NoError(t, os.Mkdir(filepath.Join(folder, rankfile.TraceName(2)), 0o777))
	r, text := judge(t, folder)
	assert.Equal(t, "1 answer broke the matching rules. No sender starved.", r.Headline())
	assert.Contains(t, text, `
Illegal:      1 answer in 1 trace
                rank-1.trace.jsonl: line 1: not-waiting: probe (source 1, tag 0, comm 0) got message 7, which has not arrived
Try next:     An illegal answer is a fault in fairmatch or in the MPI library: report it, with that rank's trace.
`)
	assertWarns(t, r, "rank-2.trace.jsonl: this is a directory")
}

func TestATraceThatCannotBeOpenedIsNotCalledAbsent(t *testing.T) {
	files := job(1, "round-robin")
	files[0].Traced = true
	folder := save(t, files...)
	loop := filepath.Join(folder, rankfile.TraceName(0))
	if err := os.Symlink(loop, loop); err != nil {
		t.Skip(err)
	}
	r, _ := judge(t, folder)
	assert.False(t, r.Receivers[0].Traced)
	assertWarns(t, r, "a trace is judged only as far as it can be read: open "+loop+": ")
}

func TestIllegalAnswersAreListedUpToOneLimitForTheWholeJob(t *testing.T) {
	files := job(2, "round-robin")
	files[0].Traced, files[1].Traced = true, true
	folder := save(t, files...)
	put(t, folder, rankfile.TraceName(0), strings.Repeat(illegal, 600))
	put(t, folder, rankfile.TraceName(1), strings.Repeat(illegal, 600))
	r, text := judge(t, folder)
	assert.Len(t, r.Findings, 1000)
	assert.Contains(t, text, "... and 1,197 more\n")
}
