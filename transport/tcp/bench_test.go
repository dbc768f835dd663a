package tcp_test

import (
	"context"
	"encoding/binary"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/pml"
)

const (
	idleTag, liveTag, orderTag = 1, 2, 3

	small, large, window = 8, 1 << 20, 64
)

// A pair is one side of a benchmark between ranks 0 and 1.
type pair struct {
	*pml.Comm
	in, out  []byte
	requests [window]*pml.Request
}

func newPair(c *pml.Comm) *pair {
	return &pair{Comm: c, in: make([]byte, large), out: make([]byte, large)}
}

var cases = []struct {
	name     string
	messages int // in a step
	step     func(*pair) error
}{
	{"latency", 2, (*pair).roundTrip},
	{"rate", window, func(p *pair) error { return p.stream(window, small) }},
	{"bandwidth", 1, func(p *pair) error { return p.stream(1, large) }},
}

func (p *pair) roundTrip() error {
	ctx := context.Background()
	if p.Rank() == 0 {
		if err := p.Send(ctx, 1, liveTag, p.out[:small]); err != nil {
			return err
		}
	}
	if _, err := p.Recv(ctx, 1-p.Rank(), liveTag, p.in[:small]); err != nil || p.Rank() == 0 {
		return err
	}
	return p.Send(ctx, 0, liveTag, p.out[:small])
}

// stream sends a window of messages to rank 1, which acknowledges it.
func (p *pair) stream(count, size int) (err error) {
	ctx := context.Background()
	for i := range count {
		if p.Rank() == 0 {
			p.requests[i], err = p.Isend(1, liveTag, p.out[:size])
		} else {
			p.requests[i], err = p.Irecv(0, liveTag, p.in[i*size:][:size])
		}
		if err != nil {
			return err
		}
	}
	if err := pml.WaitAll(ctx, p.requests[:count]...); err != nil {
		return err
	}
	if p.Rank() == 1 {
		return p.Send(ctx, 0, idleTag, nil)
	}
	_, err = p.Recv(ctx, 1, idleTag, nil)
	return err
}

// partner makes as many steps of a case as rank 0 orders, until rank 0 leaves.
func partner(c *pml.Comm) error {
	p := newPair(c)
	for order := make([]byte, 9); ; {
		if _, err := c.Recv(context.Background(), 0, orderTag, order); err != nil {
			return nil
		}
		for range binary.LittleEndian.Uint64(order[1:]) {
			if err := cases[order[0]].step(p); err != nil {
				return err
			}
		}
	}
}

// BenchmarkProcesses runs between two processes, through pml.
func BenchmarkProcesses(b *testing.B) {
	for _, kind := range slices.Sorted(maps.Keys(kinds)) {
		b.Run(kind, func(b *testing.B) {
			t, _ := spawn(b, kind, "partner")
			c := open(b, t)
			p := newPair(c)
			for i, bench := range cases {
				b.Run(bench.name, func(b *testing.B) {
					b.ReportAllocs()
					order := binary.LittleEndian.AppendUint64([]byte{byte(i)}, uint64(b.N))
					require.NoError(b, c.Send(b.Context(), 1, orderTag, order))
					for range b.N {
						if err := bench.step(p); err != nil {
							b.Fatal(err)
						}
					}
					b.ReportMetric(float64(b.Elapsed())/float64(b.N*bench.messages), "ns/message")
				})
			}
		})
	}
}
