package absent_test

import (
	"io"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/fairmatch/fairmatch/internal/bootstrap/absent"
)

func TestRanksAreNamedBriefly(t *testing.T) {
	assert.EqualError(t, absent.Error([]int{2}, 4), "rank 2 of 4 did not turn up")
	assert.EqualError(t, absent.Error([]int{1, 2, 3}, 4), "ranks 1-3 of 4 did not turn up")
	assert.EqualError(t, absent.Error([]int{1, 2, 4, 5, 6, 7, 8, 11}, 12), "ranks 1, 2, 4-8, 11 of 12 did not turn up")

	var odd []int
	for rank := 1; rank < 1000; rank += 2 {
		odd = append(odd, rank)
	}
	assert.ErrorContains(t, absent.Error(odd, 1000), "37, 39 and 480 more of 1000")
	assert.Regexp(t, "^ranks 1, 3, .* 37, 39 of 1000$", absent.Ranks(odd[:20], 1000))
	assert.Regexp(t, "^ranks 1, 3, .* 37, 39 and 1 more of 1000$", absent.Ranks(odd[:21], 1000))
}

func TestAServerErrorIsItsCauseInAllButType(t *testing.T) {
	err := absent.ServerError{Err: io.EOF}
	assert.EqualError(t, err, "EOF")
	assert.ErrorIs(t, err, io.EOF)
}
