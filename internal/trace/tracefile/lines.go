package tracefile

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A lineReader yields the lines that are not blank.
type lineReader struct {
	in     *bufio.Reader
	limit  limits
	size   int64
	number int
	text   []byte // valid until the next call of next
	err    error  // why next returned false, unless the input just ended
}

func openLines(r io.Reader, limit limits) (*lineReader, error) {
	if file, ok := r.(fs.File); ok {
		info, err := file.Stat()
		switch {
		case err != nil: // reading will say what is wrong
		case info.IsDir():
			return nil, errors.New("this is a directory: want one rank's trace file")
		case info.Mode().IsRegular() && info.Size() > limit.bytes:
			return nil, tooLarge(limit)
		}
	}
	raw := bufio.NewReader(r)
	r = raw
	if magic, _ := raw.Peek(2); string(magic) == "\x1f\x8b" {
		unzipped, err := gzip.NewReader(raw)
		if err != nil {
			return nil, readFailure(err)
		}
		r = unzipped
	}
	r = transform.NewReader(r, unicode.BOMOverride(transform.Nop))
	return &lineReader{in: bufio.NewReaderSize(r, MaxLineBytes), limit: limit}, nil
}

func (l *lineReader) next() bool {
	for {
		text, err := l.in.ReadSlice('\n')
		ended := errors.Is(err, io.EOF)
		if ended && len(text) == 0 {
			return false
		}
		l.number++
		l.size += int64(len(text))
		switch {
		case errors.Is(err, bufio.ErrBufferFull):
			l.err = fmt.Errorf("the line is over the limit of %d MiB: want one operation a line", MaxLineBytes>>20)
		case err != nil && !ended:
			l.err = readFailure(err)
		case l.size > l.limit.bytes:
			l.err = tooLarge(l.limit)
		case l.number > l.limit.lines:
			l.err = fmt.Errorf("the trace is over the limit of %d lines: %s", l.limit.lines, shorten)
		}
		if l.err != nil {
			return false
		}
		// Files that were joined with cat keep their byte-order marks.
		if l.text = bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\ufeff"))); len(l.text) > 0 {
			return true
		}
	}
}

// explain tells a last line that was cut off from any other bad line. It may
// read on.
func (l *lineReader) explain(err error) error {
	// A crash can leave zeros where data was never written, and half a character
	// of UTF-16 is decoded as U+FFFD.
	written := bytes.TrimRight(l.text, "\x00\ufffd")
	unclosed := len(written) == 0 || errors.Is(syntaxError(written), errUnclosed)
	if unclosed && !l.next() && l.err == nil {
		return fmt.Errorf("%w in its last line", ErrCutOff)
	}
	return err
}

const shorten = "use head -n to keep its start, which is a valid trace"

func tooLarge(limit limits) error {
	return fmt.Errorf("the trace is over the limit of %d MiB: %s", limit.bytes>>20, shorten)
}

func readFailure(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("%w: its gzip stream ends early", ErrCutOff)
	}
	return fmt.Errorf("cannot read the trace: %w", err)
}
