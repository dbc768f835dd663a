package rank

import (
	"bytes"
	"errors"
	"io"

	"github.com/fairmatch/fairmatch/internal/trace"
	"github.com/fairmatch/fairmatch/internal/trace/tracefile"
)

const (
	flushAt = 64 << 10
	// gapBytes hold the two longest lines that a receive can need.
	gapBytes = 256
)

var (
	blankLine = append(bytes.Repeat([]byte{' '}, gapBytes-1), '\n')
	errFull   = errors.New("it has reached the most that audit and replay read")
)

// A tracer writes a rank's trace.
//
// A receive that goes to the library is matched there, out of sight, and its
// message is known only when it completes. By then newer messages may have come
// into the engine. So the receive leaves a blank line in the trace, which is
// overwritten with the receive and its message's arrival. The trace is legal
// whether or not that ever happens.
type tracer struct {
	file    io.WriterAt
	written int64  // where pending begins in the file
	pending []byte // whole lines
	lines   int

	messages, receives int64
	gaps               map[uint64]gap

	err      error // once there is one, nothing is added
	reported bool
}

// A gap is the blank line of a receive that is in the library.
type gap struct {
	at   int64
	post trace.Op
}

func newTracer(file io.WriterAt) *tracer { return &tracer{file: file, gaps: map[uint64]gap{}} }

func (t *tracer) arrival(comm int, m Message, receive int64) trace.Op {
	t.messages++
	return trace.Op{Kind: trace.Arrive, Comm: comm, Source: m.Source, Tag: m.Tag, Size: m.Size, ID: t.messages, Match: receive}
}

// arrive records a message that comes into the engine, and returns its id.
func (t *tracer) arrive(comm int, m Message) int64 {
	if op := t.arrival(comm, m, trace.None); t.room(comm, 1) {
		t.pending = op.Append(t.pending)
	}
	return t.messages
}

// answer records a probe or receive that the engine answered.
func (t *tracer) answer(op trace.Op) {
	if op.Kind == trace.Post {
		t.receives++
		op.ID = t.receives
	}
	if t.room(op.Comm, 1) {
		t.pending = op.Append(t.pending)
	}
}

func (t *tracer) post(id uint64, comm, source, tag int) {
	if t.room(comm, 2) {
		t.receives++
		t.gaps[id] = gap{t.end(), trace.Op{Kind: trace.Post, Comm: comm, Source: source, Tag: tag, ID: t.receives, Match: trace.None}}
		t.pending = append(t.pending, blankLine...)
	}
}

func (t *tracer) complete(id uint64, m Message) {
	if g, ok := t.gaps[id]; ok {
		delete(t.gaps, id)
		t.fill(g, t.arrival(g.post.Comm, m, g.post.ID))
	}
}

func (t *tracer) cancel(id uint64) {
	if g, ok := t.gaps[id]; ok {
		delete(t.gaps, id)
		t.fill(g, trace.Op{Kind: trace.Cancel, ID: g.post.ID, Cancelled: true})
	}
}

// fill writes a receive and its outcome over its gap. The spaces that are left end the second line.
func (t *tracer) fill(g gap, outcome trace.Op) {
	lines := outcome.Append(g.post.Append(make([]byte, 0, gapBytes)))
	switch text := lines[:len(lines)-1]; {
	case g.at < t.written:
		t.writeAt(text, g.at)
	case g.at+gapBytes == t.end():
		t.pending = append(t.pending[:g.at-t.written], lines...)
	default:
		copy(t.pending[g.at-t.written:], text)
	}
}

func (t *tracer) end() int64 { return t.written + int64(len(t.pending)) }

// room reports whether more lines may be added. The start of a trace is a trace,
// so one that reaches a limit of the format stops there.
func (t *tracer) room(comm, lines int) bool {
	if len(t.pending) >= flushAt {
		t.writePending()
	}
	t.lines += lines
	if t.err == nil && (t.lines > tracefile.MaxLines || t.end()+gapBytes > tracefile.MaxBytes || comm >= tracefile.MaxComms) {
		t.err = errFull
	}
	return t.err == nil
}

func (t *tracer) writePending() {
	t.writeAt(t.pending, t.written)
	t.written, t.pending = t.end(), t.pending[:0]
}

func (t *tracer) writeAt(text []byte, at int64) {
	if _, err := t.file.WriteAt(text, at); t.err == nil {
		t.err = err
	}
}

// flush writes what is pending. It returns the reason that the trace has stopped, once.
func (t *tracer) flush() error {
	if t == nil {
		return nil
	}
	if t.writePending(); t.err == nil || t.reported {
		return nil
	}
	t.reported = true
	return t.err
}
