package htmlreport

import (
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/fairmatch/fairmatch/internal/inspect"
)

func inspection(r inspect.Report) func(io.Writer) error {
	return func(w io.Writer) error { return WriteInspection(w, r, "job", "fairmatch inspect") }
}

func TestThePageOfAnInspection(t *testing.T) {
	r := inspect.Report{Summary: "9 ranks.", Findings: []inspect.Finding{
		{Kind: inspect.Deadlock, Ranks: []int{4, 0}, Text: "They wait for each other.", Details: []string{"In <recv>.", "For long."}},
		{Kind: inspect.FlowControl, Ranks: []int{0, 2}, Text: "Sends are held."},
		{Kind: inspect.Waiting, Ranks: []int{2, 3}, Text: "They wait."},
	}}
	// Ranks 7 and 8 are alike, and rank 1 waits for itself.
	for rank, waitsFor := range [][]int{{4}, {1}, {6}, {7, 8}, {0}, {2}, nil, nil, nil} {
		r.Ranks = append(r.Ranks, inspect.Rank{Rank: rank, State: inspect.Blocked, WaitsFor: waitsFor})
	}
	first := &r.Ranks[0]
	first.Host, first.PID, first.Waited, first.Unexpected, first.Held, first.Waits = "node", 1, 1234*time.Millisecond, 2000, 3, []string{"a", "b", "c", "d"}
	r.Ranks[1].Waited = 1
	assertPage(t, "inspect.txt", inspection(r))
}

func TestTheHeadlineIsTheGravestFinding(t *testing.T) {
	for want, findings := range map[string][]inspect.Finding{
		"No rank is held up":               nil,
		"Passed over: rank 3":              {{Kind: inspect.PassedOver, Ranks: []int{3}}},
		"Silent: ranks 1, 3, 5 and 1 more": {{Kind: inspect.Silent, Ranks: []int{7, 5, 3, 1}}},
	} {
		assert.Contains(t, bodyOf(t, inspection(inspect.Report{Findings: findings})), "<h1>"+want+"</h1>")
	}
}

func TestARankHasTheColourOfItsGravestFinding(t *testing.T) {
	assert.Equal(t, map[int]string{1: "starves", 2: "starves", 3: "unfair"}, rankClasses(inspect.Report{Findings: []inspect.Finding{
		{Kind: inspect.Cycle, Ranks: []int{1, 2, 3}}, {Kind: inspect.Silent, Ranks: []int{1}}, {Kind: inspect.Gone, Ranks: []int{3, 4}},
		{Kind: inspect.PassedOver, Ranks: []int{2}},
	}}))
}

func TestRanksThatAreAlikeShareACircleWithAShortLabel(t *testing.T) {
	graphOf := func(states string) *graph {
		var r inspect.Report
		for rank, state := range states {
			r.Ranks = append(r.Ranks, inspect.Rank{Rank: rank, State: inspect.State(state)})
		}
		return waitGraph(r)
	}
	assert.Equal(t, &graph{Side: 340, Radius: 40, Nodes: []node{
		{"", "4 ranks", "a", 80, 170, []int{0, 2, 4, 6}}, {"", "1, 7, 8", "b", 170, 80, []int{1, 7, 8}},
		{"", "3, 5, 11", "c", 260, 170, []int{3, 5, 11}}, {"", "9, 10, 12", "d", 170, 260, []int{9, 10, 12}},
	}}, graphOf("abacacabbddcd"))
	assert.Equal(t, "3 ranks", graphOf("aaaaaaaaaabbab").Nodes[1].Label, `"10, 11, 13" is too long`)
}
