package supervise

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

type reader struct{ io.Reader }

func (r reader) read(b []byte, _ bool) (int, error) { return r.Read(b) }

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(b []byte) (int, error) { return f(b) }

func writes(label string, pieces ...string) (all []string) {
	var readers []io.Reader
	for _, piece := range pieces {
		readers = append(readers, strings.NewReader(piece))
	}
	var c console
	s := &stream{label: label, to: writerFunc(func(b []byte) (int, error) { all = append(all, string(b)); return len(b), nil })}
	copyLines(reader{io.MultiReader(readers...)}, func(b []byte) { c.write(s, b) })
	c.close(s)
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
		for i, w := range labelled {
			assert.True(t, strings.HasSuffix(w, "\n") || i == len(labelled)-2, "only the last line is ended apart")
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

// A script is a source that notes what is asked of it. An empty piece is a prompt's pause.
type script struct {
	pieces, events []string
}

func (s *script) read(b []byte, open bool) (int, error) {
	if open {
		s.events = append(s.events, "open")
	}
	if len(s.pieces) == 0 {
		return 0, io.EOF
	}
	n := copy(b, s.pieces[0])
	if s.pieces[0] = s.pieces[0][n:]; s.pieces[0] == "" {
		s.pieces = s.pieces[1:]
	}
	if n == 0 {
		return 0, errPrompt
	}
	return n, nil
}

func TestWhenALineMayBeAPromptAndWhenItIsWritten(t *testing.T) {
	x := func(n int) string { return strings.Repeat("x", n) }
	for name, c := range map[string]struct{ pieces, want []string }{
		"whole lines":     {[]string{"a\nb\n", "c\n"}, []string{"a\nb\n", "c\n"}},
		"a line in parts": {[]string{"a\nb", "c", "\nd"}, []string{"a\n", "open", "open", "bc\n", "open", "d"}},
		"a prompt":        {[]string{"?", "", "a\n"}, []string{"open", "?", "a\n"}},
		"stdio's buffer":  {[]string{x(4096), "\n"}, []string{x(4096) + "\n"}},
		"a byte less":     {[]string{x(4095), "\n"}, []string{"open", x(4095) + "\n"}},
	} {
		s := &script{pieces: c.pieces}
		copyLines(s, func(b []byte) { s.events = append(s.events, string(b)) })
		assert.Equal(t, c.want, s.events, name)
	}
}

func TestOnlyAnOpenLineOfAMebibyteIsCut(t *testing.T) {
	for _, c := range []struct {
		pieces []string
		want   []int
	}{
		{[]string{strings.Repeat("x", 1<<20-1), "\nab", "c\n"}, []int{1 << 20, 4}},
		{[]string{strings.Repeat("x", 1<<20), "\n"}, []int{1 << 20, 1}},
	} {
		var got []int
		for _, w := range writes("", c.pieces...) {
			got = append(got, len(w))
		}
		assert.Equal(t, c.want, got)
	}
}
