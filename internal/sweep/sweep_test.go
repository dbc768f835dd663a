package sweep

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestRanges(t *testing.T) {
	for list, want := range map[string]string{
		"1..3, 7":             "1 2 3 7",
		"0.1..0.5:0.1":        "0.1 0.2 0.3 0.4 0.5",
		"0..1200us:500us":     "0s 500us 1ms",
		"16..1024:x4":         "16 64 256 1024",
		"10us..1ms:x10":       "10us 100us 1ms",
		"256..1MiB:x16":       "256 4KiB 64KiB 1MiB",
		"1,2,1..3,0x1":        "1 2 3",
		"1ms,1000us,set,SET":  "1ms set",
		"1000000..2000000:x2": "1000000 2000000",
		"0..0":                "0",
		"10..11":              "10 11",
		"-2..0:1":             "-2 -1 0",
		"5..5:1":              "5",
		"-0.3..-0.1:0.1":      "-0.3 -0.2 -0.1",
		"0.1..0.3:0.1":        "0.1 0.2 0.3",
		"0.5..1.2:x1.5":       "0.5 0.75 1.125",
		"0..2KiB:1024":        "0 1KiB 2KiB",
		"1KiB..2KiB:1kB":      "1KiB 2024",
		"1KiB,1024,1.024kB":   "1KiB",
		"0.5,0.50,0.54,5e-1":  "0.5 0.54",
		"12,1.2e1,a,b":        "12 a b",
		"9223372036854775807..9223372036854775807":  "9223372036854775807",
		"18446744073709551614,18446744073709551615": "18446744073709551614 18446744073709551615",
	} {
		values, err := Values(list)
		assert.NoError(t, err, list)
		assert.Equal(t, want, strings.Join(values, " "), list)
	}
	for list, want := range map[string]string{
		"0.1..0.5": "or a step", "1..2ms:1ms": "two times", "0..2ms:1": "of the same kind", "0..8:x2": "a start above 0",
		"1..8:x1": "a factor above 1", "1..8:0": "a step above 0", "0..1:1e-9": "at most 100", "0..Inf:1": "two numbers",
		"a..5": "whole numbers", "0..a": "whole numbers", "2..1": "the lower first", "0..9223372036854775808": "whole numbers",
		"a..2KiB:1": "two numbers", "0..a:1": "two numbers", "2..1:1": "the lower first", "0..NaN:1": "two numbers", "1ms..2KiB:1": "two sizes",
		"0s..2:1": "two numbers", "1..8:xInf": "a factor above 1", "1ms..8ms:x2ms": "a factor above 1", "-1..8:x2": "a start above 0",
		"1..8:Inf": "a step above 0", "1..8:-1": "a step above 0", "0..2KiB:1ms": "of the same kind",
		"1,3..2": `bad range "3..2" in --sweep: want`,
	} {
		_, err := Values(list)
		assert.ErrorContains(t, err, want, list)
	}
}

func TestAFlagTakesAHundredValues(t *testing.T) {
	for most, tooMany := range map[string]string{"1..100": "1..101", "0..99:1": "0..100:1", "1..99,a,a": "1..99,a,b"} {
		values, err := Values(most)
		assert.NoError(t, err)
		assert.Len(t, values, 100)
		_, err = Values(tooMany)
		assert.EqualError(t, err, `bad --sweep of "`+tooMany+`": want at most 100 values`)
	}
}

func TestAQuantityHasAUnit(t *testing.T) {
	for value, want := range map[string][]any{"0": {0.0, Number}, "0.1": {0.1, Number}, "2us": {2000.0, Time}, "2KiB": {2048.0, Size}} {
		x, unit, ok := Quantity(value)
		assert.True(t, ok, value)
		assert.Equal(t, want, []any{x, unit}, value)
	}
	for _, name := range []string{"set", "", "NaN", "inf", "-inf"} {
		_, _, ok := Quantity(name)
		assert.False(t, ok, name)
	}
}

func TestAValueIsWrittenAsAFlagTakesIt(t *testing.T) {
	for want, got := range map[string]string{
		"0": Size.Format(0), "2": Size.Format(1.6), "1023": Size.Format(1023), "1KiB": Size.Format(1024), "1025": Size.Format(1025),
		"1536": Size.Format(1536), "1MiB": Size.Format(1 << 20), "1536KiB": Size.Format(3 << 19), "3MiB": Size.Format(3 << 20),
		"1048576": Number.Format(1 << 20), "1024": Number.Format(1024), "0.333333333333": Number.Format(1.0 / 3),
		"2ns": Time.Format(1.6), "1.024us": Time.Format(1024),
	} {
		assert.Equal(t, want, got)
	}
}
