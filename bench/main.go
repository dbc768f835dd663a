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
	"os/signal"
	"slices"
	"strings"
)

type settings struct {
	openMPI, mpich string
	turns          int
	only, chart    string
	isolate        bool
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

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, s)
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, s settings) error {
	only := strings.Split(s.only, ",")
	for _, group := range only {
		if !slices.Contains(groups, group) {
			return fmt.Errorf("no group %q: want some of %s", group, strings.Join(groups, ", "))
		}
	}
	if s.turns < 1 {
		return fmt.Errorf("bad -turns %d: want 1 or more", s.turns)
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
