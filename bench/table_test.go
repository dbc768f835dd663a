package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func tables(r *results) string {
	var out strings.Builder
	r.writeTables(&out, false)
	return "\n" + strings.ReplaceAll(out.String(), "`", "'")
}

func (r *results) addTurns(at row, c column, turns ...float64) {
	for _, figure := range turns {
		r.add(at, c, figure)
	}
}

func TestRatiosPairTheTimesOfOneTurn(t *testing.T) {
	recv, alone := row{"recv", "", 8}, row{"rate", overTCP, 8}
	r := results{entries: []entry{
		{row: recv, section: loops, columns: []column{processes, openMPI}, target: 1.2},
		{row: alone, section: loops, columns: []column{processes}, target: 10},
	}}
	r.addTurns(recv, processes, 100, 200, 1000, 200) // the last turn was cut short
	r.addTurns(recv, goroutines, 55, 115, 1000)
	r.addTurns(recv, openMPI, 110, 900, 4000)
	r.addTurns(recv, mpich, 300, 230, 3000)
	r.addTurns(alone, processes, 1500.2)
	require.Equal(t, `
## Loops

| Case       | Bytes | Open MPI | MPICH | Processes | Speed-up                | Goroutines | Speed-up | Target |
| ---        | --:   | --:      | --:   | --:       | --:                     | --:        | --:      | --:    |
| 'recv'     | 8     | 900      | 300   | 200       | 1.15 (1.1–3) **missed** | 115        | 2 (2–3)  | 1.2    |
| 'rate/tcp' | 8     |          |       | 1,500     |                         |            |          |        |

## In brief

| Case   | Bytes or depth | Faster peer | fairmatch | Speed-up     | Target         |
| ---    | --:            | --:         | --:       | --:          | --:            |
| 'recv' | 8              | 230         | 200       | 1.15 (1.1–3) | 1.2 **missed** |

`, tables(&r))

	file := filepath.Join(t.TempDir(), "speed.csv")
	require.NoError(t, r.writeCSV(file))
	text, err := os.ReadFile(file)
	require.NoError(t, err)
	require.Equal(t, `case,n,contender,unit,turns,median,min,max,speedup,speedup_min,speedup_max,target
recv,8,processes,ns,4,200.0,100.0,1000.0,1.150,1.100,3.000,1.2
recv,8,openmpi,ns,3,900.0,110.0,4000.0,,,,
rate/tcp,8,processes,ns,1,1500.2,1500.2,1500.2,,,,10
`, string(text))

	require.NoError(t, r.drawCharts(filepath.Dir(file)))
	require.FileExists(t, filepath.Join(filepath.Dir(file), "speedups.png"))
}

func TestTheSweepNamesItsSlowSizesAndItsCliff(t *testing.T) {
	sizes := []int{0, 1, 4096, 4097, 1 << 20}
	r := results{entries: catalogue(sizes)}
	for i, size := range sizes {
		r.add(row{"sweep", "", size}, processes, []float64{100, 110, 500, 1250, 50000}[i])
		r.add(row{"sweep", "", size}, openMPI, []float64{200, 220, 1000, 1000, 75000}[i])
	}
	require.Regexp(t, `\| processes +\| 2 +\| 0.8 at 4,097 +\| 1 of 5: 4,097 +\| 2.5 at 4,097 +\|`, tables(&r))

	dir := t.TempDir()
	require.NoError(t, r.drawCharts(dir))
	drawn, err := filepath.Glob(filepath.Join(dir, "*"))
	require.NoError(t, err)
	require.Equal(t, []string{filepath.Join(dir, "bandwidth.png"), filepath.Join(dir, "latency.png")}, drawn)
}
