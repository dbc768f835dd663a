// Bench times fairmatch beside Open MPI, MPICH and what a Go programmer would use
// instead, and makes the table and charts of docs/performance.md. Run it from a
// checkout, on an idle Linux machine:
//
//	go run ./bench -openmpi PREFIX -mpich PREFIX -csv docs/data/speed.csv -charts docs/img
//
// The contenders take turns at each row, a few hundredths of a second each. So a
// machine whose speed drifts slows them all alike, and each ratio is of two times
// from the same turn.
//
// To time one row, and to profile its ranks:
//
//	go run ./bench -only '^recv/8$' -who processes,openmpi -turns 5
//	go run ./bench -only '^recv/8$' -who processes -turns 1 -round 2s -profile .
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
)

func main() {
	var s settings
	s.register(flag.CommandLine)
	flag.Parse()
	s.extra = flag.Args()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, s)
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, s settings) error {
	entries, err := s.plan()
	if err != nil {
		return err
	}
	if err := s.Prepare(ctx); err != nil {
		return err
	}
	stage, err := newStage(ctx, s)
	if err != nil {
		return err
	}
	defer stage.close()

	r := results{entries: entries}
	err = stage.play(ctx, &r)
	// What was measured before a failure or an interrupt is still worth reading,
	// but must not replace the files of a whole run.
	if r.writeTables(os.Stdout, s.only != ""); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	if s.csv != "" {
		err = r.writeCSV(s.csv)
	}
	if s.charts != "" {
		err = errors.Join(err, r.drawCharts(s.charts))
	}
	return err
}

// play has the contenders take turns at each row.
func (s *stage) play(ctx context.Context, r *results) error {
	for turn := range s.turns {
		if s.only == "" {
			fmt.Fprintf(os.Stderr, "turn %d of %d\n", turn+1, s.turns)
		}
		for _, e := range r.entries {
			if turn > 0 && !e.timed() {
				continue
			}
			for _, c := range e.columns {
				p, err := s.player(ctx, contender{c, e.variant, e.ranks})
				if err != nil {
					return err
				}
				figure, err := p.measure(e.row, s.round)
				if err != nil {
					return err
				}
				r.add(e.row, c, figure)
			}
		}
	}
	return nil
}
