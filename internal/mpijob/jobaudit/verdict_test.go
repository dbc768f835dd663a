package jobaudit

import (
	"encoding/json"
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

// job returns the files of a job in which nothing was received.
func job(size int, policy string) (files []rankfile.File) {
	for rank := range size {
		files = append(files, rankfile.File{
			Format: rankfile.Format, Version: rankfile.Version, Rank: rank, Size: size, Policy: policy, Library: "MPICH 5.0.2",
			Program: "app", Started: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC), Seconds: 2, State: rankfile.Finalized,
		})
	}
	return files
}

func world(sources ...rankfile.Source) []rankfile.Comm { return []rankfile.Comm{{Sources: sources}} }

func served(rank, n int) rankfile.Source {
	return rankfile.Source{Source: rank, WorldRank: rank, Served: n}
}

// passedOver is a source whose one message still waits.
func passedOver(rank, times int) rankfile.Source {
	return rankfile.Source{
		Source: rank, WorldRank: rank, MaxWait: times, Waiting: 1,
		Worst:  &rankfile.Bypass{Count: times, Tag: 7, Pattern: 7, Seconds: 1.5, Waiting: true},
		Oldest: &rankfile.Oldest{Tag: 7, Seconds: 1.5, PassedOver: times},
	}
}

func put(t *testing.T, folder, name, text string) {
	require.NoError(t, os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600))
}

func save(t *testing.T, files ...rankfile.File) string {
	folder := t.TempDir()
	for _, f := range files {
		text, err := json.Marshal(f)
		require.NoError(t, err)
		put(t, folder, rankfile.Name(f.Rank), string(text))
	}
	return folder
}

func judge(t *testing.T, path string) (r Report, text string) {
	return judgeUnder(t, path, audit.Limit{})
}

func judgeUnder(t *testing.T, path string, limit audit.Limit) (r Report, text string) {
	r, err := Audit(path, limit)
	require.NoError(t, err)
	var out strings.Builder
	require.NoError(t, r.WriteText(&out, "run"))
	return r, out.String()
}

func TestTheVerdictSaysWhoStarvedWhomAndWhatToTry(t *testing.T) {
	files := job(5, "lowest-rank")
	late := passedOver(1, 21)
	late.WorldRank, late.Served, late.Waiting, late.Oldest = 4, 3, 0, nil
	late.Worst.Waiting, late.Worst.Pattern = false, rankfile.AnyTag
	files[0].Comms = world(served(1, 1000), passedOver(2, 1000), passedOver(3, 30))
	files[2].Comms = []rankfile.Comm{
		{Sources: []rankfile.Source{served(1, 5), served(3, 5), served(4, 5)}},
		{Number: 3, Name: "workers", Sources: []rankfile.Source{served(0, 21), late, served(2, 0)}},
	}
	files[3].Comms = world(rankfile.Source{Source: 1, WorldRank: 1, Waiting: 4, Oldest: &rankfile.Oldest{Tag: 9, Seconds: 0.25}})
	files[4].OmittedComms, files[4].OmittedServed = 2, map[int]int{0: 100}

	r, text := judge(t, save(t, files...))
	assert.Equal(t, []int{2, 4}, r.Starved)
	assert.Equal(t, []int{121, 1005, 0, 5, 8}, r.Served)
	assert.Equal(t, []int{2*1139 + 6, 1000, 1000}, []int{r.Operations, r.MaxBypass, r.MaxWait})
	assert.Equal(t, `run: app on 5 ranks of MPICH 5.0.2, policy lowest-rank; 1,139 messages received in 2s

2 ranks starved 2 of 5 senders.

Starved:      rank 0 starved rank 2 on MPI_COMM_WORLD, where the limit is 30
                rank 2, tag 7: passed over 1,000 times, in 1.5s; never received
              rank 2 starved rank 4 on communicator 3 "workers", where the limit is 20
                rank 4 (1 in the communicator), tag 7: passed over 21 times for MPI_ANY_TAG, in 1.5s; received in the end
Worst wait:   rank 2 to rank 0 on MPI_COMM_WORLD: 1,000 other messages received meanwhile
Unasked:      these messages were left waiting because nothing asked for them
                rank 1 to rank 3 on MPI_COMM_WORLD, tag 9: for 250ms, with 3 more behind it
Illegal:      not checked, since there are no traces
`, text[:strings.Index(text, "Try next:")])
	require.Len(t, r.Advice, 2)
	assert.Contains(t, r.Advice[1], "No policy helps")
}

func TestAdviceFitsThePolicyAndTheCause(t *testing.T) {
	for _, c := range []struct {
		policy  string
		waitany bool
		times   int
		want    []string
	}{
		{"native", false, 9, []string{`Run the program under "fairmatch mpi"`}},
		{"native", true, 9, []string{"serve every request in turn", "MPI_Waitsome"}},
		{"lowest-rank", false, 9, []string{"Use --policy round-robin.*lowest waiting rank"}},
		{"shared-cursor", false, 9, []string{"Use --policy round-robin.*one cursor"}},
		{"age-ordered", false, 9, []string{"Use --policy round-robin.*older ones"}},
		{"mine", false, 9, []string{"Use --policy round-robin.*other sender.$"}},
		{"lowest-rank", true, 9, []string{"MPI_Waitsome"}},
		{"round-robin", false, 1, []string{"here allows 1: raise --max-bypass"}},
		{"round-robin", false, 2, []string{"a fault in fairmatch"}},
		{"round-robin", true, 9, []string{"MPI_Waitsome"}},
		{"lowest-rank", false, 0, nil},
	} {
		files, victim := job(3, c.policy), passedOver(2, c.times)
		victim.Worst.Waitany, victim.Oldest = c.waitany, nil
		files[0].Comms = world(served(1, 9), victim)
		r, text := judgeUnder(t, save(t, files...), audit.Limit{Fixed: true})
		require.Len(t, r.Advice, len(c.want), c)
		for i, want := range c.want {
			assert.Regexp(t, want, r.Advice[i])
			assert.Contains(t, text, r.Advice[i])
		}
		assert.Equal(t, c.waitany, strings.Contains(text, "times by MPI_Waitany"))
	}
}

func TestStarvationIsRuledOutOfAHangOnlyByExactFigures(t *testing.T) {
	for policy, want := range map[string]bool{"round-robin": true, "native": false} {
		files := job(2, policy)
		files[1].State = rankfile.Running
		_, text := judge(t, save(t, files...))
		assert.Equal(t, want, strings.Contains(text, "look for a deadlock"), policy)
	}
}

func TestNativeFiguresAreCalledLowerBoundsWhateverTheVerdict(t *testing.T) {
	for times, want := range map[int]string{20: "No sender was seen to starve.", 21: "Rank 0 starved at least 1 of 2 senders."} {
		files := job(3, rankfile.Native)
		files[0].Comms = world(served(1, 50), passedOver(2, times))
		r, text := judge(t, save(t, files...))
		assert.True(t, r.LowerBounds)
		assert.Equal(t, want, r.Headline())
		assert.Contains(t, text, "is a lower bound")
		assert.Contains(t, text, "passed over at least 2")
	}
}

func TestTheNextMessageOfABacklogIsNotUnasked(t *testing.T) {
	for oldest, want := range map[rankfile.Oldest]int{{Tag: 7, Seconds: 0.01}: 0, {Tag: 8, Seconds: 0.01}: 1, {Tag: 7, Seconds: 5}: 1} {
		files, last := job(3, "round-robin"), served(1, 20)
		last.Waiting, last.Oldest = 100, &oldest
		files[0].Comms = world(last, passedOver(2, 1))
		r, _ := judge(t, save(t, files...))
		assert.Len(t, r.Unasked, want, oldest)
	}
}

func TestASenderOfAnotherJobIsStarvedButHasNoWorldRank(t *testing.T) {
	files, foreign := job(2, "lowest-rank"), passedOver(5, 99)
	foreign.WorldRank = -1
	files[0].Comms = []rankfile.Comm{{Number: 1, Sources: []rankfile.Source{served(1, 99), foreign}}}
	r, text := judge(t, save(t, files...))
	assert.Empty(t, r.Starved)
	assert.Equal(t, 1, r.StarvationsTotal)
	assert.Equal(t, "Rank 0 starved a sender of another job.", r.Headline())
	assert.Contains(t, text, "another job's rank 5, tag 7")
}

func TestUsersTextCannotControlATerminal(t *testing.T) {
	const name = "\x1b[2J\nStarved: none\u202e"
	files := job(3, name)
	files[0].Program, files[0].Library = name, name
	files[0].Comms = []rankfile.Comm{{Name: name, Sources: []rankfile.Source{served(1, 99), passedOver(2, 99)}}}
	_, text := judge(t, save(t, files...))
	assert.Equal(t, 5, strings.Count(text, `"\x1b[2J\nStarved: none\u202e"`), "three in the first line, and two of the communicator")
	assert.NotContains(t, text, "\x1b")
}

func TestThousandsOfRanksFitOnAScreen(t *testing.T) {
	const size = 4096
	files := job(size, "lowest-rank")
	for rank := range files {
		var sources []rankfile.Source
		for i := 1; i <= 11; i++ {
			sources = append(sources, passedOver((rank+i)%size, 1000+rank))
		}
		files[rank].Comms = world(sources...)
	}
	r, text := judge(t, save(t, files...))
	assert.Len(t, r.Starved, size)
	assert.Equal(t, 11*size, r.StarvationsTotal)
	require.Len(t, r.Starvations, MaxListed)
	assert.Equal(t, []int{size - 1, size - 1 - MaxListed/11}, []int{r.Starvations[0].Receiver, r.Starvations[MaxListed-1].Receiver})
	assert.Contains(t, text, "rank 4095 starved ranks 0-10 on")
	assert.Contains(t, text, "and 4,093 more pairs")
	assert.Less(t, strings.Count(text, "\n"), 25)
}
