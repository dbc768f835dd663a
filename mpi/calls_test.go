//go:build linux && !race

package mpi_test

import (
	"debug/elf"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/mpijob/rankfile"
	"github.com/fairmatch/fairmatch/internal/testkit/mpitest"
)

// transcribe runs testdata/held.c. It returns a line for each case, and the number
// of cases whose messages had left the library.
func (l library) transcribe(t *testing.T, prefix []string, args ...string) (lines []string, held int) {
	t.Helper()
	folder := t.TempDir()
	r := mpitest.Run(t, l.job(t, folder, 2, prefix, append([]string{l.compile(t, "mpicc", "held.c")}, args...)...)...)
	require.FileExists(t, filepath.Join(folder, "transcript"), r.Stderr)
	lines = slices.Collect(strings.Lines(readText(t, folder, "transcript")))
	require.Zero(t, r.Status, "%s\nafter %q\n%s", prefix, lines[max(0, len(lines)-2):], r.Stderr)
	_, err := fmt.Sscanf(r.Stdout, "held in %d of", &held)
	require.NoError(t, err, r.Stdout)
	return lines, held
}

// leftOver is the part of a case's line after its calls.
func leftOver(line string) string { return line[strings.Index(line, ";")+1:] }

func (l library) assertCallsAsAlone(t *testing.T, args ...string) {
	alone, held := l.transcribe(t, nil, args...)
	require.Zero(t, held)
	require.Greater(t, len(alone), 50)

	for name, flags := range map[string][]string{
		"cured":    nil,
		"traced":   {"--trace", "--out", t.TempDir()},
		"observed": {"--policy", "native", "--out", t.TempDir()},
	} {
		parallel(t, name, func(t *testing.T) {
			got, held := l.transcribe(t, l.under(t, flags...), args...)
			require.Len(t, got, len(alone))
			var differences []string
			for i, want := range alone {
				// Each library misses some truncations, which it is no fault to report.
				missed := strings.Contains(want, "(truncated") && !strings.Contains(want, " error ")
				if got[i] != want && (!missed || leftOver(got[i]) != leftOver(want)) {
					differences = append(differences, "alone: "+want+"ours:  "+got[i])
				}
			}
			if len(differences) > 0 {
				t.Errorf("%d cases differ:\n%s", len(differences), strings.Join(differences[:min(len(differences), 10)], "\n"))
			}

			if name == "observed" {
				assert.Zero(t, held, "cases in which messages were moved")
			} else {
				assert.InEpsilon(t, len(alone), held, 0.05, "cases in which messages were moved") // a move may be put off
			}
			if flags != nil {
				file := readRank(t, flags[len(flags)-1], 1)
				assert.Equal(t, rankfile.Finalized, file.State)
				assert.Regexp(t, `^(Open MPI|MPICH) \d+\.\d+\.\d+$`, file.Library)
				assert.Contains(t, file.Program, "held.c")
			}
			if name == "traced" {
				l.assertTraces(t, flags[2], 2, "round-robin")
			}
		})
	}
}

func TestEveryReceivingCallActsAsItDoesAlone(t *testing.T) {
	onEachLibrary(t, func(t *testing.T, l library) { l.assertCallsAsAlone(t) })
}

func TestAProgramWithASessionAndNoWorld(t *testing.T) {
	t.Parallel()
	for _, l := range []mpitest.Library{mpitest.OpenMPI, mpitest.MPICH} {
		parallel(t, l.Name, func(t *testing.T) { find(t, l).assertCallsAsAlone(t, "session") })
	}
}

// mayReceive matches the calls that may take a message, look for one, or act on
// the request of a receive.
var mayReceive = regexp.MustCompile(`(?i)^P?MPIX?_.*(recv|probe|wait|test|start|request|cancel)`)

// exemptions match whole names, less a leading P, and give the reasons.
var exemptions = map[string]string{
	`MPI_(Win|T)_.*|MPI_Topo_test|MPIX?_Comm_test_.*`:            "it has nothing to do with messages",
	`MPI_Test_cancelled|MPI_Status_set_cancelled`:                "it works on a status",
	`MPI_Request_(c2f|f2c|toint|fromint)`:                        "a program's handles are always the library's own",
	`MPIX?_Grequest_.*|MPIX_Async_start`:                         "it is for the program's own operations",
	`MPIX_(Start_progress_thread|Threadcomm_start)`:              "it starts no request",
	`MPIX_(Stream_i?recv|(I?[rR]ecv|Wait|Waitall)_enqueue)(_c)?`: "it is for MPICH's stream communicators, a stated limit",
	`MPI_Precv_init`:          "a partitioned receive matches no ordinary message",
	`MPI_(Mrecv|Imrecv)(_c)?`: "a matched probe has given the program the library's own message",
}

// exports returns the functions that a shared library defines.
func exports(t *testing.T, path string) (names []string) {
	file, err := elf.Open(path)
	require.NoError(t, err)
	defer file.Close()
	symbols, err := file.DynamicSymbols()
	require.NoError(t, err)
	for _, s := range symbols {
		if s.Section != elf.SHN_UNDEF && elf.ST_TYPE(s.Info) == elf.STT_FUNC {
			names = append(names, s.Name)
		}
	}
	return names
}

// A held message cannot be put back, so one call that goes past us may hang a
// program. Fortran's bindings call the PMPI_ names.
func TestEveryReceivingCallOfTheLibraryIsWrapped(t *testing.T) {
	onEachLibrary(t, func(t *testing.T, l library) {
		libmpi := regexp.MustCompile(`libmpi(ch)?\.so\S* => (\S+)`).FindStringSubmatch(succeed(t, "ldd", l.backlog(t)))
		require.NotNil(t, libmpi)
		calls := slices.DeleteFunc(exports(t, libmpi[2]), func(name string) bool { return !mayReceive.MatchString(name) })
		require.Subset(t, calls, []string{"MPI_Recv", "PMPI_Waitall"})

		wrapped := exports(t, l.installed(t, "lib/libfairmatch.so"))
		calls = slices.DeleteFunc(calls, func(name string) bool { return slices.Contains(wrapped, name) })
		for names := range exemptions {
			calls = slices.DeleteFunc(calls, regexp.MustCompile(`^P?(`+names+`)$`).MatchString)
		}
		assert.Empty(t, calls, "neither wrapped nor exempt")
	})
}
