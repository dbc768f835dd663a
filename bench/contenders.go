package main

import (
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var groups = []string{"matching", "local", "tcp", "nats", "scale", "memory"}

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

// A contender is a program that prints lines of name, depth and figure.
type contender struct {
	group  string
	column column
	args   []string
}

// build compiles every contender into dir, and lists them in the order of a turn.
func build(ctx context.Context, dir string, s settings) ([]contender, error) {
	const module = "github.com/fairmatch/fairmatch"
	if _, err := output(exec.CommandContext(ctx, "go", "build", "-o", dir,
		module+"/cmd/fairmatch", module+"/bench/gobench")); err != nil {
		return nil, err
	}
	gobench, natsTests := filepath.Join(dir, "gobench"), filepath.Join(dir, "nats.test")
	if _, err := output(exec.CommandContext(ctx, "go", "test", "-c", "-o", natsTests, module+"/transport/nats")); err != nil {
		return nil, err
	}
	var all []contender
	for group, names := range map[string]string{
		"matching": "^(unexpected|anysource|anytag|probemiss|posted|persistent|engine)$",
		"local":    "^(latency|rate|bandwidth)$",
		"scale":    "^(backlog/.*|tags|fanin|crowded)$",
	} {
		all = append(all,
			contender{group, ours, []string{gobench, "fairmatch", names}},
			contender{group, channel, []string{gobench, "channel", names}},
			contender{group, mutexSlice, []string{gobench, "slice", names}},
			contender{group, reflectSelect, []string{gobench, "select", names}},
		)
	}
	all = append(all,
		contender{"tcp", ours, []string{filepath.Join(dir, "fairmatch"), "run", "-n", "2", gobench, "job"}},
		contender{"nats", ours, []string{natsTests, "-test.run=^$", "-test.bench=./^pml$"}},
		contender{"nats", bareNATS, []string{natsTests, "-test.run=^$", "-test.bench=./^bare$"}},
		contender{"memory", ours, []string{gobench, "memory"}},
	)

	const mca = "--allow-run-as-root --oversubscribe --mca pml ob1 --mca btl "
	const hydra = "-launcher fork -hosts 127.0.0.1 -genv UCX_TLS self,sm "
	for _, peer := range []struct {
		prefix           string
		multiple, single column
		flags            map[string]string // of mpirun, by group
	}{
		{s.openMPI, openMPI, openMPISingle, map[string]string{
			"matching": mca + "self,sm -n 1",
			"local":    mca + "self,sm -n 2",
			"tcp":      mca + "self,tcp --mca btl_tcp_if_include lo -n 2",
		}},
		{s.mpich, mpich, mpichSingle, map[string]string{"matching": hydra + "-n 1", "local": hydra + "-n 2"}},
	} {
		if peer.prefix == "" {
			continue
		}
		mpibench := filepath.Join(dir, "mpibench for "+string(peer.multiple))
		if err := compile(ctx, peer.prefix, mpibench); err != nil {
			return nil, fmt.Errorf("build for %s: %w", peer.multiple, err)
		}
		for group, flags := range peer.flags {
			args := slices.Concat([]string{filepath.Join(peer.prefix, "bin", "mpirun")}, strings.Fields(flags), []string{mpibench})
			all = append(all, contender{group, peer.multiple, slices.Concat(args, []string{"multiple"})}, contender{group, peer.single, args})
		}
	}
	// Those whose times are compared run next to each other.
	order := []column{openMPISingle, openMPI, ours, mpich, mpichSingle, channel, mutexSlice, reflectSelect, bareNATS}
	slices.SortFunc(all, func(a, b contender) int {
		return cmp.Or(slices.Index(groups, a.group)-slices.Index(groups, b.group), slices.Index(order, a.column)-slices.Index(order, b.column))
	})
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

func (c contender) run(ctx context.Context, isolate bool, r *results) error {
	args := c.args
	if isolate {
		args = isolated(args...)
	}
	out, err := output(exec.CommandContext(ctx, args[0], args[1:]...))
	if err != nil {
		return err
	}
	if c.group == "nats" {
		out = fromGoBenchmarks(out)
	}
	return r.read(c, out)
}

var goBenchmark = regexp.MustCompile(`(?m)^Benchmark(\w+)/.*\s([\d.]+) ns/msg`)

// fromGoBenchmarks rewrites the output of "go test -bench" as a contender's.
func fromGoBenchmarks(output string) string {
	var lines strings.Builder
	for _, m := range goBenchmark.FindAllStringSubmatch(output, -1) {
		fmt.Fprintln(&lines, strings.ToLower(m[1]), 0, m[2])
	}
	return lines.String()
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
