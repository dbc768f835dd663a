package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/inspect"
	"github.com/fairmatch/fairmatch/internal/inspect/agent"
	"github.com/fairmatch/fairmatch/internal/testkit/jobtest"
)

// hungJob has ranks 0 and 1 wait for each other, and 38 more for rank 0. It lasts until ctx ends.
func hungJob(ctx context.Context, t *testing.T) (id string) {
	id = agent.JobID(rand.Text())
	var ranks sync.WaitGroup
	comms := jobtest.Local(t, 40)
	t.Cleanup(ranks.Wait)
	for rank, c := range comms {
		c.SetName("<img src=x>\x1b\u202e")
		a, err := agent.Start(inspect.EndpointOf(c.Endpoint()), id, rank, c.Size(), time.Time{})
		require.NoError(t, err)
		ranks.Go(func() {
			defer a.Close()
			_, _ = c.Recv(ctx, max(0, 1-rank), 7, nil)
		})
		require.Eventually(t, func() bool { return c.Endpoint().Counters().Blocked == 1 }, time.Minute, time.Millisecond)
	}
	return id
}

func TestAnInspectionInABrowser(t *testing.T) {
	browser, file := startBrowser(t), filepath.Join(t.TempDir(), "job.html")
	status, _, stderr := fairmatch(t, "", "inspect", hungJob(t.Context(), t), "--html", file, "--timeout=1m")
	require.Zero(t, status, stderr)
	require.NoError(t, chromedp.Do(browser, chromedp.EmulateViewport(390, 800), chromedp.Navigate("file://"+filepath.ToSlash(file))))
	type shown struct {
		Headline, Findings string
		Nodes, Arrows      []string
		Images, Rows       int
		Overflows          bool
	}
	page, err := chromedp.Run(browser, chromedp.Evaluate[shown](`(() => {
		const all = selector => [...document.querySelectorAll(selector)], label = g => g.querySelector("text").textContent;
		const nodeAt = p => label(all("#graph g").find(g => {
			const centre = g.transform.baseVal[0].matrix;
			return Math.hypot(centre.e - p.x, centre.f - p.y) < 45;
		}));
		return {
			Headline: all("h1")[0].textContent, Findings: all(".findings")[0].textContent, Nodes: all("#graph g").map(label),
			Arrows: all("#graph > path").map(a => nodeAt(a.getPointAtLength(0)) + ">" + nodeAt(a.getPointAtLength(a.getTotalLength()))),
			Images: all("img").length, Rows: all("tbody tr").length, Overflows: document.documentElement.scrollWidth > innerWidth,
		};
	})()`))
	require.NoError(t, err)
	assert.Contains(t, page.Findings, `rank 0 in recv from rank 1, tag 7, on communicator "<img src=x>\x1b\u202e"`)
	assert.Equal(t, shown{"Cycle: ranks 0, 1", page.Findings, []string{"0", "1", "2-39"}, []string{"0>1", "1>0", "2-39>0"}, 0, 40, false}, page)
}

// A screen calls a function after each write.
type screen struct {
	text    strings.Builder
	written func()
}

func (s *screen) Write(b []byte) (int, error) {
	defer s.written()
	return s.text.Write(b)
}

func TestInspectWritesOneReportAsTextOrAsJSON(t *testing.T) {
	id := hungJob(t.Context(), t)
	status, stdout, stderr := fairmatch(t, "", "inspect", id, "--timeout=1m")
	assert.Zero(t, status, stderr)
	assert.Regexp(t, `(?s)^cycle: ranks 0, 1 .*\n40 ranks: 40 blocked[^\n]*\n$`, stdout)

	_, stdout, _ = fairmatch(t, "", "inspect", id, "--timeout=1m", "--json")
	var report inspect.Report
	require.NoError(t, json.Unmarshal([]byte(stdout), &report))
	assert.Len(t, report.Ranks, 40)
}

func TestWatchRefreshesUntilTheJobEnds(t *testing.T) {
	ctx, end := context.WithCancel(t.Context())
	defer end()
	var out screen
	out.written = func() {
		if strings.Count(out.text.String(), "40 ranks: 40 blocked") == 2 {
			end()
		}
	}
	var stderr strings.Builder
	assert.Zero(t, execute(t.Context(), []string{"inspect", "--watch", hungJob(ctx, t)}, os.Stdin, &out, &stderr))
	assert.Equal(t, "The job has no rank left on this host.\n", stderr.String())
	assert.NotContains(t, out.text.String(), "\x1b")
}

func TestInspectListsTheJobsThatCouldBeMeant(t *testing.T) {
	a, b := hungJob(t.Context(), t), hungJob(t.Context(), t)
	for want, args := range map[string][]string{"name a job": {"inspect"}, `no job of yours on this host is "x y"`: {"inspect", "x y"}} {
		status, _, stderr := fairmatch(t, "", args...)
		assert.Equal(t, 2, status)
		for _, part := range []string{want, "\n  " + a, "\n  " + b} {
			assert.Contains(t, stderr, part)
		}
	}
}

func TestOneJobIsListedInTheSingularAndOfferedToTheShell(t *testing.T) {
	id := hungJob(t.Context(), t)
	job, err := chooseJob([]string{id})
	require.NoError(t, err)
	assert.Equal(t, "is:\n  "+job.String(), listJobs([]agent.Job{job}))
	assert.Equal(t, "are:\n  "+job.String()+"\n  "+job.String(), listJobs([]agent.Job{job, job}))

	_, stdout, _ := fairmatch(t, "", cobra.ShellCompRequestCmd, "inspect", "")
	assert.Contains(t, stdout, id+"\t"+job.Program+"\n")
	words, directive := offered(t, "inspect "+id+" ")
	assert.Empty(t, words)
	assert.Equal(t, cobra.ShellCompDirectiveNoFileComp, directive)
}

func TestInspectRefusesBadUsageBeforeItLooksForTheJob(t *testing.T) {
	for flag, want := range map[string]string{
		"--timeout=0":   "bad --timeout 0s: want more than 0",
		"--timeout=-1s": "bad --timeout -1s: want more than 0",
		"--html=":       "--html needs the name of a file",
		"another":       "accepts at most 1 arg(s), received 2",
	} {
		status, stdout, stderr := fairmatch(t, "", "inspect", "x y", flag)
		assert.Equal(t, []any{2, "", "fairmatch: " + want + "\n"}, []any{status, stdout, stderr})
	}
	_, _, stderr := fairmatch(t, "", "inspect", "x y", "--timeout=1ns")
	assert.Contains(t, stderr, "no job")
}

var ringJob, calmReport = agent.Job{ID: "0badcafe", Program: "ring"}, inspect.Report{Summary: "all is well"}

func TestEachFormOfAnInspection(t *testing.T) {
	line, err := json.Marshal(calmReport)
	require.NoError(t, err)
	indented, err := json.MarshalIndent(calmReport, "", "  ")
	require.NoError(t, err)
	page := filepath.Join(t.TempDir(), "job.html")
	synctest.Test(t, func(t *testing.T) {
		heading := "ring, job 0badcafe, at " + time.Now().Format("15:04:05")
		for in, want := range map[inspection]string{
			{}:                        "all is well\n",
			{watch: true}:             heading + "\nall is well\n\n",
			{json: true}:              string(indented) + "\n",
			{json: true, watch: true}: string(line) + "\n",
		} {
			var out strings.Builder
			require.NoError(t, in.show(ringJob, calmReport, &out))
			assert.Equal(t, want, out.String())

			_, closed := io.Pipe()
			require.NoError(t, closed.Close())
			in.html = page
			assert.ErrorIs(t, in.show(ringJob, calmReport, closed), io.ErrClosedPipe)
		}
		assert.NoFileExists(t, page)

		require.NoError(t, inspection{html: page}.show(ringJob, calmReport, io.Discard))
		text, err := os.ReadFile(page)
		require.NoError(t, err)
		for _, want := range []string{heading, "fairmatch inspect 0badcafe", "all is well"} {
			assert.Contains(t, string(text), want)
		}
	})
}

func TestWatchFindsRanksThatComeLaterAndEndsWithCtrlC(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	var out screen
	var times []time.Time
	out.written = func() {
		if times = append(times, time.Now()); len(times) == 2 {
			interrupt()
		}
	}
	in, before := inspection{watch: true, timeout: time.Minute}, agent.Job{ID: hungJob(t.Context(), t), Size: 40}
	require.NoError(t, in.run(ctx, before, &out, &out))
	assert.Regexp(t, `(?s)no rank on this host could pass the question on.*40 ranks: 40 blocked`, out.text.String())
	assert.GreaterOrEqual(t, times[1].Sub(times[0]), time.Second)

	assert.ErrorIs(t, in.run(ctx, before, &out, &out), context.Canceled, "in the middle of a look")
	assert.Len(t, times, 2)
}
