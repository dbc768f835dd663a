package launch

import (
	"net"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/bootstrap/exchange"
	"github.com/fairmatch/fairmatch/internal/bootstrap/jobenv"
	"github.com/fairmatch/fairmatch/internal/testkit/mpitest"
	"github.com/fairmatch/fairmatch/internal/testkit/proctest"
)

func TestARankThatListensEverywherePublishesTheAddressThatTheOthersKnow(t *testing.T) {
	const inside = "LAUNCH_TEST_ISOLATED"
	if os.Getenv(inside) == "" {
		t.Parallel()
		r := mpitest.Run(t, mpitest.Isolated(t, inside+"=1", "GORACE=atexit_sleep_ms=0", os.Args[0], "-test.run=^"+t.Name()+"$", "-test.v")...)
		assert.Zero(t, r.Status, "%s%s", r.Stdout, r.Stderr)
		assert.Contains(t, r.Stdout, "--- PASS: "+t.Name())
		return
	}
	r := mpitest.Run(t, "sh", "-c", "ip addr add 10.7.0.2/32 dev lo && ip route add local 10.7.0.1 dev lo src 10.7.0.2")
	require.Zero(t, r.Status, r.Stderr)

	// Rank 0 does not yet know its own name, as in a new pod.
	eachRank([]int{0, 1, 2}, func(rank int, own string) {
		if rank < 2 {
			job, err := joinWith(t.Context(), "SIZE=3 SECRET=s TRANSPORT=tcp"+own+[]string{"ADDR=pod-0.invalid:7700 LISTEN=:7701", "ADDR=10.7.0.1:7700 LISTEN=:7702"}[rank])
			if assert.NoError(t, err) {
				assert.NoError(t, job.Close())
			}
			return
		}
		peers, err := exchange.Addresses(t.Context(), exchange.Config{Address: "10.7.0.1:7700", Secret: "s", Rank: 2, Size: 3},
			func(net.IP) peerAddress { return peerAddress{Address: "10.7.0.2:7703"} })
		assert.NoError(t, err)
		assert.Equal(t, []string{"pod-0.invalid:7701", "10.7.0.2:7702", "10.7.0.2:7703"}, addresses(peers))
	})
}

func TestAShortageOfDescriptorsIsNotBlamedOnASetting(t *testing.T) {
	if !proctest.Alone(t) {
		return
	}
	variables := "SIZE=2 SECRET=s LISTEN=127.0.0.1 ADDR=" + freeAddress(t)
	proctest.ForbidDescriptors(t)
	eachRank([]int{0, 1}, func(_ int, own string) {
		_, err := joinWith(t.Context(), variables+own)
		assert.ErrorContains(t, err, "raise ulimit -n")
		assert.NotRegexp(t, "FAIRMATCH_", err)
	})
	_, err := (&joiner{Env: jobenv.Env{Size: 2}}).openMemory()
	assert.ErrorContains(t, err, "too many open files", "nor is it taken for a system without shared memory")
}
