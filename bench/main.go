// Bench times fairmatch beside Open MPI, MPICH and what a Go programmer would use
// instead, and prints the tables of docs/performance.md. Run it from a checkout,
// on an idle Linux machine:
//
//	go run ./bench -openmpi PREFIX -mpich PREFIX
//
// The contenders take turns, so that a machine whose speed drifts slows them all
// alike, and each ratio is of two times from the same turn.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
)

type settings struct {
	openMPI, mpich string
	turns          int
	only, chart    string
	isolate        bool
	extra          []string // arguments that are not flags
}

func main() {
	var s settings
	flag.StringVar(&s.openMPI, "openmpi", os.Getenv("FAIRMATCH_OPENMPI"), "`prefix` of Open MPI, which has bin/mpicc; without it, Open MPI is left out")
	flag.StringVar(&s.mpich, "mpich", os.Getenv("FAIRMATCH_MPICH"), "`prefix` of MPICH, likewise")
	flag.IntVar(&s.turns, "turns", 5, "how many times each contender runs")
	flag.StringVar(&s.only, "only", strings.Join(groups, ","), "the `groups` of cases to run")
	flag.StringVar(&s.chart, "chart", "", "write a chart to this PNG or SVG `file`")
	flag.BoolVar(&s.isolate, "isolate", true, "run each contender in a network namespace of its own, since MPI's launchers listen on every interface")
	flag.Parse()
	s.extra = flag.Args()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, s)
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// check finds now what would otherwise fail after minutes of timing.
func (s settings) check() error {
	only := strings.Split(s.only, ",")
	for _, group := range only {
		if !slices.Contains(groups, group) {
			return fmt.Errorf("no group %q: want some of %s", group, strings.Join(groups, ", "))
		}
	}
	if s.turns < 1 {
		return fmt.Errorf("bad -turns %d: want 1 or more", s.turns)
	}
	if len(s.extra) > 0 {
		return fmt.Errorf("unexpected argument %q: want only flags; -only picks groups", s.extra[0])
	}
	for _, peer := range [][2]string{{"-openmpi", s.openMPI}, {"-mpich", s.mpich}} {
		if name, prefix := peer[0], peer[1]; prefix != "" {
			for _, program := range []string{"mpicc", "mpirun"} {
				if _, err := os.Stat(filepath.Join(prefix, "bin", program)); err != nil {
					return fmt.Errorf("bad %s %q: want a directory that has bin/%s: %w", name, prefix, program, err)
				}
			}
		}
	}
	if s.chart == "" {
		return nil
	}
	if !slices.Contains(only, "matching") {
		return errors.New("-chart needs the matching group: add it to -only")
	}
	if ext := strings.ToLower(filepath.Ext(s.chart)); ext != ".png" && ext != ".svg" {
		return fmt.Errorf("bad -chart %q: want a name that ends in .png or .svg", s.chart)
	}
	if _, err := os.Stat(filepath.Dir(s.chart)); err != nil {
		return fmt.Errorf("bad -chart %q: %w", s.chart, err)
	}
	return nil
}

func run(ctx context.Context, s settings) error {
	if err := s.check(); err != nil {
		return err
	}
	if s.isolate {
		probe := isolated("true")
		if _, err := output(exec.CommandContext(ctx, probe[0], probe[1:]...)); err != nil {
			return fmt.Errorf("cannot make a network namespace; -isolate=false does without: %w", err)
		}
	}
	if s.openMPI == "" {
		fmt.Fprintln(os.Stderr, "Open MPI is left out: -openmpi gives its prefix")
	}
	if s.mpich == "" {
		fmt.Fprintln(os.Stderr, "MPICH is left out: -mpich gives its prefix")
	}
	dir, err := os.MkdirTemp("", "fairmatch-bench")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()

	all, err := build(ctx, dir, s)
	if err != nil {
		return err
	}
	only := strings.Split(s.only, ",")
	all = slices.DeleteFunc(all, func(c contender) bool { return !slices.Contains(only, c.group) })

	var r results
	for turn := 0; turn < s.turns && err == nil; turn++ {
		for _, c := range all {
			fmt.Fprintf(os.Stderr, "turn %d of %d: %s, %s\n", turn+1, s.turns, c.group, c.column)
			if err = c.run(ctx, s.isolate, &r); err != nil {
				break
			}
		}
	}
	// What was measured before a failure or an interrupt is still worth having.
	r.writeTimes(os.Stdout)
	r.writeLimits(os.Stdout)
	if s.chart != "" {
		err = errors.Join(err, r.drawChart(s.chart))
	}
	return err
}
