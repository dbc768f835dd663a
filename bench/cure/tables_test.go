package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTargetsAreJudgedOnTheRatiosOfEachTurn(t *testing.T) {
	var r results
	for _, run := range []struct {
		job    string
		way    way
		output string
	}{
		{"loops", alone, "recv/8 100\ntest/8 100\n"}, {"loops", cured, "recv/8 120\ntest/8 120\n"},
		{"loops", cured, "recv/8 330\ntest/8 330\n"}, {"loops", alone, "recv/8 300\ntest/8 300\n"},
		{"loops", alone, "recv/8 400\ntest/8 400\n"}, {"loops", cured, "recv/8 200\ntest/8 200\n"},
		{"behind/wildcard", alone, "steady 90\n"}, {"behind/wildcard", cured, "steady 1.5\n"}, {"behind/wildcard", observed, "steady 180\n"},
		{"behind/directed", alone, "steady 90\n"}, {"behind/directed", cured, "steady 2\n"},
		{"flood/slow/8/1", cured, "memory 30\n"}, // a turn that was cut short
	} {
		measured, err := parse(run.output)
		require.NoError(t, err)
		r.add("MPICH", run.job, run.way, measured)
	}

	var out strings.Builder
	r.write(&out)
	require.Equal(t, `
Loops with no wildcard, in ns for each message:

| Case     | Library | Alone | Cured | Cured over alone | At most         |
| ---      | --:     | --:   | --:   | --:              | --:             |
| 'recv/8' | MPICH   | 300   | 200   | 1.1 (0.5–1.2)    | 1.05 **missed** |

Loops with wildcards, in ns for each message, or each request of 'crowd':

| Case     | Library | Alone | Cured | Cured over alone | At most |
| ---      | --:     | --:   | --:   | --:              | --:     |
| 'test/8' | MPICH   | 300   | 200   | 1.1 (0.5–1.2)    | 1.3     |

A receive behind 20,000 unrelated messages, in µs:

| Case              | Library | Alone | Cured | Observed | Alone over cured | At least      | Alone over observed |
| ---               | --:     | --:   | --:   | --:      | --:              | --:           | --:                 |
| 'behind/wildcard' | MPICH   | 90    | 1.5   | 180      | 60               | 50            | 0.5                 |
| 'behind/directed' | MPICH   | 90    | 2     |          | 45               | 50 **missed** |                     |

A flooded receiver's peak resident memory, in MiB:

| Case             | Library | Cured |
| ---              | --:     | --:   |
| 'flood/slow/8/1' | MPICH   | 30    |

`, "\n"+strings.ReplaceAll(out.String(), "`", "'"))
}

func TestOutputThatIsNoFigureIsRefused(t *testing.T) {
	_, err := parse("recv/8 100\nUCX WARN unexpected tag\n")
	require.ErrorContains(t, err, "UCX WARN")
}
