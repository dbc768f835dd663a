package main

import (
	"bytes"
	"context"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// A column is whose time a figure is.
type column string

const (
	ours          column = "fairmatch"
	openMPI       column = "Open MPI"
	mpich         column = "MPICH"
	openMPISingle column = "Open MPI, single-threaded"
	mpichSingle   column = "MPICH, single-threaded"
	channel       column = "channel"
	mutexSlice    column = "slice"
	reflectSelect column = "reflect.Select"
	bareNATS      column = "nats.go"
)

// order is that of a turn. Those whose times are compared come next to each other.
var order = []column{openMPISingle, openMPI, ours, mpich, mpichSingle, bareNATS, channel, mutexSlice, reflectSelect}

// A contender is a program that can be a [player].
type contender struct {
	column    column
	suffix    string // of its cases' names
	processes int
	command   []string // the socket's path is put in the place of socketArgument
}

const socketArgument = "SOCKET"

// build compiles every contender into dir, and lists them in the order of a turn.
func build(ctx context.Context, dir string, s settings) ([]contender, error) {
	const module = "github.com/fairmatch/fairmatch"
	if _, err := output(exec.CommandContext(ctx, "go", "build", "-o", dir,
		module+"/cmd/fairmatch", module+"/bench/gobench")); err != nil {
		return nil, err
	}
	gobench := func(suite string) []string { return []string{filepath.Join(dir, "gobench"), socketArgument, suite} }
	all := []contender{
		{ours, "", 1, gobench("fairmatch")},
		{ours, "/tcp", 2, append([]string{filepath.Join(dir, "fairmatch"), "run", "-n", "2"}, gobench("job")...)},
		{ours, "/nats", 1, gobench("nats")},
		{ours, "", 1, gobench("memory")},
		{bareNATS, "/nats", 1, gobench("bare-nats")},
		{channel, "", 1, gobench("channel")},
		{mutexSlice, "", 1, gobench("slice")},
		{reflectSelect, "", 1, gobench("select")},
	}

	type job struct {
		suffix    string
		processes int
		flags     string // of mpirun
	}
	const mca = "--allow-run-as-root --oversubscribe --mca pml ob1 --mca btl "
	const hydra = "-launcher fork -hosts 127.0.0.1 -genv UCX_TLS self,sm"
	for _, peer := range []struct {
		prefix           string
		multiple, single column
		jobs             []job
	}{
		{s.openMPI, openMPI, openMPISingle, []job{
			{"", 1, mca + "self,sm"}, {"", 2, mca + "self,sm"}, {"/tcp", 2, mca + "self,tcp --mca btl_tcp_if_include lo"},
		}},
		{s.mpich, mpich, mpichSingle, []job{{"", 1, hydra}, {"", 2, hydra}}},
	} {
		if peer.prefix == "" {
			continue
		}
		mpibench := filepath.Join(dir, "mpibench for "+string(peer.multiple))
		if err := compile(ctx, peer.prefix, mpibench); err != nil {
			return nil, fmt.Errorf("build for %s: %w", peer.multiple, err)
		}
		for _, j := range peer.jobs {
			command := slices.Concat([]string{filepath.Join(peer.prefix, "bin", "mpirun")}, strings.Fields(j.flags),
				[]string{"-n", strconv.Itoa(j.processes), mpibench, socketArgument})
			all = append(all,
				contender{peer.single, j.suffix, j.processes, command},
				contender{peer.multiple, j.suffix, j.processes, slices.Concat(command, []string{"multiple"})})
		}
	}
	slices.SortStableFunc(all, func(a, b contender) int { return slices.Index(order, a.column) - slices.Index(order, b.column) })
	return all, nil
}

//go:embed mpibench/mpibench.c
var mpibenchSource []byte

func compile(ctx context.Context, prefix, program string) error {
	cmd := exec.CommandContext(ctx, filepath.Join(prefix, "bin", "mpicc"),
		"-O2", "-o", program, "-Wl,-rpath,"+filepath.Join(prefix, "lib"), "-x", "c", "-")
	cmd.Stdin = bytes.NewReader(mpibenchSource)
	// conda-forge's wrappers would otherwise ask for conda-forge's compiler.
	cmd.Env = append([]string{"OMPI_CC=gcc", "MPICH_CC=gcc"}, os.Environ()...)
	_, err := output(cmd)
	return err
}

// isolated wraps a command, so that it runs in a network namespace of its own.
func isolated(args ...string) []string {
	return slices.Concat([]string{"unshare", "--map-root-user", "--net", "sh", "-c", `ip link set lo up && exec "$@"`, "sh"}, args)
}

func output(cmd *exec.Cmd) (string, error) {
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, &stderr)
	}
	return string(out), nil
}
