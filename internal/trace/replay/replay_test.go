package replay

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/policyname"
	"github.com/fairmatch/fairmatch/internal/trace"
	"github.com/fairmatch/fairmatch/internal/trace/tracefile"
	"github.com/fairmatch/fairmatch/match"
)

func arrive(comm int, id int64, source int) trace.Op {
	return trace.Op{Kind: trace.Arrive, Comm: comm, ID: id, Source: source, Match: trace.None}
}

func ask(kind trace.Kind, comm, source int, answer int64) trace.Op {
	return trace.Op{Kind: kind, Comm: comm, Source: source, Match: answer}
}

func replayUnder(policies []policyname.Named, ops ...trace.Op) (Report, error) {
	var text []byte
	for _, op := range ops {
		text = op.Append(text)
	}
	return Trace(tracefile.Read("test", bytes.NewReader(text)), policies)
}

func replayOps(t *testing.T, policy string, ops ...trace.Op) Report {
	policies, err := policyname.Parse(policy)
	require.NoError(t, err)
	report, err := replayUnder(policies, ops...)
	require.NoError(t, err)
	return report
}

func told(t *testing.T, r Report) string {
	var out strings.Builder
	require.NoError(t, r.WriteText(&out, "test"))
	return out.String()
}

func TestTheFiguresOfAllCommunicatorsArePutTogether(t *testing.T) {
	report := replayOps(t, "lowest-rank",
		arrive(7, 1, 3), arrive(7, 2, 1), arrive(7, 3, 1), ask(trace.Probe, 7, trace.Any, 2),
		ask(trace.Mprobe, 7, trace.Any, 2), ask(trace.Mprobe, 7, 1, 3), ask(trace.Mprobe, 7, 1, trace.None),
		arrive(7, 5, 2), ask(trace.Mprobe, 7, 2, 5),
		arrive(8, 4, 1), ask(trace.Post, 8, 1, 4), trace.Op{Kind: trace.Collect},
		trace.Op{Kind: trace.Post, Comm: 8, ID: 1, Source: trace.Any, Match: trace.None}, trace.Op{Kind: trace.Cancel, ID: 1, Cancelled: true},
	)
	assert.Equal(t, Report{Operations: 14, Receives: 5, DirectedReceives: 3, Runs: []Run{
		{Policy: "lowest-rank", MaxBypass: 1, MaxWait: 3, Served: []int{0, 3, 1, 0}, FirstDifferences: []Difference{}},
	}}, report)
}

func TestOnlyTheFirstDifferencesAreDescribed(t *testing.T) {
	run := replayOps(t, "round-robin", slices.Repeat([]trace.Op{ask(trace.Probe, 0, 1, 5)}, 11)...).Runs[0]
	assert.Equal(t, 11, run.Differences)
	require.Len(t, run.FirstDifferences, 10)
	assert.Equal(t, Difference{10, "probe (source 1, tag 0, comm 0)", "message 5, which has not arrived", "no match"}, run.FirstDifferences[9])
}

// wayward always chooses a source that has no message.
type wayward struct{ match.Chooser }

func (w wayward) NewScheduler() match.Scheduler { return w }
func (w wayward) Open(int) match.Chooser        { return w }
func (wayward) Add(match.Candidate)             {}
func (wayward) Choose() int                     { return 99 }

func TestAPolicysFaultEndsTheReplayAndNamesTheLine(t *testing.T) {
	for _, kind := range []trace.Kind{trace.Probe, trace.Mprobe, trace.Post} {
		_, err := replayUnder([]policyname.Named{{Policy: wayward{}}}, arrive(0, 1, 1), arrive(0, 2, 2), ask(kind, 0, trace.Any, 1))
		assert.ErrorContains(t, err, "line 3: ", kind)
	}
}

func TestTheTextOfARunThatAgrees(t *testing.T) {
	assert.Equal(t, `test: 1 operation

policy       differences  max bypass  max wait  served, from rank 0 up
round-robin            0           0         0  0 0
lowest-rank            0           0         0  0 0

No difference under round-robin, lowest-rank.
`, told(t, replayOps(t, "round-robin,lowest-rank", arrive(0, 1, 1))))
}

func TestTheTextOfRunsThatDiffer(t *testing.T) {
	run := Run{Policy: "mine", Differences: 4, MaxBypass: 5, MaxWait: 6, Served: []int{3, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12}}
	for line := range 4 {
		run.FirstDifferences = append(run.FirstDifferences, Difference{line + 1, "question", "this", "that"})
	}
	report := Report{Operations: 2, Differences: 1, Receives: 2, DirectedReceives: 1, Runs: []Run{run}}
	assert.Equal(t, `test: 2 operations

policy  differences  max bypass  max wait  served, from rank 0 up
mine              4           5         6  3 2 3 4 5 6 7 8 9 10 11 12

Under mine, the engine first differs here:
  line 1: question
    recorded: this
    replayed: that
  line 2: question
    recorded: this
    replayed: that
  line 3: question
    recorded: this
    replayed: that

Where answers differ, the figures are not what the program would have done under that policy.
The arrivals stay as recorded, so a sender that waited for an answer in the trace sends no more here.
The source stays as recorded in 1 of 2 receives, which name it: whoever they starved still starves.
To compare policies, simulate the workload with "sim".

The engine goes on from its own answers, so later differences may follow from the first.
A difference need not be a fault: "fairmatch audit" says whether the recorded answers are legal.
`, told(t, report))

	run.Served, run.ExactUnder = append(run.Served, 1), "older"
	report.Runs = append(report.Runs, run)
	text := told(t, report)
	assert.Contains(t, text, "  3 2 3 4 5 6 ... (13 ranks, 1 to 12 each)\n")
	assert.Equal(t, []int{2, 2}, []int{strings.Count(text, "  line "), strings.Count(text, "  line 1:")}, "one difference for each run")
	assert.NotContains(t, text, "need not be a fault")
}
