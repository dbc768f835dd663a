package prose

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestWording(t *testing.T) {
	for want, got := range map[string]string{
		"1 rank":          Count(1, "rank"),
		"65,536 ranks":    Count(65536, "rank"),
		"2.5":             Ratio(2.46),
		"9.9":             Ratio(9.9),
		"10":              Ratio(10),
		"11":              Ratio(11.49),
		"0 ranks":         Count(0, "rank"),
		"999ns":           Duration(999),
		"1µs":             Duration(1004),
		"9.99µs":          Duration(9994),
		"":                List(nil),
		"a and b":         List([]string{"a", "b"}),
		"1 and 1 more":    Ranges([]int{1, 3}, 1),
		"200":             Ratio(199.6),
		"0s":              Duration(0),
		"2.54ms":          Duration(2_539_519),
		"1ms":             Duration(999_999),
		"1m40s":           Duration(100*time.Second + 1),
		"a":               List([]string{"a"}),
		"a, b and c":      List([]string{"a", "b", "c"}),
		"2, 3, 5-7":       Ranges([]int{2, 3, 5, 6, 7}, 3),
		"1, 3 and 2 more": Ranges([]int{1, 3, 5, 6}, 2),
	} {
		assert.Equal(t, want, got)
	}
}
