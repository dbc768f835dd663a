package htmlreport

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/mpijob/jobaudit"
	"github.com/fairmatch/fairmatch/internal/mpijob/rankfile"
	"github.com/fairmatch/fairmatch/internal/trace/audit"
)

func TestThePageOfAnAudit(t *testing.T) {
	worst := audit.Delay{Message: 7, Source: 3, Count: 4, Line: 2}
	r := audit.Report{
		Operations: 12, Illegal: 2, Starved: []int{3}, Served: []int{0, 3, 1, 0}, MaxCollectWait: 1, CutOff: true, Limit: audit.Limit{Fixed: true, MaxBypass: 3},
		Starvations: []audit.Starvation{{Delay: worst, Limit: 3}}, Unasked: []audit.Unasked{{Message: 8, Source: 2, Tag: 5, Count: 2, Line: 6, Waiting: 1}},
		WorstWait: &audit.Delay{Message: 5, Source: 2, Count: 1, Line: 3, EndLine: 9}, WorstBypass: &worst,
		WorstCollectWait: &audit.CollectWait{Source: 1, Count: 1, Line: 4},
		Findings:         []audit.Finding{{Line: 10, Kind: audit.Overtaking, Explanation: "<it> overtook."}},
		Sources: []audit.Source{
			{Source: 1, Served: 3, MaxCollectWait: 1}, {Source: 2, Served: 1, Waiting: 1, MaxBypass: 1, MaxWait: 2},
			{Source: 3, Waiting: 2, MaxBypass: 4, MaxWait: 5, Starved: true},
		},
		Receipts: []audit.Receipt{{Source: 1}, {Source: 1}, {Source: 2}, {Source: 1}},
	}
	assertPage(t, "audit.txt", func(w io.Writer) error { return WriteAudit(w, r, "trace", "fairmatch audit trace") })
}

func TestAPageHasChartsAndWarningsOnlyIfThereIsSomethingToShow(t *testing.T) {
	assertPage(t, "nothing.txt", func(w io.Writer) error { return WriteAudit(w, audit.Report{}, "trace", "fairmatch audit trace") })
	one := audit.Report{Sources: []audit.Source{{}}, Served: []int{0}}
	assert.Contains(t, bodyOf(t, func(w io.Writer) error { return WriteAudit(w, one, "", "") }), "Who was served when")

	job := jobaudit.Report{Size: 1}
	write := func(w io.Writer) error { return WriteJob(w, job, "", "") }
	assert.NotRegexp(t, `warning|chart|lower bounds|starves`, bodyOf(t, write))
	job.Sources, job.Served, job.Warnings = []jobaudit.Source{{}}, []int{0}, []string{"one"}
	assert.Regexp(t, `(?s)>Warning: one.<.*passed over</span>`, bodyOf(t, write))
}

func TestThePageOfAJob(t *testing.T) {
	folder := t.TempDir()
	for rank, sources := range [][]rankfile.Source{
		{{Source: 2, WorldRank: 2, Served: 2, MaxWait: 11, Worst: &rankfile.Bypass{Count: 10}}},
		{{Source: 2, WorldRank: 2, Served: 4}, {Source: 3, WorldRank: 3, Served: 1, Waiting: 2, MaxWait: 91, Worst: &rankfile.Bypass{Count: 90, Waiting: true}}},
		nil, nil,
	} {
		text, err := json.Marshal(rankfile.File{
			Format: rankfile.Format, Version: rankfile.Version, Rank: rank, Size: 4, Policy: rankfile.Native, State: rankfile.Finalized,
			Program: "app", Library: "Some MPI", Comms: []rankfile.Comm{{Name: "work", Sources: sources}},
		})
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(filepath.Join(folder, rankfile.Name(rank)), text, 0o600))
	}
	r, err := jobaudit.Audit(folder, audit.Limit{})
	require.NoError(t, err)
	r.Warnings, r.Advice = []string{"one file is cut off", "another is missing"}, []string{"another policy"}
	assertPage(t, "job.txt", func(w io.Writer) error { return WriteJob(w, r, "out", "fairmatch audit out") })
}

func TestALongListOfFindingsIsCutShort(t *testing.T) {
	for _, tc := range []struct {
		r     audit.Report
		lines int
		last  string
	}{
		{audit.Report{Unasked: make([]audit.Unasked, 5)}, 5, "Waited because nothing asked for it:"},
		{audit.Report{Unasked: make([]audit.Unasked, 6)}, 6, "1 more:"},
		{audit.Report{Starvations: make([]audit.Starvation, 8)}, 6, "3 more:"},
		{audit.Report{Illegal: 20, Findings: make([]audit.Finding, 20)}, 20, "Line 0, :"},
		{audit.Report{Illegal: 21, Findings: make([]audit.Finding, 21)}, 21, "1 more illegal answer:"},
	} {
		findings := auditFindings(tc.r)
		assert.Len(t, findings, tc.lines)
		assert.Equal(t, tc.last, findings[len(findings)-1].Subject)
	}
	assert.Equal(t, "1 answer broke the matching rules. No source starved.", auditHeadline(audit.Report{Illegal: 1}))
}

func TestAWaitToBeCollectedIsUnfairPastTheDefaultLimit(t *testing.T) {
	for over, want := range []string{"fair", "unfair"} {
		r := audit.Report{Sources: make([]audit.Source, 30), WorstCollectWait: &audit.CollectWait{Count: audit.Limit{}.For(30) + over}}
		assert.Equal(t, want, auditFindings(r)[0].Class)
	}
}

func TestOfManySourcesTheTableHasThoseThatWaitedLongest(t *testing.T) {
	var r audit.Report
	for source := range 21 {
		r.Sources = append(r.Sources, audit.Source{Source: source, MaxWait: source / 2})
	}
	shown := func() string {
		table := sourceTable(r)
		return fmt.Sprint(table.Title, ": ", len(table.Rows), ", from ", table.Rows[0].Label, " to ", table.Rows[19].Label, ", in ", len(table.Rows[0].Cells), " columns")
	}
	assert.Equal(t, "The 20 sources that waited longest: 20, from 20 to 0, in 4 columns", shown())
	r.Sources = r.Sources[:20]
	assert.Equal(t, "Figures: 20, from 0 to 19, in 4 columns", shown())
}

func TestTheMapOfATraceHas10To80ColumnsAndUpTo128Rows(t *testing.T) {
	for _, tc := range []struct {
		receipts, last int
		cell           string
	}{
		{9, 2, "0..1 × 1.5..2.5"}, {10, 2, "0..2 × 1.5..2.5"}, {120, 2, "0..7 × 1.5..2.5"}, {799, 127, "0..10 × 126.5..127.5"},
		{800, 129, "0..11 × 127.5..129.5"}, {800, 128, "0..11 × 127.5..128.5"},
	} {
		// The last of three sources has only the first message.
		r := audit.Report{Served: make([]int, tc.last+1), Sources: []audit.Source{{}, {Source: 1}, {Source: tc.last}}, Receipts: make([]audit.Receipt, tc.receipts)}
		r.Receipts[0].Source = int32(tc.last)
		boxes := boxesOf(auditSections(r)[1].Panels[0].Chart.plot)
		assert.Contains(t, slices.Concat(boxes[serviceMapKey[1].Color], boxes[serviceMapKey[2].Color]), tc.cell)
		if tc.last == 128 {
			assert.Regexp(t, `× -0.5..1.5$`, boxes[serviceMapKey[2].Color][0], "two ranks to a row")
		}
	}
}
