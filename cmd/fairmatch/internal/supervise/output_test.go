package supervise

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func writes(label string, pieces ...string) (all []string) {
	var readers []io.Reader
	for _, piece := range pieces {
		readers = append(readers, strings.NewReader(piece))
	}
	copyLines(io.MultiReader(readers...), label, func(b []byte) { all = append(all, string(b)) })
	return all
}

func TestLinesAreWholeHoweverTheyAreRead(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pieces := rapid.SliceOf(rapid.StringOf(rapid.SampledFrom([]rune("ab\r\n\x00")))).Draw(t, "pieces")
		text := strings.Join(pieces, "")
		assert.Equal(t, text, strings.Join(writes("", pieces...), ""))

		want := ""
		for line := range strings.Lines(text) {
			want += "[3] " + strings.TrimSuffix(line, "\n") + "\n"
		}
		labelled := writes("[3] ", pieces...)
		assert.Equal(t, want, strings.Join(labelled, ""))
		for _, w := range labelled {
			assert.True(t, strings.HasSuffix(w, "\n"))
		}
	})
}

func TestAnEndlessLineIsWrittenInPieces(t *testing.T) {
	line := strings.Repeat("x", 5*maxLine)
	all := writes("", line)
	require.Equal(t, len(line), len(strings.Join(all, "")))
	for _, w := range all {
		assert.Less(t, len(w), 2*maxLine)
	}
}
