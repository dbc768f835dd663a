package agreement_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/pml/internal/agreement"
)

// A lone rank is given each message by the test, and writes down what it sends.
type lone struct {
	agreement.Round
	t    *testing.T
	rank int
	lost []int
	sent []string
}

func (r *lone) Lost(rank int) bool         { return slices.Contains(r.lost, rank) }
func (r *lone) Report() *agreement.Message { return report(r.lost...) }
func (r *lone) NewID() uint64              { return 9 }

func (r *lone) Send(to int, m *agreement.Message) {
	r.sent = append(r.sent, fmt.Sprintf("%s to %d", describe(m), to))
}

func describe(m *agreement.Message) string {
	return []string{
		fmt.Sprint("report ", m.Ranks), "query", "probe", "alive", fmt.Sprintf("decision %d %v", m.ID, m.Ranks), fmt.Sprint("notice ", m.ID),
	}[m.Kind]
}

func bare(kind agreement.Kind) *agreement.Message { return &agreement.Message{Kind: kind} }
func notice(id uint64) *agreement.Message         { return &agreement.Message{Kind: agreement.Notice, ID: id} }

func report(lost ...int) *agreement.Message {
	return &agreement.Message{Kind: agreement.Report, Ranks: lost}
}

func decision(id uint64, out ...int) *agreement.Message {
	return &agreement.Message{Kind: agreement.Decision, ID: id, Ranks: out}
}

func (r *lone) hear(from int, m *agreement.Message, want string) {
	r.t.Helper()
	r.Hear(r.Send, from, m)
	require.Equal(r.t, want, strings.Join(r.sent, "; "))
	r.sent = nil
}

func (r *lone) advance(want string) {
	r.t.Helper()
	d, awaited := r.Advance(r, r.rank, size)
	outcome := fmt.Sprint("awaits ", awaited)
	if d != nil {
		require.Zero(r.t, awaited)
		outcome = "has " + describe(d)
	}
	require.Equal(r.t, want, strings.Join(append(r.sent, outcome), "; "))
	r.sent = nil
}

func TestARankReportsOnceToEachLeaderAndAnswersWhoeverHasAsked(t *testing.T) {
	r := &lone{t: t, rank: 3}
	r.hear(1, bare(agreement.Probe), "alive to 1")
	r.hear(1, bare(agreement.Alive), "")
	r.advance("report [] to 0; awaits 0")
	r.advance("awaits 0")
	r.lost = []int{0, 1}
	r.advance("report [0 1] to 2; awaits 2")
	r.hear(2, bare(agreement.Query), "")
	r.hear(4, report(), "")
	r.hear(2, decision(5, 0, 1, 3), "decision 5 [0 1 3] to 2; decision 5 [0 1 3] to 4")
	r.advance("notice 5 to 0; notice 5 to 1; has decision 5 [0 1 3]")
	r.advance("has decision 5 [0 1 3]")
	r.hear(4, decision(5), "")
	for _, kind := range []agreement.Kind{agreement.Report, agreement.Query, agreement.Probe} {
		r.hear(4, bare(kind), "decision 5 [0 1 3] to 4")
	}
}

func TestALeaderAsksEveryoneAndProbesEachDoubtfulRankOnce(t *testing.T) {
	r := &lone{t: t, rank: 1, lost: []int{0}}
	r.hear(3, report(0, 1, 4, size), "")
	r.advance("query to 2; query to 3; query to 4; awaits 2")
	r.hear(4, bare(agreement.Query), "") // which is no report
	r.hear(2, report(0, 4), "")
	r.advance("awaits 4")
	r.hear(4, report(), "")
	r.advance("probe to 4; awaits 4")
	r.advance("awaits 4")
	r.hear(4, bare(agreement.Alive), "")
	const d = "decision 9 [0 3 4]"
	r.advance(d + " to 3; " + d + " to 4; " + d + " to 2; " + d + " to 4; notice 9 to 0; notice 9 to 3; notice 9 to 4; has " + d)
}

func TestACutThatBothEndsReportCountsOnce(t *testing.T) {
	r := &lone{t: t}
	r.hear(1, report(2, 3), "")
	r.hear(2, report(1, 3), "")
	r.hear(3, report(), "")
	r.hear(4, report(), "")
	r.Advance(r, 0, size)
	for rank := 1; rank < size; rank++ {
		r.Hear(r.Send, rank, bare(agreement.Alive))
	}
	d, _ := r.Advance(r, 0, size)
	require.Equal(t, []int{2, 3}, d.Ranks, "each has two cuts, so the lowest stays")
}

func TestALeaderLeavesOutThoseThatItHasLostWithoutAProbe(t *testing.T) {
	r := &lone{t: t, lost: []int{4}}
	r.hear(1, report(2), "")
	r.hear(2, report(), "")
	r.hear(3, report(size), "")
	r.advance("query to 1; query to 2; query to 3; query to 4; probe to 2; awaits 2")
	r.hear(2, bare(agreement.Alive), "")
	const d = "decision 9 [2 4]"
	r.advance(d + " to 1; " + d + " to 2; " + d + " to 3; has " + d)
}

func TestOnlyAnotherDecisionAtARankThatRemainsOverrules(t *testing.T) {
	r := &lone{t: t, rank: 2}
	r.hear(1, notice(6), "")
	require.False(t, r.Overruled())
	r.hear(0, decision(5, 1), "")
	r.advance("has decision 5 [1]")
	r.hear(3, notice(5), "")
	require.False(t, r.Overruled())
	r.hear(4, decision(6), "notice 5 to 4")
	require.True(t, r.Overruled())
	r.advance("has decision 5 [1]")

	early := &lone{t: t, rank: 2}
	early.hear(1, notice(6), "")
	early.hear(0, decision(5), "")
	require.True(t, early.Overruled())
}
