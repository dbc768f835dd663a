package pml_test

import (
	"math"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/testkit/jobtest"
	"github.com/fairmatch/fairmatch/pml"
)

func roundTrip[T pml.Element](t *testing.T, width int, values ...T) {
	c := jobtest.Local(t, 2)
	for _, n := range []int{0, 1, large} {
		out := make([]T, n)
		for i := range out {
			out[i] = values[i%len(values)]
		}
		must(c[1].Isend(0, 5, pml.Bytes(out)))
		must(c[1].Isend(0, 5, pml.Bytes(out)))

		in := make([]T, n+1)
		st := must(c[0].Recv(t.Context(), 1, 5, pml.Bytes(in)))
		require.Equal(t, n*width, st.Count)
		got, exact := pml.Len[T](st)
		require.True(t, exact)
		require.Equal(t, out, in[:got])

		in, newStatus, err := pml.RecvNew[T](t.Context(), c[0], 1, 5)
		require.NoError(t, err)
		require.Equal(t, st, newStatus)
		require.Equal(t, out, in)
	}
}

func TestTypedSlicesTravelAsTheyAre(t *testing.T) {
	type celsius float32
	roundTrip[int8](t, 1, -1, 2, math.MaxInt8)
	roundTrip[uint16](t, 2, math.MaxUint16, 2, 3)
	roundTrip[celsius](t, 4, -273.15, 0, 100)
	roundTrip[int64](t, 8, math.MinInt64, 2, 3)
	roundTrip(t, 16, 1+2i, complex(math.Inf(1), -1))
}

func TestBytesSharesMemoryAndNoMore(t *testing.T) {
	s := []uint16{0, 0, 0}
	b := pml.Bytes(s[1:2])
	require.Equal(t, 2, cap(b))
	b[0], b[1] = 0xff, 0xff
	require.Equal(t, []uint16{0, 0xffff, 0}, s)
	require.Empty(t, pml.Bytes[float64](nil))
}

func TestAMessageThatIsNotWholeElements(t *testing.T) {
	c := jobtest.Local(t, 1)[0]
	must(c.Isend(0, 5, []byte{1, 2, 3, 4, 5}))
	s, st, err := pml.RecvNew[int32](t.Context(), c, 0, 5)
	require.EqualError(t, err, "recv from rank 0, tag 5: 5 bytes are not a whole number of int32, which takes 4")
	require.Equal(t, []byte{1, 2, 3, 4, 5, 0, 0, 0}, pml.Bytes(s))
	n, exact := pml.Len[int32](st)
	require.Equal(t, 1, n)
	require.False(t, exact)
}

func TestEveryShortLengthIntoEveryShortBuffer(t *testing.T) {
	c, message := jobtest.Local(t, 2), []byte("0123456789abcdefghijklmnopqrstuvwxyz")
	for size := range len(message) {
		for room := range len(message) {
			must(c[1].Isend(0, 5, message[:size]))
			got, want := make([]byte, len(message)), make([]byte, len(message))
			st, err := c[0].Recv(t.Context(), 1, 5, got[:room])
			require.Equal(t, copy(want[:room], message[:size]), st.Count)
			require.Equal(t, want, got)
			require.Equal(t, size > room, err != nil)
		}
	}
}

// With no buffer between the two, there can be only one copy.
func TestALargeLocalMessageIsNotBuffered(t *testing.T) {
	c, out, in := jobtest.Local(t, 2), numbered(1, 32<<20), make([]byte, 32<<20)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	must(c[1].Isend(0, 5, out))
	must(c[0].Recv(t.Context(), 1, 5, in))
	runtime.ReadMemStats(&after)
	require.Equal(t, 1, numberOf(in))
	require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(pml.MaxPayload))
}
