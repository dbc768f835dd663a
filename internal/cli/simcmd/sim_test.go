package simcmd

import (
	"context"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/cli"
	"github.com/fairmatch/fairmatch/internal/policyname"
	"github.com/fairmatch/fairmatch/internal/testkit/golden"
	"github.com/fairmatch/fairmatch/sim"
)

// execute runs a command line that begins with sim, and returns its status.
func execute(ctx context.Context, line string, stdout, stderr io.Writer, own ...Workload) int {
	root := &cobra.Command{Use: "fairmatch"}
	root.AddCommand(New(policyname.NewCatalog(), own...))
	return cli.Execute(ctx, root, strings.Fields(line), nil, stdout, stderr)
}

// replay runs the commands of a transcript, which follow "$ ", and expects the same output.
func replay(t *testing.T, name string) {
	var transcript strings.Builder
	for line := range strings.Lines(golden.Read(t, name)) {
		if command, ok := strings.CutPrefix(line, "$ "); ok {
			transcript.WriteString(line)
			var stderr strings.Builder // of a run that succeeds, it has only the progress, on a slow machine
			if status := execute(t.Context(), command, &transcript, &stderr); status != 0 {
				fmt.Fprintf(&transcript, "exit %d: %s", status, &stderr)
			}
			transcript.WriteString("\n")
		}
	}
	golden.Equal(t, name, transcript.String())
}

func TestReportsForATerminal(t *testing.T)           { replay(t, "text.txt") }
func TestReportsAsJSONAndCSV(t *testing.T)           { replay(t, "formats.txt") }
func TestHelpAndCompletion(t *testing.T)             { replay(t, "help.txt") }
func TestMistakesAreNamedAndCauseNoRun(t *testing.T) { replay(t, "mistakes.txt") }

const oneRun = "sim --ranks 2 --duration 20us --policy round-robin "

var progressLine = regexp.MustCompile(".*% done, .*\n")

// outcome returns the status, and all that was printed but for the progress.
func outcome(ctx context.Context, line string, own ...Workload) string {
	var out strings.Builder
	status := execute(ctx, line, &out, &out, own...)
	return fmt.Sprintf("exit %d: %s", status, progressLine.ReplaceAllString(out.String(), ""))
}

func TestAFileThatCannotBeUsedIsNamed(t *testing.T) {
	const classes = "classes: {a: {ranks: 2, sends: {to: a, service: 1us}}}\n"
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{
		"w.yaml": classes, "policies.yaml": classes + "policies: fifo", "scan.yaml": classes + "scan-cost: {weighted: 1ns, fifo: 1ns}",
		"match.yaml": classes + "match-cost: {roundrobin: 1ns}", "long.yaml": classes + strings.Repeat(" ", 1<<20),
	} {
		require.NoError(t, os.WriteFile(name, []byte(text), 0o600))
	}
	for flags, want := range map[string]string{
		"--workload none.yaml":               "--workload: open none.yaml: ",
		`--workload no\ne`:                   `--workload: open no\ne: `,
		"--workload no/ne":                   "--workload: open no/ne: ",
		"--workload .":                       "--workload: read .: ",
		"--workload long.yaml":               "long.yaml: the file is over 1 MiB",
		"--workload policies.yaml":           `policies.yaml: line 2: unknown policy "fifo": want one of lowest-rank, `,
		"--workload scan.yaml":               `scan.yaml: line 2: unknown policy "fifo"`,
		"--workload match.yaml":              `match.yaml: line 2: unknown policy "roundrobin" (did you mean "round-robin"?)`,
		"--workload w.yaml --trace ./w.yaml": "the output would overwrite the workload w.yaml: name another file",
		"--workload w.yaml --html ./w.yaml":  "the output would overwrite the workload w.yaml: name another file",
		"--trace no/ne":                      "--trace: open no/ne: ",
		"--html no/ne --duration 1h":         "--html: open no/ne: ", // before the run, which is long
		"--html same --trace same":           "--html same would overwrite the trace",
		"--charts w.yaml/charts":             "--charts: mkdir w.yaml",
	} {
		assert.Contains(t, outcome(t.Context(), oneRun+flags), "exit 2: fairmatch: "+want)
	}
	for _, flags := range []string{"--workload w.yaml --trace scan.yaml --html match.yaml", "--trace incast", "--html incast", "--workload pool --collect set --trace pool"} {
		assert.Regexp(t, "^exit 0", outcome(t.Context(), oneRun+flags), "any other file may be overwritten")
	}
}

func TestEveryOutputIsWrittenEvenIfAnotherFails(t *testing.T) {
	workload := golden.Read(t, "one.yaml")
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("one.yaml", []byte(workload), 0o600))
	require.NoError(t, os.MkdirAll("charts/who-was-served-age-ordered.pdf", 0o777))
	reader, closed := io.Pipe()
	require.NoError(t, reader.Close())
	for _, flags := range []string{"", "--json", "--csv"} {
		assert.Equal(t, 2, execute(t.Context(), oneRun+flags, closed, io.Discard), flags)
	}

	var stderr strings.Builder
	assert.Equal(t, 2, execute(t.Context(), "sim --workload one.yaml --html page.html --charts charts --trace t.jsonl --trace-rank 2", closed, &stderr))
	assert.Regexp(t, "closed pipe\n--charts: open charts.who-was-served-age-ordered.pdf: ", stderr.String())
	page, err := os.ReadFile("page.html")
	require.NoError(t, err)
	assert.Contains(t, string(page), ">fairmatch sim --workload one.yaml --html page.html<")
	trace, err := os.ReadFile("t.jsonl")
	require.NoError(t, err)
	assert.Contains(t, string(trace), `"source":0`, "rank 2 hears from the server")
}

// atRun is a workload that does something at rank 0 of each run with this many ranks.
func atRun(ranks int, do func(*sim.Rank)) Workload {
	return Own("own", sim.Workload{Program: func(r *sim.Rank) func(sim.Message) {
		if r.ID() == 0 && r.Size() == ranks {
			do(r)
		}
		return sim.Incast().Program(r)
	}})
}

func TestOnlyASweepShowsWhatEndedBeforeAFailure(t *testing.T) {
	const failure = "rank 0: bad time -1ns to work for: want 0 or more\n"
	fails := atRun(3, func(r *sim.Rank) { r.Work(-1) })
	assert.Equal(t, "exit 2: fairmatch: weighted, ranks 3: "+failure, outcome(t.Context(), "sim --policy weighted --sweep ranks=3", fails))
	assert.Regexp(t, "(?s)^exit 2: own:.*is fair with --ranks 2.*ended: 1 run.\nfairmatch: weighted, ranks 3: "+failure,
		outcome(t.Context(), "sim --policy weighted --sweep ranks=2,3", fails))

	var runs time.Duration // live runs are made one after another
	failsLater := atRun(2, func(r *sim.Rank) { r.Work(-runs); runs++ })
	assert.Equal(t, "exit 2: fairmatch: round-robin: "+failure, outcome(t.Context(), "sim --live --ranks 2 --duration 1us", failsLater))
}

func TestAnInterruptedCommandHasItsResultsSoFar(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	assert.Regexp(t, "(?s)^exit 130: .*Interrupted: the figures of weighted cover [0-9.]+ms of 1h0m0s.\n$",
		outcome(ctx, "sim --policy weighted --ranks 2 --duration 1h", atRun(2, func(*sim.Rank) { cancel() })))
}

func TestALiveCommandThatCannotJoinItsJobFails(t *testing.T) {
	t.Setenv("FAIRMATCH_RANK", "x")
	assert.Regexp(t, "^exit 2: .*FAIRMATCH_", outcome(t.Context(), oneRun+"--live"))
	assert.Regexp(t, "^exit 0: ", outcome(t.Context(), oneRun))
}
