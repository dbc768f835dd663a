package tracefile

import (
	"errors"
	"iter"
)

// ErrCutOff is the cause of an [Error] in a trace that stops part-way through
// its last line, or through its gzip stream.
var ErrCutOff = errors.New("the trace is cut off")

// UpToCut ends a trace that is cut off as if it were whole, and gives the error
// to warn instead. A rank that is killed leaves such a trace, and the start of a
// trace is itself a trace.
func UpToCut(entries iter.Seq2[Entry, error], warn func(error)) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		for e, err := range entries {
			if errors.Is(err, ErrCutOff) {
				warn(err)
			} else if !yield(e, err) {
				return
			}
		}
	}
}
