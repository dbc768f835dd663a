//go:build linux && !race

package mpi_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/testkit/genome"
	"github.com/fairmatch/fairmatch/internal/testkit/mpitest"
)

// debians returns the path of a file from one of Debian's packages.
func debians(t *testing.T, pkg, path string) string {
	if _, err := os.Stat(path); err != nil {
		mpitest.Lacking(t, fmt.Sprintf("%s, from Debian's package %s", path, pkg))
	}
	return path
}

func python(t *testing.T) string {
	const path = "/usr/bin/python3"
	if exec.CommandContext(t.Context(), path, "-c", "import mpi4py").Run() != nil {
		mpitest.Lacking(t, "Debian's package python3-mpi4py")
	}
	return path
}

// runCured runs a program in a folder with one file of input. It returns the
// folder, and the program's output.
func runCured(t *testing.T, ranks int, input, text string, program ...string) (folder, output string) {
	l, folder, out := find(t, mpitest.Debian), t.TempDir(), t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(folder, input), []byte(text), 0o600))
	output = succeed(t, l.job(t, folder, ranks, l.under(t, "--out", out), program...)...)
	audit := l.judge(t, "audit", out)
	assert.Greater(t, audit.received(), 300, "the engine saw too little of the job")
	assert.Empty(t, audit.Starved)
	return folder, output
}

func TestRayAssemblesAGenome(t *testing.T) {
	t.Parallel()
	const length = 1000
	bases, reads := genome.Random(length)

	// Ray would spend most of so small a job going through its default hash table.
	folder, _ := runCured(t, 2, "reads.fasta", reads, debians(t, "ray", "/usr/bin/Ray"),
		"-disable-network-test", "-hash-table-buckets", "65536", "-k", "31", "-s", "reads.fasta", "-o", "out")
	_, lines, _ := strings.Cut(readText(t, folder, "out/Contigs.fasta"), "\n")
	contig := strings.ReplaceAll(lines, "\n", "")
	assert.Greater(t, len(contig), length-genome.ReadLength)
	assert.True(t, strings.Contains(bases, contig) || strings.Contains(bases, genome.ReverseComplement(contig)), lines)
}

func TestHPCChallengePassesItsOwnChecks(t *testing.T) {
	t.Parallel()
	example := readText(t, debians(t, "hpcc", "/usr/share/doc/hpcc/examples/_hpccinf.txt"))
	input := regexp.MustCompile(`(?m)^\d+ +Ns$`).ReplaceAllString(example, "300 Ns")
	folder, _ := runCured(t, 4, "hpccinf.txt", input, debians(t, "hpcc", "/usr/bin/hpcc"))
	assert.Subset(t, strings.Fields(readText(t, folder, "hpccoutf.txt")),
		[]string{"Success=1", "HPL_N=300", "MPIRandomAccess_Errors=0", "MPIRandomAccess_LCG_Errors=0"})
}

func TestThePoolOfMPI4Py(t *testing.T) {
	t.Parallel()
	var sums []string
	for n := range 300 {
		sums = append(sums, fmt.Sprint(n*(n-1)/2))
	}
	_, output := runCured(t, 4, "pool.py", readText(t, testdata, "pool.py"), python(t), "-m", "mpi4py.futures", "pool.py")
	assert.Equal(t, sums, strings.Fields(output))
}
