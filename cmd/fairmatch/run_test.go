package main

import (
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Jobs of real Fairmatch programs are in package launch's tests.

func runCommand(t *testing.T, args ...string) (status int, stdout, stderr string) {
	if runtime.GOOS == "windows" {
		t.Skip("needs a Unix shell")
	}
	return fairmatch(t, "", append([]string{"run"}, args...)...)
}

func TestRunRefusesBadUsage(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("local", []byte("#!/bin/sh\n"), 0o755))
	require.NoError(t, os.WriteFile("data", nil, 0o644))
	for args, want := range map[string]string{
		"-n 2":                  "needs a program",
		"true":                  "needs -n before the program",
		"true -n 2":             "needs -n before the program",
		"-n 0 true":             "bad -n 0: want 1 to 4096",
		"-n 1000000 true":       "bad -n 1000000",
		"-n 2 --grace -1s true": "bad --grace -1s",
		"-n 2 --nats= true":     `bad --nats ""`,
		"-n 2 no-such-program":  `"no-such-program": executable file not found`,
		"-n 2 local":            "write ./local",
		"-n 2 ./data":           "permission denied",
	} {
		status, stdout, stderr := runCommand(t, strings.Fields(args)...)
		assert.Equal(t, 2, status, args)
		assert.Empty(t, stdout, args)
		assert.Contains(t, stderr, want, args)
	}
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
