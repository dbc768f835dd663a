// Bench times fairmatch beside Open MPI, MPICH and what a Go programmer would use
// instead, and prints the tables of docs/performance.md. Run it from a checkout,
// on an idle Linux machine:
//
//	go run ./bench -openmpi PREFIX -mpich PREFIX
//
// The contenders take turns at each case, a few hundredths of a second each. So a
// machine whose speed drifts slows them all alike, and each ratio is of two times
// from the same turn.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/fairmatch/fairmatch/bench/internal/peer"
)

type settings struct {
	peer.Settings
	turns       int
	only, chart string
	extra       []string // arguments that are not flags
}

func main() {
	var s settings
	s.Register(flag.CommandLine)
	flag.IntVar(&s.turns, "turns", 25, "how many times each contender runs each case")
	flag.StringVar(&s.only, "only", "", "run only the cases whose names match this regular `expression`")
	flag.StringVar(&s.chart, "chart", "", "write a chart to this PNG or SVG `file`")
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
	only, err := regexp.Compile(s.only)
	if err != nil {
		return fmt.Errorf("bad -only: %w", err)
	}
	if s.turns < 1 {
		return fmt.Errorf("bad -turns %d: want 1 or more", s.turns)
	}
	if len(s.extra) > 0 {
		return fmt.Errorf("unexpected argument %q: want only flags; -only picks cases", s.extra[0])
	}
	if err := s.Check(); err != nil {
		return err
	}
	if s.chart == "" {
		return nil
	}
	if !only.MatchString(charted) {
		return fmt.Errorf("-chart needs the case %s: add it to -only", charted)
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
	if err := s.Prepare(ctx); err != nil {
		return err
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
	players, err := startAll(ctx, all, dir, s.Isolate)
	defer stopAll(players)
	if err != nil {
		return err
	}
	var r results
	err = play(players, regexp.MustCompile(s.only), s.turns, &r)
	// What was measured before a failure or an interrupt is still worth having.
	r.writeTimes(os.Stdout)
	r.writeLimits(os.Stdout)
	if s.chart != "" {
		err = errors.Join(err, r.drawChart(s.chart))
	}
	return err
}

// play has the players take turns at each of our cases.
func play(players []*player, only *regexp.Regexp, turns int, r *results) error {
	var rows []row
	for _, p := range players {
		for _, at := range p.cases {
			if p.column == ours && only.MatchString(at.name) {
				rows = append(rows, at)
			}
		}
	}
	if rows == nil {
		return fmt.Errorf("no case matches -only %q: docs/performance.md lists them", only)
	}
	for turn := range turns {
		fmt.Fprintf(os.Stderr, "turn %d of %d\n", turn+1, turns)
		for _, at := range rows {
			for _, p := range players {
				if !slices.Contains(p.cases, at) || turn > 0 && !at.timed() {
					continue
				}
				figure, err := p.measure(at)
				if err != nil {
					return err
				}
				r.add(at, p.column, figure)
			}
		}
	}
	return nil
}
