package suggest

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestNearest(t *testing.T) {
	names := []string{"trace-rank", "ranks", "json", "trace", "age-ordered"}
	for word, want := range map[string]string{
		"JSON":       "json",
		"jsno":       "json",
		"jon":        "json",
		"jsan":       "json",
		"rank":       "ranks", // trace-rank contains it too
		"age":        "age-ordered",
		"trace-file": "trace",
		"tracerank":  "trace-rank",
		"yaml":       "",
		"ra":         "",
		"":           "",
	} {
		got, ok := Nearest(word, names)
		assert.Equal(t, want, got, word)
		assert.Equal(t, want != "", ok, word)
	}
}
