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
	assert.Equal(t, []Source{
		{Source: 0, Served: 121},
		{Source: 1, Served: 1005, Waiting: 4},
		{Source: 2, Waiting: 1, MaxBypass: 1000, MaxWait: 1000, Starved: true},
		{Source: 3, Served: 5, Waiting: 1, MaxBypass: 30, MaxWait: 30},
		{Source: 4, Served: 8, MaxBypass: 21, MaxWait: 21, Starved: true},
	}, r.Sources)
	assert.Equal(t, Receiver{State: rankfile.Finalized, MaxBypass: 1000, Starves: true}, r.Receivers[0])
	assert.Equal(t, []string{"Starved:", "Starved:"}, faults(r))
	assertWarns(t, r, "of the freed communicators the files keep only the least fair, and for 2 more only the messages received")
}

// faults returns the labels of the paragraphs that tell of one.
func faults(r Report) (labels []string) {
	for _, p := range r.Paragraphs() {
		if p.Fault {
			labels = append(labels, p.Label)
		}
	}
	return labels
}

func TestTheJSONOfAnIdleJobHasEmptyLists(t *testing.T) {
	r, _ := judge(t, save(t, job(1, "weighted")...))
	text, err := json.Marshal(r)
	require.NoError(t, err)
	assert.JSONEq(t, `{"operations":0,"illegal":0,"max_bypass":0,"max_wait":0,"starved":[],"served":[0],
		"size":1,"policy":"weighted","library":"MPICH 5.0.2","program":"app","seconds":2,"lower_bounds":false,
		"starvations":[],"starvations_total":0,"unasked":[],"unasked_total":0,"worst_bypass":null,"worst_wait":null,"sources":[],
		"receivers":[{"rank":0,"host":"","state":"finalized","max_bypass":0,"starves":false,"traced":false}],
		"illegal_answers":[],"missing":[],"spawned":[],"warnings":[],"advice":[]}`, string(text))
}

func TestAFairJobsVerdictClaimsNoMoreThanItsFiguresShow(t *testing.T) {
	for policy, want := range map[string]string{"round-robin": `
No sender starved.

Starved:      none: no message was passed over more than 10 times per sender on its communicator
Worst bypass: rank 2 to rank 0 on MPI_COMM_WORLD, tag 7: passed over 2 times, in 1.5s; never received
Worst wait:   rank 1 to rank 0 on communicator 4: 9 other messages received meanwhile; it was never passed over, so the program was not asking for it, or not taking it
Unasked:      these messages were left waiting because nothing asked for them
                rank 2 to rank 0 on communicator 4, tag 9: for 4s, with 1 more behind it
                rank 1 to rank 0 on communicator 4, tag 9: for 3s
Illegal:      not checked, since there are no traces
`, "native": `
No sender was seen to starve.

Starved:      none seen: no message was seen to be passed over more than 10 times per sender on its communicator
Worst bypass: rank 2 to rank 0 on MPI_COMM_WORLD, tag 7: passed over at least 2 times, in 1.5s; never received
Worst wait:   rank 1 to rank 0 on communicator 4: at least 9 other messages received meanwhile
Unasked:      these messages were left waiting, and nothing was seen to ask for them
                rank 2 to rank 0 on communicator 4, tag 9: for at least 4s, with 1 more behind it
                rank 1 to rank 0 on communicator 4, tag 9: for at least 3s
Illegal:      not checked, since there are no traces
Lower bounds: the policy native finds waiting messages by sampling, so each count and time is a lower bound
`} {
		left := func(rank int) rankfile.Source {
			return rankfile.Source{Source: rank, WorldRank: rank, MaxWait: 9, Waiting: rank, Oldest: &rankfile.Oldest{Tag: 9, Seconds: float64(2 + rank)}}
		}
		files := job(3, policy)
		files[1].Seconds, files[1].Program = 5, "another"
		files[0].Comms = append(world(passedOver(2, 2), passedOver(1, 2)), rankfile.Comm{Number: 4, Sources: []rankfile.Source{left(1), left(2)}})
		files[2].Comms = world(served(1, 1))
		r, text := judge(t, save(t, files...))
		assert.Equal(t, "run: app on 3 ranks of MPICH 5.0.2, policy "+policy+"; 1 message received in 5s\n"+want, text[:strings.Index(text, "Try next:")])
		assert.Equal(t, Source{Source: 1, Served: 1, Waiting: 2, MaxBypass: 2, MaxWait: 9}, r.Sources[0])
		assert.Empty(t, faults(r))
	}
}

func TestTheWorstStarvationsAreToldFirstAndTheRestCounted(t *testing.T) {
	files := job(5, "lowest-rank")
	for receiver, times := range []int{100, 400, 200, 300} {
		foreign := passedOver(7, times+1)
		foreign.WorldRank = -1
		files[receiver].Comms = world(passedOver(0, times), foreign, passedOver(4, times+2))
		files[4].Comms = append(files[4].Comms, rankfile.Comm{Number: receiver, Name: "MPI_COMM_WORLD", Sources: []rankfile.Source{
			{Waiting: 1, Oldest: &rankfile.Oldest{Seconds: float64(times / 100)}},
		}})
	}
	r, text := judge(t, save(t, files...))
	assert.Contains(t, text, `
Starved:      rank 1 starved ranks 0, 4 and 1 rank of another job on MPI_COMM_WORLD, where the limit is 30
                rank 4, tag 7: passed over 402 times, in 1.5s; never received
                another job's rank 7, tag 7: passed over 401 times, in 1.5s; never received
                ... and 1 more
              rank 3 starved `)
	assert.Contains(t, text, `
                another job's rank 7, tag 7: passed over 201 times, in 1.5s; never received
                ... and 1 more
              ... and 1 more pair of a receiver and a communicator; see --json
`)
	assert.Contains(t, text, `nothing asked for them
                rank 0 to rank 4 on communicator 1 "MPI_COMM_WORLD", tag 0: for 4s
                rank 0 to rank 4 on communicator 3 "MPI_COMM_WORLD", tag 0: for 3s
                rank 0 to rank 4 on communicator 2 "MPI_COMM_WORLD", tag 0: for 2s
                ... and 1 more
`)
	assert.Len(t, faults(r), 4)
}

func TestOneCommunicatorsStarvationsGetSixLines(t *testing.T) {
	files := job(8, "lowest-rank")
	files[0].Comms = world()
	for rank := 1; rank <= 7; rank++ {
		files[0].Comms[0].Sources = append(files[0].Comms[0].Sources, passedOver(rank, 100))
	}
	_, text := judge(t, save(t, files...))
	assert.Regexp(t, `the limit is 70\n( +rank [1-6], .*\n){6} +\.\.\. and 1 more\n`, text)
}

func TestRoundRobinIsJudgedOnEveryCommunicator(t *testing.T) {
	for times, want := range map[int]string{2: "here allows 2: raise", 3: "a fault in fairmatch"} {
		files := job(4, "round-robin")
		files[0].Comms = world(served(1, 9), served(2, 9), passedOver(3, times))
		files[1].Comms = world(served(2, 9), passedOver(3, 1))
		r, _ := judgeUnder(t, save(t, files...), audit.Limit{Fixed: true})
		require.Len(t, r.Advice, 1)
		assert.Contains(t, r.Advice[0], want)
	}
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
		{"weighted", false, 9, []string{"Use --policy round-robin.*whole quantum"}},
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
	for name, c := range map[string]struct {
		policy  string
		served  int
		oldest  rankfile.Oldest
		other   rankfile.Bypass // shows what was asked for
		unasked bool
	}{
		"next":                  {"weighted", 1, rankfile.Oldest{Tag: 7, Seconds: 0.99}, rankfile.Bypass{Pattern: 7}, false},
		"next for a second":     {"weighted", 1, rankfile.Oldest{Tag: 7, Seconds: 1}, rankfile.Bypass{Pattern: 7}, true},
		"of another tag":        {"weighted", 1, rankfile.Oldest{Tag: 8}, rankfile.Bypass{Pattern: 7}, true},
		"next for any tag":      {"weighted", 1, rankfile.Oldest{Tag: 8}, rankfile.Bypass{Pattern: rankfile.AnyTag}, false},
		"beside a list":         {"weighted", 1, rankfile.Oldest{Tag: 8}, rankfile.Bypass{Pattern: rankfile.AnyTag, Waitany: true}, true},
		"a source's first":      {"weighted", 0, rankfile.Oldest{Tag: 7}, rankfile.Bypass{Pattern: 7}, true},
		"its first, just found": {"native", 0, rankfile.Oldest{Tag: 7}, rankfile.Bypass{Pattern: 7}, false},
		"passed over":           {"weighted", 0, rankfile.Oldest{Tag: 8, PassedOver: 1}, rankfile.Bypass{Pattern: 7}, false},
	} {
		files, last := job(3, c.policy), served(1, c.served)
		last.Waiting, last.Oldest = 100, &c.oldest
		files[0].Comms = world(last, rankfile.Source{Source: 2, WorldRank: 2, Worst: &c.other})
		r, text := judge(t, save(t, files...))
		assert.Equal(t, c.unasked, len(r.Unasked) == 1, name)
		assert.Equal(t, c.unasked, strings.Contains(text, "Unasked:"), name)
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
	assert.Contains(t, text, "rank 0 starved 1 rank of another job on communicator 1,")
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
	assert.Equal(t, `"caf\xe9"`, printable("caf\xe9"))
	assert.Equal(t, "café au lait", printable("café au lait"))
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

func TestATallyKeepsFewFiguresWhileItReads(t *testing.T) {
	f := job(2, "lowest-rank")[0]
	tl := newTally(f, audit.Limit{})
	r := &tl.report
	r.Starvations, r.Unasked = make([]Starvation, 2*MaxListed), make([]Unasked, 2*MaxListed-2)
	for _, want := range []int{2*MaxListed + 1, MaxListed} {
		f.Comms, f.OmittedServed = world(passedOver(1, 99)), map[int]int{1: 1}
		tl.add(f)
		assert.Equal(t, want, len(r.Starvations))
	}
	assert.Equal(t, job(2, "lowest-rank")[0], tl.files[0])
}
