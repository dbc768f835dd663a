//go:build linux && !race

// These tests install the product, and run programs under it as a user would.
// The race detector could watch none of that, so they are left out under it.
package mpi_test

import (
	"context"
	"encoding/json"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/mpijob/rankfile"
	"github.com/fairmatch/fairmatch/internal/testkit/mpitest"
)

// builds is the folder of what the tests share, and testdata that of its sources.
var builds, testdata string

func TestMain(m *testing.M) {
	var err error
	if testdata, err = filepath.Abs("testdata"); err != nil {
		log.Fatal(err)
	}
	if builds, err = os.MkdirTemp("", "fairmatch-mpi"); err != nil {
		log.Fatal(err)
	}
	m.Run()
	_ = os.RemoveAll(builds)
}

// The test cache does not see what make reads. It does see the folders that the
// test lists, with the times of their files.
var listSources = sync.OnceValue(func() error {
	return filepath.WalkDir("..", func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && entry.Name() == ".git" {
			return fs.SkipDir
		}
		return err
	})
})

var built sync.Map

// build runs a command once for each path that it makes, and returns that path.
func build(t *testing.T, path string, command ...string) string {
	t.Helper()
	require.NoError(t, listSources())
	once, _ := built.LoadOrStore(path, sync.OnceValues(
		mpitest.Command(context.Background(), append(mpitest.Compilers(), command...)...).CombinedOutput))
	out, err := once.(func() ([]byte, error))()
	if strings.Contains(string(out), "different version of GNU Fortran") {
		mpitest.Lacking(t, "the gfortran that built the library's modules, in $MPICH_FC or $OMPI_FC")
	}
	require.NoError(t, err, "%s\n%s", command, out)
	return path
}

// buildPolicy builds a user's policy, with the flags that the comment on Use gives.
func buildPolicy(t *testing.T, pkg string) string {
	path := filepath.Join(builds, filepath.Base(pkg)+".so")
	flags := regexp.MustCompile(`go build (.*) -o mine.so`).FindStringSubmatch(readText(t, "use.go"))[1]
	return build(t, path, slices.Concat([]string{"go", "build", "-buildvcs=false"}, strings.Fields(flags), []string{"-o", path, pkg})...)
}

func ownPolicy(t *testing.T) string { return buildPolicy(t, "../examples/mpipolicy") }

type library struct{ mpitest.Installation }

var libraries = []mpitest.Library{mpitest.OpenMPI, mpitest.MPICH, mpitest.Debian}

func find(t *testing.T, l mpitest.Library) library { return library{l.Find(t)} }

func parallel(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) {
		t.Parallel()
		test(t)
	})
}

func onEachLibrary(t *testing.T, test func(*testing.T, library)) {
	t.Parallel()
	for _, l := range libraries {
		parallel(t, l.Name, func(t *testing.T) { test(t, find(t, l)) })
	}
}

func (l library) is(other mpitest.Library) bool { return l.Name == other.Name }

func (l library) installIn(t *testing.T, prefix string) string {
	return build(t, prefix, "make", "install", "MPICC="+l.Tool("mpicc"), "PREFIX="+prefix, "CFLAGS=-O2 -g -Werror")
}

// installed returns the path of a file of the product, as built for l.
func (l library) installed(t *testing.T, name string) string {
	return filepath.Join(l.installIn(t, filepath.Join(builds, l.Name)), name)
}

// under returns the words that put a program under "fairmatch mpi".
func (l library) under(t *testing.T, flags ...string) []string {
	return append([]string{l.installed(t, "bin/fairmatch"), "mpi"}, flags...)
}

// compile builds a program of testdata with one of the library's wrappers.
func (l library) compile(t *testing.T, tool, source string, flags ...string) string {
	path := filepath.Join(builds, strings.ReplaceAll(l.Name+tool+source+strings.Join(flags, ""), "/", "_"))
	command := []string{l.Tool(tool), "-o", path, filepath.Join(testdata, source), "-O1", "-g", "-pthread", "-lm",
		"-Wl,-rpath," + filepath.Join(filepath.Dir(l.Tool(tool)), "../lib")}
	if tool != "mpifort" {
		command = append(command, "-D_GNU_SOURCE", "-Wall", "-Wextra", "-Werror", "-Wno-unused-parameter")
	}
	return build(t, path, append(command, flags...)...)
}

// settings make a job start quickly on one machine, with more ranks than cores.
var settings = []string{
	"OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1", "OMPI_MCA_pml=ob1", "OMPI_MCA_btl=self,vader",
	"OMPI_MCA_hwloc_base_binding_policy=none", "OMPI_MCA_odls_base_sigkill_timeout=0",
	"UCX_TLS=self,sm",
}

// job returns the command that runs a job, in a folder that is also its TMPDIR.
// Launchers in different network namespaces would otherwise share their files.
func (l library) job(t *testing.T, folder string, ranks int, prefix []string, program ...string) []string {
	mpirun := []string{l.Tool("mpirun"), "-n", strconv.Itoa(ranks)}
	if !l.is(mpitest.MPICH) {
		mpirun = append(mpirun, "--oversubscribe", "--mca", "mpi_yield_when_idle", strconv.FormatBool(ranks > 1))
	}
	return mpitest.Isolated(t, slices.Concat([]string{"-C", folder, "TMPDIR=" + folder}, settings, mpirun, prefix, program)...)
}

// try runs a job in a new folder. A prefix of nil leaves the library alone.
func (l library) try(t *testing.T, ranks int, prefix []string, program ...string) mpitest.Result {
	return mpitest.Run(t, l.job(t, t.TempDir(), ranks, prefix, program...)...)
}

// run returns the output of a job that must succeed.
func (l library) run(t *testing.T, ranks int, prefix []string, program ...string) string {
	t.Helper()
	return succeed(t, l.job(t, t.TempDir(), ranks, prefix, program...)...)
}

func succeed(t *testing.T, command ...string) string {
	t.Helper()
	r := mpitest.Run(t, command...)
	require.Zero(t, r.Status, "%s\n%s\n%s", command, r.Stderr, r.Stdout[max(0, len(r.Stdout)-2000):])
	return r.Stdout
}

// A verdict has the fields of "audit --json" and "replay --json".
type verdict struct {
	Operations, Illegal, Differences int
	MaxBypass                        int `json:"max_bypass"`
	Starved, Served                  []int
}

func (v verdict) received() (n int) {
	for _, served := range v.Served {
		n += served
	}
	return n
}

func (l library) judge(t *testing.T, args ...string) (v verdict) {
	t.Helper()
	out := succeed(t, slices.Concat([]string{l.installed(t, "bin/fairmatch")}, args, []string{"--json"})...)
	require.NoError(t, json.Unmarshal([]byte(out), &v), out)
	return v
}

func readText(t require.TestingT, path ...string) string {
	text, err := os.ReadFile(filepath.Join(path...))
	require.NoError(t, err)
	return string(text)
}

func readRank(t require.TestingT, folder string, rank int) (file rankfile.File) {
	require.NoError(t, json.Unmarshal([]byte(readText(t, folder, rankfile.Name(rank))), &file))
	return file
}

// assertTraces checks that each rank's trace is legal, and has the answers of the policy.
func (l library) assertTraces(t *testing.T, folder string, ranks int, policy string) {
	t.Helper()
	for rank := range ranks {
		trace := filepath.Join(folder, rankfile.TraceName(rank))
		audit := l.judge(t, "audit", trace)
		require.Zero(t, audit.Illegal, trace)
		require.Positive(t, audit.Operations, trace)
		require.Zero(t, l.judge(t, "replay", trace, "--policy", policy).Differences, trace)
	}
}
