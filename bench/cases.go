package main

import (
	"fmt"
	"path"
	"slices"

	"github.com/fairmatch/fairmatch/internal/policyname"
)

// A variant is what sets a row's contenders apart from the usual ones.
type variant string

const (
	overTCP   variant = "tcp"
	overNATS  variant = "nats"
	oneThread variant = "1p"   // GOMAXPROCS=1
	heap      variant = "heap" // the figure is in bytes, and is the same in every turn
)

// A row is one case of gobench and mpibench.c, at one size or depth.
type row struct {
	name    string
	variant variant
	n       int
}

func (at row) label() string  { return path.Join(at.name, string(at.variant)) }
func (at row) String() string { return fmt.Sprint(at.label(), "/", at.n) }
func (at row) timed() bool    { return at.variant != heap }

// A section is one table of the output.
type section string

const (
	loops    section = "Loops"
	polling  section = "Polling that gives way"
	sweep    section = "Sizes"
	pairs    section = "Two ranks, with data that nobody writes"
	together section = "Collectives"
	matching section = "Matching alone"
)

// An entry is a row, with who runs it and what is asked of it.
type entry struct {
	row
	section section
	ranks   int
	columns []column
	target  float64 // the least speed-up, or 0
}

const largest, deepest = 16 << 20, 60000

// sweepSizes have both neighbours of the sizes at which a library may change its
// protocol, and some that are near no power of two.
var sweepSizes = []int{
	0, 1, 8, 16, 17, 24, 32, 33, 64, 65, 128, 129, 200, 256, 257, 512, 513, 1024, 1025, 2048, 2049, 4000, 4096, 4097,
	8192, 8193, 16384, 16385, 32768, 32769, 65536, 65537, 131072, 131073, 262144, 262145, 524289, 1000003, 1 << 20,
	2<<20 + 1, 4 << 20, 10000019, largest,
}

// catalogue lists every row, with the sweep at the given sizes.
func catalogue(sizes []int) (all []entry) {
	var (
		in      section
		ranks   int
		columns []column
	)
	add := func(name string, v variant, target float64, ns ...int) {
		for _, n := range ns {
			all = append(all, entry{row{name, v, n}, in, ranks, columns, target})
		}
	}
	with := func(base []column, more ...column) []column { return slices.Concat(base, more) }
	peers, single := []column{openMPI, mpich}, []column{openMPISingle, mpichSingle}
	tcp := []column{openMPI, processes, unpinned}

	in, ranks, columns = loops, 2, with(ours, peers...)
	add("recv", "", 1.2, 8, 200, 4000, 1<<20)
	add("iprobe", "", 1.2, 8, 200)
	add("test", "", 1.2, 8)
	add("rate", "", 1.2, 8, 200)
	// The ranks of crowd and ring are constants of mpibench.c too. MPICH is left out
	// of both, since it keeps its core while it polls.
	ranks, columns = 16, with(ours, openMPI)
	add("crowd", "", 1.2, 200)

	in, ranks = polling, 8
	add("ring", "", 0, 8)
	for _, c := range []struct {
		name         string
		ranks, bytes int
	}{{"iprobe", 2, 8}, {"crowd", 16, 200}, {"ring", 8, 8}} {
		ranks, columns = c.ranks, []column{goroutines}
		add(c.name, oneThread, 0, c.bytes)
		columns = tcp
		add(c.name, overTCP, 0, c.bytes)
	}

	in, ranks, columns = sweep, 2, with(ours, peers...)
	add("sweep", "", 1, sizes...)
	ranks, columns = 1, []column{openMPI, goroutines}
	add("touch", "", 0, 200, 4000, 1<<20, largest)

	in, ranks, columns = pairs, 2, slices.Concat(ours, peers, single, []column{channel, mutexSlice})
	add("latency", "", 1.2, 8)
	add("rate64", "", 1.2, 8)
	columns = slices.Concat(ours, peers, single, []column{channel})
	add("bandwidth", "", 1.5, 1<<20)
	columns = with(tcp, openMPISingle)
	add("latency", overTCP, 0.7, 8)
	add("rate64", overTCP, 10, 8)
	add("bandwidth", overTCP, 0.9, 1<<20)
	columns = []column{goroutines, bareNATS}
	add("latency", overNATS, 0, 8)
	add("rate64", overNATS, 0, 8)
	add("bandwidth", overNATS, 0, 1<<20)

	in = together
	for _, ranks = range []int{2, 8} {
		columns = with(ours, peers...)
		for _, name := range []string{"allreduce", "bcast", "bcast-turns"} {
			add(name, variant(fmt.Sprint(ranks, "ranks")), 1, 8, 1<<20)
		}
	}
	ranks, columns = 1, []column{goroutines}
	for _, name := range []string{"allreduce", "bcast", "split"} {
		add(name+"/ranks", "", 0, 1000, 10000)
	}

	in, ranks = matching, 1
	mpi := slices.Concat([]column{goroutines}, peers, single)
	for _, c := range []struct {
		name    string
		targets [5]float64 // at each depth
		columns []column
	}{
		{"unexpected", [5]float64{2, 0, 4, 60, 1500}, with(mpi, mutexSlice, channel)},
		{"anysource", [5]float64{2, 0, 4, 60, 1500}, with(mpi, mutexSlice, channel)},
		{"probemiss", [5]float64{1.2, 0, 0, 300, 0}, with(mpi, mutexSlice, channel)},
		{"posted", [5]float64{1.2, 0, 0, 60, 0}, mpi},
		{"anytag", [5]float64{}, []column{goroutines}},
	} {
		columns = c.columns
		for i, depth := range []int{0, 16, 256, 4096, deepest} {
			add(c.name, "", c.targets[i], depth)
			columns = slices.DeleteFunc(with(columns), func(c column) bool { return c == channel }) // it has no depth
		}
	}
	columns = mpi
	add("persistent", "", 1.8, 0)
	for _, p := range policyname.All() {
		columns = []column{goroutines}
		add("backlog/"+p.Name, "", 0, 1, 65536)
		columns = with(columns, map[string][]column{"round-robin": {reflectSelect}, "age-ordered": {mutexSlice}}[p.Name]...)
		add("backlog/"+p.Name, "", 0, 256)
	}
	columns = []column{goroutines, channel, mutexSlice, reflectSelect}
	add("fanin", "", 0, 255)
	columns = []column{goroutines, channel}
	add("crowded", "", 0, 64)
	columns = []column{goroutines}
	add("engine", "", 0, 0)
	add("tags", "", 0, 60000)
	for _, name := range []string{"message", "lone-message", "idle-peer", "after-burst"} {
		add(name, heap, 0, 0)
	}
	return all
}
