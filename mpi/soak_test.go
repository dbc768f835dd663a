//go:build linux && !race

package mpi_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/policyname"
)

var duration = flag.Duration("duration", 0, "soak each library for at least this long")

// A detector is an install in which a data race ends the rank. Go's and C's want
// the same addresses, so a job has only one.
type detector struct {
	name, prefix     string
	cflags, settings []string // of the program
}

// goDetector watches the engine. It takes each call from C as ordered after all that
// have returned, so it sees only races with the engine's own goroutine, and between
// calls that overlap.
func (l library) goDetector(t *testing.T) detector {
	prefix := l.installIn(t, filepath.Join(builds, l.Name+"-race"))
	engine := filepath.Join(prefix, "lib/libfairmatch-engine.so")
	// The detector has no shadow memory for the high addresses at which libraries are loaded.
	build(t, engine, "go", "build", "-race", "-buildmode=c-shared", "-o", engine,
		"-ldflags=-X=runtime.godebugDefault=asyncpreemptoff=1 -extldflags=-Wl,-Ttext-segment=0x10000000", "./internal/builtin")
	return detector{name: "go", prefix: prefix, settings: []string{"GORACE=halt_on_error=1"}}
}

// cDetector is ThreadSanitizer, which watches the shim and knows its locks.
func (l library) cDetector(t *testing.T) detector {
	prefix := filepath.Join(builds, l.Name+"-tsan")
	build(t, prefix, "make", "install", "MPICC="+l.Tool("mpicc"), "PREFIX="+prefix, "CFLAGS=-O1 -g -fsanitize=thread")
	return detector{name: "c", prefix: prefix, cflags: []string{"-fsanitize=thread"}, settings: []string{
		"TSAN_OPTIONS=halt_on_error=1 ignore_noninstrumented_modules=1", // which are MPI and the engine
		"OMPI_MCA_memory=^patcher", "UCX_MEM_EVENTS=no",                 // their hooks run in threads that it has let go of
		"PMIX_MCA_gds=hash", // the default needs addresses that it has taken
	}}
}

// The time is shared out so that each policy has a job under each detector.
func TestSoak(t *testing.T) {
	if *duration == 0 {
		t.Skip("needs -duration")
	}
	policies := append(policyname.Names(), "native")
	onEachLibrary(t, func(t *testing.T, l library) {
		detectors := []detector{l.goDetector(t), l.cDetector(t)}
		each := min(*duration/time.Duration(len(policies)*len(detectors))+1, time.Minute)
		random := rand.New(rand.NewPCG(uint64(*seed), 0))
		var jobs, messages int
		for left := *duration; left > 0; left -= each {
			messages += l.soak(t, detectors[jobs%len(detectors)], policies[jobs/len(detectors)%len(policies)], each, random)
			jobs++
		}
		t.Logf("%d jobs, %d messages", jobs, messages)
	})
}

// soak runs one job for a time, and returns how many messages it received.
func (l library) soak(t *testing.T, d detector, policy string, length time.Duration, random *rand.Rand) (messages int) {
	ranks, seed, out := 2+random.IntN(3), random.Int32(), t.TempDir()
	keeps := [][]string{nil, {"--out", out}, {"--out", out, "--trace"}}[random.IntN(3)]
	if policy == "native" {
		keeps = []string{"--out", out} // it has no trace
	}
	program := l.compile(t, "mpicc", "random.c", append([]string{fmt.Sprint("-DRANKS=", ranks)}, d.cflags...)...)
	under := slices.Concat([]string{"env"}, d.settings, []string{filepath.Join(d.prefix, "bin/fairmatch"), "mpi", "--policy", policy}, keeps)

	var peaks []int
	for line := range strings.Lines(l.run(t, ranks, under, program, fmt.Sprint(seed), fmt.Sprint(length.Seconds()))) {
		var received, kib int
		_, err := fmt.Sscan(line, &received, &kib)
		require.NoError(t, err, line)
		messages, peaks = messages+received, append(peaks, kib>>10)
	}
	require.Positive(t, messages)
	t.Logf("%s detector, %d ranks, seed %d, %s %s: %d rounds, %d messages; peak MiB %d halfway, %d at the end",
		d.name, ranks, seed, policy, keeps, len(peaks), messages, peaks[len(peaks)/2], peaks[len(peaks)-1])
	if len(keeps) > 0 {
		assert.Equal(t, slices.Repeat([]int{messages / ranks}, ranks), l.judge(t, "audit", out).Served)
	}
	return messages
}
