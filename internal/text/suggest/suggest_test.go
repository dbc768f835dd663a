package suggest

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestNearest(t *testing.T) {
	names := []string{"trace-rank", "ranks", "json", "trace", "age-ordered", "policy", "csv", "tsv"}
	for word, want := range map[string]string{
		"JSON":       "json",
		"jsno":       "json",
		"jon":        "json",
		"jsan":       "json",
		"rank":       "ranks", // trace-rank contains it too
		"age":        "age-ordered",
		"trace-file": "trace",
		"tracerank":  "trace-rank",
		"policies":   "policy",
		"palicx":     "policy", // a third of its letters
		"pelisi":     "",
		"tryxe":      "",
		"xsv":        "csv", // the first of two that are as near
		"tsv":        "tsv",
		"yaml":       "",
		"ra":         "",
		"":           "",
	} {
		got, ok := Nearest(word, names)
		assert.Equal(t, want, got, word)
		assert.Equal(t, want != "", ok, word)
	}
}

func TestUnknownHintsOnlyAtANameThatIsNear(t *testing.T) {
	names := []string{"json"}
	assert.EqualError(t, Unknown("format", "jsno", names, "json"), `unknown format "jsno" (did you mean "json"?): want json`)
	assert.EqualError(t, Unknown("format", "yaml", names, "json"), `unknown format "yaml": want json`)
}
