//go:build !race

package coll

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/fairmatch/fairmatch/pml"
)

func inLines[T pml.Element](n int) int { return sumLines(make([]T, n), make([]T, n)) }

func TestWholeCacheLinesAreAddedWithVectors(t *testing.T) {
	assert.Equal(t, []int{0, 8, 16, 16, 32, 8, 8, 4, 0}, []int{
		inLines[float64](7), inLines[float64](8), inLines[int](23), inLines[float32](16), inLines[uint32](33),
		inLines[uint64](8), inLines[complex64](8), inLines[complex128](7), inLines[int16](64),
	})
}
