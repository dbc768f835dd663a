package main

import (
	"errors"
	"io"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

// Jobs of real Fairmatch programs are in package launch's tests.

func needShell(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs a Unix shell")
	}
}

func runCommand(t *testing.T, args ...string) (status int, stdout, stderr string) {
	needShell(t)
	return fairmatch(t, "", append([]string{"run"}, args...)...)
}

func TestRunRefusesBadUsage(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("local", []byte("#!/bin/sh\n"), 0o755))
	require.NoError(t, os.WriteFile("data", nil, 0o644))
	require.NoError(t, os.WriteFile("junk", []byte("no program"), 0o755))
	for args, want := range map[string]string{
		"-n 2":                   "needs a program",
		"true":                   "needs -n before the program",
		"true -n 2":              "needs -n before the program",
		"-n 0 true":              "bad -n 0: want 1 to 4096",
		"-n 4097 none":           "bad -n 4097",
		"-n 4096 none":           `"none": executable file not found in $PATH` + "\n",
		"-n 2 --stall -1ns true": "bad --stall -1ns: want a time",
		"-n 2 ./junk":            "start rank 0: fork/exec ./junk: exec format error\n",
		"-n 2 --grace -1ns true": "bad --grace -1ns",
		"-n 2 --nats= true":      `bad --nats ""`,
		"-n 2 local":             "write ./local",
		"-n 2 ./data":            "permission denied",
	} {
		status, stdout, stderr := runCommand(t, strings.Fields(args)...)
		assert.Equal(t, 2, status, args)
		assert.Empty(t, stdout, args)
		assert.Contains(t, stderr, want, args)
	}
}

func TestByDefaultRanksGetFiveSecondsAndStallsAreNotReported(t *testing.T) {
	defaults := map[string]string{}
	newRun().Flags().VisitAll(func(flag *pflag.Flag) { defaults[flag.Name] = flag.DefValue })
	assert.Equal(t, map[string]string{"ranks": "0", "nats": "", "grace": "5s", "stall": "0s", "keep-going": "false", "no-labels": "false"}, defaults)
}

func TestRunGivesEachRankItsPlaceAndTheArguments(t *testing.T) {
	t.Setenv("FAIRMATCH_RANK", "inherited")
	status, stdout, stderr := runCommand(t, "-n", "2", "--nats", "nats://url", "sh", "-c",
		`echo $FAIRMATCH_RANK/$FAIRMATCH_SIZE $FAIRMATCH_NATS "$@"`, "sh", "-n", "--help")
	assert.Zero(t, status, stderr)
	assert.ElementsMatch(t, []string{"[0] 0/2 nats://url -n --help", "[1] 1/2 nats://url -n --help", ""}, strings.Split(stdout, "\n"))
}

func TestRunMakesANewSecretForEachJob(t *testing.T) {
	t.Setenv("FAIRMATCH_SECRET", "inherited")
	args := []string{"-n", "1", "--no-labels", "sh", "-c", `printf %s $FAIRMATCH_SECRET`}
	_, first, _ := runCommand(t, args...)
	_, second, _ := runCommand(t, args...)
	assert.Regexp(t, `^\w{26,}$`, first)
	assert.NotEqual(t, first, second)
}

func TestRunPassesOnAFailingRanksStatus(t *testing.T) {
	status, _, stderr := runCommand(t, "-n", "3", "--grace", "0", "sh", "-c", `[ $FAIRMATCH_RANK = 2 ] && exit 42; exec sleep 600`)
	assert.Equal(t, 42, status)
	assert.Contains(t, stderr, "fairmatch: rank 2 exited with status 42\n")
}

func TestRunTellsEachRankWhereToMeetAndKeepsItsOwnNATS(t *testing.T) {
	t.Setenv("FAIRMATCH_NATS", "inherited")
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	status, stdout, stderr := runCommand(t, "-n", "1", "--stall", "1h", "sh", "-c",
		`[ $FAIRMATCH_HOSTED = $FAIRMATCH_ADDR ] && echo $FAIRMATCH_ADDR $FAIRMATCH_NATS; echo "$FAIRMATCH_OUTER" >&2`)
	assert.Zero(t, status)
	assert.Regexp(t, `^\[0\] 127\.0\.0\.1:\d+ inherited\n$`, stdout)
	assert.Regexp(t, `^\[0\] FAIRMATCH_RANK=0&FAIRMATCH_SIZE=1`, stderr)
}

func TestRunPassesOnItsInputAndItsSignals(t *testing.T) {
	needShell(t)
	r, w, err := os.Pipe()
	require.NoError(t, err)
	defer r.Close()
	_, err = w.WriteString("input\n")
	require.NoError(t, errors.Join(err, w.Close()))
	var out strings.Builder
	const script = `cat; trap 'echo caught; exit 0' USR1; kill -USR1 $PPID; while :; do sleep 0.01; done`
	assert.Zero(t, execute(t.Context(), []string{"run", "-n", "1", "sh", "-c", script}, r, &out, io.Discard))
	assert.Equal(t, "[0] input\n[0] caught\n", out.String())
}

func TestARanksChildrenGetTheGraceToo(t *testing.T) {
	t.Parallel()
	_, stdout, stderr := runCommand(t, "-n", "1", "--grace", "1m", "sh", "-c", `(sleep 1.3; echo late) &`)
	assert.Equal(t, "[0] late\n", stdout)
	assert.Empty(t, stderr)
}
