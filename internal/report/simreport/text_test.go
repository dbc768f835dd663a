package simreport

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/testkit/golden"
	"github.com/fairmatch/fairmatch/sim"
)

func textOf(t *testing.T, r Report, color bool) string {
	var text strings.Builder
	require.NoError(t, r.WriteText(&text, color))
	return text.String()
}

func TestEachVerdictHasItsColour(t *testing.T) {
	r := Report{Name: "Trial", Workload: "incast", About: "All ask.", Live: true, Runs: []Run{judged("a", "fair"), judged("b", "unfair"), judged("c", "starves")}}
	golden.Equal(t, "colour.txt", strings.ReplaceAll(textOf(t, r, true), "\x1b", "^["))
}

func TestAPictureFitsItsSendersAndItsLabel(t *testing.T) {
	senders := func(policy string, n int) Run { return runOf(policy, 1, slices.Repeat([]int{2}, n)...) }
	asksToo := senders("b", 2)
	asksToo.Asked[0] = true
	for want, runs := range map[string][]Run{
		"rank 1 [49 columns] 7":       {senders("a", 7)},
		"rank 1 [50 columns] 50":      {senders("a", 50)},
		"rank 1 [51 columns] 52":      {senders("a", 52)},
		"rank 1 [46 columns] 99":      {senders(strings.Repeat("a", 20), 99)},
		"rank 1 [25 columns] 99":      {senders(strings.Repeat("a", 50), 99)},
		"rank 1 [51 columns] highest": {senders("a", 2), senders("b", 4)},
		"lowest [50 columns] 2":       {senders("a", 2), asksToo},
	} {
		_, picture, _ := strings.Cut(textOf(t, Report{Runs: runs}, false), "or more\n")
		lines := strings.Split(picture, "\n")
		scale, row := strings.TrimSpace(strings.TrimSuffix(lines[0], "starved")), strings.Fields(lines[1])[1]
		assert.Equal(t, want, fmt.Sprintf("%s [%d columns] %s", scale[:6], width(row), strings.TrimSpace(scale[6:])))
		assert.Len(t, scale, width(row), want)
	}
}

func TestOnlyAScreenOfRunsIsDrawn(t *testing.T) {
	r := Report{Sweep: "n"}
	for n := range 41 {
		r.Runs = append(r.Runs, sweepOf("n", "p", fmt.Sprint(n, " fair")).Runs...)
	}
	assert.NotContains(t, textOf(t, r, false), "by rank")
	r.Runs = r.Runs[:40]
	assert.Contains(t, textOf(t, r, false), "by rank")
}

func TestATableIsSplitOnlyPast80Columns(t *testing.T) {
	rowsOf := func(labelWidth int) (widths []int) {
		label := strings.Repeat("p", labelWidth)
		text := textOf(t, Report{Runs: []Run{judged(label, "fair")}}, false)
		assert.NotContains(t, text, label+"\n\n", "each part has at least one column")
		for line := range strings.SplitSeq(text, "\n") {
			if strings.HasPrefix(line, label+"  ") && !strings.Contains(line, "none") {
				widths = append(widths, width(line))
			}
		}
		return widths
	}
	assert.Equal(t, []int{80}, rowsOf(21))
	assert.Equal(t, []int{72, 31}, rowsOf(22))
	assert.Len(t, rowsOf(79), 8)
}

func TestALineIsBrokenOnlyPast80Columns(t *testing.T) {
	long := strings.Repeat("é", 76)
	assert.Equal(t, "a b "+long+"\n  c "+long+"\n  de\n  "+long+"\n  fg", wrap(strings.Join([]string{"a b", long, "c", long, "de", long, "fg"}, " "), "  "))
	assert.Equal(t, long+long, wrap(long+long, "  "))
}

func TestABarIsTheMeanOfItsColumn(t *testing.T) {
	assert.Equal(t, "▁▁▂▃▄▅▆▇██", bars([]int{1, 14, 15, 30, 40, 50, 60, 74, 75, 81}, 10, 80))
	assert.Equal(t, "▁▃▆", bars([]int{1, 0, 8, 7, 9}, 3, 10.5))
	assert.Equal(t, "▁", bars([]int{0, 0, 1}, 1, 8))
}

func TestALongRunOfRayIsDrawnInSixtyColumns(t *testing.T) {
	run := judged("p", "fair")
	run.Intervals = slices.Repeat([]sim.Interval{{Replies: 8, OwnRequests: 1}}, 61)
	assert.Contains(t, textOf(t, Report{Workload: "ray", Runs: []Run{run}}, false),
		"\np\n  own requests "+strings.Repeat("▁", 60)+"    1\n  replies      "+strings.Repeat("█", 60)+"    8\nThe log")
	run.Intervals = run.Intervals[:1]
	assert.Contains(t, textOf(t, Report{Workload: "ray", Runs: []Run{run}}, false), "  replies      █ ")
}

func TestAnInterruptionSaysWhatIsMissing(t *testing.T) {
	r := sweepOf("n", "p", "1 fair; 2 fair")
	assert.Empty(t, r.InterruptionNote())
	r.Interrupted = true
	assert.Equal(t, "Interrupted.", r.InterruptionNote())
	r.Omitted = 1
	assert.True(t, strings.HasSuffix(textOf(t, r, false), ".\n\nInterrupted. Left out, as they had not ended: 1 run.\n"))
	r.Runs[0].Interrupted, r.Runs[0].Elapsed, r.Runs[0].Settings.Duration, r.Omitted = true, 1234567, time.Second, 0
	assert.Equal(t, "Interrupted: the figures of p, n 1 cover 1.23ms of 1s.", r.InterruptionNote())
}

func TestAContrastOfStreamsIsAddedOnlyIfNothingIsWorse(t *testing.T) {
	r := Report{Runs: []Run{judged("a", "fair").sending(even("x", 0), even("y", 0)), judged("b", "fair").sending(even("x", 99), even("y", 0))}}
	assert.True(t, strings.HasSuffix(textOf(t, r, false), ".\n\n"+r.Headline()+"\n"))
	r.Runs[0].Starved = []int{2}
	assert.NotContains(t, textOf(t, r, false), "Nobody starves")
}

func TestAReportThatCannotBeWrittenIsAnError(t *testing.T) {
	reader, w := io.Pipe()
	gone := errors.New("the reader has gone")
	require.NoError(t, reader.CloseWithError(gone))
	r := Report{Runs: []Run{judged("a", "fair")}}
	assert.ErrorIs(t, r.WriteText(w, false), gone)
	assert.ErrorIs(t, r.WriteCSV(w), gone)
}
