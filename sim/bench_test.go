package sim_test

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"testing"
	"time"

	"github.com/fairmatch/fairmatch/match"
	"github.com/fairmatch/fairmatch/policies"
	"github.com/fairmatch/fairmatch/sim"
)

// measure reports the time for each request, and the most memory that the process
// held from the system during a run.
func measure(b *testing.B, c sim.Config) {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	var peak uint64
	sample := func(float64) {
		metrics.Read(samples)
		peak = max(peak, samples[0].Value.Uint64()-samples[1].Value.Uint64())
	}
	c.Progress = sample
	requests := 0
	for b.Loop() {
		b.StopTimer()
		runtime.GC()
		debug.FreeOSMemory()
		b.StartTimer()
		requests += total(run(b, c).Served)
		sample(1)
	}
	b.ReportMetric(float64(b.Elapsed())/float64(requests), "ns/request")
	b.ReportMetric(float64(peak)/(1<<20), "peak-MiB")
}

// The target is under 15 seconds and 512 MiB.
func BenchmarkIncast65536(b *testing.B) {
	for _, policy := range []match.Policy{policies.LowestRank(), policies.RoundRobin(), policies.AgeOrdered()} {
		b.Run(fmt.Sprint(policy), func(b *testing.B) {
			c := configOf(sim.Incast(), policy)
			c.Ranks = 65536
			measure(b, c)
		})
	}
}

// The target is the same time for each request, and the same memory.
func BenchmarkLength(b *testing.B) {
	for _, requests := range []int{100_000, 1_000_000, 10_000_000} {
		b.Run(fmt.Sprint(requests), func(b *testing.B) {
			c := sim.DefaultConfig()
			c.Service = 10 * time.Microsecond
			c.Duration = time.Duration(requests) * c.Service
			measure(b, c)
		})
	}
}

func BenchmarkRay(b *testing.B) { measure(b, configOf(sim.Ray(0.15, 1), policies.RoundRobin())) }
