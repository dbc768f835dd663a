//go:build unix

package mpitest

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
)

// A Library is an MPI library that a test may ask for.
type Library struct {
	Name     string
	variable string   // holds its prefix
	version  string   // matches its launcher's, since all libraries install the same names
	suffixes []string // of its tools; Debian adds one
}

// The libraries. Debian builds its MPI programs against its own Open MPI.
var (
	OpenMPI = Library{"openmpi", "FAIRMATCH_OPENMPI", `\(Open MPI\) [5-9]\.`, []string{"", ".openmpi"}}
	MPICH   = Library{"mpich", "FAIRMATCH_MPICH", `HYDRA`, []string{"", ".mpich"}}
	Debian  = Library{"debian", "", `Open MPI|OpenRTE`, []string{".openmpi"}}
)

// An Installation is a library that was found.
type Installation struct {
	Library
	bin, suffix string
}

// Find looks under the prefix in the library's variable, or else on PATH. If it
// is not there, the test is [Lacking].
func (l Library) Find(t testing.TB) Installation {
	t.Helper()
	prefix := os.Getenv(l.variable)
	for _, suffix := range l.suffixes {
		name := "mpirun" + suffix
		if prefix != "" {
			name = filepath.Join(prefix, "bin", name)
		}
		path, _ := exec.LookPath(name)
		if version, _ := exec.CommandContext(t.Context(), path, "--version").Output(); regexp.MustCompile(l.version).Match(version) {
			return Installation{l, filepath.Dir(path), suffix}
		}
	}
	if l.variable == "" {
		Lacking(t, "Debian's packages openmpi-bin and libopenmpi-dev")
	}
	Lacking(t, fmt.Sprintf("%s 5, under $%s (%s) or else on PATH", l.Name, l.variable, cmp.Or(prefix, "not set")))
	return Installation{}
}

// Tool returns the path of mpirun, mpicc, mpicxx or mpifort.
func (i Installation) Tool(name string) string { return filepath.Join(i.bin, name+i.suffix) }

// Compilers has the NAME=value words that make a library's wrappers call GNU's
// compilers, unless the environment names others. Those of conda-forge would
// call compilers that do not come with them.
func Compilers() (words []string) {
	for _, library := range []string{"OMPI_", "MPICH_"} {
		for _, c := range [][2]string{{"CC", "gcc"}, {"CXX", "g++"}, {"FC", "gfortran"}} {
			words = append(words, library+c[0]+"="+cmp.Or(os.Getenv(library+c[0]), c[1]))
		}
	}
	return words
}
