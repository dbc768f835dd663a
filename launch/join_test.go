package launch

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	natsgo "github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/descriptors"
	"github.com/fairmatch/fairmatch/internal/testkit/natstest"
	"github.com/fairmatch/fairmatch/match"
	"github.com/fairmatch/fairmatch/pml"
	"github.com/fairmatch/fairmatch/policies"
)

// Ranks in this file are goroutines, each with an environment of its own.

// The ports of a run follow one another, from anywhere.
var firstPort, portsTried = rand.IntN(20_000), atomic.Int32{}

// freeAddress is below the ports that the system hands out, and not one that it
// has just given to another test, so that nothing takes it before rank 0 does.
func freeAddress(t *testing.T) string {
	for {
		l, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", 10_000+(firstPort+int(portsTried.Add(1)))%20_000))
		if err == nil {
			require.NoError(t, l.Close())
			return l.Addr().String()
		}
		require.ErrorContains(t, err, "bind")
	}
}

// joinWith joins under variables such as "RANK=1 SIZE=2". Of two, the last counts.
func joinWith(ctx context.Context, variables string, options ...Option) (*Job, error) {
	env := map[string]string{}
	for word := range strings.FieldsSeq(variables) {
		name, value, _ := strings.Cut(word, "=")
		env[name], env["FAIRMATCH_"+name] = value, value
	}
	return join(ctx, func(name string) string { return env[name] }, options)
}

func eachRank(ranks []int, f func(rank int, variable string)) {
	var all sync.WaitGroup
	for _, rank := range ranks {
		all.Go(func() { f(rank, " RANK="+strconv.Itoa(rank)+" ") })
	}
	all.Wait()
}

// transports has the variables that choose each, but for rank and size.
func transports(t *testing.T) map[string]string {
	return map[string]string{
		"shm": "SECRET=s ADDR=" + freeAddress(t), "tcp": "SECRET=s TRANSPORT=tcp ADDR=" + freeAddress(t), "nats": "SECRET=s NATS=" + natstest.Start(t).URL(),
	}
}

// assertWorks runs a job of three, in which rank 0 comes last.
func assertWorks(t *testing.T, variables string, options ...Option) {
	eachRank([]int{0, 1, 2}, func(rank int, own string) {
		if rank == 0 {
			time.Sleep(20 * time.Millisecond)
		}
		ctx, cancel := context.WithCancel(t.Context())
		job, err := joinWith(ctx, variables+" SIZE=3"+own, options...)
		cancel()
		if !assert.NoError(t, err) {
			return
		}
		c, got := job.Comm(), []byte{9}
		assert.Equal(t, []int{rank, 3}, []int{c.Rank(), c.Size()})
		_, err = c.Sendrecv(t.Context(), (rank+1)%3, 0, []byte{byte(rank)}, (rank+2)%3, 0, got)
		assert.NoError(t, err)
		assert.EqualValues(t, (rank+2)%3, got[0])
		assert.NoError(t, job.Close())
	})
}

func TestRanksJoinInAnyOrderAndMayJoinAgain(t *testing.T) {
	t.Parallel()
	for name, variables := range transports(t) {
		t.Run(name, func(t *testing.T) {
			assertWorks(t, variables)
			assertWorks(t, variables, WithTLS(nil))
		})
	}
}

func TestMissingRanksAreNamed(t *testing.T) {
	t.Parallel()
	elsewhere := transports(t)
	for name, variables := range transports(t) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const job = " SIZE=4 JOIN_TIMEOUT=3s"
			var alone sync.WaitGroup
			defer alone.Wait()
			alone.Go(func() {
				_, err := joinWith(t.Context(), elsewhere[name]+job+" RANK=1")
				assert.ErrorContains(t, err, "rank 0 of 4 did not turn up")
				assert.ErrorIs(t, err, context.DeadlineExceeded)
			})
			eachRank([]int{0, 2}, func(_ int, own string) {
				_, err := joinWith(t.Context(), variables+job+own)
				assert.ErrorContains(t, err, "ranks 1, 3 of 4 did not turn up")
			})
		})
	}
}

func TestAWrongSecretNamesTheSetting(t *testing.T) {
	t.Parallel()
	variables := "SIZE=2 ADDR=" + freeAddress(t)
	ctx, cancel := context.WithCancel(t.Context())
	eachRank([]int{0, 1}, func(rank int, own string) {
		defer cancel()
		_, err := joinWith(ctx, variables+own+"SECRET="+strconv.Itoa(rank))
		assert.ErrorContains(t, err, []string{"context canceled", "FAIRMATCH_SECRET differs"}[rank])
	})
}

func TestBadSettingsAreNamed(t *testing.T) {
	t.Parallel()
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer taken.Close()
	for variables, want := range map[string]string{
		"SECRET= NATS=nats://127.0.0.1:1": "needs the same FAIRMATCH_SECRET",
		"ADDR=localhost:65536":            `FAIRMATCH_ADDR is "localhost:65536"`,
		"ADDR=localhost:http":             `FAIRMATCH_ADDR is "localhost:http"`,
		"ADDR=localhost":                  `FAIRMATCH_ADDR is "localhost"`,
		"ADDR=localhost:0":                `FAIRMATCH_ADDR is "localhost:0"`,
		"ADDR=" + taken.Addr().String():   "FAIRMATCH_ADDR must be a free port",
		"LISTEN=" + taken.Addr().String(): "with FAIRMATCH_LISTEN=",
		"LISTEN=10.0.0.0/99":              "want a subnet",
		"LISTEN=2001:db8::/32":            "has no address there",
		"SIZE=":                           "FAIRMATCH_SIZE is not set",
	} {
		_, err := joinWith(t.Context(), "RANK=0 SIZE=2 SECRET=s ADDR="+freeAddress(t)+" "+variables)
		assert.ErrorContains(t, err, want, variables)
	}
}

func TestPMLOptionsApplyAtEverySize(t *testing.T) {
	t.Parallel()
	variables := " SECRET=s ADDR=" + freeAddress(t)
	for size, ranks := range map[string][]int{"SIZE=1": {0}, "SIZE=2": {0, 1}} {
		eachRank(ranks, func(_ int, own string) {
			job, err := joinWith(t.Context(), size+variables+own, WithPML(pml.WithLimits(pml.Limits{EagerBytes: 512})))
			if assert.NoError(t, err) {
				assert.Equal(t, 512, job.Comm().Endpoint().Snapshot().Limits.EagerBytes)
				assert.NoError(t, job.Close())
			}
		})
		eachRank(ranks, func(_ int, own string) {
			_, err := joinWith(t.Context(), size+variables+own, WithPML(pml.WithLimits(pml.Limits{EagerBytes: -1})))
			assert.ErrorContains(t, err, "EagerBytes")
		})
	}
}

func TestThePeerTimeoutReachesEachTransport(t *testing.T) {
	t.Parallel()
	for name, variables := range transports(t) {
		_, err := joinWith(t.Context(), variables+" RANK=0 SIZE=2 JOIN_TIMEOUT=5s", WithPeerTimeout(-time.Hour))
		assert.EqualError(t, err, "join as rank 0 of 2: bad peer timeout -1h0m0s: want at least 10ms", name)
	}
}

func TestARankWithTLSDoesNotTalkToOneWithout(t *testing.T) {
	t.Parallel()
	variables := "SIZE=2 SECRET=s TRANSPORT=tcp ADDR=" + freeAddress(t)
	eachRank([]int{0, 1}, func(rank int, own string) {
		job, err := joinWith(t.Context(), variables+own, []Option{WithTLS(nil), WithPeerTimeout(2 * time.Second)}[rank:]...)
		if assert.NoError(t, err) {
			defer job.Close()
			assert.ErrorAs(t, job.Comm().Barrier(t.Context()), new(*pml.PeerError))
		}
	})
}

func TestNATSCredentialsAndTheJobsNameReachTheServer(t *testing.T) {
	t.Parallel()
	ours := &server.SubjectPermission{Allow: []string{"fairmatch.ours.>"}}
	variables := "SECRET=s JOB=ours NATS=" + natstest.Start(t, func(o *server.Options) {
		o.Users = []*server.User{{Username: "u", Password: "p", Permissions: &server.Permissions{Publish: ours, Subscribe: ours}}}
	}).URL()
	_, err := joinWith(t.Context(), variables+" RANK=0 SIZE=2")
	assert.Regexp(t, "(?i)authorization", err)
	assertWorks(t, variables, WithNATS(natsgo.UserInfo("u", "p")))
}

func TestRanksWithDifferentLimitsAreBothToldSo(t *testing.T) {
	t.Parallel()
	for name, variables := range transports(t) {
		eachRank([]int{0, 1}, func(rank int, own string) {
			job, err := joinWith(t.Context(), variables+" SIZE=2"+own, WithPML(pml.WithLimits(pml.Limits{EagerBytes: 512 << rank})))
			if assert.NoError(t, err, name) {
				defer job.Close()
				_, err = job.Comm().Recv(t.Context(), 1-rank, 0, nil)
				assert.ErrorContains(t, err, "its limits differ", name)
			}
		})
	}
}

func TestAJobOfOneRefusesBadOptionsToo(t *testing.T) {
	t.Parallel()
	_, err := joinWith(t.Context(), "", WithPeerTimeout(-time.Hour))
	assert.ErrorContains(t, err, "bad peer timeout -1h0m0s")
	_, err = joinWith(t.Context(), "", WithTLS(nil), nil)
	assert.ErrorContains(t, err, "option 1 is nil")
}

// Only the ranks on mpirun's own host inherit its environment.
func TestNATSThatMpirunDidNotForwardIsNamed(t *testing.T) {
	t.Parallel()
	url := natstest.Start(t).URL()
	for _, addr := range []string{"", freeAddress(t)} {
		eachRank([]int{0, 1}, func(rank int, _ string) {
			_, err := joinWith(t.Context(), fmt.Sprintf("OMPI_COMM_WORLD_RANK=%d OMPI_COMM_WORLD_SIZE=2 SECRET=s JOIN_TIMEOUT=300ms ADDR=%s NATS=%s",
				rank, addr, []string{url, ""}[rank]))
			assert.ErrorContains(t, err, "only with -x FAIRMATCH_NATS")
		})
	}
}

func TestAJobOfOneTalksToItselfUntilItCloses(t *testing.T) {
	job, err := joinWith(t.Context(), "")
	require.NoError(t, err)
	assert.Equal(t, []int{0, 1}, []int{job.Comm().Rank(), job.Comm().Size()})
	assert.NoError(t, job.Comm().Send(t.Context(), 0, 0, nil))
	assert.NoError(t, job.Close())
	assert.ErrorIs(t, job.Comm().Send(t.Context(), 0, 0, nil), pml.ErrClosed)
}

func TestANilJobIsNamed(t *testing.T) {
	var job *Job
	assert.PanicsWithError(t, "the job is nil: check the error of Join", func() { job.Comm() })
	assert.ErrorIs(t, job.Close(), errNilJob)
}

// A failingPolicy is valid for no job.
type failingPolicy struct {
	match.Policy
	err error
}

func (p failingPolicy) ValidateSize(int) error      { return p.err }
func (p failingPolicy) Renumber([]int) match.Policy { return p }

func TestAShortageOfDescriptorsIsNamedOnceWhereverJoinMeetsIt(t *testing.T) {
	for cause, times := range map[error]int{syscall.EMFILE: 1, descriptors.Explain(syscall.EMFILE): 1, syscall.EACCES: 0} {
		_, err := joinWith(t.Context(), "", WithPML(pml.WithPolicy(failingPolicy{policies.RoundRobin(), cause})))
		require.ErrorIs(t, err, cause)
		assert.Equal(t, times, strings.Count(err.Error(), "raise ulimit -n"), err)
	}
}
