// Package hosttest spreads a job in one process over network namespaces, which count as hosts.
package hosttest

import (
	"crypto/rand"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/fairmatch/fairmatch/internal/testkit/mpitest"
	"github.com/fairmatch/fairmatch/pml"
	"github.com/fairmatch/fairmatch/transport/shm"
	"github.com/fairmatch/fairmatch/transport/tcp"
)

const isolatedVariable = "HOSTTEST_ISOLATED"

// Hosts are network namespaces, each with a link to the process's own.
type Hosts []*os.File

// Run calls test with two hosts. It does so in a new run of the test binary, which has a
// network namespace to itself, so t must be a top-level test.
func Run(t *testing.T, test func(Hosts)) {
	if os.Getenv(isolatedVariable) != "" {
		test(Hosts{newHost(t, 0), newHost(t, 1)})
		return
	}
	t.Parallel()
	args := []string{isolatedVariable + "=1", os.Args[0], "-test.run=^" + t.Name() + "$", "-test.v"}
	flag.Visit(func(f *flag.Flag) {
		if !strings.HasPrefix(f.Name, "test.") || f.Name == "test.timeout" {
			args = append(args, fmt.Sprintf("-%s=%v", f.Name, f.Value))
		}
	})
	out, err := mpitest.Command(t.Context(), mpitest.Isolated(t, args...)...).CombinedOutput()
	require.NoError(t, err, "%s", out)
	require.Contains(t, string(out), "--- PASS: "+t.Name()+" ")
}

func newHost(t *testing.T, i int) (host *os.File) {
	onOneThread(t, func() {
		require.NoError(t, unix.Unshare(unix.CLONE_NEWNET))
		host = threadsNetwork(t)
	})
	t.Cleanup(func() { _ = host.Close() })
	cmd := exec.Command("sh", "-ec", fmt.Sprintf(`
		ip link add port%[1]d type veth peer name eth0 netns /dev/fd/3
		ip addr add 10.7.%[1]d.1/24 dev port%[1]d
		ip link set port%[1]d up
		nsenter --net=/dev/fd/3 sh -ec 'ip addr add 10.7.%[1]d.2/24 dev eth0; ip link set eth0 up'
	`, i))
	cmd.ExtraFiles = []*os.File{host}
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	return host
}

func threadsNetwork(tb testing.TB) *os.File {
	f, err := os.Open("/proc/thread-self/ns/net")
	require.NoError(tb, err)
	return f
}

// onOneThread calls f, which may move its thread to another network, and then moves that back.
// If f fails, the thread stays locked, and so ends with its goroutine.
func onOneThread(tb testing.TB, f func()) {
	runtime.LockOSThread()
	own := threadsNetwork(tb)
	defer own.Close() //nolint:errcheck // nothing was written
	f()
	require.NoError(tb, unix.Setns(int(own.Fd()), unix.CLONE_NEWNET))
	runtime.UnlockOSThread()
}

// Transports deals a job's ranks out to the hosts. Each opens its memory and listens there, and
// is given all the addresses, so it is for the transport to tell which ranks are near.
// Connections are dialled from the process's own namespace.
func (h Hosts) Transports(tb testing.TB, size int, options ...shm.Option) (job []pml.Transport) {
	secret := rand.Text()
	memories, networks := make([]*shm.Transport, size), make([]*tcp.Transport, size)
	var memoryAt, networkAt []string
	for rank := range size {
		onOneThread(tb, func() {
			host := rank % len(h)
			err := unix.Setns(int(h[host].Fd()), unix.CLONE_NEWNET)
			require.NoError(tb, err)
			memories[rank], err = shm.Open(rank, size, options...)
			require.NoError(tb, err)
			networks[rank], err = tcp.Listen(rank, size, secret, tcp.WithAddress(fmt.Sprintf("10.7.%d.2:0", host)))
			require.NoError(tb, err)
		})
		memoryAt, networkAt = append(memoryAt, memories[rank].Addr()), append(networkAt, networks[rank].Addr())
	}
	for rank, t := range memories {
		for peer, addr := range memoryAt {
			require.Equal(tb, peer%len(h) == rank%len(h), t.Reaches(addr), "whether ranks %d and %d share memory", rank, peer)
		}
		require.NoError(tb, networks[rank].SetPeers(networkAt))
		require.NoError(tb, t.SetPeers(memoryAt, networks[rank]))
		job = append(job, t)
	}
	return job
}
