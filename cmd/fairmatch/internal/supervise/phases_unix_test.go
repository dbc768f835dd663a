//go:build unix

package supervise

import (
	"context"
	"fmt"
	"io"
	"os"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/fairmatch/fairmatch/internal/bootstrap/exchange"
)

// The supervisors in this file have no processes, and so run on synctest's clock.

func paperSupervisor(t *testing.T, job Job) (*supervisor, *timeline, chan<- os.Signal) {
	said, signals := newTimeline(), make(chan os.Signal)
	job.Stderr, job.Signals = said, signals
	s := &supervisor{Job: job, running: job.Size, exits: make(chan exit), departures: make([]exchange.Departure, job.Size)}
	s.childrenEnd, s.endChildren = context.WithCancel(t.Context())
	return s, said, signals
}

func TestAJobIsStoppedAndThenKilledEachAfterItsGrace(t *testing.T) {
	const (
		stopping = " fairmatch: stopping the ranks still running 5s after the failure (see --grace and --keep-going)\n"
		killing  = " fairmatch: killing the ranks still running 5s after being told to stop\n"
	)
	failure, success := exit{status: 3, how: "failed"}, exit{how: "succeeded"}
	type cancellation struct{}
	for name, c := range map[string]struct {
		keepGoing bool
		events    []any // a second apart; the last rank ends an hour later
		want      []string
		stopped   []bool
	}{
		"successes":               {false, []any{success, success}, nil, []bool{false, false, false}},
		"failures":                {false, []any{failure, failure}, []string{"5s" + stopping, "10s" + killing}, []bool{false, false, true}},
		"keeping going":           {true, []any{failure}, nil, []bool{false, false}},
		"a context that ends":     {true, []any{cancellation{}, failure}, []string{"5s" + killing}, []bool{true, true}},
		"a failure once stopped":  {false, []any{syscall.SIGHUP, failure}, []string{"5s" + killing}, []bool{true, true}},
		"a signal once failed":    {false, []any{failure, syscall.SIGQUIT}, []string{"6s" + killing}, []bool{false, true}},
		"a signal that is resent": {false, []any{syscall.SIGABRT, syscall.SIGTERM}, []string{"5s" + killing}, []bool{true}},
		"Ctrl-C after a signal":   {false, []any{syscall.SIGTERM, os.Interrupt, syscall.SIGTERM}, nil, []bool{true}},
		"other signals":           {false, []any{syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGALRM, syscall.SIGWINCH, syscall.SIGCONT}, nil, []bool{false}},
	} {
		synctest.Test(t, func(t *testing.T) {
			var told, ended []string
			s, said, signals := paperSupervisor(t, Job{Size: len(c.stopped), Grace: 5 * time.Second, KeepGoing: c.keepGoing,
				Exited: func(rank int, how string) { told = append(told, fmt.Sprint(rank, how)) }})
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			go func() {
				for _, event := range c.events {
					switch event := event.(type) {
					case exit:
						s.exits <- event
					case os.Signal:
						signals <- event
					default:
						cancel()
					}
					time.Sleep(time.Second)
				}
				time.Sleep(time.Hour)
				s.exits <- exit{rank: 9, how: "was last"}
			}()
			s.watch(ctx)
			s.writers.Wait()

			var stopped []bool
			for _, e := range s.ended {
				stopped, ended = append(stopped, e.stopped), append(ended, fmt.Sprint(e.rank, e.how))
			}
			assert.Equal(t, c.want, said.writes, name)
			assert.Equal(t, c.stopped, stopped, name)
			assert.Equal(t, ended, told, name)
		})
	}
}

func TestTheLastOutputIsAwaitedUntilThreeSecondsAfterASignalToStop(t *testing.T) {
	for _, c := range []struct {
		signal         os.Signal // at a minute, and a second later
		took, children time.Duration
		want           error
	}{
		{syscall.SIGUSR1, time.Hour, 2 * time.Hour, io.ErrShortWrite},
		{syscall.SIGTERM, time.Minute + 3*time.Second, time.Minute + time.Second, errUnread},
	} {
		synctest.Test(t, func(t *testing.T) {
			s, said, signals := paperSupervisor(t, Job{})
			s.console.err = io.ErrShortWrite
			s.writers.Go(func() { time.Sleep(time.Hour) })
			s.endChildrenIn(2 * time.Hour)
			children := make(chan time.Duration, 1)
			context.AfterFunc(s.childrenEnd, func() { children <- time.Since(said.began) })
			time.AfterFunc(time.Minute, func() { signals <- c.signal })
			time.AfterFunc(time.Minute+time.Second, func() { signals <- c.signal })

			assert.Equal(t, c.want, s.flush())
			assert.Equal(t, c.took, time.Since(said.began))
			assert.Equal(t, c.children, <-children)
			s.writers.Wait()
		})
	}
}

func TestAnExitIsReportedAfterTheRanksOutputOrASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, said, _ := paperSupervisor(t, Job{Size: 4, Departure: func(rank int) exchange.Departure { return exchange.Departure{Unclosed: rank >= 2} }})
		for rank, status := range []int{0, 3, 0, 4} {
			copied := make(chan struct{})
			defer time.AfterFunc(time.Duration(rank)*400*time.Millisecond, func() { close(copied) }).Stop()
			s.reportExit(exit{rank: rank, status: status, how: fmt.Sprint("gave ", status)}, copied)
		}
		s.writers.Wait()
		assert.Equal(t, []string{
			"400ms fairmatch: rank 1 gave 3\n", "800ms fairmatch: rank 2 gave 0 without calling Close\n", "1s fairmatch: rank 3 gave 4\n",
		}, said.writes)
	})
}

func TestARankThatCouldNotBeWaitedForHasFailed(t *testing.T) {
	assert.Equal(t, exit{rank: 2, status: 1, how: "was lost: no child processes"}, exitOf(2, nil, syscall.ECHILD))
}
