package rank

import (
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/mpijob/mpienv"
	"github.com/fairmatch/fairmatch/internal/mpijob/rankfile"
	"github.com/fairmatch/fairmatch/internal/trace/tracefile"
)

func TestTheFileDescribesTheRankAndTheCommunicatorsThatItUsed(t *testing.T) {
	folder := t.TempDir()
	r, err := New(mpienv.Settings{Policy: " Round-Robin", Out: folder, Trace: true}, nil, io.Discard)
	require.NoError(t, err)
	require.NoError(t, r.Begin(rankfile.File{Rank: 1, Size: 4, Library: "MPICH 5", Program: "app"}, "job/2"))
	assert.FileExists(t, filepath.Join(folder, "spawned-job%2F2", "rank-1.json"), "from the start")

	r.Open(Group{Name: "idle", Size: 4})
	r.Close(r.Open(Group{Name: "idle and freed", Size: 4}))
	freed, world := r.Open(Group{Name: "freed", Size: 2, WorldRanks: []int{0, 3}}), r.Open(Group{Name: "world", Size: 4, World: true})
	locked(r, func() {
		freed.Complete(1, 0, from(1, 7))
		world.Complete(2, 0, from(2, 7))
		world.Post(3, 1, 7)
		world.Cancel(3)
	})
	r.Close(freed)

	file := end(t, r)
	host, _ := os.Hostname()
	assert.Equal(t, rankfile.File{
		Format: rankfile.Format, Version: 1, Rank: 1, Size: 4, Policy: "round-robin", Library: "MPICH 5", Program: "app", Host: host,
		Started: file.Started, Seconds: file.Seconds, State: rankfile.Finalized, Traced: true,
		Comms: []rankfile.Comm{
			{Name: "world", Size: 4, Sources: []rankfile.Source{{Source: 2, WorldRank: 2, Served: 1}}},
			{Number: 3, Name: "freed", Size: 2, Sources: []rankfile.Source{{Source: 1, WorldRank: 3, Served: 1}}},
		},
	}, file)
	text, err := os.ReadFile(filepath.Join(r.recorder.settings.Out, "rank-1.trace.jsonl"))
	require.NoError(t, err)
	assert.Equal(t, `{"op":"post","comm":0,"source":1,"tag":7,"id":1,"match":null}
{"op":"cancel","id":1,"cancelled":true}
`, string(text))
}

// It is written after the lock is released.
func TestASnapshotSharesNothingWithTheRank(t *testing.T) {
	r := begin(t, mpienv.Settings{Policy: "native"}, rankfile.File{Size: 1}, io.Discard)
	assert.Equal(t, []rankfile.Comm{}, r.recorder.snapshot().Comms, "which is not null in JSON")
	free := func(times int) {
		c := r.Open(Group{Size: 3})
		starve(r, c, times)
		r.Close(c)
	}
	for range keptFreed + 1 {
		free(1)
	}
	before := r.recorder.snapshot()
	r.End(rankfile.Finalized)
	require.True(t, r.mu.TryLock(), "a program with sessions may go on")
	r.mu.Unlock()
	free(2)
	assert.Equal(t, []int{1, 1}, []int{before.OmittedServed[1], before.Comms[0].Number})
}

func TestFreedCommunicatorsAreRankedByTheirBypassForEachSender(t *testing.T) {
	r := begin(t, mpienv.Settings{Policy: "native", Out: t.TempDir()}, rankfile.File{Size: 1}, io.Discard)
	crowded := r.Open(Group{Name: "crowded", Size: 3})
	starve(r, crowded, 4)
	locked(r, func() { crowded.Complete(1, 0, from(0, 7)) })
	r.Close(crowded)
	for range keptFreed {
		assert.Nil(t, end(t, r).OmittedServed)
		c := r.Open(Group{Size: 3})
		starve(r, c, 3)
		r.Close(c)
	}
	file := end(t, r)
	assert.Equal(t, 1, file.OmittedComms)
	assert.Equal(t, map[int]int{0: 1, 1: 4, 2: 0}, file.OmittedServed)
}

// lastWords is a log that ends the goroutine which writes to it.
type lastWords struct{}

func (lastWords) Write([]byte) (int, error) {
	runtime.Goexit()
	return 0, nil
}

func TestWhenTheFileIsWritten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		folder := t.TempDir()
		r := begin(t, mpienv.Settings{Policy: "native", Out: folder}, rankfile.File{Size: 1}, lastWords{})
		// The writer runs for as long as the process, unless it has something to say.
		defer func() {
			require.NoError(t, os.RemoveAll(folder))
			locked(r, func() {})
			time.Sleep(lastGap)
		}()
		// writtenAt lets some time pass, and returns the file's own age of the rank.
		writtenAt := func(after time.Duration) float64 {
			time.Sleep(after)
			synctest.Wait()
			file, err := rankfile.Read(filepath.Join(folder, "rank-0.json"))
			require.NoError(t, err)
			return file.Seconds
		}

		var now time.Duration
		for _, gap := range []time.Duration{50, 100, 200, 400, 800, 1000, 1000} {
			locked(r, func() {})
			now += gap * time.Millisecond
			assert.InDelta(t, now.Seconds(), writtenAt(gap*time.Millisecond), 1e-6, "while there is news")
		}
		for _, gap := range []time.Duration{1, 1, 1, 1, 1, 1, 1, 1, 2, 2, 2, 2, 3} {
			assert.InDelta(t, now.Seconds(), writtenAt(gap*time.Second-1), 1e-6, "not before an eighth of the idle time")
			now += gap * time.Second
			assert.InDelta(t, now.Seconds(), writtenAt(1), 1e-6)
		}
		late := writtenAt(10 * time.Minute)
		assert.InDelta(t, late+60, writtenAt(time.Minute), 1e-6, "once a minute at the least")
		assert.InDelta(t, late+660, writtenAt(10*time.Minute), 1e-6)

		r.End(rankfile.Exited)
		assert.Equal(t, writtenAt(0), writtenAt(2*time.Minute), "not after the end")
	})
}

func TestARankThatCannotWriteWarnsOnceAndGoesOn(t *testing.T) {
	var log strings.Builder
	folder := t.TempDir()
	r := begin(t, mpienv.Settings{Policy: "weighted", Out: folder, Trace: true}, rankfile.File{Rank: 2, Size: 3}, &log)
	r.End(rankfile.Finalized)
	require.NoError(t, os.Mkdir(filepath.Join(folder, ".rank-2.json"), 0o777))
	locked(r, func() { r.recorder.trace.arrive(tracefile.MaxComms, Message{}) })
	r.End(rankfile.Finalized)
	r.End(rankfile.Finalized)
	assert.Regexp(t, `^fairmatch: warning: the trace of rank 2 ends early: it has reached the most that audit and replay read
fairmatch: warning: rank 2 cannot update its figures: open .*rank-2.json: .*
$`, log.String())
}

func TestARankDoesNotBeginInAFolderThatItCannotPrepare(t *testing.T) {
	for obstacle, cause := range map[string]string{
		"spawned-a":                      "mkdir",
		"spawned-a/rank-2.json/x":        "remove",
		"spawned-a/rank-2.trace.jsonl/x": "open",
		"spawned-a/.rank-2.json/x":       "open",
	} {
		folder := t.TempDir()
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(folder, obstacle)), 0o777))
		require.NoError(t, os.WriteFile(filepath.Join(folder, obstacle), nil, 0o666))
		r, err := New(mpienv.Settings{Policy: "weighted", Out: folder, Trace: true}, nil, io.Discard)
		require.NoError(t, err)
		assert.ErrorContains(t, r.Begin(rankfile.File{Rank: 2, Size: 3}, "a"),
			"rank 2 cannot keep its figures: "+cause+" "+filepath.Join(folder, strings.TrimSuffix(obstacle, "/x"))+":")
	}
}
