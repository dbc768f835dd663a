package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestRatiosPairTheTimesOfOneTurn(t *testing.T) {
	var r results
	for _, turn := range []struct {
		column column
		line   string
	}{
		{ours, "posted 0 100"}, {openMPI, "posted 0 110"}, {mpich, "posted 0 300"},
		{ours, "posted 0 200"}, {openMPI, "posted 0 900"}, {mpich, "posted 0 230"},
		{ours, "posted 0 1000"}, {openMPI, "posted 0 4000"}, {mpich, "posted 0 3000"},
		{ours, "posted 0 200"}, // a turn that was cut short
	} {
		require.NoError(t, r.read(contender{group: "matching", column: turn.column}, turn.line+"\n"))
	}
	require.NoError(t, r.read(contender{group: "tcp", column: ours}, "[0] rate 0 1500.2\n"))

	var out strings.Builder
	r.writeTimes(&out)
	require.Equal(t, `
| Case       | Depth | fairmatch | Open MPI | MPICH | Speed-up     | Target         |
| ---        | --:   | --:       | --:      | --:   | --:          | --:            |
| 'posted'   | 0     | 200       | 900      | 300   | 1.15 (1.1–3) | 1.2 **missed** |
| 'rate/tcp' | 0     | 1,500     |          |       |              |                |

`, "\n"+strings.ReplaceAll(out.String(), "`", "'"))
}

func TestOutputThatIsNotAFigureIsAnError(t *testing.T) {
	var r results
	err := r.read(contender{column: mpich}, "UCX WARN no such transport\n")
	require.ErrorContains(t, err, `MPICH printed "UCX WARN no such transport\n"`)
}
