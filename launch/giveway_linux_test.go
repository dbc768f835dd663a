package launch_test

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/fairmatch/fairmatch/internal/testkit/jobtest"
)

func TestRanksThatPollOnOneCoreGiveWay(t *testing.T) {
	var allowed unix.CPUSet
	require.NoError(t, unix.SchedGetaffinity(0, &allowed))
	core := 0
	for !allowed.IsSet(core) {
		core++
	}
	for name, c := range map[string]struct {
		transport string
		args      []string
		most      int
	}{
		"shm": {"", nil, jobtest.FewPolls},
		"tcp": {"tcp", nil, jobtest.FewPolls / 10}, // whose polls are system calls
		"tls": {"tcp", []string{"tls"}, 2 * jobtest.FewPolls},
	} {
		if name == "tls" && jobtest.Race() {
			continue // a hop then lasts several yields, and each may earn thousands of polls
		}
		worst := func() (most int) {
			r := run(t, slices.Concat([]string{
				"FAIRMATCH_TRANSPORT=" + c.transport, "setsid", "-w", "taskset", "-c", strconv.Itoa(core),
				program(t, "fairmatch"), "run", "-n", "3", "--no-labels", os.Args[0], "poll",
			}, c.args)...)
			require.Zero(t, r.Status, r.Stderr)
			require.Len(t, strings.Fields(r.Stdout), 3)
			for line := range strings.FieldsSeq(r.Stdout) {
				polls, err := strconv.Atoi(line)
				require.NoError(t, err)
				most = max(most, polls)
			}
			return most
		}
		// A stranger that computes on the core earns the ranks more polls. Ranks that keep it fail every time.
		polls := worst()
		for try := 1; try < 3 && polls >= c.most; try++ {
			polls = worst()
		}
		assert.Less(t, polls, c.most, name)
	}
}
