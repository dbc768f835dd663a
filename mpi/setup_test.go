//go:build linux && !race

package mpi_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/testkit/mpitest"
)

// Every library starves some sender in this case of testdata/backlog.c.
const unfairCase = "two-tags/world"

func (l library) preload(t *testing.T, variables ...string) []string {
	return append([]string{"env", "LD_PRELOAD=" + l.installed(t, "lib/libfairmatch.so")}, variables...)
}

func TestPreloadingAndLinkingNeedNoCommand(t *testing.T) {
	onEachLibrary(t, func(t *testing.T, l library) {
		lib := l.installed(t, "lib")
		linked := l.compile(t, "mpicc", "backlog.c", "-L"+lib, "-lfairmatch", "-Wl,-rpath,"+lib)
		assertEqualShares(t, orders(t, l.run(t, backlogRanks, nil, linked, unfairCase), 1))

		out := t.TempDir()
		prefix := l.preload(t, "FAIRMATCH_POLICY=lowest-rank", "FAIRMATCH_OUT="+out, "FAIRMATCH_TRACE=1")
		o := orders(t, l.run(t, backlogRanks, prefix, l.backlog(t), "persistent/split"), 1)["persistent/split"]
		assert.Equal(t, []int{0, 0, 0, 0, 0, 120}, o.shares())
		l.assertTraces(t, out, 1, "lowest-rank")
	})
}

// The loader splits LD_PRELOAD at spaces.
func TestPathsAreMeantFromWhereMakeWasTyped(t *testing.T) {
	t.Parallel()
	l, folder := find(t, mpitest.OpenMPI), t.TempDir()
	require.NoError(t, os.Symlink(filepath.Dir(l.Tool("mpicc")), filepath.Join(folder, "tools")))
	succeed(t, "-C", folder, "PWD="+folder, "make", "-C", filepath.Dir(testdata), "shim", "MPICC=tools/mpicc", "PREFIX=here", "CFLAGS=-O0")
	require.FileExists(t, filepath.Join(folder, "here/lib/libfairmatch.so"))
}

func TestAPrefixWithASpace(t *testing.T) {
	t.Parallel()
	l := find(t, mpitest.OpenMPI)
	prefix := l.installIn(t, filepath.Join(t.TempDir(), "my tools"))
	link := filepath.Join(t.TempDir(), "fairmatch")
	require.NoError(t, os.Symlink(filepath.Join(prefix, "bin/fairmatch"), link))
	assertEqualShares(t, orders(t, l.run(t, backlogRanks, []string{link, "mpi"}, l.backlog(t), unfairCase), 1))
}

// assertRefused checks that a job fails before its program has done anything, and
// that the error has each of the words.
func (l library) assertRefused(t *testing.T, prefix []string, words ...string) {
	t.Helper()
	r := l.try(t, 1, prefix, l.host(t), "nothing")
	assert.Equal(t, 2, r.Status, prefix)
	assert.NotContains(t, r.Stdout, "worked", prefix)
	assert.NotRegexp(t, `(?i)segmentation|goroutine`, r.Stdout+r.Stderr, prefix)
	for _, word := range words {
		assert.Contains(t, r.Stderr, word, prefix)
	}
}

func TestABuildForAnotherLibraryIsRefusedByName(t *testing.T) {
	t.Parallel()
	openMPI, mpich := find(t, mpitest.OpenMPI), find(t, mpitest.MPICH)
	for _, pair := range [][2]library{{openMPI, mpich}, {mpich, openMPI}} {
		l, other := pair[0], pair[1]
		l.assertRefused(t, other.under(t), "Open MPI", "MPICH")
		l.assertRefused(t, l.under(t, "--library", other.installed(t, "lib/libfairmatch.so")), "Open MPI", "MPICH")
		l.assertRefused(t, other.preload(t), "Open MPI", "MPICH")
	}
}

// It is stopped before its main, so it needs no launcher.
func TestABuildForAnotherMajorReleaseIsRefused(t *testing.T) {
	t.Parallel()
	l, other := find(t, mpitest.OpenMPI), find(t, mpitest.Debian)
	if !strings.Contains(succeed(t, other.Tool("mpirun"), "--version"), ") 4.") {
		t.Skip("needs Open MPI 4 from Debian")
	}
	r := mpitest.Run(t, mpitest.Isolated(t, append(other.preload(t), l.host(t), "nothing")...)...)
	assert.Equal(t, 2, r.Status)
	assert.Regexp(t, `^fairmatch: libfairmatch.so was built for Open MPI 4[\d.]+, but \S+ runs on Open MPI 5[\d.]+ \(\S+libmpi\S+\): build it`, r.Stderr)
}

// These are refused before MPI starts, so they need no launcher.
func TestTheLibraryRefusesWhatTheCommandDoesNotCheck(t *testing.T) {
	t.Parallel()
	l := find(t, mpitest.OpenMPI)
	source := filepath.Join(t.TempDir(), "other.c")
	require.NoError(t, os.WriteFile(source, []byte("int fairmatch_introduce(void) { return 0; }"), 0o600))
	other, shim := build(t, source+".so", "gcc", "-shared", "-o", source+".so", source), l.installed(t, "lib/libfairmatch.so")
	const mib = `: want a number of MiB, from 0 to 1048576`
	for settings, want := range map[string]string{
		"TRACE=11":                   `bad FAIRMATCH_TRACE "11": want 1 or 0; the traces go into FAIRMATCH_OUT`,
		"READ_AHEAD=1x":              `bad FAIRMATCH_READ_AHEAD "1x"` + mib,
		"READ_AHEAD=-1":              `bad FAIRMATCH_READ_AHEAD "-1"` + mib,
		"READ_AHEAD=1048577":         `bad FAIRMATCH_READ_AHEAD "1048577"` + mib,
		"READ_AHEAD=0 POLICY=.so":    "cannot load the policy .so: No such file or directory",
		"READ_AHEAD=1048576 TRACE=1": "a trace needs a folder: add --out FOLDER, or set FAIRMATCH_OUT",
		"POLICY=" + other:            other + " is from another release than libfairmatch.so: build it again",
		"POLICY=" + shim:             shim + " is not a policy: it must import fairmatch's package mpi, and call mpi.Use",
		"POLICY=" + source:           "cannot load the engine: " + source + ": file too short",
	} {
		variables := strings.Fields("FAIRMATCH_" + strings.ReplaceAll(settings, " ", " FAIRMATCH_"))
		r := mpitest.Run(t, mpitest.Isolated(t, append(l.preload(t, variables...), l.host(t), "nothing")...)...)
		assert.Equal(t, mpitest.Result{Status: 2, Stderr: "fairmatch: " + want + "\n"}, r)
	}
}

func TestAPolicyThatNamesARankOutsideTheJobIsRefused(t *testing.T) {
	t.Parallel()
	l := find(t, mpitest.OpenMPI)
	r := l.try(t, 1, l.under(t, "--policy", ownPolicy(t)), l.host(t), "nothing")
	assert.NotZero(t, r.Status)
	assert.NotContains(t, r.Stdout, "worked")
	assert.Regexp(t, `^fairmatch: .*rank 1\b`, r.Stderr)
}

func TestBadSettingsAreRefused(t *testing.T) {
	t.Parallel()
	l := find(t, mpitest.OpenMPI)
	missing, notALibrary := filepath.Join(t.TempDir(), "missing.so"), filepath.Join(t.TempDir(), "text.so")
	require.NoError(t, os.WriteFile(notALibrary, []byte("text"), 0o600))
	shim := l.installed(t, "lib/libfairmatch.so")

	for name, bad := range map[string]struct{ flag, variable, value, cause string }{
		"unknown policy":       {"--policy", "FAIRMATCH_POLICY", "round-robbin", `"round-robin"`},
		"missing policy":       {"--policy", "FAIRMATCH_POLICY", missing, "such file"},
		"policy by its ending": {"--policy", "FAIRMATCH_POLICY", "missing.so", "such file"}, // in Go and in C alike
		"policy by its slash":  {"--policy", "FAIRMATCH_POLICY", "no/policy", "such file"},
		"text for a policy":    {"--policy", "FAIRMATCH_POLICY", notALibrary, ""},
		"no policy in a file":  {"--policy", "FAIRMATCH_POLICY", shim, ""},
		"file for a folder":    {"--out", "FAIRMATCH_OUT", notALibrary, "not a directory"},
		"unwritable folder":    {"--out", "FAIRMATCH_OUT", "/proc/self/fdinfo", ""}, // even to root
		"missing library":      {"--library", "", missing, ""},
		"text for a library":   {"--library", "", notALibrary, ""},
	} {
		parallel(t, name, func(t *testing.T) {
			l.assertRefused(t, l.under(t, bad.flag, bad.value), bad.value, bad.cause)
			if bad.variable != "" {
				l.assertRefused(t, l.preload(t, bad.variable+"="+bad.value), bad.value, bad.cause)
			}
		})
	}

	parallel(t, "trace without a folder", func(t *testing.T) {
		l.assertRefused(t, l.under(t, "--trace"), "--out")
		l.assertRefused(t, l.preload(t, "FAIRMATCH_TRACE=1"), "FAIRMATCH_OUT")
	})
	parallel(t, "half an installation", func(t *testing.T) {
		folder := t.TempDir()
		succeed(t, "install", "-D", l.installed(t, "bin/fairmatch"), folder+"/bin/fairmatch")
		l.assertRefused(t, []string{folder + "/bin/fairmatch", "mpi"}, "libfairmatch.so", "make")
		succeed(t, "install", "-D", shim, folder+"/lib/libfairmatch.so")
		l.assertRefused(t, []string{folder + "/bin/fairmatch", "mpi"}, "libfairmatch-engine.so")
	})
}
