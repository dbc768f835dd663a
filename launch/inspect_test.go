//go:build unix

package launch_test

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/inspect"
	"github.com/fairmatch/fairmatch/internal/inspect/agent"
	"github.com/fairmatch/fairmatch/internal/testkit/mpitest"
	"github.com/fairmatch/fairmatch/internal/testkit/natstest"
)

// A transcript is the output of commands that are still running.
type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (s *transcript) Write(b []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(b)
}

func (s *transcript) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}

// start runs a command until the test ends.
func (s *transcript) start(t *testing.T, args ...string) *transcript {
	cmd := mpitest.Command(t.Context(), args...)
	cmd.Stdout, cmd.Stderr = s, s
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	return s
}

// await returns the first match of pattern, once there is one.
func (s *transcript) await(t *testing.T, pattern string) []string {
	t.Helper()
	re := regexp.MustCompile(pattern)
	require.Eventually(t, func() bool { return re.MatchString(s.String()) }, time.Minute, 10*time.Millisecond, "%q in:\n%s", pattern, s)
	return re.FindStringSubmatch(s.String())
}

// pids returns those of the ranks of [hang], once all have joined.
func (s *transcript) pids(t *testing.T, size int) (pids []string) {
	for rank := range size {
		pids = append(pids, s.await(t, fmt.Sprintf(`pid %d (\d+)\n`, rank))[1])
	}
	return pids
}

func startHang(t *testing.T, name string, flags ...string) *transcript {
	return new(transcript).start(t, slices.Concat([]string{program(t, "fairmatch"), "run", "-n", "4"}, flags, []string{os.Args[0], "hang", name})...)
}

// awaitFinding inspects a job until its gravest finding is this one, and its report has the text. No report on the way may
// show a payload, or a deadlock that was not asked for.
func awaitFinding(t *testing.T, command []string, kind inspect.Kind, text string, ranks ...int) (report inspect.Report) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); {
		r := run(t, append(command, "--json")...)
		require.Zero(t, r.Status, r.Stderr)
		require.NotContains(t, r.Stdout, payload)
		report = inspect.Report{}
		require.NoError(t, json.Unmarshal([]byte(r.Stdout), &report))
		if kind != inspect.Deadlock {
			require.NotContains(t, report.String(), "deadlock")
		}
		if len(report.Findings) > 0 && report.Findings[0].Kind == kind && slices.Equal(report.Findings[0].Ranks, ranks) &&
			strings.Contains(report.String(), text) {
			return report
		}
	}
	require.Failf(t, "wrong culprit", "want %s of %v first, and %q, in:\n%s", kind, ranks, text, report)
	return report
}

func inspectCommand(t *testing.T, pid string) []string {
	return []string{program(t, "fairmatch"), "inspect", pid}
}

func TestInspectNamesTheCulprit(t *testing.T) {
	t.Parallel()
	for name, want := range map[string]struct {
		kind  inspect.Kind
		ranks []int
		text  string
	}{
		"two communicators": {inspect.Deadlock, []int{1, 2}, `rank 1 in recv from rank 2, tag 8, on communicator "<b>halo\x1b[2J", at hangs_test.go:`},
		"large sends":       {inspect.Deadlock, []int{0, 1}, "rank 1 in send of 1048576 bytes to rank 0, tag 3, on the world communicator, which needs its receive"},
		"all goroutines":    {inspect.Deadlock, []int{0, 1, 2, 3}, "probe from rank 3, tag 1"},
		"skipped barrier":   {inspect.Awaited, []int{2}, "which rank 2 has not entered"},
		"wrong tag":         {inspect.Mismatch, []int{0}, "waits for tag 7 from rank 1 on the world communicator, and has 1 message with tag 8"},
		"flood":             {inspect.FlowControl, []int{3}, "rank 3 is held by rank 0"},
		"starvation":        {inspect.PassedOver, []int{3}, "rank 3, at rank 0 on the world communicator: policy lowest-rank"},
		"chain":             {inspect.Awaited, []int{3}, "rank 3: sleep in launch_test.compute"},
		"wildcard":          {inspect.Awaited, []int{3}, "rank 0 in recv from any source"},
		"second goroutine":  {inspect.Cycle, []int{0, 1}, "rank 0 has another goroutine"},
		"deadline":          {inspect.Cycle, []int{0, 1}, "rank 0 has a call whose deadline is in 59m"},
		"two deadlocks":     {inspect.Deadlock, []int{1, 3}, "deadlock: ranks 0, 2 wait"},
		"sendrecv":          {inspect.Deadlock, []int{0, 1}, "mismatch: rank 0 waits for tag 2 from rank 1"},
		"request set":       {inspect.Deadlock, []int{0, 1, 2, 3}, "rank 1 in recv from one of ranks 0, 2, 3, tag 2, on the world communicator, at"},
		"skipped shrink":    {inspect.Gone, []int{3}, "rank 2: select (no cases) in launch_test."},
		"skipped fence":     {inspect.Awaited, []int{2}, "of rma.New, which rank 2 has not entered, at hangs_test.go:"},
		"active":            {inspect.Deadlock, []int{0, 1}, "of active.Run, which ranks 0, 1 have not entered, at hangs_test.go:"},
		"handler":           {inspect.Cycle, []int{0, 1}, "another rank may yet start one of their handlers"},
		"polling":           {inspect.Cycle, []int{0, 1}, "rank 0 polling probe from rank 1, tag 5"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			pid := startHang(t, name).pids(t, 4)[2]
			awaitFinding(t, inspectCommand(t, pid), want.kind, want.text, want.ranks...)
		})
	}
}

// stop stops a process until the test ends.
func stop(t *testing.T, pid string) {
	n, err := strconv.Atoi(pid)
	require.NoError(t, err)
	require.NoError(t, syscall.Kill(n, syscall.SIGSTOP))
	t.Cleanup(func() { _ = syscall.Kill(n, syscall.SIGKILL) })
}

func TestAStoppedRankIsAFinding(t *testing.T) {
	t.Parallel()
	pids := startHang(t, "chain").pids(t, 4)
	stop(t, pids[2])
	report := awaitFinding(t, inspectCommand(t, pids[2]), inspect.Silent, "", 2)
	if runtime.GOOS == "linux" {
		assert.Equal(t, "rank 2: its process, "+pids[2]+", is stopped", report.Findings[0].Text)
	}
}

func TestRunReportsAStallAndGoesOn(t *testing.T) {
	t.Parallel()
	startHang(t, "two communicators", "--stall", "200ms").await(t, `(?m)^deadlock: ranks 1, 2 wait.*\n  rank 1 .*tag 8.*halo.*\n  rank 2 .*tag 7, on the world`)

	slow := startHang(t, "chain", "--stall", "200ms", "--nats", natstest.Start(t).URL())
	slow.await(t, "fairmatch: no message has moved for 200ms; the job goes on\nawaited: all other ranks wait for rank 3")
	assert.NotContains(t, slow.String(), "deadlock")
	awaitFinding(t, inspectCommand(t, slow.pids(t, 4)[0]), inspect.Awaited, "", 3)
}

func TestInspectAcrossThreeNetworkNamespaces(t *testing.T) {
	if !isolated(t) {
		return
	}
	machines, job := threeMachines(t), new(transcript)
	for rank := range 4 {
		job.start(t, slices.Concat([]string{
			fmt.Sprint("FAIRMATCH_RANK=", rank), "FAIRMATCH_SIZE=4", "FAIRMATCH_ADDR=10.7.0.1:7700", "FAIRMATCH_SECRET=s", "FAIRMATCH_LISTEN=eth0",
		}, machines[rank%3], []string{os.Args[0], "hang", "two communicators"})...)
	}
	pids := job.pids(t, 4)
	from := func(machine int) []string {
		return slices.Concat(machines[machine], []string{program(t, "fairmatch"), "inspect"})
	}
	awaitFinding(t, from(0), inspect.Deadlock, "", 1, 2)
	awaitFinding(t, from(2), inspect.Deadlock, "", 1, 2)
	assert.Contains(t, run(t, program(t, "fairmatch"), "inspect").Stderr, "you have no job on this host")

	stop(t, pids[1])
	report := awaitFinding(t, append(from(0), "--timeout=500ms"), inspect.Silent, "", 1)
	assert.Equal(t, "rank 1: no answer to rank 0 within 500ms", report.Findings[0].Text)
}

// Each rank has a network namespace of its own, and so is reached only through NATS.
func TestInspectOverNATSUnderMPICH(t *testing.T) {
	mpiexec := mpitest.MPICH.Find(t).Tool("mpirun")
	if !isolated(t) {
		return
	}
	machines := threeMachines(t)
	require.Zero(t, run(t, "ip", "addr", "add", "10.7.0.9/24", "dev", "switch").Status)
	command := []string{"FAIRMATCH_NATS=" + natstest.Start(t, func(o *server.Options) { o.Host = "10.7.0.9" }).URL(), mpiexec}
	for _, enter := range machines {
		command = slices.Concat(command, []string{"-n", "1"}, enter, []string{os.Args[0], "hang", "large sends", ":"})
	}
	pids := new(transcript).start(t, command[:len(command)-1]...).pids(t, 3)
	awaitFinding(t, slices.Concat(machines[2], inspectCommand(t, pids[2])), inspect.Deadlock, "", 0, 1)
}

// Other users can see the ID, and could try guesses at a weak secret against it.
func TestAJobsIDOwesNothingToItsSecret(t *testing.T) {
	t.Parallel()
	url, ids := natstest.Start(t).URL(), map[string]bool{}
	for _, name := range []string{"first", "second"} {
		t.Run(name, func(t *testing.T) {
			job := new(transcript)
			for rank := range 2 {
				job.start(t, fmt.Sprint("FAIRMATCH_RANK=", rank), "FAIRMATCH_SIZE=2", "FAIRMATCH_NATS="+url, "FAIRMATCH_SECRET=s", os.Args[0], "hang", "chain")
			}
			pid := job.pids(t, 2)[0]
			awaitFinding(t, inspectCommand(t, pid), inspect.Awaited, "", 1)
			jobs, err := agent.Jobs()
			require.NoError(t, err)
			ids[jobs[slices.IndexFunc(jobs, func(j agent.Job) bool { return j.Is(pid) })].ID] = true
		})
	}
	assert.Len(t, ids, 2)
}

func TestALostServerIsLogged(t *testing.T) {
	t.Parallel()
	nats := natstest.Start(t)
	job := startHang(t, "chain", "--nats", nats.URL())
	job.pids(t, 4)
	nats.Stop()
	job.await(t, `WARN NATS server lost rank=3`)
	nats.Restart()
	job.await(t, `INFO NATS server reconnected rank=3 server=127.0.0.1:\d+\n`)
}
