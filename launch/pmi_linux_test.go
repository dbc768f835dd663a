package launch

import (
	"bufio"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/testkit/natstest"
	"github.com/fairmatch/fairmatch/pml"
)

// A pmiLauncher serves PMI to some ranks of a job of two. The real launchers are in mpi_test.go.
type pmiLauncher struct {
	refuses string     // a command, or a key to put
	sockets []*os.File // the ranks' ends
	serving sync.WaitGroup

	mu      sync.Mutex
	values  map[string]string
	waiting []io.Writer
	heard   [2]string
}

func startPMI(t *testing.T, ranks int, refuses string) *pmiLauncher {
	l := &pmiLauncher{refuses: refuses, values: map[string]string{}}
	for rank := range ranks {
		fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
		require.NoError(t, err)
		l.sockets = append(l.sockets, os.NewFile(uintptr(fds[1]), "rank"))
		l.serving.Go(func() {
			conn := os.NewFile(uintptr(fds[0]), "launcher")
			defer conn.Close()
			for lines := bufio.NewScanner(conn); lines.Scan(); {
				l.answer(conn, rank, lines.Text())
			}
		})
	}
	return l
}

func (l *pmiLauncher) answer(conn io.Writer, rank int, line string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	c := map[string]string{}
	for word := range strings.FieldsSeq(line) {
		name, value, _ := strings.Cut(word, "=")
		c[name] = value
	}
	l.heard[rank] = strings.TrimSpace(l.heard[rank] + " " + c["cmd"] + " " + c["exitcode"])
	reply := map[string]string{
		"init": "response_to_init", "get_maxes": "maxes vallen_max=1024", "get_my_kvsname": "my_kvsname kvsname=job", "put": "put_result",
		"get": "get_result value=" + l.values[c["key"]], "publish_name": "publish_result", "finalize": "finalize_ack",
	}[c["cmd"]]
	switch {
	case l.refuses == c["cmd"] || l.refuses == c["key"] && c["cmd"] == "put":
		reply += " rc=1"
	case c["cmd"] == "put":
		l.values[c["key"]] = c["value"]
	case c["cmd"] == "barrier_in":
		if l.waiting = append(l.waiting, conn); len(l.waiting) == len(l.sockets) {
			for _, w := range l.waiting {
				fmt.Fprintln(w, "cmd=barrier_out")
			}
			l.waiting = nil
		}
		return
	}
	fmt.Fprintln(conn, "cmd="+reply)
}

func (l *pmiLauncher) variables(rank int) string {
	return fmt.Sprintf("PMI_FD=%d PMI_RANK=%d PMI_SIZE=2 ", l.sockets[rank].Fd(), rank)
}

// commands returns those that a rank has given since it was last asked.
func (l *pmiLauncher) commands(rank int) (heard string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	heard, l.heard[rank] = l.heard[rank], ""
	return heard
}

// end returns once the ranks have closed their copies of the sockets.
func (l *pmiLauncher) end() {
	for _, socket := range l.sockets {
		_ = socket.Close()
	}
	l.serving.Wait()
}

func TestUnderSrunARankFinalizesAsItJoins(t *testing.T) {
	const greeting, barrier = "init get_maxes get_my_kvsname ", "publish_name barrier_in "
	const addresses = "put " + barrier + "get get "
	for variables, want := range map[string][2]string{
		"SECRET=hunter2":                  {greeting + "put " + barrier + "get " + addresses, greeting + barrier + "get " + addresses},
		"NATS=" + natstest.Start(t).URL(): {greeting + "put " + barrier + "get ", greeting + barrier + "get "},
	} {
		l := startPMI(t, 2, "nothing")
		eachRank([]int{0, 1}, func(rank int, _ string) {
			job, err := joinWith(t.Context(), l.variables(rank)+variables)
			if assert.NoError(t, err) {
				assert.Equal(t, want[rank]+"finalize", l.commands(rank))
				assert.NoError(t, job.Comm().Barrier(t.Context()))
				assert.NoError(t, job.Close())
				assert.Empty(t, l.commands(rank))
			}
		})
		l.end()
		fresh, err := base64.RawURLEncoding.DecodeString(l.values["fairmatch-1-0"])
		require.NoError(t, err)
		assert.Regexp(t, `^[A-Z2-7]{26}/(tcp|nats)$`, string(fresh), "the launcher never sees the user's secret")
	}
}

func TestUnderGforkerARankFinalizesAsItClosesUnlessItPanics(t *testing.T) {
	l := startPMI(t, 2, "nothing")
	defer l.end()
	eachRank([]int{0, 1}, func(rank int, _ string) {
		job, err := joinWith(t.Context(), l.variables(rank)+"MPI_UNIVERSE_SIZE=-1")
		if !assert.NoError(t, err) {
			return
		}
		assert.NotRegexp(t, "publish_name|finalize", l.commands(rank))
		assert.Equal(t, rank == 1, func() (panicked bool) {
			defer func() { panicked = recover() != nil }()
			defer job.Close()
			if rank == 1 {
				panic("on purpose")
			}
			return false
		}())
		_ = job.Close()
		assert.Equal(t, []string{"finalize", ""}[rank], l.commands(rank))
	})
}

// With no perl, the status of a rank that has been reaped is known only if the rank has given it.
func TestUnderHydraAPanicAbortsTheJobHoweverSoonTheRankIsReaped(t *testing.T) {
	l := startPMI(t, 2, "nothing")
	last := exec.CommandContext(t.Context(), os.Args[0], "fail", "panic", "notice")
	last.Env = append(os.Environ(), "PMI_FD=3", "PMI_RANK=1", "PMI_SIZE=2", "MPI_LOCALNRANKS=2", "FAIRMATCH_NATS=", "PATH="+t.TempDir())
	last.ExtraFiles, last.SysProcAttr = l.sockets[1:], &syscall.SysProcAttr{Setsid: true}
	require.NoError(t, last.Start())
	job, err := joinWith(t.Context(), l.variables(0))
	require.NoError(t, err)
	defer job.Close()
	require.NoError(t, job.Comm().Barrier(t.Context()))

	// The shell that speaks for the rank waits for the end of a pipe, which this holds open.
	var pipes []*os.File
	descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", last.Process.Pid))
	for _, fd := range descriptors {
		if target, _ := os.Readlink(fd); strings.HasPrefix(target, "pipe:") {
			pipe, err := os.OpenFile(fd, os.O_WRONLY, 0)
			require.NoError(t, err)
			pipes = append(pipes, pipe)
		}
	}
	require.NoError(t, job.Comm().Send(t.Context(), 1, 0, nil))
	assert.EqualError(t, last.Wait(), "exit status 2")
	for _, pipe := range pipes {
		require.NoError(t, pipe.Close())
	}
	l.end()
	assert.Regexp(t, " get get abort 2$", l.commands(1))
}

func TestUnderPMIARankOnAnotherTransportThanRankZeroIsToldSo(t *testing.T) {
	url := natstest.Start(t).URL()
	for _, c := range []struct{ mark, variables, want string }{
		{"/nats", "", "set for rank 0, but not for rank 1"},
		{"/tcp", "NATS=" + url, "set for rank 1, but not for rank 0"},
	} {
		l := startPMI(t, 1, "nothing")
		l.share("fairmatch-1-0", "fresh"+c.mark)
		_, err := joinWith(t.Context(), l.variables(0)+"PMI_RANK=1 "+c.variables)
		assert.EqualError(t, err, "join as rank 1 of 2: FAIRMATCH_NATS is "+c.want+": every rank needs it, or none")
		l.end()
	}
}

// share puts a value for a rank that is not there.
func (l *pmiLauncher) share(key, value string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.values[key] = base64.RawURLEncoding.EncodeToString([]byte(value))
}

func TestUnderPMITheUsersSecretCountsToo(t *testing.T) {
	l := startPMI(t, 2, "nothing")
	defer l.end()
	var jobs [2]*Job
	eachRank([]int{0, 1}, func(rank int, _ string) {
		var err error
		jobs[rank], err = joinWith(t.Context(), fmt.Sprint(l.variables(rank), "TRANSPORT=tcp SECRET=", rank))
		assert.NoError(t, err)
	})
	for _, job := range jobs {
		defer job.Close()
	}
	assert.ErrorContains(t, jobs[0].Comm().Ssend(t.Context(), 1, 0, nil), "same secret")
}

func TestARankThatFailsToJoinByPMISaysWhyAndKeepsNothingOpen(t *testing.T) {
	peer, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer peer.Close()
	address := func(address, network string) string {
		encoded, err := json.Marshal(peerAddress{Address: address, Host: "far", Network: network})
		require.NoError(t, err)
		return string(encoded)
	}
	near, far := address(peer.Addr().String(), networkID()), address(peer.Addr().String(), "another")
	for _, c := range []struct {
		refuses, variables, peer string
		option                   Option
		want, last               string // the last command
	}{
		{variables: "PMI_FD=1000000", want: "did not inherit it"},
		{refuses: "init", want: "PMI init: the launcher refused", last: "init"},
		{refuses: "init", variables: "MPI_UNIVERSE_SIZE=-1", want: "PMI init: the launcher refused", last: "init"},
		{refuses: "fairmatch-1-0", want: "PMI put: the launcher refused", last: "get_my_kvsname put"},
		{variables: "LISTEN=127.0.0.0/99", want: "want a subnet", last: "barrier_in get"},
		{refuses: "fairmatch-2-0", want: "PMI put: the launcher refused", last: "get put"},
		{peer: "{", want: "read the address of rank 1: unexpected end", last: "get get"},
		{peer: address("no port", networkID()), want: `bad address "no port" of rank 1`, last: "get get"},
		{peer: far, want: "rank 1, on far, is on another machine", last: "get get finalize"},
		{peer: far, refuses: "finalize", want: "PMI finalize: the launcher refused", last: "get get finalize"},
		{peer: near, refuses: "finalize", want: "PMI finalize: the launcher refused", last: "get get finalize"},
		{peer: near, option: WithPML(pml.WithLimits(pml.Limits{EagerBytes: -1})), want: "EagerBytes", last: "get get finalize"},
	} {
		sockets, memory := held("socket:"), held("/memfd:fairmatch")
		l := startPMI(t, 1, cmp.Or(c.refuses, "nothing"))
		l.share("fairmatch-2-1", c.peer)
		if c.option == nil {
			c.option = WithPML()
		}
		_, err := joinWith(t.Context(), l.variables(0)+c.variables, c.option)
		assert.ErrorContains(t, err, c.want)
		assert.Regexp(t, c.last+"$", l.commands(0), c.want)
		require.LessOrEqual(t, held("socket:"), sockets+2, "%s: only the launcher's pair", c.want)
		assert.LessOrEqual(t, held("/memfd:fairmatch"), memory, c.want)
		l.end()
	}
}
