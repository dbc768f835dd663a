// Package tracefile reads matching traces as people have them: plain or
// gzipped, from any platform's editor, and sometimes cut off. docs/traces.md
// defines the format.
//
// It is apart from package trace so that the writer needs only the standard
// library.
package tracefile

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/fairmatch/fairmatch/internal/trace"
)

// The limits of a trace. Sizes are those of the text, after decompression.
const (
	MaxBytes     = 1 << 30
	MaxLines     = 10_000_000 // blank ones included
	MaxLineBytes = 1 << 20
	MaxComms     = 1 << 16   // distinct communicators
	MaxRank      = 1<<20 - 1 // reports have an entry for every rank up to the highest
)

// An Entry is an operation and its place in the trace.
//
// A trace's ids are any numbers it likes, so an entry also gives indexes, which
// count from 0 in order of first appearance. Messages, receives and
// communicators are counted separately.
type Entry struct {
	trace.Op
	Line       int // from 1
	CommIndex  int // of Comm; unused by Cancel
	Index      int // of ID
	MatchIndex int // of Match; trace.None if that is null, or no earlier line has the id
}

// An Error says where a trace is bad, and why.
type Error struct {
	Name string
	Line int // 0 if the fault is not in any one line
	Err  error
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return fmt.Sprintf("%s: %v", e.Name, e.Err)
	}
	return fmt.Sprintf("%s: line %d: %v", e.Name, e.Line, e.Err)
}

func (e *Error) Unwrap() error { return e.Err }

// ErrCutOff is the cause of an [Error] in a trace that stops part-way through
// its last line, or through its gzip stream.
var ErrCutOff = errors.New("the trace is cut off")

// Read yields the operations in r, once, and stops after the first error, which
// is an [*Error] that calls the trace by name.
//
// Every entry is within the limits, no two messages or receives share an id,
// and a Cancel names a receive of an earlier line. The answers are not judged.
func Read(name string, r io.Reader) iter.Seq2[Entry, error] {
	return read(name, r, limits{bytes: MaxBytes, lines: MaxLines})
}

// limits are those that are too large for a test to reach.
type limits struct {
	bytes int64
	lines int
}

func read(name string, r io.Reader, limit limits) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		lines, err := openLines(r, limit)
		if err != nil {
			yield(Entry{}, &Error{Name: name, Err: err})
			return
		}
		var ids indexer
		for lines.next() {
			e := Entry{Line: lines.number}
			if e.Op, err = parse(lines.text); err == nil {
				err = ids.index(&e)
			} else {
				err = lines.explain(err)
			}
			if err != nil {
				yield(Entry{}, &Error{name, e.Line, err})
				return
			}
			if !yield(e, nil) {
				return
			}
		}
		if lines.err != nil {
			yield(Entry{}, &Error{name, lines.number, lines.err})
		}
	}
}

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
	unclosed := len(written) == 0 || !json.Valid(written) && errors.Is(syntaxError(written), errUnclosed)
	if unclosed && !l.next() && l.err == nil {
		return fmt.Errorf("%w in its last line: remove that line to read the rest", ErrCutOff)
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
