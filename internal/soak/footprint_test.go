package soak

import (
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
)

// How much the process may grow during a soak, however long. The ranks' spare
// buffers take a few MiB as they fill, and a few goroutines may be on their way
// out. A leak of 24 bytes a message passes heapSlack within 600,000 messages.
const (
	heapSlack      = 8 << 20
	goroutineSlack = 16
)

// footprints are what the process held after each round.
type footprints struct{ heap, goroutines []int }

func (f *footprints) measure() {
	runtime.GC()
	runtime.GC() // a sync.Pool takes two to empty
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	f.heap = append(f.heap, int(stats.HeapAlloc))
	f.goroutines = append(f.goroutines, runtime.NumGoroutine())
}

func (f *footprints) assertFlat(t *testing.T) {
	assertFlat(t, "live heap in bytes", f.heap, heapSlack)
	assertFlat(t, "goroutines", f.goroutines, goroutineSlack)
}

// assertFlat compares the medians of the first and last thirds of a soak.
func assertFlat(t *testing.T, what string, samples []int, slack int) {
	n := len(samples) / 3
	start, middle, end := median(samples[:n]), median(samples[n:2*n]), median(samples[2*n:])
	t.Logf("%s: %d at the start, %d in the middle, %d at the end", what, start, middle, end)
	assert.LessOrEqual(t, end-start, slack, "the growth of %s", what)
}

func median(samples []int) int { return slices.Sorted(slices.Values(samples))[len(samples)/2] }
