package proctest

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
)

const partVariable = "PROCTEST_PART"

// A Part is what a process that [Spawn] has started is to do.
type Part struct {
	Role       string
	Rank, Size int
	Setting    string // one word, the same for all ranks
}

// Main is the TestMain of a package that calls [Spawn]. It plays this process's part, if it
// has one, or else runs the tests and checks that they leave no goroutine.
func Main(m *testing.M, play func(Part) error) {
	words := os.Getenv(partVariable)
	if words == "" {
		goleak.VerifyTestMain(m)
		return
	}
	var p Part
	_, err := fmt.Sscan(words, &p.Role, &p.Rank, &p.Size, &p.Setting)
	if err == nil {
		err = play(p)
	}
	if err != nil {
		log.Fatalf("%s: %v", words, err)
	}
}

// Meet gives a part's address to the test, and returns those of all ranks. From then on the
// process ends when the test does.
func Meet(own string) []string {
	fmt.Println(own)
	addresses, err := bufio.NewReader(os.Stdin).ReadString('\n')
	if err != nil {
		log.Fatal("read the addresses: ", err)
	}
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(1)
	}()
	return strings.Fields(addresses)
}

// A Rank is a process that [Spawn] has started.
type Rank struct {
	*exec.Cmd
	Out *bufio.Reader // what it prints after [Meet]
}

// Spawn starts a job in which this process is rank 0, at the address own, and each role is a
// further rank. It returns the addresses and the processes, by rank.
func Spawn(tb testing.TB, own, setting string, roles ...string) (addresses []string, ranks []Rank) {
	tb.Helper()
	addresses, ranks = []string{own}, []Rank{{}}
	var inputs []io.Writer
	for i, role := range roles {
		cmd := exec.Command(os.Args[0])
		cmd.Env = append(os.Environ(), fmt.Sprintf("%s=%s %d %d %s", partVariable, role, i+1, len(roles)+1, setting), "GORACE=atexit_sleep_ms=0")
		cmd.Stderr = os.Stderr
		in, err := cmd.StdinPipe()
		require.NoError(tb, err)
		out, err := cmd.StdoutPipe()
		require.NoError(tb, err)
		require.NoError(tb, cmd.Start())
		tb.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
		rank := Rank{cmd, bufio.NewReader(out)}
		address, err := rank.Out.ReadString('\n')
		require.NoError(tb, err)
		addresses, ranks, inputs = append(addresses, strings.TrimSpace(address)), append(ranks, rank), append(inputs, in)
	}
	for _, in := range inputs {
		fmt.Fprintln(in, strings.Join(addresses, " "))
	}
	return addresses, ranks
}
