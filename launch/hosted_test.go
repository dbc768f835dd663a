package launch

import (
	"fmt"
	"log/slog"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/bootstrap/exchange"
	"github.com/fairmatch/fairmatch/internal/testkit/natstest"
)

// host opens the meeting point that fairmatch run would, and returns its ranks' variables.
func host(t *testing.T, size int) (launcher *exchange.Server, variables string) {
	launcher, err := exchange.Listen("127.0.0.1:0", size, "s")
	require.NoError(t, err)
	t.Cleanup(func() { _ = launcher.Close() })
	return launcher, fmt.Sprintf("SIZE=%d SECRET=s ADDR=%s HOSTED=%[2]s ", size, launcher.Addr())
}

func assertDeparture(t *testing.T, launcher *exchange.Server, rank int, want exchange.Departure) {
	t.Helper()
	assert.EventuallyWithT(t, func(t *assert.CollectT) { assert.Equal(t, want, launcher.Departure(rank)) }, 20*time.Second, time.Millisecond)
}

// A logLines is a log without its times.
type logLines chan string

func (l logLines) Write(b []byte) (int, error) {
	l <- string(b)
	return len(b), nil
}

func newLog() (logLines, *slog.Logger) {
	lines := make(logLines, 100)
	return lines, slog.New(slog.NewTextHandler(lines, &slog.HandlerOptions{ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == slog.TimeKey {
			return slog.Attr{}
		}
		return a
	}}))
}

func TestTheLauncherLearnsWhoKnewOfWhoseDeparture(t *testing.T) {
	for _, transport := range []string{"", "TRANSPORT=tcp", "NATS=" + natstest.Start(t).URL()} {
		launcher, variables := host(t, 2)
		eachRank([]int{0, 1}, func(rank int, own string) {
			job, err := joinWith(t.Context(), variables+transport+own)
			if !assert.NoError(t, err) {
				return
			}
			if assert.NoError(t, job.Comm().Barrier(t.Context())); rank == 0 {
				_, err = job.Comm().Recv(t.Context(), 1, 0, nil)
				assert.Error(t, err)
			}
			assert.NoError(t, job.Close())
		})
		assertDeparture(t, launcher, 0, exchange.Departure{Saw: []int{1}})
		assertDeparture(t, launcher, 1, exchange.Departure{})
	}
}

func TestARankHearsFromTheLauncherOfOneThatItNeverTalkedTo(t *testing.T) {
	t.Parallel()
	launcher, variables := host(t, 2)
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer silent.Close()
	eachRank([]int{0, 1}, func(rank int, own string) {
		if rank == 1 {
			_, presence, err := exchange.Attend(t.Context(), exchange.Config{Address: launcher.Addr().String(), Secret: "s", Rank: 1, Size: 2},
				func(net.IP) peerAddress { return peerAddress{Address: silent.Addr().String(), Network: networkID()} })
			assert.NoError(t, err)
			presence.Abandon()
			return
		}
		lines, logger := newLog()
		job, err := joinWith(t.Context(), variables+own, WithLogger(logger))
		if assert.NoError(t, err) {
			assert.Regexp(t, `^level=ERROR msg="peer lost" rank=0 peer=1 cause=".*it left without calling Close"`, <-lines)
			assert.NoError(t, job.Close())
		}
	})
}

func TestRanksOnDifferentTransportsFailBeforeTheirLauncher(t *testing.T) {
	url := natstest.Start(t).URL()
	for with := range 2 {
		launcher, variables := host(t, 2)
		eachRank([]int{0, 1}, func(rank int, own string) {
			_, err := joinWith(t.Context(), variables+own+map[int]string{with: "NATS=" + url}[rank])
			assert.EqualError(t, err, fmt.Sprintf("join as rank %d of 2: FAIRMATCH_NATS is set for rank %d, but not for rank %d: every rank needs it, or none", rank, with, 1-with))
			assertDeparture(t, launcher, rank, exchange.Departure{Unclosed: true})
		})
	}
}

func TestTheLauncherNamesAMissingRankWithNoHintAtSettings(t *testing.T) {
	for _, transport := range []string{"", "NATS=" + natstest.Start(t).URL()} {
		_, variables := host(t, 2)
		_, err := joinWith(t.Context(), variables+"RANK=0 JOIN_TIMEOUT=1ns "+transport)
		assert.Regexp(t, "deadline exceeded$", err)

		launcher, variables := host(t, 2)
		launcher.Exited(1, "exited with status 7")
		_, err = joinWith(t.Context(), variables+"RANK=0 "+transport)
		assert.EqualError(t, err, "join as rank 0 of 2: rank 1 of 2 did not turn up: it exited with status 7")
	}
}
