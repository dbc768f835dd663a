//go:build unix

package launch_test

import (
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/testkit/mpitest"
)

// threeMachines makes network namespaces with 10.7.0.1 to 10.7.0.3 on eth0, joined
// by a bridge in the test's own. It returns the command that enters each. They
// have no names, and so end with the processes that hold them.
func threeMachines(t *testing.T) (enter [][]string) {
	script := "ip link add switch up type bridge\n"
	for i := range 3 {
		holder := exec.CommandContext(t.Context(), "unshare", "-n", "sh", "-c", "echo; exec cat")
		_, err := holder.StdinPipe()
		require.NoError(t, err)
		ready, err := holder.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, holder.Start())
		t.Cleanup(func() { _ = holder.Wait() })
		_, err = ready.Read(make([]byte, 1))
		require.NoError(t, err)

		enter = append(enter, []string{"nsenter", "-n", "-t", strconv.Itoa(holder.Process.Pid)})
		script += fmt.Sprintf(`
			ip link add port%[1]d type veth peer name eth0 netns %[2]d
			ip link set port%[1]d master switch up
			nsenter -n -t %[2]d sh -ec 'ip link set lo up; ip addr add 10.7.0.%[1]d/24 dev eth0; ip link set eth0 up'
		`, i+1, holder.Process.Pid)
	}
	r := run(t, "sh", "-ec", script)
	require.Zero(t, r.Status, r.Stderr)
	return enter
}

func TestAcrossThreeNetworkNamespaces(t *testing.T) {
	if !isolated(t) {
		return
	}
	const size = 6
	machines, ring := threeMachines(t), program(t, "ring")
	job := func(listen string) (all result) {
		results := make([]result, size)
		var ranks sync.WaitGroup
		for rank := range size {
			ranks.Go(func() {
				results[rank] = run(t, slices.Concat([]string{
					fmt.Sprint("FAIRMATCH_RANK=", rank), fmt.Sprint("FAIRMATCH_SIZE=", size),
					"FAIRMATCH_ADDR=10.7.0.1:7700", "FAIRMATCH_SECRET=s", "FAIRMATCH_LISTEN=" + listen,
				}, machines[rank%3], []string{ring})...)
			})
		}
		ranks.Wait()
		for _, r := range results {
			all = result{Status: all.Status | r.Status, Stdout: all.Stdout + r.Stdout, Stderr: all.Stderr + r.Stderr}
		}
		return all
	}
	for _, listen := range []string{"eth0", "10.7.0.0/24", "0.0.0.0"} {
		assertRing(t, job(listen), size, "")
	}
	r := job("")
	assert.Equal(t, size, strings.Count(r.Stderr, "set FAIRMATCH_LISTEN"), r.Stderr)
}

func TestUnderMPICHAcrossThreeNetworkNamespaces(t *testing.T) {
	mpiexec := mpitest.MPICH.Find(t).Tool("mpirun")
	if !isolated(t) {
		return
	}
	var ranks []string
	for _, enter := range threeMachines(t) {
		ranks = slices.Concat(ranks, []string{":", "-n", "2"}, enter, []string{program(t, "ring")})
	}
	ranks[0] = mpiexec
	assertRing(t, run(t, append([]string{"FAIRMATCH_LISTEN=eth0"}, ranks...)...), 6, "")
	assert.Contains(t, run(t, ranks...).Stderr, "set FAIRMATCH_LISTEN")
}
