package rma_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/testkit/jobtest"
	"github.com/fairmatch/fairmatch/pml"
	"github.com/fairmatch/fairmatch/rma"
)

// BenchmarkFlush times three ways for all ranks to learn that everyone's
// operations are complete, and counts their packets at the transport. Each rank
// has accumulated one element at each of its targets, and those operations have
// left before the clock and the count start.
func BenchmarkFlush(b *testing.B) {
	ways := []struct {
		name  string
		flush func(context.Context, *pml.Comm, *rma.Window[int64]) error
	}{
		{"Flush", func(ctx context.Context, c *pml.Comm, w *rma.Window[int64]) (err error) {
			for i := 1; i < c.Size() && err == nil; i++ {
				err = w.Flush(ctx, (c.Rank()+i)%c.Size())
			}
			return errors.Join(err, c.Barrier(ctx))
		}},
		{"FlushAll", func(ctx context.Context, c *pml.Comm, w *rma.Window[int64]) error {
			return errors.Join(w.FlushAll(ctx), c.Barrier(ctx))
		}},
		{"Fence", func(ctx context.Context, _ *pml.Comm, w *rma.Window[int64]) error { return w.Fence(ctx) }},
	}
	for _, n := range []int{64, 256, 1024} {
		for _, targets := range []int{4, n - 1} {
			b.Run(fmt.Sprintf("ranks=%d/targets=%d", n, targets), func(b *testing.B) {
				ctx, net := b.Context(), jobtest.NewNetwork(b, n, nil)
				comms := net.Comms
				w := open[int64](b, comms, 1)
				var sum int64
				issue := func(b *testing.B) {
					sum += int64(targets)
					jobtest.Succeed(b, comms, func(c *pml.Comm) (err error) {
						rank := c.Rank()
						for i := 1; i <= targets && err == nil; i++ {
							err = w[rank].Accumulate(ctx, (rank+i)%n, 0, []int64{1}, rma.Sum)
						}
						return err
					})
					for _, w := range w {
						for contents(w)[0] < sum {
							time.Sleep(time.Millisecond)
						}
					}
				}
				issue(b) // a round to make contact
				jobtest.Succeed(b, comms, func(c *pml.Comm) error { return errors.Join(w[c.Rank()].Fence(ctx), c.Barrier(ctx)) })
				for _, way := range ways {
					flush := func(c *pml.Comm) error { return way.flush(ctx, c, w[c.Rank()]) }
					b.Run(way.name, func(b *testing.B) {
						var packets int64
						for b.Loop() {
							b.StopTimer()
							issue(b)
							runtime.GC()
							before := net.Packets.Load()
							b.StartTimer()
							jobtest.Succeed(b, comms, flush)
							packets += net.Packets.Load() - before
						}
						b.ReportMetric(float64(packets)/float64(b.N), "messages/op")
					})
				}
			})
		}
	}
}

// work is how long a busy target computes between looks at its messages.
const work = time.Millisecond

// BenchmarkTransfer times moving bytes between two ranks until rank 0 knows that
// they are in place: by a put or a get and a flush, or by a send that the target's
// program receives and answers. That program is the same in all three.
func BenchmarkTransfer(b *testing.B) {
	const largest = 1 << 20
	for _, transport := range transports {
		for _, target := range []string{"idle", "busy"} {
			b.Run(transport.name+"/"+target, func(b *testing.B) {
				ctx, comms := b.Context(), transport.ranks(b, 2)
				c, w := comms[0], open[byte](b, comms, largest)[0]
				answering, stop := context.WithCancel(ctx)
				stopped := make(chan error)
				go func() { stopped <- answer(answering, comms[1], make([]byte, largest), target == "busy") }()
				defer func() { stop(); require.ErrorIs(b, <-stopped, context.Canceled) }()

				for _, size := range []int{8, 512, 8 << 10, 64 << 10, largest} {
					buf := make([]byte, size)
					run := func(way string, transfer func() error) {
						b.Run(fmt.Sprintf("bytes=%d/%s", size, way), func(b *testing.B) { repeat(b, transfer) })
					}
					run("put", func() error { return errors.Join(w.Put(ctx, 1, 0, buf), w.Flush(ctx, 1)) })
					run("get", func() error { return errors.Join(w.Get(ctx, 1, 0, buf), w.Flush(ctx, 1)) })
					run("send", func() error { _, err := c.Sendrecv(ctx, 1, 0, buf, 1, 0, nil); return err })
				}
			})
		}
	}
}

// answer receives messages, and answers each with an empty one.
func answer(ctx context.Context, c *pml.Comm, buf []byte, busy bool) (err error) {
	for err == nil {
		for found := !busy; !found && err == nil; {
			for began := time.Now(); time.Since(began) < work; { //nolint:revive // it stands for computing
			}
			_, found, err = c.Iprobe(0, 0)
			err = errors.Join(err, ctx.Err())
		}
		if err == nil {
			_, err = c.Recv(ctx, 0, 0, buf)
		}
		if err == nil {
			err = c.Send(ctx, 0, 0, nil)
		}
	}
	return err
}

// BenchmarkStream times 8-byte additions to another rank's memory, 10,000 to a
// flush or an answer.
func BenchmarkStream(b *testing.B) {
	const burst = 10_000
	for _, transport := range transports {
		b.Run(transport.name, func(b *testing.B) {
			ctx, comms, one := b.Context(), transport.ranks(b, 2), []int64{1}
			w := open[int64](b, comms, 1)[0]
			run := func(way string, each, end func() error) {
				b.Run(way, func(b *testing.B) {
					repeat(b, func() (err error) {
						for i := 0; i < burst && err == nil; i++ {
							err = each()
						}
						return errors.Join(err, end())
					})
					b.ReportMetric(float64(b.Elapsed())/float64(b.N*burst), "ns/item")
				})
			}
			run("accumulate", func() error { return w.Accumulate(ctx, 1, 0, one, rma.Sum) }, func() error { return w.Flush(ctx, 1) })

			go func() { // until the rank closes
				var err error
				for sum, in := int64(0), []int64{0}; err == nil; {
					if _, err = comms[1].Recv(ctx, 0, 0, pml.Bytes(in)); err == nil {
						if sum += in[0]; sum%burst == 0 {
							err = comms[1].Send(ctx, 0, 0, nil)
						}
					}
				}
			}()
			run("send", func() error { return comms[0].Send(ctx, 1, 0, pml.Bytes(one)) },
				func() error { _, err := comms[0].Recv(ctx, 1, 0, nil); return err })
		})
	}
}

var transports = []struct {
	name  string
	ranks func(testing.TB, int, ...pml.Option) []*pml.Comm
}{{"local", jobtest.Local}, {"tcp", jobtest.TCP}}

func repeat(b *testing.B, f func() error) {
	for b.Loop() {
		if err := f(); err != nil {
			b.Fatal(err)
		}
	}
}
