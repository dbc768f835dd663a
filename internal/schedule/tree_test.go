package schedule

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestARanksPlaceInTheTree(t *testing.T) {
	for _, want := range []Tree{
		{Rank: 0, Size: 1, Subtree: Span{0, 1}, Top: true, Up: 1},
		{Rank: 1, Size: 2, Subtree: Span{1, 2}, Top: true, Up: 0, Neighbours: []int{0}},
		{Rank: 0, Size: 3, Subtree: Span{0, 2}, Top: true, Up: 2, Children: []Span{{1, 2}}, Neighbours: []int{2, 1}},
		{Rank: 11, Size: 22, Subtree: Span{11, 22}, Top: true, Up: 0, Children: []Span{{12, 14}, {14, 17}, {17, 19}, {19, 22}}, Neighbours: []int{0, 12, 14, 17, 19}},
		{Rank: 14, Size: 22, Subtree: Span{14, 17}, Up: 11, Children: []Span{{15, 16}, {16, 17}}, Neighbours: []int{11, 15, 16}},
		{Rank: 10, Size: 22, Subtree: Span{10, 11}, Up: 8, Neighbours: []int{8}},
	} {
		assert.Equal(t, &want, NewTree(want.Rank, want.Size))
	}
	assert.Equal(t, []Span{{11, 22}, {0, 11}}, []Span{NewTree(0, 22).OtherHalf(), NewTree(11, 22).OtherHalf()})
	for rank, want := range map[int]int{10: 0, 12: 12, 13: 12, 14: 14, 21: 19} {
		assert.Equal(t, want, NewTree(11, 22).Toward(rank), "toward rank %d", rank)
	}
}
