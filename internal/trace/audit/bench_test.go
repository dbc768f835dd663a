package audit

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/trace"
)

// shapes make legal traces of n operations. In all but the first, the queues
// grow with n, so any search of them would show as quadratic time.
var shapes = []struct {
	name string
	op   func(i, n int) trace.Op
}{
	{"steady", func(i, _ int) trace.Op {
		// 256 sources each send a message, and then all are received.
		source, id := i%256, int64(i/512*256+i%256)
		if i%512 < 256 {
			return arrive(id, source, 0, none)
		}
		return post(id, wild, 0, id)
	}},
	{"deep", func(i, n int) trace.Op {
		if i < n/2 {
			return arrive(int64(i), i%256, i%3, none)
		}
		return post(int64(i), wild, wild, int64(i-n/2))
	}},
	{"sources", func(i, n int) trace.Op {
		// Each message has its own source, and each choice passes over the rest.
		if i < n/2 {
			return arrive(int64(i), i, 0, none)
		}
		return post(int64(i), wild, 0, int64(n-1-i))
	}},
	{"posted", func(i, n int) trace.Op {
		// Each receive has its own tag, and the last posted is matched first.
		if i < n/2 {
			return post(int64(i), wild, i, none)
		}
		return arrive(int64(i), i%256, n-1-i, int64(n-1-i))
	}},
}

// BenchmarkAudit includes reading the text. Time is linear if ns/line is flat.
func BenchmarkAudit(b *testing.B) {
	for _, shape := range shapes {
		for _, n := range []int{250_000, 500_000, 1_000_000, 2_000_000} {
			b.Run(fmt.Sprintf("%s/%d", shape.name, n), func(b *testing.B) {
				var text []byte
				for i := range n {
					text = shape.op(i, n).Append(text)
				}
				for b.Loop() {
					report := auditText(b, text)
					require.Equal(b, n, report.Operations)
					require.Zero(b, report.Illegal)
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*n), "ns/line")
			})
		}
	}
}
