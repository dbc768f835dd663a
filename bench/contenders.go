package main

import (
	"context"
	_ "embed"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/fairmatch/fairmatch/bench/internal/peer"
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
	if _, err := peer.Output(exec.CommandContext(ctx, "go", "build", "-o", dir,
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
	for _, mpi := range []struct {
		prefix           string
		multiple, single column
		jobs             []job
	}{
		{s.OpenMPI, openMPI, openMPISingle, []job{
			{"", 1, peer.OpenMPIFlags + "self,sm"}, {"", 2, peer.OpenMPIFlags + "self,sm"}, {"/tcp", 2, peer.OpenMPIFlags + "self,tcp --mca btl_tcp_if_include lo"},
		}},
		{s.MPICH, mpich, mpichSingle, []job{{"", 1, peer.MPICHFlags}, {"", 2, peer.MPICHFlags}}},
	} {
		if mpi.prefix == "" {
			continue
		}
		mpibench := filepath.Join(dir, "mpibench for "+string(mpi.multiple))
		if err := peer.Compile(ctx, mpi.prefix, mpibenchSource, mpibench); err != nil {
			return nil, fmt.Errorf("build for %s: %w", mpi.multiple, err)
		}
		for _, j := range mpi.jobs {
			command := append(peer.Launcher(mpi.prefix, j.flags, j.processes), mpibench, socketArgument)
			all = append(all,
				contender{mpi.single, j.suffix, j.processes, command},
				contender{mpi.multiple, j.suffix, j.processes, slices.Concat(command, []string{"multiple"})})
		}
	}
	slices.SortStableFunc(all, func(a, b contender) int { return slices.Index(order, a.column) - slices.Index(order, b.column) })
	return all, nil
}

//go:embed mpibench/mpibench.c
var mpibenchSource []byte
