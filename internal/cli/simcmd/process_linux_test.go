package simcmd

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/fairmatch/fairmatch/internal/bootstrap/exchange"
	"github.com/fairmatch/fairmatch/internal/bootstrap/jobenv"
	"github.com/fairmatch/fairmatch/internal/bootstrap/secret"
	"github.com/fairmatch/fairmatch/internal/testkit/golden"
	"github.com/fairmatch/fairmatch/sim"
)

const partVariable = "SIMCMD_TEST_PART"

// inProcess runs the test again in a process that has a part to play, and returns how that ended and what it printed.
func inProcess(t *testing.T, part string, env ...string) string {
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(append(os.Environ(), env...), partVariable+"="+part, "GORACE=atexit_sleep_ms=0")
	out, err := cmd.CombinedOutput()
	return fmt.Sprintf("%v: %s", err, out)
}

// signalSelf stands for a user who presses Ctrl-C so many times. A shell may have had SIGINT ignored.
func signalSelf(times int) {
	for range times {
		_ = syscall.Kill(os.Getpid(), syscall.SIGTERM)
		time.Sleep(10 * time.Millisecond)
	}
}

func TestOnlyTheFirstSignalIsCaughtAndNoneAfterTheCommand(t *testing.T) {
	const untilItEnds = 1000
	switch os.Getenv(partVariable) {
	case "during":
		outcome(t.Context(), oneRun, atRun(2, func(*sim.Rank) { signalSelf(untilItEnds) }))
	case "after":
		outcome(context.Background(), oneRun)
		signalSelf(1)
		time.Sleep(10 * time.Second)
	default:
		assert.Equal(t, "signal: terminated: ", inProcess(t, "during"))
		assert.Equal(t, "signal: terminated: ", inProcess(t, "after"))
	}
}

func TestAJobOutlivesRepeatedSignalsAndOnlyRank0Reports(t *testing.T) {
	if os.Getenv(partVariable) != "" {
		signalled := Own("own", sim.Workload{Program: func(r *sim.Rank) func(sim.Message) {
			signalSelf(5) // as the terminal and the launcher do to every rank
			return sim.Incast().Program(r)
		}})
		fmt.Print(outcome(t.Context(), "sim --live --duration 1m --policy weighted", signalled))
		goleak.VerifyNone(t)
		return
	}
	key := secret.New()
	server, err := exchange.Listen("127.0.0.1:0", 2, key)
	require.NoError(t, err)
	defer server.Close()
	address := server.Addr().String()
	var ranks sync.WaitGroup
	for rank, want := range []string{"(?s)^<nil>: exit 130: own:\n2 ranks, .*\nInterrupted: the figures of weighted ", "^<nil>: exit 0: PASS\n"} {
		ranks.Go(func() {
			assert.Regexp(t, want, inProcess(t, "rank",
				fmt.Sprint(jobenv.Rank, "=", rank), jobenv.Size+"=2", jobenv.Addr+"="+address, jobenv.Hosted+"="+address, jobenv.Secret+"="+key))
		})
	}
	ranks.Wait()
}

func TestTheWorkloadAndTheTraceAreClosed(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1)) // or the collector might close them
	workload := golden.Read(t, "one.yaml")
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("workload.yaml", []byte(workload), 0o600))
	require.Equal(t, 0, execute(t.Context(), "sim --workload workload.yaml --duration 1us --trace trace.jsonl", io.Discard, io.Discard))
	descriptors, err := filepath.Glob("/proc/self/fd/*")
	require.NoError(t, err)
	require.NotEmpty(t, descriptors)
	for _, path := range descriptors {
		file, _ := os.Readlink(path)
		assert.NotRegexp(t, `workload\.yaml|trace\.jsonl`, file)
	}
}
