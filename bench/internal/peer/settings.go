// Package peer builds and starts the benchmarks' programs on Open MPI and MPICH.
package peer

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// Settings say where the libraries are, and how to run them.
type Settings struct {
	OpenMPI, MPICH string // install prefixes; an empty one is left out
	Isolate        bool
}

// Register gives each setting a flag.
func (s *Settings) Register(flags *flag.FlagSet) {
	flags.StringVar(&s.OpenMPI, "openmpi", os.Getenv("FAIRMATCH_OPENMPI"), "`prefix` of Open MPI, which has bin/mpicc; without it, Open MPI is left out")
	flags.StringVar(&s.MPICH, "mpich", os.Getenv("FAIRMATCH_MPICH"), "`prefix` of MPICH, likewise")
	flags.BoolVar(&s.Isolate, "isolate", true, "run each job in a network namespace of its own, since MPI's launchers listen on every interface")
}

// Check refuses a prefix that has no MPI.
func (s Settings) Check() error {
	for _, given := range [][2]string{{"-openmpi", s.OpenMPI}, {"-mpich", s.MPICH}} {
		if name, prefix := given[0], given[1]; prefix != "" {
			for _, program := range []string{"mpicc", "mpirun"} {
				if _, err := os.Stat(filepath.Join(prefix, "bin", program)); err != nil {
					return fmt.Errorf("bad %s %q: want a directory that has bin/%s: %w", name, prefix, program, err)
				}
			}
		}
	}
	return nil
}

// Prepare tries the isolation, and says on standard error what is left out.
func (s Settings) Prepare(ctx context.Context) error {
	if s.Isolate {
		probe := Isolated("true")
		if _, err := Output(exec.CommandContext(ctx, probe[0], probe[1:]...)); err != nil {
			return fmt.Errorf("cannot make a network namespace; -isolate=false does without: %w", err)
		}
	}
	if s.OpenMPI == "" {
		fmt.Fprintln(os.Stderr, "Open MPI is left out: -openmpi gives its prefix")
	}
	if s.MPICH == "" {
		fmt.Fprintln(os.Stderr, "MPICH is left out: -mpich gives its prefix")
	}
	return nil
}
