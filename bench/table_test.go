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
		time   float64
	}{
		{ours, 100}, {openMPI, 110}, {mpich, 300},
		{ours, 200}, {openMPI, 900}, {mpich, 230},
		{ours, 1000}, {openMPI, 4000}, {mpich, 3000},
		{ours, 200}, // a turn that was cut short
	} {
		r.add(row{"posted", 0}, turn.column, turn.time)
	}
	r.add(row{"rate/tcp", 0}, ours, 1500.2)

	var out strings.Builder
	r.writeTimes(&out)
	require.Equal(t, `
| Case       | Depth | fairmatch | Open MPI | MPICH | Speed-up     | Target         |
| ---        | --:   | --:       | --:      | --:   | --:          | --:            |
| 'posted'   | 0     | 200       | 900      | 300   | 1.15 (1.1–3) | 1.2 **missed** |
| 'rate/tcp' | 0     | 1,500     |          |       |              |                |

`, "\n"+strings.ReplaceAll(out.String(), "`", "'"))
}
