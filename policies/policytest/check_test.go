package policytest_test

import (
	"bytes"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/policyname"
	"github.com/fairmatch/fairmatch/internal/trace/audit"
	"github.com/fairmatch/fairmatch/internal/trace/replay"
	"github.com/fairmatch/fairmatch/internal/trace/tracefile"
	"github.com/fairmatch/fairmatch/match"
	"github.com/fairmatch/fairmatch/policies"
	"github.com/fairmatch/fairmatch/policies/policytest"
)

var seeds = flag.Uint64("seeds", 10, "the number of seeds on which each faulty policy must be caught")

var longSearch = policytest.LongSearch

var (
	safety         = policytest.Promises{}
	bound          = policytest.Promises{MaxBypass: func(senders int) int { return senders - 1 }}
	agree          = policytest.Promises{ProbesAgree: true}
	acrossArrivals = policytest.Promises{ProbesAgreeAcrossArrivals: true}
	equalShares    = policytest.Promises{Shares: &policytest.Shares{}}

	// A longer search begins with the same programs, so it finds what this one does.
	soon = policytest.WithPrograms(450)

	numberedStep = regexp.MustCompile(`(?m)^ +\d+\. `)
)

const passedOver, illegal, disagrees, unequal = "breaks its bound", "illegal answer", "changes its answer", "keep to its shares"

type falseClaims map[string]struct {
	policy   match.Policy
	promises policytest.Promises
	want     string
}

func (claims falseClaims) areCaught(t *testing.T, seeds uint64, options ...policytest.Option) {
	steps := func(story string) int { return len(numberedStep.FindAllString(story, -1)) }
	for name, c := range claims {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			longest := ""
			for seed := uint64(1); seed <= seeds; seed++ {
				err := policytest.Verify(c.policy, c.promises, append(slices.Clip(options), policytest.WithSeed(seed))...)
				require.ErrorContains(t, err, c.want, "seed %d", seed)
				require.ErrorContains(t, err, fmt.Sprintf("(seed %d)", seed))
				if steps(err.Error()) > steps(longest) {
					longest = err.Error()
				}
			}
			t.Logf("the longest story has %d steps: %s", steps(longest), longest)
			assert.Positive(t, steps(longest))
			assert.LessOrEqual(t, steps(longest), 15)
		})
	}
}

func TestCatchesTheKnownFaultsOnEverySeed(t *testing.T) {
	falseClaims{
		"lowest-rank claiming a bound":             {policies.LowestRank(), bound, passedOver},
		"shared-cursor claiming a bound":           {policies.SharedCursor(), bound, passedOver},
		"shared-cursor claiming that probes agree": {policies.SharedCursor(), agree, disagrees},
		"near miss: " + string(oneCursor):          {oneCursor, bound, passedOver},
		"near miss: " + string(movesOnEvery):       {movesOnEvery, bound, passedOver},
		"near miss: " + string(movesOnAnyMessage):  {movesOnAnyMessage, bound, passedOver},
		string(neverForgets):                       {neverForgets, safety, illegal},
		string(panicsOnWrap):                       {panicsOnWrap, safety, "panics"},
	}.areCaught(t, *seeds, soon)
}

func TestCatchesOtherFalseClaims(t *testing.T) {
	longSearch(t)
	shares := func(s policytest.Shares) policytest.Promises { return policytest.Promises{Shares: &s} }
	weights := func(w map[int]int) policytest.Promises {
		return shares(policytest.Shares{Weight: func(source int) int { return max(w[source], 1) }})
	}
	oneLess := policytest.Promises{MaxBypass: func(senders int) int { return max(senders-2, 1) }}
	ofBytes := shares(policytest.Shares{Cost: func(size int) int { return size + 1 }, Quantum: 1024})
	falseClaims{
		"age-ordered claiming a bound":               {policies.AgeOrdered(), bound, passedOver},
		"round-robin claiming one less":              {policies.RoundRobin(), oneLess, passedOver},
		"round-robin claiming oldest first":          {policies.RoundRobin(), policytest.Promises{OldestFirst: true}, "oldest first"},
		"lowest-rank across arrivals":                {policies.LowestRank(), acrossArrivals, disagrees},
		string(movesOnChoice):                        {movesOnChoice, acrossArrivals, disagrees},
		string(staysOffChoice):                       {staysOffChoice, acrossArrivals, disagrees},
		string(offByOne):                             {offByOne, safety, illegal},
		string(sixtyFourRanks):                       {sixtyFourRanks, safety, illegal},
		string(putsOffLarge):                         {putsOffLarge, bound, passedOver},
		"round-robin claiming a weight for rank 255": {policies.RoundRobin(), weights(map[int]int{255: 8}), unequal},
		"age-ordered claiming equal shares":          {policies.AgeOrdered(), equalShares, unequal},
		"shared-cursor claiming equal shares":        {policies.SharedCursor(), equalShares, unequal},
		"round-robin claiming weights":               {policies.RoundRobin(), weights(map[int]int{1: 2}), unequal},
		"round-robin claiming shares of bytes":       {policies.RoundRobin(), ofBytes, unequal},
		"a weight that is a tenth out": {
			policies.Weighted(policies.Shares{Weights: map[int]int{1: 11}}), weights(map[int]int{1: 10}), unequal,
		},
	}.areCaught(t, max(*seeds/5, 1))
}

// The faulty policies are caught for their faults, and not for what they have in
// common with this one.
func TestPassesTheVariantWithNoFault(t *testing.T) {
	longSearch(t)
	promises := bound
	promises.ProbesAgreeAcrossArrivals, promises.Shares = true, equalShares.Shares
	policytest.Check(t, faithful, promises, policytest.WithPrograms(1000))
}

func TestHoldsAPolicyOnlyToWhatItClaims(t *testing.T) {
	longSearch(t)
	policytest.Check(t, staysOffChoice, agree, policytest.WithPrograms(300))
	policytest.Check(t, sixtyFourRanks, bound, policytest.WithPrograms(300), policytest.WithRanks(64))
	policytest.Check(t, faithful, bound, policytest.WithPrograms(100), policytest.WithRanks(2))
}

func TestBreaksAGenerousBound(t *testing.T) {
	longSearch(t)
	err := policytest.Verify(policies.SharedCursor(), policytest.Promises{MaxBypass: func(int) int { return 10_000 }})
	assert.ErrorContains(t, err, "the bound is 10000")
}

func TestCatchesAFaultThatNeedsACrowd(t *testing.T) {
	longSearch(t)
	err := policytest.Verify(shortSighted, bound)
	assert.ErrorContains(t, err, "each send with tag 0")
	assert.ErrorContains(t, err, "With 257 senders the bound is 256")
}

// A claim that no run is long enough to refute must not pass.
func TestBreaksOrRefusesGenerousShares(t *testing.T) {
	longSearch(t)
	claim := func(weight, quantum int) error {
		shares := policytest.Shares{Weight: func(int) int { return weight }, Quantum: quantum}
		return policytest.Verify(policies.LowestRank(), policytest.Promises{Shares: &shares}, policytest.WithPrograms(10))
	}
	assert.ErrorContains(t, claim(50, 100), unequal)
	assert.ErrorContains(t, claim(1, 1<<20), "is 1048576 messages: want 5000 at most")
	assert.ErrorContains(t, claim(1_000_000, 0), "is 1000000 messages")
}

func TestAPanicInAPromiseIsNotBlamedOnThePolicy(t *testing.T) {
	promises := policytest.Promises{Shares: &policytest.Shares{Weight: func(source int) int { return []int{1, 1, 1, 1}[source] }}}
	err := policytest.Verify(policies.RoundRobin(), promises)
	assert.ErrorContains(t, err, "policy round-robin cannot be checked")
	assert.ErrorContains(t, err, "A function in the promises panicked")
	assert.ErrorContains(t, err, "WithRanks(4)")
	policytest.Check(t, policies.RoundRobin(), promises, policytest.WithRanks(4), policytest.WithPrograms(200))
}

func TestCatchesStateSharedBetweenCommunicators(t *testing.T) {
	promises := policytest.Promises{MaxBypass: bound.MaxBypass}
	err := policytest.Verify(sharing{cursorPerTag{}}, promises)
	assert.ErrorContains(t, err, "on communicator 1")
	policytest.Check(t, building(func() match.Scheduler { return cursorPerTag{} }), promises, policytest.WithPrograms(300))
}

// cursorPerTag is round-robin whose cursors outlive their choosers.
type cursorPerTag map[int]*int

func (s cursorPerTag) Open(tag int) match.Chooser {
	c := faithful.NewScheduler().Open(tag).(*variantChooser)
	if s[tag] == nil {
		s[tag] = new(int)
	}
	c.cursor = s[tag]
	*c.cursor = 0
	return c
}

func TestReportsWhereAPolicyPanicked(t *testing.T) {
	err := policytest.Verify(panicsOnWrap, safety)
	assert.ErrorContains(t, err, "panic: runtime error: index out of range")
	assert.Regexp(t, `Choose\n.*faulty_test.go:\d+`, err.Error())

	err = policytest.Verify(building(func() match.Scheduler { panic("no scheduler today") }), safety)
	assert.ErrorContains(t, err, "panic: no scheduler today")

	err = policytest.Verify(building(func() match.Scheduler { return nil }), safety)
	assert.ErrorContains(t, err, "nil pointer")
}

func TestASeedTellsTheSameStoryAgain(t *testing.T) {
	stories := map[string]bool{}
	for seed := range uint64(3) {
		story := policytest.Verify(movesOnEvery, bound, soon, policytest.WithSeed(seed))
		require.EqualError(t, policytest.Verify(movesOnEvery, bound, soon, policytest.WithSeed(seed)), story.Error())
		_, steps, _ := bytes.Cut([]byte(story.Error()), []byte("\n"))
		stories[string(steps)] = true
	}
	assert.Greater(t, len(stories), 1, "the seed makes no difference")
}

// saved returns a failure's story and the audit of its trace, which is read as
// "fairmatch audit" reads it.
func saved(t *testing.T, policy match.Policy, promises policytest.Promises) (story string, report audit.Report, lines []byte) {
	path := filepath.Join(t.TempDir(), "failure.jsonl")
	failure := policytest.Verify(policy, promises, soon, policytest.WithTraceFile(path))
	require.ErrorContains(t, failure, "The trace is in "+path)
	lines, err := os.ReadFile(path)
	require.NoError(t, err)
	report, err = audit.Trace(tracefile.Read(path, bytes.NewReader(lines)))
	require.NoError(t, err)
	return failure.Error(), report, lines
}

func TestSavedTraceShowsTheStarvation(t *testing.T) {
	for _, policy := range []match.Policy{policies.LowestRank(), policies.SharedCursor(), oneCursor} {
		story, report, lines := saved(t, policy, bound)
		assert.Zero(t, report.Illegal)
		assert.GreaterOrEqual(t, len(report.Receipts), 20, "nobody starves unless others are served:\n%s", story)
		assert.Contains(t, story, fmt.Sprintf("from source %d was passed over %d times", report.WorstBypass.Source, report.MaxBypass))

		replayed, err := replay.Trace(tracefile.Read("saved", bytes.NewReader(lines)), []policyname.Named{{Policy: policy}})
		require.NoError(t, err)
		assert.Zero(t, replayed.Differences)
	}
}

func TestSavedTraceEndsOnTheOperationThatHadNoAnswer(t *testing.T) {
	for policy, answer := range map[variant]string{neverForgets: `\d \(illegal\)`, panicsOnWrap: "panic"} {
		story, report, lines := saved(t, policy, safety)
		assert.Regexp(t, `(?m)-> (.*, )?`+answer+`$`, story)
		require.Len(t, report.Findings, 1)
		assert.Equal(t, audit.MissedMessage, report.Findings[0].Kind)
		assert.Equal(t, bytes.Count(lines, []byte("\n")), report.Findings[0].Line)
	}
}

func TestAPassSavesNoTrace(t *testing.T) {
	path := filepath.Join(t.TempDir(), "failure.jsonl")
	policytest.Check(t, policies.LowestRank(), safety, policytest.WithTraceFile(path), policytest.WithPrograms(10))
	assert.NoFileExists(t, path)
}

// A failure of such a policy may not come again while its program is shrunk.
func TestCatchesAPolicyThatChoosesAtRandom(t *testing.T) {
	policytest.Check(t, atRandom, safety, policytest.WithPrograms(100))
	assert.ErrorContains(t, policytest.Verify(atRandom, agree, soon), disagrees)
	assert.ErrorContains(t, policytest.Verify(atRandom, bound, soon), passedOver)
}

// A tally counts the calls that choosers get.
type tally struct{ added, replaced, removed, chosen int }

type tallied struct {
	match.Chooser
	*tally
}

func (c tallied) Add(m match.Candidate)        { c.added++; c.Chooser.Add(m) }
func (c tallied) Replace(m, n match.Candidate) { c.replaced++; c.Chooser.Replace(m, n) }
func (c tallied) Remove(m match.Candidate)     { c.removed++; c.Chooser.Remove(m) }
func (c tallied) Choose() int                  { c.chosen++; return c.Chooser.Choose() }

func TestBenchmarkRunsEachCaseOnTheRealEngine(t *testing.T) {
	benchtime := flag.Lookup("test.benchtime").Value
	was := benchtime.String()
	require.NoError(t, benchtime.Set("5x"))
	defer func() { require.NoError(t, benchtime.Set(was)) }()

	var heard []*tally
	counted := building(func() match.Scheduler {
		heard = append(heard, new(tally))
		s, calls := policies.RoundRobin().NewScheduler(), heard[len(heard)-1]
		return opening(func(tag int) match.Chooser {
			if tag == match.AnyTag {
				return s.Open(tag)
			}
			return tallied{s.Open(tag), calls}
		})
	})
	fails := func(policy match.Policy) (failed bool) {
		testing.Benchmark(func(b *testing.B) {
			defer func() { failed = b.Failed() }()
			policytest.Benchmark(b, policy)
		})
		return failed
	}
	assert.False(t, fails(counted))
	var want []*tally
	for _, c := range []tally{{replaced: 5}, {added: 5, removed: 5}, {}} {
		for _, sources := range []int{1, 16, 256, 4096} {
			want = append(want, &tally{added: sources + c.added, replaced: c.replaced, removed: c.removed, chosen: 5})
		}
	}
	assert.Equal(t, want, heard)
	assert.True(t, fails(offByOne))
	assert.True(t, fails(nil))
}

func TestStoryOutlivesATraceThatCannotBeSaved(t *testing.T) {
	err := policytest.Verify(policies.LowestRank(), bound, soon, policytest.WithTraceFile(filepath.Join(t.TempDir(), "missing", "t")))
	assert.ErrorContains(t, err, "breaks its bound")
	assert.ErrorIs(t, err, fs.ErrNotExist)
}

type recorder struct {
	testing.TB
	said string
}

func (r *recorder) Error(args ...any) { r.said += fmt.Sprint(args...) }

func TestCheckFailsTheTest(t *testing.T) {
	r := &recorder{TB: t}
	policytest.Check(r, policies.LowestRank(), bound, soon)
	assert.Contains(t, r.said, "policy lowest-rank breaks its bound")
}

func TestBadArguments(t *testing.T) {
	p := policies.RoundRobin()
	always := func(n int) func(int) int { return func(int) int { return n } }
	refuse := func(_, _ int) error { return fs.ErrPermission }
	shares := func(s policytest.Shares) error { return policytest.Verify(p, policytest.Promises{Shares: &s}) }
	for want, err := range map[string]error{
		"the policy is nil":                               policytest.Verify(nil, safety),
		"bad quantum -1":                                  policytest.Verify(policies.Weighted(policies.Shares{Quantum: -1}), safety),
		"bad number of programs 0: want 1 or more":        policytest.Verify(p, safety, policytest.WithPrograms(0)),
		"bad number of ranks 1: want 2 to":                policytest.Verify(p, safety, policytest.WithRanks(1)),
		"bad largest size -1":                             policytest.Verify(p, safety, policytest.WithMaxSize(-1)),
		"bad bound -1 from MaxBypass(1): want 0 to 10000": policytest.Verify(p, policytest.Promises{MaxBypass: always(-1)}),
		"bad bound 10001 from MaxBypass(1)":               policytest.Verify(p, policytest.Promises{MaxBypass: always(10_001)}),
		"bad quantum -1 in the promised shares":           shares(policytest.Shares{Quantum: -1}),
		"SetWeight is promised without Shares":            policytest.Verify(p, policytest.Promises{SetWeight: refuse}),
		"SetWeight refuses each of 0 to 7":                policytest.Verify(p, policytest.Promises{Shares: equalShares.Shares, SetWeight: refuse}, policytest.WithPrograms(10)),
		"bad rank 1024 in the promised groups":            policytest.Verify(p, policytest.Promises{Groups: [][]int{{1024}}}),
		"rank 1 is in the promised groups 0 and 1":        policytest.Verify(p, policytest.Promises{Groups: [][]int{{1}, {1}}}),
		"bad promised priority 2 for tag -1":              policytest.Verify(p, policytest.Promises{Priorities: map[int]int{match.AnyTag: 2}}),
		"Shares.Weight(0) is 0: want 1 or more":           shares(policytest.Shares{Weight: always(0)}),
		"Shares.Cost(0) is 0: want 1 or more":             shares(policytest.Shares{Cost: func(size int) int { return size }}),
	} {
		assert.ErrorContains(t, err, want)
	}
}
