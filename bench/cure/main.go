// Cure measures what libfairmatch costs an MPI program. It runs each job alone, cured
// and observed, and prints Markdown tables. Run it from a checkout, on an idle Linux
// machine:
//
//	go run ./bench/cure -openmpi PREFIX -mpich PREFIX
//
// A turn runs a job in the three ways one after another, in random order, and each
// ratio is of two figures from the same turn. SIZES in the environment may name four
// other sizes of message for the loops.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"syscall"

	"github.com/fairmatch/fairmatch/bench/internal/peer"
)

type settings struct {
	peer.Settings
	turns        int
	only         *regexp.Regexp
	observe, ray bool
}

func main() {
	s := settings{only: regexp.MustCompile("")}
	s.Register(flag.CommandLine)
	flag.IntVar(&s.turns, "turns", 9, "how many times each job runs in each way")
	flag.TextVar(s.only, "only", s.only, "run only the jobs whose names match this regular `expression`: "+
		"loops, crowd, behind/{wildcard,directed}, flood/{slow,poll}/BYTES/SENDERS, ray/RANKS")
	flag.BoolVar(&s.observe, "observe", true, "also run each job under --policy native")
	flag.BoolVar(&s.ray, "ray", false, "also run Debian's Ray on Debian's Open MPI, which takes minutes for each turn")
	if flag.Parse(); flag.NArg() > 0 || s.turns < 1 {
		fmt.Fprintln(os.Stderr, "cure: want only flags, and 1 or more -turns; -only picks jobs")
		os.Exit(2)
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, s)
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "cure:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, s settings) error {
	if err := errors.Join(s.Check(), s.Prepare(ctx)); err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "fairmatch-cure")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()

	libraries := s.libraries(dir)
	if libraries == nil {
		return fmt.Errorf("nothing to run: want a job that matches -only %q, and a library for it; -help lists both", s.only)
	}
	for _, l := range libraries {
		if err := l.install(ctx); err != nil {
			return fmt.Errorf("build for %s: %w", l.name, err)
		}
	}
	var r results
	// What was measured before a failure or an interrupt is still worth having.
	defer r.write(os.Stdout)
	for turn := range s.turns {
		fmt.Fprintf(os.Stderr, "turn %d of %d\n", turn+1, s.turns)
		for _, l := range libraries {
			for _, j := range l.jobs {
				for _, w := range s.shuffledWays() {
					measured, err := l.run(ctx, j, w)
					if err != nil {
						return fmt.Errorf("%s on %s, %s: %w", j.name, l.name, w, err)
					}
					r.add(l.name, j.name, w, measured)
				}
			}
		}
	}
	return nil
}

// libraries returns those that have a job to run.
func (s settings) libraries(dir string) (chosen []library) {
	all := []library{
		{name: "Open MPI", prefix: s.OpenMPI, flags: peer.OpenMPIFlags + "self,sm", jobs: ownJobs()},
		{name: "MPICH", prefix: s.MPICH, flags: peer.MPICHFlags, jobs: ownJobs()},
	}
	if s.ray {
		all = append(all, library{name: "Debian's Open MPI", prefix: "/usr", flags: peer.OpenMPIFlags + "self,vader", jobs: rayJobs()})
	}
	for i, l := range all {
		l.jobs = slices.DeleteFunc(l.jobs, func(j job) bool { return !s.only.MatchString(j.name) })
		if l.prefix != "" && len(l.jobs) > 0 {
			l.dir, l.isolate = fmt.Sprint(dir, "/", i), s.Isolate
			chosen = append(chosen, l)
		}
	}
	return chosen
}

func (s settings) shuffledWays() []way {
	ways := []way{alone, cured}
	if s.observe {
		ways = append(ways, observed)
	}
	rand.Shuffle(len(ways), func(i, j int) { ways[i], ways[j] = ways[j], ways[i] })
	return ways
}
