package search

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/fairmatch/fairmatch/examples/internal/graph"
	"github.com/fairmatch/fairmatch/launch"
	"github.com/fairmatch/fairmatch/pml"
)

type options struct {
	file, output      string
	ranks, edges      int
	seed              uint64
	source            *uint64
	undirected, check bool
}

// A badInput is the user's mistake rather than the job's failure.
type badInput struct{ error }

// Main runs the algorithm as a command, and returns its exit status.
func (a Algorithm) Main(args []string, stdout, stderr io.Writer) int {
	o, err := a.parse(args, stderr)
	if errors.Is(err, flag.ErrHelp) {
		return 0
	} else if err != nil {
		return 2
	}
	if err := a.run(context.Background(), o, stdout, stderr); err != nil {
		fmt.Fprintf(stderr, "%s: %v\n", a.Name, err)
		if errors.As(err, new(badInput)) {
			return 2
		}
		return 1
	}
	return 0
}

// parse reports its errors itself.
func (a Algorithm) parse(args []string, stderr io.Writer) (o options, err error) {
	flags := flag.NewFlagSet(a.Name, flag.ContinueOnError)
	flags.SetOutput(stderr)
	flags.Usage = func() {
		fmt.Fprintf(stderr, "usage: %s [flags] [FILE]\n\nFILE has lines of \"from to\" or \"from to weight\". Without one, a graph is generated.\n\n", a.Name)
		flags.PrintDefaults()
	}
	flags.IntVar(&o.ranks, "ranks", 0, "run `N` ranks in this process, instead of joining a job")
	flags.IntVar(&o.edges, "edges", 1_000_000, "generate `N` edges")
	flags.Uint64Var(&o.seed, "seed", 1, "the seed of the generated graph")
	flags.BoolVar(&o.undirected, "undirected", false, "follow edges both ways")
	flags.BoolVar(&o.check, "check", false, "compare the result with a sequential search")
	flags.StringVar(&o.output, "o", "", "write each vertex's distance to `FILE`, or with - to standard output")
	flags.Func("source", "start at this `vertex` (default: where the first edge starts)", func(s string) (err error) {
		o.source = new(uint64)
		if *o.source, err = strconv.ParseUint(s, 10, 64); err != nil {
			return errors.New("want the number of a vertex")
		}
		return nil
	})
	if err = flags.Parse(args); err == nil && flags.NArg() > 0 {
		o.file = flags.Arg(0)
		err = flags.Parse(flags.Args()[1:]) // flags may follow the file
	}
	switch {
	case err != nil:
		return o, err
	case flags.NArg() > 0:
		err = fmt.Errorf("want one file, not also %q", flags.Args())
	case o.ranks < 0:
		err = errors.New("-ranks must not be negative")
	case o.edges < 1:
		err = errors.New("-edges must be at least 1")
	default:
		return o, nil
	}
	fmt.Fprintf(stderr, "%s: %v\n", a.Name, err)
	return o, err
}

func (a Algorithm) run(ctx context.Context, o options, stdout, stderr io.Writer) (err error) {
	comms, job, err := join(ctx, o.ranks)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, job.Close()) }()
	g, source, err := o.load(a.Weighted)
	if err != nil {
		return badInput{err}
	}
	r, err := a.Search(ctx, comms, g, source)
	if err != nil || r == nil {
		return err
	}

	summary := stdout
	if o.output == "-" {
		summary = stderr
	}
	reached, farthest := 0, 0.0
	for _, distance := range r.Distances {
		if !math.IsInf(distance, 1) {
			reached, farthest = reached+1, max(farthest, distance)
		}
	}
	fmt.Fprintf(summary, "from vertex %d, reached %d of %d vertices, the farthest at %s (ranks: %d, time: %v)\n",
		g.Numbers[source], reached, g.Len(), format(farthest), r.ranks, r.took.Round(time.Millisecond))
	if o.check {
		if err := a.check(g, source, r.Distances); err != nil {
			return err
		}
		fmt.Fprintln(summary, "equal to the sequential search")
	}
	return o.write(stdout, g, r.Distances)
}

// join returns the ranks that this process is to run.
func join(ctx context.Context, localRanks int) (comms []*pml.Comm, job io.Closer, err error) {
	if localRanks == 0 {
		job, err := launch.Join(ctx)
		if err != nil {
			return nil, nil, err
		}
		return []*pml.Comm{job.Comm()}, job, nil
	}
	world, err := pml.NewLocal(localRanks)
	if err != nil {
		return nil, nil, err
	}
	for rank := range localRanks {
		comms = append(comms, world.Comm(rank))
	}
	return comms, world, nil
}

func (o options) load(weighted bool) (g *graph.Graph, source graph.Vertex, err error) {
	var edges []graph.Edge
	if o.file == "" {
		edges = graph.Generate(o.edges, o.seed)
	} else {
		f, err := os.Open(o.file)
		if err != nil {
			return nil, 0, err
		}
		defer f.Close()
		if edges, err = graph.Read(f, weighted); err != nil {
			return nil, 0, fmt.Errorf("%s: %w", o.file, err)
		}
	}
	g = graph.New(edges, o.undirected)
	if o.source == nil {
		return g, 0, nil
	}
	i := slices.Index(g.Numbers, *o.source)
	if i < 0 {
		return nil, 0, fmt.Errorf("no edge touches the source, vertex %d", *o.source)
	}
	return g, graph.Vertex(i), nil
}

func (o options) write(w io.Writer, g *graph.Graph, distances []float64) (err error) {
	if o.output == "" {
		return nil
	}
	if o.output != "-" {
		f, createErr := os.Create(o.output)
		if createErr != nil {
			return createErr
		}
		defer func() { err = errors.Join(err, f.Close()) }()
		w = f
	}
	lines := bufio.NewWriter(w)
	order := make([]int, g.Len())
	for v := range order {
		order[v] = v
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Compare(g.Numbers[a], g.Numbers[b]) })
	for _, v := range order {
		fmt.Fprintf(lines, "%d\t%s\n", g.Numbers[v], format(distances[v]))
	}
	return lines.Flush()
}

func format(distance float64) string {
	if math.IsInf(distance, 1) {
		return "inf"
	}
	return strconv.FormatFloat(distance, 'f', -1, 64)
}
