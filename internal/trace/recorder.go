package trace

import (
	"bufio"
	"fmt"
	"io"
)

// A Recorder writes one rank's trace, and gives its messages and receives their ids.
// It is not safe for goroutines.
type Recorder struct {
	out                *bufio.Writer // remembers its first error
	messages, receives int64

	// Whatever the pattern, the message that answers is the oldest with its
	// source and tag. So these queues give its id, and messages need not carry one.
	waiting map[int]map[Stream][]int64 // by communicator
}

// A Stream is the messages with one source and tag.
type Stream struct{ Source, Tag int }

// NewRecorder returns one that writes to w, through a buffer.
func NewRecorder(w io.Writer) *Recorder {
	return &Recorder{out: bufio.NewWriterSize(w, 64<<10), waiting: map[int]map[Stream][]int64{}}
}

// Write records an operation as it is.
func (r *Recorder) Write(op Op) {
	_, _ = r.out.Write(op.Append(r.out.AvailableBuffer())) // Flush reports it
}

// Arrive records a message, and the receive that took it, or None.
func (r *Recorder) Arrive(comm int, s Stream, size int, receive int64) {
	r.messages++
	if receive == None {
		if r.waiting[comm] == nil {
			r.waiting[comm] = map[Stream][]int64{}
		}
		r.waiting[comm][s] = append(r.waiting[comm][s], r.messages)
	}
	r.Write(Op{Kind: Arrive, Comm: comm, Source: s.Source, Tag: s.Tag, Size: size, ID: r.messages, Match: receive})
}

// Answer records a probe, a matched probe or a post, which found the oldest message of a
// stream or else none. It returns the id of a post.
func (r *Recorder) Answer(op Op, s Stream, found bool) int64 {
	if op.Match = None; op.Kind == Post {
		r.receives++
		op.ID = r.receives
	}
	if found {
		ids := r.waiting[op.Comm][s]
		switch op.Match = ids[0]; {
		case op.Kind == Probe:
		case len(ids) == 1:
			delete(r.waiting[op.Comm], s)
		default:
			r.waiting[op.Comm][s] = ids[1:]
		}
	}
	r.Write(op)
	return op.ID
}

// Forget drops the waiting messages of a communicator that has been freed. The recorder may be nil.
func (r *Recorder) Forget(comm int) {
	if r != nil {
		delete(r.waiting, comm)
	}
}

// Flush writes what is buffered, and returns the first error of any write. The recorder may be nil.
func (r *Recorder) Flush() error {
	if r == nil {
		return nil
	}
	if err := r.out.Flush(); err != nil {
		return fmt.Errorf("write the trace: %w", err)
	}
	return nil
}
