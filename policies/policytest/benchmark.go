package policytest

import (
	"fmt"
	"testing"

	"github.com/fairmatch/fairmatch/match"
)

// Benchmark measures policy inside a real engine, with 1, 16, 256 and 4,096
// sources waiting. A policy that scans its candidates shows as a time that grows
// with them. For each number it runs three sub-benchmarks, and reports their
// allocations:
//
//   - backlog: a wildcard receive from a source that has more waiting, and an arrival
//   - single: the same from a source that has no more, so that it leaves and rejoins
//   - probe: a wildcard probe
func Benchmark(b *testing.B, policy match.Policy) {
	b.Helper()
	if err := validatePolicy(policy); err != nil {
		b.Fatal("policytest:", err)
	}
	for _, c := range []struct {
		name  string
		depth int
		op    func(*benchEngine) error
	}{{"backlog", 2, receiveAndRefill}, {"single", 1, receiveAndRefill}, {"probe", 1, probeOnly}} {
		for _, sources := range []int{1, 16, 256, 4096} {
			b.Run(fmt.Sprintf("%s/sources=%d", c.name, sources), func(b *testing.B) {
				e := match.New[struct{}, struct{}](policy)
				for i := range c.depth * sources {
					if _, _, err := e.Arrive(match.Envelope{Source: i % sources, Size: 1024}, struct{}{}); err != nil {
						b.Fatal(err)
					}
				}
				b.ReportAllocs()
				for b.Loop() {
					if err := c.op(e); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}

type benchEngine = match.Engine[struct{}, struct{}]

func receiveAndRefill(e *benchEngine) error {
	_, env, _, err := e.Take(match.AnySource, 0)
	if err == nil {
		_, _, err = e.Arrive(env, struct{}{})
	}
	return err
}

func probeOnly(e *benchEngine) error {
	_, _, _, err := e.Probe(match.AnySource, 0)
	return err
}
