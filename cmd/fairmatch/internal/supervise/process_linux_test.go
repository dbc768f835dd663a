package supervise

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/fairmatch/fairmatch/internal/bootstrap/exchange"
)

func startSleeper(t *testing.T, g *guard) (*exec.Cmd, *process) {
	cmd := exec.CommandContext(t.Context(), "sleep", "600")
	p, err := g.start(cmd)
	require.NoError(t, err)
	t.Cleanup(func() { _ = cmd.Wait() })
	return cmd, p
}

// zombify returns once p has ended, and leaves it unreaped.
func zombify(t *testing.T, p *process) {
	p.signal(syscall.SIGKILL)
	require.NoError(t, unix.Waitid(unix.P_PID, p.group, new(unix.Siginfo), unix.WEXITED|unix.WNOWAIT, nil))
}

func TestTheGuardKillsOnlyTheGroupsThatItStillHas(t *testing.T) {
	g := newGuard(nil)
	var ranks []*exec.Cmd
	for rank := range 3 {
		cmd, p := startSleeper(t, g)
		if ranks = append(ranks, cmd); rank == 1 {
			g.tell("drop", p)
		}
	}
	g.close()
	for rank, want := range []string{"signal: killed", "signal: terminated", "signal: killed"} {
		_ = ranks[rank].Process.Signal(syscall.SIGTERM)
		assert.EqualError(t, ranks[rank].Wait(), want)
	}
}

type lineRecorder struct{ strings.Builder }

func (*lineRecorder) Close() error { return nil }

func TestAGroupThatIsReleasedIsKilledAndForgotten(t *testing.T) {
	var told lineRecorder
	g := &guard{new(exec.Cmd), &told}
	cmd, p := startSleeper(t, g)
	g.release(p)
	assert.EqualError(t, cmd.Wait(), "signal: killed")
	assert.Equal(t, fmt.Sprintf("add %d\ndrop %[1]d\n", cmd.Process.Pid), told.String())
}

// The number of its group may by then be another's.
func TestARankThatHasEndedGetsNoMoreSignals(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var told lineRecorder
		s := &supervisor{Job: shellJob(1, ":"), exits: make(chan exit, 1), departures: make([]exchange.Departure, 1), childrenEnd: t.Context()}
		require.NoError(t, s.start(0, &guard{new(exec.Cmd), &told}))
		began := time.Now()
		s.writers.Wait()
		assert.Zero(t, time.Since(began), "nor is its output waited for")
		_, kept := s.groups.Load(0)
		assert.False(t, kept)
		assert.Regexp(t, `^add \d+\ndrop \d+\n$`, told.String())
	})
}

func TestWithNoGuardARankStillDiesWithItsParent(t *testing.T) {
	g := new(guard)
	cmd, _ := startSleeper(t, g)
	assert.Equal(t, syscall.SIGKILL, cmd.SysProcAttr.Pdeathsig)
	g.close()
}

func TestAGroupIsAliveUntilOnlyZombiesRemain(t *testing.T) {
	_, p := startSleeper(t, new(guard))
	assert.True(t, p.alive())
	assert.Equal(t, p.group, p.member, "so that the next look is short")
	assert.True(t, p.alive())

	zombify(t, p)
	assert.False(t, p.alive())
	p.member = os.Getpid() // as when a member has left the group
	assert.False(t, p.alive())
}

func TestAGroupThatIsGoneIsNotLookedForAmongAllProcesses(t *testing.T) {
	cmd, p := startSleeper(t, new(guard))
	p.signal(syscall.SIGKILL)
	require.Error(t, cmd.Wait())
	assert.Zero(t, testing.AllocsPerRun(10, func() { _ = p.alive() }))
	assert.False(t, p.alive())
}

func TestChildrenAreAwaitedUntilTheyEndOrTheirTimeDoes(t *testing.T) {
	for _, c := range []struct {
		end, limit, took time.Duration
		want             bool
	}{
		{2 * time.Millisecond, time.Hour, 3 * time.Millisecond, true},
		{300 * time.Millisecond, time.Hour, 327 * time.Millisecond, true},
		{4 * time.Millisecond, 5 * time.Millisecond, 5 * time.Millisecond, true},
		{time.Hour, 5 * time.Millisecond, 5 * time.Millisecond, false},
	} {
		_, p := startSleeper(t, new(guard))
		synctest.Test(t, func(t *testing.T) {
			limit, cancel := context.WithTimeout(t.Context(), c.limit)
			defer cancel()
			defer time.AfterFunc(c.end, func() { zombify(t, p) }).Stop()
			began := time.Now()
			assert.Equal(t, c.want, (&supervisor{childrenEnd: limit}).awaitChildren(p), c)
			assert.Equal(t, c.took, time.Since(began), c)
		})
	}
}
