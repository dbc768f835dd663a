package launch

import (
	"context"
	"net"
	"testing"
	"testing/synctest"
	"time"

	natsgo "github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"

	"github.com/fairmatch/fairmatch/internal/bootstrap/jobenv"
)

const underMpirun = "RANK= SIZE= OMPI_COMM_WORLD_RANK=0 OMPI_COMM_WORLD_SIZE=2 "

func TestAllThatIsMissingIsNamedAtOnce(t *testing.T) {
	const (
		addr   = "FAIRMATCH_ADDR (a host:port on the machine of rank 0)"
		secret = "FAIRMATCH_SECRET (random text, new for each job)"
		orNATS = "; or, if FAIRMATCH_NATS is set where mpirun runs, ranks on other hosts get it only with -x FAIRMATCH_NATS"
	)
	for variables, want := range map[string]string{
		"":                         addr + " and " + secret,
		"SECRET=s":                 addr,
		"ADDR=unused":              secret,
		underMpirun:                addr + " and " + secret + ": use mpirun -x FAIRMATCH_ADDR -x FAIRMATCH_SECRET" + orNATS,
		underMpirun + "SECRET=s":   addr + ": use mpirun -x FAIRMATCH_ADDR" + orNATS,
		underMpirun + "ADDR=none":  secret + ": use mpirun -x FAIRMATCH_SECRET",
		underMpirun + "NATS=bad:/": secret + ": use mpirun -x FAIRMATCH_SECRET",
	} {
		_, err := joinWith(t.Context(), "RANK=0 SIZE=2 "+variables)
		assert.EqualError(t, err, "join as rank 0 of 2: every rank needs the same "+want)
	}
}

// A muteDialer makes no connection, and fails when its context ends.
type muteDialer struct{ context.Context }

func (d muteDialer) Dial(_, _ string) (net.Conn, error) {
	<-d.Done()
	return nil, d.Err()
}

func TestJoinWaitsForTheEarlierLimitOrElseForAMinute(t *testing.T) {
	const hint = "context deadline exceeded (every rank needs FAIRMATCH_NATS, or none)"
	for _, c := range []struct {
		variables        string
		deadline, cancel time.Duration
		took             time.Duration
		want             string
	}{
		{"", 0, time.Hour, time.Minute, hint},
		{"", 5 * time.Minute, time.Hour, 5 * time.Minute, hint},
		{"JOIN_TIMEOUT=4m", 0, time.Hour, 4 * time.Minute, hint},
		{"JOIN_TIMEOUT=4m", 5 * time.Minute, time.Hour, 4 * time.Minute, hint},
		{"JOIN_TIMEOUT=4m", time.Second, time.Hour, time.Second, hint},
		{"", 0, time.Second, time.Second, "context canceled"},
		{underMpirun, time.Second, time.Hour, time.Second, "context deadline exceeded; " + forwardNATS},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			defer time.AfterFunc(c.cancel, cancel).Stop()
			if c.deadline > 0 {
				ctx, cancel = context.WithTimeout(ctx, c.deadline)
				defer cancel()
			}
			began := time.Now()
			_, err := joinWith(ctx, "RANK=0 SIZE=2 SECRET=s JOB=j NATS=nats://127.0.0.1:1 "+c.variables, WithNATS(natsgo.SetCustomDialer(muteDialer{t.Context()})))
			assert.EqualError(t, err, `join as rank 0 of 2: meet over NATS as job "j": connect to 127.0.0.1:1: `+c.want)
			assert.Equal(t, c.took, time.Since(began), c)
		})
	}
}

func TestARankThatMeetsNobodyIsToldWhatCouldMendThat(t *testing.T) {
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	const (
		noAnswer   = `no answer from the meeting point at .*: context canceled`
		noRankZero = `rank 0 of 2 did not turn up, and only it can tell who else is missing: ` + noAnswer
		onLoopback = ` \(FAIRMATCH_ADDR is on loopback here, which no other machine can reach\)`
	)
	local := freeAddress(t)
	for _, c := range []struct {
		rank                  int
		address, listen, want string
	}{
		{1, local, "", noRankZero + onLoopback},
		{0, local, "", noAnswer + onLoopback},
		{1, local, "0.0.0.0", noRankZero},
		{1, local, "/", noRankZero + onLoopback},
		{1, "no port", "", noRankZero},
	} {
		j := &joiner{Env: jobenv.Env{Rank: c.rank, Size: 2, Listen: c.listen}}
		_, err := j.exchangeAddresses(ended, c.address, nil)
		assert.Regexp(t, "^"+c.want+"$", err)
	}

	_, err := joinWith(t.Context(), "RANK=1 SIZE=2 SECRET=s JOIN_TIMEOUT=1ns ADDR="+local)
	assert.Regexp(t, "deadline exceeded"+onLoopback+"$", err)
}

func TestARefusalByTheMeetingPointGetsNoHint(t *testing.T) {
	_, variables := host(t, 2)
	_, err := joinWith(t.Context(), variables+"HOSTED= RANK=1 SIZE=3")
	assert.EqualError(t, err, "join as rank 1 of 3: the meeting point is for a job of 2 ranks, not for rank 1 of 3")
}
