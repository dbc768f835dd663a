//go:build unix

package launch_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/fairmatch/fairmatch/internal/testkit/mpitest"
	"github.com/fairmatch/fairmatch/internal/testkit/natstest"
)

func TestUnderMPICH(t *testing.T) {
	mpiexec := mpitest.MPICH.Find(t).Tool("mpirun")
	if !isolated(t) {
		return
	}
	ring := program(t, "ring")
	assertRing(t, run(t, mpiexec, "-n", "4", ring), 4, "")
	assertRing(t, run(t, mpiexec, "-n", "1", ring), 1, "")
	assertRing(t, run(t, "FAIRMATCH_NATS="+natstest.Start(t).URL(), mpiexec, "-n", "4", ring), 4, "")

	r := run(t, "FAIRMATCH_JOIN_TIMEOUT=2s", mpiexec, "-n", "2", "sh", "-c", `[ $PMI_RANK = 1 ] || exec "$0"`, ring)
	assert.NotZero(t, r.Status)
	assert.Contains(t, r.Stderr, "rank 1 of 2 did not turn up")
}

func TestUnderOpenMPI(t *testing.T)        { underOpenMPI(t, mpitest.OpenMPI) }
func TestUnderDebiansOpenMPI(t *testing.T) { underOpenMPI(t, mpitest.Debian) }

func underOpenMPI(t *testing.T, library mpitest.Library) {
	path := library.Find(t).Tool("mpirun")
	if !isolated(t) {
		return
	}
	mpirun := func(flags ...string) result {
		return run(t, append(append([]string{path, "--allow-run-as-root", "--oversubscribe", "-n", "4"}, flags...), program(t, "ring"))...)
	}
	assertRing(t, mpirun("-x", "FAIRMATCH_SECRET=s", "-x", "FAIRMATCH_ADDR=127.0.0.1:7700"), 4, "")
	assertRing(t, mpirun("-x", "FAIRMATCH_SECRET=s", "-x", "FAIRMATCH_NATS="+natstest.Start(t).URL()), 4, "")

	r := mpirun()
	assert.NotZero(t, r.Status)
	assert.Contains(t, r.Stderr, "use mpirun -x FAIRMATCH_ADDR -x FAIRMATCH_SECRET")
}
