package graph

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Read parses an edge list, which may be compressed with gzip. Each line is
// "from to" or "from to weight". Every weight is 1 if the list has none, or if
// weighted is not set.
//
// Blanks, commas, semicolons or bars separate the fields. A comment starts with
// #, % or //. The first line may name the columns, which lets them come in any
// order, and among others.
func Read(r io.Reader, weighted bool) ([]Edge, error) {
	text, err := decode(r)
	if err != nil {
		return nil, err
	}
	lines := bufio.NewScanner(text)
	lines.Split(scanLines)
	p, number := parser{weighted: weighted}, 1
	for ; lines.Scan(); number++ {
		// After a read error, the last line is only a fragment.
		if err := p.line(lines.Text()); err != nil && lines.Err() == nil {
			return nil, fmt.Errorf("line %d: %w", number, err)
		}
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return nil, fmt.Errorf("line %d: too long to be an edge", number)
	case err != nil:
		return nil, fmt.Errorf("after line %d: %w", number-1, err)
	case len(p.edges) == 0:
		return nil, errors.New(`no edges: want lines of "from to" or "from to weight"`)
	}
	return p.edges, nil
}

func decode(r io.Reader) (io.Reader, error) {
	buffered := bufio.NewReader(r)
	r = buffered
	if magic, _ := buffered.Peek(2); string(magic) == "\x1f\x8b" {
		var err error
		if r, err = gzip.NewReader(r); err != nil {
			return nil, fmt.Errorf("reading gzip: %w", err)
		}
	}
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop)), nil
}

// scanLines is bufio.ScanLines, for which a lone CR ends a line too.
func scanLines(data []byte, atEOF bool) (int, []byte, error) {
	if i := bytes.IndexAny(data, "\r\n"); i >= 0 && i+1 < len(data) && data[i] == '\r' && data[i+1] != '\n' {
		return i + 1, data[:i], nil
	}
	return bufio.ScanLines(data, atEOF)
}
