// Package tracefile reads matching traces as people have them: plain or
// gzipped, from any platform's editor, and sometimes cut off. docs/traces.md
// defines the format.
//
// It is apart from package trace so that the writer needs only the standard
// library.
package tracefile

import (
	"fmt"
	"io"
	"iter"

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
	CommIndex  int // of Comm; unused by Cancel and Collect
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

// Read yields the operations in r, once, and stops after the first error, which
// is an [*Error] that calls the trace by name.
//
// Every entry is within the limits, no two messages or receives share an id,
// and a Cancel or Collect names a receive of an earlier line. The answers are not judged.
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
