package pml_test

import (
	"fmt"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/fairmatch/fairmatch/internal/testkit/jobtest"
	"github.com/fairmatch/fairmatch/match"
	"github.com/fairmatch/fairmatch/pml"
	"github.com/fairmatch/fairmatch/policies"
)

const mebibyte = 1 << 20

func memory() (stats runtime.MemStats) {
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return stats
}

// BenchmarkLoopingSenders has 255 ranks loop on a 1 KiB Send to one that
// receives nothing while any can go on. Run it alone: process-MiB is all that
// the process has ever had from the system.
func BenchmarkLoopingSenders(b *testing.B) {
	const each = 2000 // 500 MiB in all
	for b.Loop() {
		c := jobtest.Local(b, 1+senders)
		loops := loopSends(b.Context(), c, each)
		var s pml.Snapshot
		running := func(p pml.PeerSnapshot) bool { return p.Envelopes < each && peerAt(c[p.Rank], 0).Announced == 0 }
		for len(s.Peers) < senders || slices.ContainsFunc(s.Peers, running) {
			time.Sleep(100 * time.Millisecond)
			s = c[0].Endpoint().Snapshot()
		}
		requireWithinBudget(b, s, senders)
		b.ReportMetric(float64(s.Bytes)/mebibyte, "held-MiB")
		receiveInOrder(b, c[0], each)
		require.NoError(b, loops.Wait())
	}
	b.ReportMetric(float64(memory().Sys)/mebibyte, "process-MiB")
}

// BenchmarkIsendFlood has 255 ranks start 20,000 sends of 1 KiB each before
// their receiver takes any. It needs about 2 GiB, nearly all for the senders.
func BenchmarkIsendFlood(b *testing.B) {
	const each = 20_000
	for b.Loop() {
		c := jobtest.Local(b, 1+senders)
		before := memory().HeapAlloc
		last := startSends(c, each, kibibyte)
		s := c[0].Endpoint().Snapshot()
		requireWithinBudget(b, s, senders)
		b.ReportMetric(float64(s.Bytes)/mebibyte, "held-MiB")
		b.ReportMetric(float64(s.Envelopes), "envelopes")
		b.ReportMetric(float64(memory().HeapAlloc-before)/(senders*each), "B/send")
		receiveInOrder(b, c[0], each)
		require.NoError(b, pml.WaitAll(b.Context(), last...))
	}
}

// BenchmarkEnvelopeMemory reports the heap that a waiting message takes, beyond
// its payload. It is most when few messages share a tag, and they are the last
// of many that did, from ranks far apart.
func BenchmarkEnvelopeMemory(b *testing.B) {
	const (
		n     = 1<<14 + 1 // the tables have just grown
		size  = 32        // the least that needs a buffer
		apart = 300
	)
	weighted := policies.Weighted(policies.Shares{})
	for _, policy := range []match.Policy{
		policies.RoundRobin(), policies.AgeOrdered(), weighted,
		policies.Grouped([][]int{{1}}, weighted), policies.TagPriority(map[int]int{0: 1}),
	} {
		for _, shape := range []struct {
			name                string
			tags, sharers, left int
		}{{"one-tag", 1, 1, 1}, {"own-tags", n, 1, 1}, {"last-1-of-32", n, 32, 1}, {"last-2-of-32", n, 32, 2}} {
			b.Run(fmt.Sprint(policy, "/", shape.name), func(b *testing.B) {
				for b.Loop() {
					c, buf := jobtest.Local(b, 2+shape.sharers*apart, pml.WithPolicy(policy)), make([]byte, size)
					before := memory().HeapAlloc
					for i := range n {
						for sharer := range shape.sharers {
							must(c[1+sharer*apart].Isend(0, i%shape.tags, buf))
						}
						for sharer := range shape.sharers - shape.left {
							must(c[0].Recv(b.Context(), 1+sharer*apart, i%shape.tags, buf))
						}
					}
					b.ReportMetric(float64(memory().HeapAlloc-before)/float64(n*shape.left)-size, "B/envelope")
				}
			})
		}
	}
}

// compare runs two workloads alternately, so that both meet the same noise, and
// reports the median time of each for one of its n steps, and their ratio.
func compare(b *testing.B, n int, baseName string, base func(), otherName string, other func()) {
	var times [2][]float64
	for b.Loop() {
		for i, run := range []func(){base, other} {
			began := time.Now()
			run()
			times[i] = append(times[i], float64(time.Since(began))/float64(n))
		}
	}
	median := func(times []float64) float64 { slices.Sort(times); return times[len(times)/2] }
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(times[0]), baseName+"-ns")
	b.ReportMetric(median(times[1]), otherName+"-ns")
	b.ReportMetric(median(times[1])/median(times[0]), "ratio")
}

// BenchmarkRoundTripBesideAHeldSource times ping-pong between ranks 0 and 2,
// with and without rank 1 having used up rank 0's pools.
func BenchmarkRoundTripBesideAHeldSource(b *testing.B) {
	for _, size := range []int{8, kibibyte} {
		b.Run(fmt.Sprint(size, "B"), func(b *testing.B) {
			const trips = 2000
			pingPong := func(c []*pml.Comm) func() {
				return func() {
					var echo errgroup.Group
					echo.Go(func() error { return bounce(b, c[0], 2, trips, size, false) })
					require.NoError(b, bounce(b, c[2], 0, trips, size, true))
					require.NoError(b, echo.Wait())
				}
			}
			usual, flooded := jobtest.Local(b, 3), jobtest.Local(b, 3)
			buf := make([]byte, kibibyte)
			for range 140_000 {
				must(flooded[1].Isend(0, 0, buf))
			}
			require.Positive(b, peerAt(flooded[1], 0).Held)
			compare(b, trips, "usual", pingPong(usual), "beside-held", pingPong(flooded))
		})
	}
}

func bounce(b *testing.B, c *pml.Comm, peer, trips, size int, serves bool) (err error) {
	ctx, buf := b.Context(), make([]byte, size)
	for i := 0; i < 2*trips && err == nil; i++ {
		if serves == (i%2 == 0) {
			err = c.Send(ctx, peer, 1, buf)
		} else {
			_, err = c.Recv(ctx, peer, 1, buf)
		}
	}
	return err
}

// BenchmarkGoroutinesToOnePeer times a stream of 8-byte messages that one
// goroutine sends, and that eight share.
func BenchmarkGoroutinesToOnePeer(b *testing.B) {
	const n = 80_000
	stream := func(goroutines int) func() {
		c, ctx := jobtest.Local(b, 2), b.Context()
		return func() {
			var sending errgroup.Group
			for range goroutines {
				sending.Go(func() (err error) {
					buf := make([]byte, 8)
					for i := 0; i < n/goroutines && err == nil; i++ {
						err = c[1].Send(ctx, 0, 0, buf)
					}
					return err
				})
			}
			buf := make([]byte, 8)
			for range n {
				must(c[0].Recv(ctx, 1, 0, buf))
			}
			require.NoError(b, sending.Wait())
		}
	}
	compare(b, n, "one", stream(1), "eight", stream(8))
}
