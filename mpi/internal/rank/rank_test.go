package rank

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/mpijob/mpienv"
	"github.com/fairmatch/fairmatch/internal/mpijob/rankfile"
	"github.com/fairmatch/fairmatch/internal/trace"
	"github.com/fairmatch/fairmatch/internal/trace/audit"
	"github.com/fairmatch/fairmatch/match"
	"github.com/fairmatch/fairmatch/policies"
)

func begin(t require.TestingT, s mpienv.Settings, job rankfile.File, log io.Writer) *Rank {
	r, err := New(s, nil, log)
	require.NoError(t, err)
	require.NoError(t, r.Begin(job, ""))
	return r
}

func end(t require.TestingT, r *Rank) (file rankfile.File) {
	r.End(rankfile.Finalized)
	text, err := os.ReadFile(filepath.Join(r.recorder.settings.Out, rankfile.Name(r.recorder.file.Rank)))
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &file))
	return file
}

func locked(r *Rank, f func()) {
	r.Lock()
	defer r.Unlock()
	f()
}

// starve has the library answer source 1 so many times, while source 2 is seen to wait.
func starve(r *Rank, c *Comm, times int) {
	locked(r, func() {
		c.Waiting(PatternOf(7, 0), Message{Source: 2, Tag: 7})
		for range times {
			m := Message{Source: 1, Tag: 7}
			c.Answered(PatternOf(7, 0), m)
			c.Answered(PatternOf(7, 0), m) // a probe and its receive are one choice
			c.Complete(1, 0, m)
		}
	})
}

func TestTheFileKeepsTheLeastFairOfTheFreedCommunicators(t *testing.T) {
	r := begin(t, mpienv.Settings{Policy: "native", Out: t.TempDir()}, rankfile.File{Size: 1}, io.Discard)
	const comms, unfair = 500, 250
	for i := range comms {
		c := r.Open(Group{Name: fmt.Sprint("step ", i), Size: 3, WorldRanks: []int{10, 11, 12}})
		if starve(r, c, 1); i == unfair {
			starve(r, c, 99)
		}
		r.Close(c)
	}
	file := end(t, r)
	require.Len(t, file.Comms, 32)
	assert.Equal(t, comms-keptFreed, file.OmittedComms)
	assert.Equal(t, comms-keptFreed, file.OmittedServed[11])
	worst := file.Comms[keptFreed-1]
	assert.Equal(t, "step 250", worst.Name)
	assert.Equal(t, 100, worst.Sources[1].Worst.Count)
	assert.True(t, worst.Sources[1].Worst.Waiting)
	assert.Nil(t, worst.Sources[0].Worst)
}

func TestADirectedReceiveEndsTheWaitWhenItIsPosted(t *testing.T) {
	r := begin(t, mpienv.Settings{Policy: "native", Out: t.TempDir()}, rankfile.File{Size: 1}, io.Discard)
	c := r.Open(Group{Size: 3, World: true})
	starve(r, c, 3)
	locked(r, func() {
		c.Post(1, 2, 7)
		for range 100 {
			c.Answered(PatternOf(7, 0), Message{Source: 1, Tag: 7})
			c.Complete(2, 0, Message{Source: 1, Tag: 7})
		}
	})
	assert.Equal(t, 3, end(t, r).Comms[0].Sources[1].Worst.Count)
}

func TestWithNoFolderAnObservedRankSaysWhomItStarved(t *testing.T) {
	limit := audit.Limit{}.For(2)
	for times, want := range map[int]string{
		limit:     "",
		limit + 1: `fairmatch: rank 4 starved 1 sender on communicator 1 "rows": a message from source 2 with tag 7 was passed over at least 21 times`,
	} {
		var log strings.Builder
		r := begin(t, mpienv.Settings{Policy: "native"}, rankfile.File{Rank: 4, Size: 5}, &log)
		starve(r, r.Open(Group{Name: "rows", Size: 3}), times)
		r.End(rankfile.Finalized)
		said, _, _ := strings.Cut(log.String(), ";")
		assert.Equal(t, want, said)
	}
}

func TestTheSummaryHasALineForEachCommunicatorAndNamesItsWorstSender(t *testing.T) {
	comm := func(number int, counts ...int) (c rankfile.Comm) {
		c.Number = number
		for source, count := range counts {
			c.Sources = append(c.Sources, rankfile.Source{Source: source, Worst: &rankfile.Bypass{Count: count, Tag: 7}})
		}
		return c
	}
	var log strings.Builder
	summarize(&log, rankfile.File{Rank: 4, Comms: []rankfile.Comm{comm(1, 50, 51, 53, 53, 52), comm(2, 10), comm(3, 11)}})
	const advice = " times; for a full report, add --out FOLDER and run: fairmatch audit FOLDER\n"
	assert.Equal(t, `fairmatch: rank 4 starved 4 senders on communicator 1 "": a message from source 2 with tag 7 was passed over at least 53`+advice+
		`fairmatch: rank 4 starved 1 sender on communicator 3 "": a message from source 0 with tag 7 was passed over at least 11`+advice, log.String())
}

func TestARunReplacesALargerOneAndNothingElse(t *testing.T) {
	folder := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(folder, "notes.txt"), nil, 0o666))
	for rank := range 7 {
		end(t, begin(t, mpienv.Settings{Policy: "weighted", Out: folder, Trace: true}, rankfile.File{Rank: rank, Size: 7}, io.Discard))
	}
	for rank := range 2 {
		end(t, begin(t, mpienv.Settings{Policy: "native", Out: folder}, rankfile.File{Rank: rank, Size: 2}, io.Discard))
	}
	entries, err := os.ReadDir(folder)
	require.NoError(t, err)
	var names []string
	for _, e := range entries {
		names = append(names, e.Name())
	}
	assert.Equal(t, []string{"notes.txt", "rank-0.json", "rank-1.json"}, names)
}

func TestBadSettingsAreRefused(t *testing.T) {
	for _, c := range []struct {
		settings mpienv.Settings
		own      match.Policy
		want     string
	}{
		{mpienv.Settings{Policy: "round-robbin"}, nil, `did you mean "round-robin"`},
		{mpienv.Settings{Policy: "all"}, nil, `unknown policy "all"`},
		{mpienv.Settings{Policy: "native", Out: t.TempDir(), Trace: true}, nil, "native cannot give a trace"},
		{mpienv.Settings{Policy: "weighted", Trace: true}, nil, "a trace needs a folder"},
		{mpienv.Settings{Policy: "./mine.so"}, nil, "the policy in ./mine.so: there is none: call mpi.Use from an init function"},
		{mpienv.Settings{Policy: "./mine.so"}, policies.Weighted(policies.Shares{Quantum: -1}), "bad quantum -1"},
	} {
		_, err := New(c.settings, c.own, io.Discard)
		assert.ErrorContains(t, err, c.want)
	}
}

func TestAWeightFollowsItsProcess(t *testing.T) {
	weighted := policies.Weighted(policies.Shares{Weights: map[int]int{3: 4}})
	r, err := New(mpienv.Settings{Policy: "./mine.so"}, weighted, io.Discard)
	require.NoError(t, err)
	require.ErrorContains(t, r.Begin(rankfile.File{Size: 3}, ""), "rank 3")
	require.NoError(t, r.Begin(rankfile.File{Size: 4}, ""))

	c := r.Open(Group{Size: 4, WorldRanks: []int{3, -1, -1, 0}})
	for id := range 400 {
		require.NoError(t, c.Arrive(Message{Source: id % 4}, uint64(id+4)))
	}
	served := make([]int, 4)
	for range 70 {
		id, err := c.Ask(trace.Post, match.AnySource, match.AnyTag)
		require.NoError(t, err)
		served[id%4]++
	}
	assert.Equal(t, []int{40, 10, 10, 10}, served)
}

func TestAProcessOfAnotherJobGetsARankThatNoSettingNames(t *testing.T) {
	spy := &renumbered{Policy: policies.RoundRobin()}
	r, err := New(mpienv.Settings{Policy: "./mine.so"}, spy, io.Discard)
	require.NoError(t, err)
	require.NoError(t, r.Begin(rankfile.File{Size: 4}, ""))
	r.Close(r.Open(Group{Size: 4, World: true}))
	group := Group{Size: 4, WorldRanks: []int{-1, 3, -1, 0}}
	r.Close(r.Open(group))
	r.End(rankfile.Finalized)
	assert.Equal(t, [][]int{{4, 3, 6, 0}}, spy.calls)
	assert.Equal(t, []int{-1, 3, -1, 0}, group.WorldRanks)
}

type renumbered struct {
	match.Policy
	calls [][]int
}

func (*renumbered) ValidateSize(int) error { return nil }

func (p *renumbered) Renumber(old []int) match.Policy {
	p.calls = append(p.calls, old)
	return p.Policy
}

type named struct {
	match.Policy
	name string
}

func (p named) String() string { return p.name }

func TestAUsersPolicyGoesByItsOwnNameOrElseByItsFiles(t *testing.T) {
	plain := struct{ match.Policy }{policies.RoundRobin()}
	for _, c := range []struct {
		own  match.Policy
		want string
	}{{named{plain, "tenants"}, "tenants"}, {plain, "mine.so"}, {named{plain, "native"}, "mine.so"}} {
		r, err := New(mpienv.Settings{Policy: "lib/mine.so", Out: t.TempDir()}, c.own, io.Discard)
		require.NoError(t, err)
		require.NoError(t, r.Begin(rankfile.File{Size: 1}, ""))
		assert.Equal(t, c.want, end(t, r).Policy)
	}
}

func TestARankAsksOnlyForWhatItsSettingsNeed(t *testing.T) {
	type needs struct{ observes, records, memoryless, worldRanks bool }
	for settings, want := range map[mpienv.Settings]needs{
		{Policy: "round-robin"}:                     {memoryless: true},
		{Policy: "shared-cursor"}:                   {},
		{Policy: "shared-cursor", Out: t.TempDir()}: {records: true, worldRanks: true},
		{Policy: "./ranked.so"}:                     {memoryless: true, worldRanks: true},
		{Policy: "native"}:                          {observes: true, records: true, worldRanks: true},
	} {
		r, err := New(settings, &renumbered{Policy: policies.RoundRobin()}, io.Discard)
		require.NoError(t, err)
		assert.Equal(t, want, needs{r.Observes(), r.Records(), r.Memoryless(), r.NeedsWorldRanks()}, settings)
	}
}
