package main

import (
	"fmt"
	"testing"
)

// BenchmarkCases runs our side of each case alone, for profiling.
func BenchmarkCases(b *testing.B) {
	for _, c := range ourCases() {
		b.Run(fmt.Sprint(c.Name, "/", c.Depth), func(b *testing.B) {
			run, stop := c.Prepare()
			defer stop()
			b.ReportAllocs()
			b.ResetTimer()
			run(1 + b.N/2/max(c.Ops, 1)) // half, since the warm-up is timed too
			b.StopTimer()
		})
	}
}
