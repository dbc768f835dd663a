package tcp_test

import (
	"bufio"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/fairmatch/fairmatch/pml"
	"github.com/fairmatch/fairmatch/transport/tcp"
)

// roles are what the test binary can do as a rank in a process of its own.
var roles = map[string]func(*pml.Comm) error{
	"flooder":   flooder,
	"partner":   partner,
	"victim":    victim,
	"survivor":  survivor,
	"bystander": bystander,
}

const roleVariable = "TCP_TEST_ROLE"

func TestMain(m *testing.M) {
	if part := os.Getenv(roleVariable); part != "" {
		if err := play(part); err != nil {
			log.Fatalf("%s: %v", part, err)
		}
		return
	}
	goleak.VerifyTestMain(m)
}

// play prints its address, reads everyone's, and acts its role.
func play(part string) error {
	var role, kind string
	var rank, size int
	if _, err := fmt.Sscan(part, &role, &kind, &rank, &size); err != nil {
		return err
	}
	t, err := tcp.Listen(rank, size, jobSecret, kinds[kind]...)
	if err != nil {
		return err
	}
	fmt.Println(t.Addr())
	addresses, err := bufio.NewReader(os.Stdin).ReadString('\n')
	if err != nil {
		return err
	}
	go func() { // do not outlive the test
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(1)
	}()
	if err := t.SetPeers(strings.Fields(addresses)); err != nil {
		return err
	}
	var transport pml.Transport = t
	if role == "victim" {
		transport = &doomed{Transport: t}
	}
	ep, err := pml.New(transport)
	if err != nil {
		return err
	}
	if err := roles[role](ep.Comm()); err != nil {
		return err
	}
	return ep.Close()
}

// spawn starts a job in which this process is rank 0, and each role is a further
// rank. It returns rank 0, not yet started, and the processes by rank.
func spawn(tb testing.TB, kind string, roles ...string) (*tcp.Transport, []*exec.Cmd) {
	size := len(roles) + 1
	t := listen(tb, 0, size, kinds[kind]...)
	addresses, processes := []string{t.Addr()}, []*exec.Cmd{nil}
	var inputs []io.Writer
	for i, role := range roles {
		cmd := exec.Command(os.Args[0])
		cmd.Env = append(os.Environ(), fmt.Sprintf("%s=%s %s %d %d", roleVariable, role, kind, i+1, size), "GORACE=atexit_sleep_ms=0")
		cmd.Stderr = os.Stderr
		in, err := cmd.StdinPipe()
		require.NoError(tb, err)
		out, err := cmd.StdoutPipe()
		require.NoError(tb, err)
		require.NoError(tb, cmd.Start())
		tb.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
		var address string
		_, err = fmt.Fscanln(out, &address)
		require.NoError(tb, err)
		addresses, processes, inputs = append(addresses, address), append(processes, cmd), append(inputs, in)
	}
	for _, in := range inputs {
		fmt.Fprintln(in, strings.Join(addresses, " "))
	}
	require.NoError(tb, t.SetPeers(addresses))
	return t, processes
}
