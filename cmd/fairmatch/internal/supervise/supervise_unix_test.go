//go:build unix

package supervise

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/fairmatch/fairmatch/internal/bootstrap/exchange"
	"github.com/fairmatch/fairmatch/internal/testkit/mpitest"
)

// scriptVariable makes the test binary a supervisor, for tests that signal one.
const scriptVariable = "SUPERVISE_TEST_SCRIPT"

func TestMain(m *testing.M) {
	script := os.Getenv(scriptVariable)
	if script == "" {
		goleak.VerifyTestMain(m)
	}
	signals := make(chan os.Signal, 16)
	Notify(signals)
	job := shellJob(2, script)
	job.Signals, job.Stdout, job.Stderr, job.Labels = signals, os.Stdout, os.Stderr, false
	job.Stdin = os.Stdin
	status, err := job.Run(context.Background())
	if err != nil {
		panic(err)
	}
	os.Exit(status)
}

// shellJob runs script, with the rank in $R. No test waits out its grace.
func shellJob(size int, script string) Job {
	return Job{
		Size: size, Command: []string{"sh", "-c", script}, Labels: true, Grace: time.Hour,
		Env: func(rank int) []string { return append(os.Environ(), fmt.Sprint("R=", rank)) },
	}
}

func run(t *testing.T, job Job) (status int, stdout, stderr string) {
	var out, errs strings.Builder
	job.Stdout, job.Stderr = &out, &errs
	status, err := job.Run(t.Context())
	require.NoError(t, err)
	return status, out.String(), errs.String()
}

// A live is a supervisor in a process of its own.
type live struct {
	*exec.Cmd
	t      *testing.T
	stdout *bufio.Scanner
}

// startLive runs two ranks. The supervisor itself is started by the shell
// commands in before.
func startLive(t *testing.T, before, script string) live {
	cmd := exec.CommandContext(t.Context(), "sh", "-c", before+"\n"+`exec "$0"`, os.Args[0])
	cmd.Env = append(os.Environ(), scriptVariable+"="+script)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	return live{cmd, t, bufio.NewScanner(stdout)}
}

// lines returns the next line of each rank.
func (l live) lines() (lines []string) {
	for range 2 {
		require.True(l.t, l.stdout.Scan())
		lines = append(lines, l.stdout.Text())
	}
	return lines
}

func (l live) signal(sig os.Signal) { require.NoError(l.t, l.Process.Signal(sig)) }

func (l live) status() int {
	_ = l.Wait()
	return l.ProcessState.ExitCode()
}

func pidsIn(t *testing.T, lines ...string) (pids []int) {
	for word := range strings.FieldsSeq(strings.Join(lines, " ")) {
		pid, err := strconv.Atoi(word)
		require.NoError(t, err)
		pids = append(pids, pid)
	}
	require.NotEmpty(t, pids)
	return pids
}

// state is the letter that ps shows, or "" if there is no /proc to ask.
func state(pid int) string {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	_, rest, _ := strings.Cut(string(stat), ") ")
	return rest[:min(1, len(rest))]
}

func assertGone(t *testing.T, pids []int) {
	for _, pid := range pids {
		gone := func() bool { return syscall.Kill(pid, 0) != nil || state(pid) == "Z" }
		if !assert.Eventually(t, gone, 20*time.Second, 5*time.Millisecond, "process %d is an orphan", pid) {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	}
}

// idle waits in a way that lets the shell run its traps at once.
const idle = "\nsleep 600 >/dev/null 2>&1 & echo ready; while :; do wait; sleep 0.01; done"

func TestEachLineHasItsRankAndItsStream(t *testing.T) {
	t.Parallel()
	status, stdout, stderr := run(t, shellJob(11, `printf "out "; echo "err $R" >&2; printf $R`))
	assert.Zero(t, status)
	assert.Equal(t, 11, strings.Count(stdout, "\n"))
	for rank := range 11 {
		assert.Contains(t, stdout, fmt.Sprintf("[%2d] out %d\n", rank, rank))
		assert.Contains(t, stderr, fmt.Sprintf("[%2d] err %d\n", rank, rank))
	}
}

func TestLabelsAreAsWideAsTheLastRanks(t *testing.T) {
	t.Parallel()
	_, stdout, _ := run(t, shellJob(10, `[ $R != 9 ] || echo last`))
	assert.Equal(t, "[9] last\n", stdout)
}

func TestOnlyRankZeroReadsTheInput(t *testing.T) {
	t.Parallel()
	r, w, err := os.Pipe()
	require.NoError(t, err)
	defer r.Close()
	fmt.Fprintln(w, "input")
	require.NoError(t, w.Close())
	job := shellJob(3, `[ $R = 0 ] && sleep 0.1; cat`)
	job.Stdin = r
	_, stdout, _ := run(t, job)
	assert.Equal(t, "[0] input\n", stdout)
}

func TestASlowReaderLosesNothing(t *testing.T) {
	t.Parallel()
	var got strings.Builder
	job := shellJob(1, `echo first; sleep 0.1; echo last`)
	job.Stdout = writerFunc(func(b []byte) (int, error) {
		if got.Len() == 0 {
			time.Sleep(3 * lingerTime)
		}
		return got.Write(b)
	})
	_, err := job.Run(t.Context())
	require.NoError(t, err)
	assert.Equal(t, "[0] first\n[0] last\n", got.String())
}

func TestOutputThatIsLostIsAnError(t *testing.T) {
	t.Parallel()
	full := errors.New("disk full")
	job := shellJob(2, `echo result`)
	job.Stdout = writerFunc(func([]byte) (int, error) { return 0, full })
	_, err := job.Run(t.Context())
	assert.ErrorIs(t, err, full)
	assert.ErrorContains(t, err, "some of the ranks' output was lost")

	// A failure matters more, but its cause may be what was lost.
	var stderr strings.Builder
	job.Command[2], job.Stderr = `echo result; exit 3`, &stderr
	status, err := job.Run(t.Context())
	assert.NoError(t, err)
	assert.Equal(t, 3, status)
	assert.NotContains(t, stderr.String(), "first")
}

func TestOfSeveralFailuresTheOneThatCausedTheOthersIsNamed(t *testing.T) {
	t.Parallel()
	job := shellJob(2, `[ $R = 1 ] && exit 1; read -r _; exit 7`)
	var release *os.File
	job.Stdin, release = newPipe(t)
	job.Exited = func(int, string) { _ = release.Close() }
	job.Departure = func(rank int) exchange.Departure { return exchange.Departure{Saw: make([]int, rank)} }
	status, _, stderr := run(t, job)
	assert.Equal(t, 7, status)
	assert.Regexp(t, `^(fairmatch: rank . exited with status .\n){2}fairmatch: rank 0 was the first to fail: it exited with status 7\n$`, stderr)

	_, _, stderr = run(t, shellJob(2, `exit $R`))
	assert.Equal(t, "fairmatch: rank 1 exited with status 1\n", stderr)
}

func TestRanksThatWereToldToStopAreNotBlamed(t *testing.T) {
	t.Parallel()
	signals := make(chan os.Signal, 1)
	signals <- syscall.SIGTERM
	job := shellJob(2, `exec sleep 600`)
	job.Signals = signals
	status, _, stderr := run(t, job)
	assert.Equal(t, 128+15, status)
	assert.Regexp(t, `^(fairmatch: rank . was ended by signal 15 \(terminated\)\n){2}$`, stderr)
}

func TestAWatcherSpeaksUntilTheRanksHaveEnded(t *testing.T) {
	t.Parallel()
	job := shellJob(1, `cat`)
	var release *os.File
	job.Stdin, release = newPipe(t)
	job.Watch = func(ctx context.Context, say func(string)) {
		say("100% still")
		_ = release.Close()
		<-ctx.Done()
		say("over")
	}
	_, _, stderr := run(t, job)
	assert.Equal(t, "fairmatch: 100% still\nfairmatch: over\n", stderr)
}

func TestTheChildrenOfAJobThatHasFailedGetOnlyASecond(t *testing.T) {
	t.Parallel()
	job := shellJob(1, `sleep 600 & exit 3`)
	job.Linger = time.Hour
	began := time.Now()
	_, _, stderr := run(t, job)
	assert.GreaterOrEqual(t, time.Since(began), time.Second)
	assert.Contains(t, stderr, "fairmatch: killing what rank 0 has left running (see --grace)\n")
}

func TestAnotherSignalToStopIsPassedOnToo(t *testing.T) {
	t.Parallel()
	signals := make(chan os.Signal, 2)
	job := shellJob(1, `trap '[ $n ] && exit 5; n=1; echo caught' TERM`+idle)
	job.Signals, job.Stderr = signals, io.Discard
	job.Stdout = writerFunc(func(b []byte) (int, error) {
		signals <- syscall.SIGTERM
		return len(b), nil
	})
	status, err := job.Run(t.Context())
	require.NoError(t, err)
	assert.Equal(t, 5, status)
}

func TestTheFirstFailureGivesTheStatusAndEndsTheJob(t *testing.T) {
	t.Parallel()
	job := shellJob(3, `[ $R = 1 ] && { echo why >&2; exit 7; }; exec sleep 600`)
	job.Grace = 10 * time.Millisecond
	status, _, stderr := run(t, job)
	assert.Equal(t, 7, status)
	assert.Regexp(t, `(?s)\[1\] why\n.*fairmatch: rank 1 exited with status 7\n`, stderr)
	assert.Contains(t, stderr, "rank 2 was ended by signal 15")
}

func TestSurvivorsGoOn(t *testing.T) {
	t.Parallel()
	const script = `[ $R = 0 ] && kill -9 $$; sleep 0.3; echo survived`
	withinGrace, keepGoing := shellJob(2, script), shellJob(2, script)
	keepGoing.Grace, keepGoing.KeepGoing = 0, true
	for _, job := range []Job{withinGrace, keepGoing} {
		status, stdout, _ := run(t, job)
		assert.Equal(t, 128+9, status)
		assert.Equal(t, "[1] survived\n", stdout)
	}
}

func TestARankThatWillNotStopIsKilled(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	job := shellJob(1, `trap '' TERM`+idle)
	job.Grace, job.Stderr = 10*time.Millisecond, io.Discard
	job.Stdout = writerFunc(func(b []byte) (int, error) { cancel(); return len(b), nil })
	status, err := job.Run(ctx)
	require.NoError(t, err)
	assert.Equal(t, 128+9, status)
}

func TestWhatARankLeavesBehindIsKilled(t *testing.T) {
	t.Parallel()
	job := shellJob(2, `sleep 600 & echo $!`)
	job.Labels = false
	began := time.Now()
	status, stdout, stderr := run(t, job)
	assert.GreaterOrEqual(t, time.Since(began), time.Second, "with no Linger")
	assert.Zero(t, status)
	assertGone(t, pidsIn(t, stdout))
	assert.Contains(t, stderr, "killing what rank 1 has left running")
}

func TestARanksChildrenGetTimeToFinish(t *testing.T) {
	t.Parallel()
	file := t.TempDir() + "/result"
	job := shellJob(2, `if [ $R = 0 ]; then (sleep 1.5; echo late) & else (sleep 0.5; echo >`+file+`) >/dev/null 2>&1 & fi`)
	job.Linger = 10 * time.Second
	_, stdout, _ := run(t, job)
	assert.Equal(t, "[0] late\n", stdout)
	assert.FileExists(t, file)
}

func TestAPromptReachesAProgramThatAnswersThroughAPipe(t *testing.T) {
	t.Parallel()
	r, w, err := os.Pipe()
	require.NoError(t, err)
	defer r.Close()
	defer time.AfterFunc(20*time.Second, func() { _ = w.Close() }).Stop()
	var got strings.Builder
	job := shellJob(1, `printf 'name? '; read name; echo "hello $name"`)
	job.Stdin, job.Stdout = r, writerFunc(func(b []byte) (int, error) {
		fmt.Fprintln(w, "Ada")
		return got.Write(b)
	})
	_, err = job.Run(t.Context())
	require.NoError(t, errors.Join(err, w.Close()))
	assert.Equal(t, "[0] name? hello Ada\n", got.String())
}

func TestADaemonThatHoldsTheOutputDoesNotHoldTheJob(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("setsid"); err != nil {
		mpitest.Lacking(t, "the setsid command")
	}
	job := shellJob(1, `setsid sleep 600 & echo $!`)
	job.Labels = false
	_, stdout, _ := run(t, job)
	_ = syscall.Kill(pidsIn(t, stdout)[0], syscall.SIGKILL)
}

func TestARankThatCannotStartEndsThoseBeforeIt(t *testing.T) {
	t.Parallel()
	var stderr strings.Builder
	job := shellJob(3, `exec sleep 600`)
	job.Stdout, job.Stderr = io.Discard, &stderr
	job.Env = func(rank int) []string { return append(os.Environ(), []string{"A=b", "A=\x00"}[rank]) }
	_, err := job.Run(t.Context())
	assert.ErrorContains(t, err, "start rank 1")
	assert.Contains(t, stderr.String(), "rank 0 was ended by signal 9")
}

func TestKillingTheSupervisorLeavesNoOrphans(t *testing.T) {
	t.Parallel()
	l := startLive(t, "", `trap 'echo $$ $!' USR1; (trap '' USR1; echo ready; exec sleep 600) & wait; wait`)
	l.lines()
	l.signal(syscall.SIGUSR1) // it is passed on only once the guard has been told of every rank
	pids := pidsIn(t, l.lines()...)
	require.NoError(t, syscall.Kill(-l.Process.Pid, syscall.SIGKILL))
	assertGone(t, pids)
}

func TestSignalsArePassedOn(t *testing.T) {
	t.Parallel()
	l := startLive(t, "", `for s in USR1 ALRM WINCH; do trap "echo $s" $s; done; trap 'echo TERM; exit 3' TERM`+idle)
	l.lines()
	defer time.AfterFunc(20*time.Second, func() { _ = l.Process.Kill() }).Stop()
	for name, sig := range map[string]os.Signal{"USR1": syscall.SIGUSR1, "ALRM": syscall.SIGALRM, "WINCH": syscall.SIGWINCH} {
		l.signal(sig)
		assert.Equal(t, []string{name, name}, l.lines())
	}
	l.signal(syscall.SIGTERM)
	assert.Equal(t, []string{"TERM", "TERM"}, l.lines())
	assert.Equal(t, 3, l.status())
}

func TestABlockedOutputDoesNotOutlastASignal(t *testing.T) {
	t.Parallel()
	filled := t.TempDir() + "/filled"
	l := startLive(t, "", `yes & sleep 0.5; echo >`+filled+`; wait`)
	require.Eventually(t, func() bool { _, err := os.Stat(filled); return err == nil }, time.Minute, 5*time.Millisecond)
	l.signal(syscall.SIGTERM)
	assert.Equal(t, 128+int(syscall.SIGTERM), l.status())
}

func TestASignalThatWasIgnoredStaysIgnored(t *testing.T) {
	t.Parallel()
	l := startLive(t, "trap '' HUP", `echo ready; exec sleep 600`)
	l.lines()
	l.signal(syscall.SIGHUP)
	l.signal(syscall.SIGTERM)
	assert.Equal(t, 128+int(syscall.SIGTERM), l.status())
}

func TestASecondInterruptKills(t *testing.T) {
	t.Parallel()
	signals := make(chan os.Signal, 2)
	job := shellJob(1, `trap 'echo caught' INT`+idle)
	job.Signals, job.Stderr = signals, io.Discard
	job.Stdout = writerFunc(func(b []byte) (int, error) {
		time.Sleep(echoTime)
		signals <- os.Interrupt
		return len(b), nil
	})
	status, err := job.Run(t.Context())
	require.NoError(t, err)
	assert.Equal(t, 128+9, status)
}

func TestAnInterruptThatComesTwiceAtOnceCountsOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &supervisor{}
		s.signaled(os.Interrupt)
		s.signaled(os.Interrupt)
		time.Sleep(99 * time.Millisecond)
		s.signaled(os.Interrupt)
		assert.Equal(t, stopping, s.phase)
		time.Sleep(time.Millisecond)
		s.signaled(os.Interrupt)
		assert.Equal(t, killed, s.phase)
	})
}

func TestSuspendingTheSupervisorSuspendsTheRanks(t *testing.T) {
	t.Parallel()
	if state(os.Getpid()) == "" {
		t.Skip("needs Linux's /proc")
	}
	l := startLive(t, "", `echo $$; exec sleep 600`)
	pids := append(pidsIn(t, l.lines()...), l.Process.Pid)
	for _, step := range []struct {
		signal os.Signal
		state  string
	}{{syscall.SIGTSTP, "T"}, {syscall.SIGCONT, "S"}} {
		l.signal(step.signal)
		for _, pid := range pids {
			require.Eventually(t, func() bool { return state(pid) == step.state }, time.Minute, time.Millisecond)
		}
	}
}
