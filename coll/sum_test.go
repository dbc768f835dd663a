package coll_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/coll"
	"github.com/fairmatch/fairmatch/pml"
)

func TestSumIsAPlainLoopAtEveryLengthAndAlignment(t *testing.T) {
	type celsius float32
	r := rand.New(rand.NewPCG(1, 2))
	checkSum(t, r.Float64)
	checkSum(t, func() celsius { return celsius(r.Float32()) })
	checkSum(t, func() complex64 { return complex(r.Float32(), r.Float32()) })
	checkSum(t, func() complex128 { return complex(r.Float64(), r.Float64()) })
	checkSum(t, r.Int)
	checkSum(t, r.Uint64)
	checkSum(t, r.Uint32)
	checkSum(t, func() int16 { return int16(r.Int()) })
}

func checkSum[T pml.Element](t *testing.T, draw func() T) {
	t.Helper()
	const longest = 70
	left, right := make([]T, longest+8), make([]T, longest+8)
	for i := range left {
		left[i], right[i] = draw(), draw()
	}
	for n := range longest {
		got, want := slices.Clone(left), slices.Clone(left)
		for i := range n {
			want[n%3+i] += right[n%5+i]
		}
		coll.Sum(got[n%3:][:n], right[n%5:][:n])
		require.Equal(t, want, got, "%d of %T", n, left[0])
	}
}

func TestSumReadsNothingBeyondARightThatIsTooShort(t *testing.T) {
	require.Panics(t, func() { coll.Sum(make([]float64, 8), make([]float64, 8)[:7:7]) })
}
